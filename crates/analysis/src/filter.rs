//! The part `filter` of an answer: the Wiener solution, the textbooks' rules, and replays.

use surestep_answer::{
    Answer, Errors, FilterSummary, Judge, Limit, Method, Part, Prediction, Reason, Replay,
    ReplayPoint, Rule, Verdict, decibels,
};
use surestep_lms::{Filter, Recording, TextbookRules};
use surestep_replay::Replayed;
use surestep_sa::Schedule;

use crate::context::Context;
use crate::error::Error;

/// A filter has converged once its error is within so many decibels of where it settles.
const CONVERGED_DECIBELS: f64 = 3.0;
/// The fewest windows over which an error is judged, since one sample's error is mostly chance.
const SHORTEST_SPAN: usize = 32;
/// The points of a replay's curve.
const CURVE_POINTS: usize = 60;

/// Adds what is known of a filter. Where the limit is known its rules are judged, and a recording is
/// replayed at each of them, at the user's step and at the `best`.
pub fn add_filter(
    context: &Context<'_>,
    answer: &mut Answer,
    best: Option<&Schedule>,
) -> Result<(), Error> {
    let recording = context.recording();
    let filter = context.filter();

    let power = (recording.map(Recording::desired_power)).or(filter.map(Filter::desired_power));
    let Some((wiener, desired_power)) = context.best_filter().zip(power) else {
        return Ok(());
    };
    let minimum_error = wiener.error;
    let mut summary = FilterSummary {
        wiener: wiener.weights.clone(),
        minimum_error,
        desired_power,
        epsilon: context.epsilon(),
        largest_desired: recording.map(Recording::desired_peak),
        sample_rate: recording.and_then(Recording::sample_rate),
        drift: wiener.drift,
        rules: Vec::new(),
        replay: None,
        given_replay: None,
        stable_replay: None,
    };
    if let Some(limit) = answer.mean_square_limit() {
        let of_recording = recording.map(Recording::rules).transpose()?;
        if let Some(mut textbook) = of_recording.or(filter.map(Filter::rules)) {
            // That no update lengthens the error is proved of LMS alone.
            textbook.any_order = textbook.any_order.filter(|_| context.problem.is_plain());
            summary.rules = judged(textbook, limit);
        }
        if let Some(recording) = recording {
            add_replays(context, recording, answer, best, &mut summary)?;
        }
    }
    // The search replayed its best step before rounding it.
    if let (Part::Present(tuning), Some(replay)) = (&mut answer.tuning, &summary.replay)
        && tuning.judged_by == Some(Judge::Replay)
    {
        tuning.outcome.error = replay.mean_squared_error.map(|error| error - minimum_error);
    }
    answer.filter = Some(summary);
    Ok(())
}

fn judged(textbook: TextbookRules, limit: Limit) -> Vec<Rule> {
    let proved = textbook.any_order.map(|step| step * (1.0 + 1e-12));
    let rule = |(name, step): (&str, Option<f64>)| {
        let step = step?;
        // A rule allows the steps below its own, so one that equals the limit is right.
        let verdict = match limit.admits(step * (1.0 - 1e-6)) {
            _ if Some(step) <= proved => Verdict::SafeInAnyOrder,
            Some(true) => Verdict::Safe,
            Some(false) => Verdict::Unsafe,
            None => Verdict::Doubtful,
        };
        Some(Rule {
            name: name.to_owned(),
            step,
            verdict,
            peak_error: None,
            replay: None,
        })
    };
    let rules = [
        ("2/λ_max", Some(textbook.eigenvalue)),
        ("2/tr R", Some(textbook.trace)),
        ("2/(3·tr R)", Some(textbook.third_of_trace)),
        ("2/max‖u‖²", textbook.any_order),
    ];
    rules.into_iter().filter_map(rule).collect()
}

/// Makes all the replays in one pass.
fn add_replays(
    context: &Context<'_>,
    recording: &Recording,
    answer: &Answer,
    best: Option<&Schedule>,
    summary: &mut FilterSummary,
) -> Result<(), Error> {
    let tuning = answer.tuning.get();
    let windows = tuning
        .filter(|tuning| tuning.judged_by == Some(Judge::Replay))
        .map_or(u64::MAX, |tuning| tuning.steps);
    let replay = context.replay(recording, windows)?;
    let stable = tuning.and_then(|tuning| tuning.stable_step);
    let stable = stable.map(Schedule::constant).transpose()?;
    let chosen = [best, context.schedules().first(), stable.as_ref()];
    let mut schedules: Vec<Schedule> = chosen.into_iter().flatten().cloned().collect();
    for rule in &summary.rules {
        schedules.push(Schedule::constant(rule.step)?);
    }
    let passes = context.monitor.replay(&replay, &schedules)?;
    let signal = Signal {
        energies: replay.desired_energies(),
        stretch: replay.stretch(),
        windows: replay.windows(),
    };
    let mut replays =
        std::iter::zip(&schedules, passes).map(|(schedule, pass)| signal.describe(schedule, pass));
    [summary.replay, summary.given_replay, summary.stable_replay] =
        chosen.map(|schedule| schedule.and_then(|_| replays.next()));
    for (rule, replay) in summary.rules.iter_mut().zip(replays) {
        let largest = replay.largest_error.unwrap_or(f64::NAN);
        let ratio = largest / summary.desired_power.sqrt();
        rule.peak_error = (!ratio.is_nan()).then_some(ratio.min(f64::MAX));
        rule.replay = Some(Replay {
            weights: Vec::new(),
            curve: Vec::new(),
            ..replay
        });
    }
    Ok(())
}

/// Gives the replays' errors as the parts `prediction` and `recommendation`.
pub fn add_replayed_predictions(
    context: &Context<'_>,
    answer: &mut Answer,
    best: Option<&Schedule>,
    steps: u64,
) {
    let predicted = |schedule: Option<&Schedule>, replay: fn(&FilterSummary) -> &Option<Replay>| {
        let filter = answer.filter.as_ref()?;
        let error = replay(filter).as_ref()?.mean_squared_error;
        let excess = error.map(|error| error - filter.minimum_error);
        let errors = Errors {
            value_error: excess,
            error: excess,
            ..Errors::default()
        };
        Some(Prediction {
            mean_value_error: excess,
            ..Prediction::new(schedule?.into(), steps, Method::Exact, errors)
        })
    };
    let recommendation = predicted(best, |filter| &filter.replay);
    let given = predicted(context.schedules().first(), |filter| &filter.given_replay);
    answer.prediction = given.or(recommendation.clone()).into();
    answer.recommendation = recommendation.into();
    answer.simulation = Part::Null;
    if best.is_none() {
        answer.explain(&["recommendation"], Reason::NoTunedStep);
    }
    answer.explain(
        &[
            "simulation",
            "mse",
            "averaged_mse",
            "averaged_value_error",
            "stationary_mse",
            "stationary_bias",
        ],
        Reason::Replayed,
    );
}

/// The energy of the desired output in each stretch of a replay.
struct Signal {
    energies: Vec<f64>,
    stretch: usize,
    windows: usize,
}

impl Signal {
    fn describe(&self, schedule: &Schedule, pass: Replayed) -> Replay {
        let stretches = self.energies.len();
        let over = |from: usize, to: usize| {
            let sum = |energies: &[f64]| energies[from..to.min(stretches)].iter().sum();
            decibels(sum(&self.energies), sum(&pass.energies))
        };
        let steps = |stretches: usize| (stretches * self.stretch).min(self.windows) as u64;
        let bar = over(stretches / 2, stretches) - CONVERGED_DECIBELS;
        let shortest = SHORTEST_SPAN.div_ceil(self.stretch);
        // The error at the time t is averaged from t to 2t, so that a pause is not taken for
        // convergence.
        let has_converged = |&from: &usize| over(from, from + from.max(shortest)) >= bar;
        let converged = (0..=stretches / 2).find(|from| bar > 0.0 && has_converged(from));
        let width = stretches.div_ceil(CURVE_POINTS);
        let curve = (0..stretches).step_by(width).map(|from| ReplayPoint {
            steps: steps(from + width),
            decibels: over(from, from + width),
        });
        Replay {
            step: schedule.largest_step(),
            mean_squared_error: Some(pass.mean_squared_error),
            largest_error: Some(pass.largest_error),
            decibels: Some(over(0, stretches)).filter(|decibels| decibels.is_finite()),
            steps_to_converge: converged.map(|from| steps(from.max(1))),
            curve: curve.filter(|point| point.decibels.is_finite()).collect(),
            weights: pass.weights.into_iter().map(Some).collect(),
        }
    }
}
