//! The best constant step alone, as one row of a comparison.

use surestep_answer::{
    AtTime, BestStep, Figure, Judge, Loss, Method, Reason, Stage, Tuned, decibels,
};
use surestep_limits::Wanted;
use surestep_lms::Recording;
use surestep_predict::{self as predict, Point, Precision, Predictor};
use surestep_sa::{Estimate, Schedule};

use super::caps::Caps;
use super::constant::best_constant;
use super::sweep::good_steps;

use crate::context::Context;
use crate::error::Error;
use crate::measure::{self, curve_times};
use crate::runner::{Record, Runner};
use crate::{expected, limits};

/// The fresh runs of a row come in multiples of this, which folds and vector lanes both divide.
const REPLICA_UNIT: usize = 40;
const MOST_REPLICAS: usize = 1000;
/// The points of a replay's learning curve, unless the user chose them.
const REPLAY_POINTS: usize = 40;
/// The steps of a sweep that are simulated at a time, which bounds the memory of many runs.
const SWEPT_TOGETHER: usize = 8;

/// The number of fresh runs: the user's, or what the budget affords.
pub fn fresh_replicas(context: &Context<'_>) -> Result<usize, Error> {
    let runner = Runner::shown(context, context.goal);
    let seconds = runner.seconds_per_replica(&[Schedule::constant(1.0)?]);
    let affordable = (context.budget.seconds(Stage::Simulation) / seconds) as usize;
    let rounded = (affordable / REPLICA_UNIT * REPLICA_UNIT).clamp(REPLICA_UNIT, MOST_REPLICAS);
    Ok(context.given_replicas().unwrap_or(rounded))
}

pub fn best_step(context: &Context<'_>) -> Result<Tuned, Error> {
    let goal = context.goal;
    let found = limits::find(context, Wanted::MEAN_SQUARE)?;
    let limits = limits::in_answer(context, &found);
    let caps = Caps::new(&limits);
    let unfound = BestStep::new(limits, goal.steps, context.exact_method());
    if let Some(obstacle) = found.obstacle.filter(|obstacle| obstacle.is_in_the_mean()) {
        return Ok(Tuned::without_step(unfound, obstacle));
    }
    let advice = match best_constant(context, goal, caps)? {
        Ok(advice) => advice,
        Err(reason) => return Ok(Tuned::without_step(unfound, reason)),
    };
    let step = advice.step;
    let schedule = Schedule::constant(step)?;
    let best = BestStep {
        step: Some(step),
        error: advice.outcome.error,
        method: advice.outcome.method,
        judged_by: Some(advice.judge),
        past_limit: advice.outcome.past_limit,
        risk: advice.outcome.risk,
        doubts: caps.doubts(context, step),
        // Only the error of predictions is an excess over the Wiener filter's.
        minimum_error: (context.best_filter().map(|wiener| wiener.error))
            .filter(|_| goal.criterion.loss == Loss::Prediction),
        sweep: advice.sweep,
        ..unfound.clone()
    };
    let mut tuned = Tuned {
        choosing_error: best.error,
        best,
        samples: Vec::new(),
    };
    match (advice.judge, context.recording()) {
        (Judge::Replay, Some(recording)) => add_replay(context, recording, schedule, &mut tuned)?,
        (Judge::Exact, _) => tuned.best.curve = expected_curve(context, &schedule)?,
        _ => add_fresh_runs(context, schedule, &mut tuned)?,
    }
    tuned.best.good_steps = good_steps(&tuned.best.sweep, step)
        .map(|[low, high]| [low, high.min(advice.ceiling).max(step)]);
    let is_finite = |error: Option<f64>| error.is_some_and(f64::is_finite);
    if !(is_finite(tuned.best.error) && is_finite(tuned.choosing_error)) {
        return Ok(Tuned::without_step(unfound, Reason::EveryStepBursts));
    }
    Ok(tuned)
}

fn point(steps: u64, figure: Figure) -> Option<AtTime> {
    figure.value.is_finite().then_some(AtTime { steps, figure })
}

fn expected_curve(context: &Context<'_>, schedule: &Schedule) -> Result<Vec<AtTime>, Error> {
    let goal = context.goal.for_curve();
    let Ok(model) = expected::model(context, goal) else {
        return Ok(Vec::new());
    };
    let monitor = context.monitor;
    let options = predict::Options {
        checkpoints: curve_times(goal.criterion, goal.steps),

        budget: context.budget.last_resort() * predict::WORK_PER_SECOND,
        cancelled: Some(&|| monitor.is_cancelled()),
        ..expected::options(goal, Precision::Search)
    };
    let found = Predictor::new(model)?.errors(schedule, goal.steps, &options)?;
    let method = context.exact_method();
    let at = |at: &Point| {
        let error = expected::error(goal.criterion, at)?;
        point(at.steps, Figure::solved(error, method))
    };
    Ok(found.curve.iter().filter_map(at).collect())
}

fn add_fresh_runs(
    context: &Context<'_>,
    schedule: Schedule,
    tuned: &mut Tuned,
) -> Result<(), Error> {
    let criterion = context.goal.criterion;
    let replicas = fresh_replicas(context)?;
    let mut runner = Runner::shown(context, context.goal);
    let runs = runner.run(&[schedule], 0..replicas, replicas)?;
    let mean = |samples: &[f64]| {
        let mean = Estimate::of_mean(samples);
        Figure::new(mean.value, mean.ends(), Method::Estimate)
    };
    let at = |time: u64| {
        let index = runs.checkpoints().binary_search(&time).ok()?;
        let errors = measure::at_checkpoint(criterion, &runs, 0, index);
        point(time, mean(&runner.independent(errors)))
    };
    let best = &mut tuned.best;
    let times = curve_times(criterion, context.goal.steps);
    best.curve = times.into_iter().filter_map(at).collect();
    tuned.samples = runner.independent(measure::by_run(criterion, &runs, 0));
    let whole = mean(&tuned.samples);
    best.error = Some(whole.value);
    best.error_interval = whole.ends();
    best.replicas = Some(replicas);
    if context.row.is_some_and(|row| row.fresh_sweep) {
        runner.record = Record::Curve(Vec::new());
        for points in best.sweep.chunks_mut(SWEPT_TOGETHER) {
            let schedules = points.iter().map(|point| Schedule::constant(point.step));
            let schedules = schedules.collect::<Result<Vec<_>, _>>()?;
            let runs = runner.run(&schedules, 0..replicas, replicas)?;
            for (index, point) in points.iter_mut().enumerate() {
                point.figure = mean(&runner.independent(measure::by_run(criterion, &runs, index)));
            }
        }
        best.sweep.retain(|point| point.figure.value.is_finite());
    }
    Ok(())
}

/// A replay compares whole output errors, and a row gives their excess over the Wiener filter's.
fn add_replay(
    context: &Context<'_>,
    recording: &Recording,
    schedule: Schedule,
    tuned: &mut Tuned,
) -> Result<(), Error> {
    let replay = context.replay(recording, context.goal.steps)?;
    let pass = &context.monitor.replay(&replay, &[schedule])?[0];
    let points = context.goal.criterion.checkpoints.unwrap_or(REPLAY_POINTS);
    let width = pass.energies.len().div_ceil(points);
    let windows = |parts: usize| (parts * width * replay.stretch()).min(replay.windows());
    let at = |(index, energies): (usize, &[f64])| {
        let error = energies.iter().sum::<f64>() / (windows(index + 1) - windows(index)) as f64;
        let figure = Figure::solved(error, Method::Exact);
        point(windows(index + 1) as u64, figure)
    };
    let parts = pass.energies.chunks(width).enumerate();
    tuned.best.curve = parts.filter_map(at).collect();
    let desired = replay.desired_energies().iter().sum();
    let removed = decibels(desired, pass.energies.iter().sum());
    tuned.best.decibels = Some(removed).filter(|decibels| decibels.is_finite());
    tuned.best.error = Some(pass.mean_squared_error);
    tuned.choosing_error = tuned.best.error;
    tuned.lower_by(tuned.best.minimum_error.unwrap_or(0.0));
    Ok(())
}
