//! The plots of a report.

use itertools::{Itertools, chain};

use crate::column::{Column, WHOLE_ERROR, asked_name, criterion, time_axis, when};
use crate::plot::{Axis, Plot, Series, positive_range};
use crate::words::{at_most, evidence};
use crate::{comparison, words};
use surestep_answer::{Answer, AtStep, Iterate, Limit, Limits, Simulated};

/// A curve that diverges is cut this far above the start, so that the others stay readable.
const HEADROOM: f64 = 1e6;

/// The plots that the answer has the data for, each with a caption.
pub fn charts(answer: &Answer) -> Vec<(Plot, &'static str)> {
    if !answer.comparison.is_empty() {
        return comparison::charts(answer);
    }
    let columns = chain(&[Column::Chosen], Column::named(answer));
    let learning = columns.map(|&column| learning(answer, column));
    let others = [sweep(answer), replays(answer), growth(answer)];
    chain(others, learning).flatten().collect()
}

/// A curve against the step, with its band where it is simulated.
fn against_step(answer: &Answer, points: &[AtStep]) -> Series {
    let band = points
        .iter()
        .filter_map(|at| Some((at.step, at.figure.lower?, at.figure.upper?)));
    let band: Vec<_> = band.filter(|(_, lower, upper)| lower < upper).collect();
    let label = if words::is_replayed(answer) {
        "exact, on this recording"
    } else if band.is_empty() {
        words::solved(answer)
    } else {
        "estimate, simulated, with a 95% band"
    };
    let line = points.iter().map(|point| (point.step, point.figure.value));
    Series::line(label, line).band(band)
}

/// Draws those of the named `limits` that lie between 0 and `widest`.
fn mark(mut plot: Plot, limits: &[(&str, Option<Limit>)], widest: f64) -> Plot {
    for &(name, limit) in limits {
        if let Some(limit) = limit.filter(|limit| limit.value > 0.0 && limit.value <= widest) {
            let label = format!("{name} {} ({})", at_most(limit.value), evidence(limit));
            plot = plot.limit(label, limit.value);
        }
    }
    plot
}

/// The limits that every plot against the step shows.
fn of_moments(limits: &Limits) -> [(&'static str, Option<Limit>); 2] {
    [
        ("mean-square limit", limits.mean_square),
        ("light tails up to", limits.fourth_moment),
    ]
}

fn growth(answer: &Answer) -> Option<(Plot, &'static str)> {
    let limits = answer.limits.as_ref()?;
    let mut widest = answer.growth.last()?.step;
    let rates = answer.growth.iter().map(|point| point.figure.value);
    let least = rates.fold(0.0, f64::min);
    let mut rate = Axis::linear("growth rate (log per step)");
    // Past the limit the rate soars, which would flatten the part that matters.
    if least < 0.0 {
        rate = rate.range(1.3 * least, -1.3 * least);
        widest *= 2.5;
    }
    let title = "Growth of the mean square against the step";
    let mut plot =
        Plot::new(title, Axis::linear("step α"), rate).series(against_step(answer, &answer.growth));
    plot = mark(plot, &of_moments(limits), widest);
    plot = mark(plot, &[("mean converges up to", limits.mean)], widest);
    plot = plot.level("neither growth nor decay", 0.0);
    let independent = [("rule for independent data", limits.independent)];
    Some((
        mark(plot, &independent, widest),
        "Below zero the start is forgotten, and the lower the faster. Above zero the squared error grows without bound.",
    ))
}

fn sweep(answer: &Answer) -> Option<(Plot, &'static str)> {
    let tuning = answer.tuning.get().filter(|_| !answer.sweep.is_empty())?;
    // A replay's sweep holds whole output errors, and its tuning their excess.
    let (baseline, name) = match words::replayed_filter(answer) {
        Some(filter) => (filter.minimum_error, WHOLE_ERROR.to_owned()),
        None => (0.0, asked_name(answer)),
    };
    let errors = answer.sweep.iter().map(|point| point.figure.value);
    let axis = error_axis(answer, Column::asked(answer), name, errors);
    let title = format!("Error {} against the step", when(answer, tuning.steps));
    let dot = tuning
        .outcome
        .error
        .map(|error| (tuning.step, error + baseline));
    let best = Series::dots(format!("best constant step {}", at_most(tuning.step)), dot);
    let plot = Plot::new(title, Axis::log("constant step α"), axis)
        .series(against_step(answer, &answer.sweep))
        .series(best);
    Some((
        mark(plot, &of_moments(answer.limits.as_ref()?), f64::MAX),
        "Too small a step has not yet left the start, and too large a one is noisy.",
    ))
}

fn replays(answer: &Answer) -> Option<(Plot, &'static str)> {
    let filter = answer.filter.as_ref().filter(|one| one.replay.is_some())?;
    let (unit, rate) = filter
        .sample_rate
        .map_or(("samples", 1.0), |rate| ("seconds", rate));
    let level = Axis::linear("decibels removed");
    let mut plot = Plot::new("The replay of the recording", Axis::linear(unit), level);
    for replay in chain!(&filter.replay, &filter.given_replay, &filter.stable_replay) {
        let points = replay
            .curve
            .iter()
            .map(|at| (at.steps as f64 / rate, at.decibels));
        let label = format!("step {}", at_most(replay.step));
        plot = plot.series(Series::line(label, points));
    }
    Some((
        plot,
        "How far the output error lies below the desired signal, in each stretch of one pass.",
    ))
}

fn learning(answer: &Answer, column: Column) -> Option<(Plot, &'static str)> {
    let mut exact = chain(answer.prediction.get(), answer.recommendation.get()).collect_vec();
    exact.retain(|prediction| prediction.simulated.is_none() && !prediction.curve.is_empty());
    exact.dedup_by_key(|prediction| prediction.step.clone());
    let runs: &[Simulated] = answer.simulation.get().map_or(&[], Vec::as_slice);
    let mut series = Vec::new();
    let mut values = Vec::new();
    for (index, prediction) in exact.iter().enumerate() {
        let same_step = runs.iter().position(|run| run.step == prediction.step);
        let colour = same_step.unwrap_or(index);
        let curve = |iterate| {
            let points = prediction.curve.iter();
            points.filter_map(move |at| Some((at.steps as f64, column.of(&at.errors, iterate)?)))
        };
        values.extend(curve(Iterate::Last).map(|(_, error)| error));
        let label = format!("step {:.4}, predicted", prediction.step);
        series.push(Series::line(&label, curve(Iterate::Last)).colour(colour));
        if column != Column::Chosen
            && (runs.is_empty() || criterion(answer).iterate == Iterate::Averaged)
        {
            let label = label + ", θ averaged";
            series.push(Series::dashes(label, curve(Iterate::Averaged)).colour(colour));
        }
    }
    for (colour, run) in runs.iter().enumerate() {
        let points = run
            .curve
            .iter()
            .filter_map(|at| Some((at.steps as f64, column.at(at)?)));
        let means = points.clone().map(|(steps, (mean, ..))| (steps, mean));
        let band =
            points.filter_map(|(steps, (.., spread))| Some((steps, spread.p10?, spread.p90?)));
        values.extend(means.clone().map(|(_, mean)| mean));
        let label = format!("step {:.4}, simulated", run.step);
        let curve = if exact.iter().any(|prediction| prediction.step == run.step) {
            Series::dots(label, means)
        } else {
            Series::line(label, means)
        };
        series.push(curve.band(band).colour(colour));
    }
    let name = column.name(answer);
    let is_empty = values.is_empty();
    let time = time_axis(answer, false);
    let axis = error_axis(answer, column, name.to_owned(), values.into_iter());
    let plot = Plot::new(format!("Learning curve: {name}"), time, axis);
    let caption = if runs.is_empty() {
        "The expected error along the way."
    } else {
        "The mean error along the way. A band holds the middle 80% of the simulated runs."
    };
    (!is_empty).then(|| (series.into_iter().fold(plot, Plot::series), caption))
}

/// A logarithmic axis that spans the errors, unless they run away.
fn error_axis(
    answer: &Answer,
    column: Column,
    label: String,
    errors: impl Iterator<Item = f64>,
) -> Axis {
    let [least, most] = positive_range(errors);
    let start = column.of(&answer.problem.initial(), Iterate::Last);
    let ceiling = HEADROOM * start.unwrap_or(0.0).max(least);
    let axis = Axis::log(label);
    if most > ceiling {
        axis.range(least / 3.0, ceiling)
    } else {
        axis
    }
}
