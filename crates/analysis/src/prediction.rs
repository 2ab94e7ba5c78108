//! The expected errors of a schedule: exact where that is affordable, and else simulated.

use surestep_answer::{
    Answer, Errors, Judge, Loss, Measure, Method, Note, Part, PredictedPoint, Prediction, Reason,
    Simulated, SimulatedPoint, Split, Stage, Step,
};
use surestep_linalg::to_rows;
use surestep_moments::operator::{Cost, Moment};
use surestep_predict::{self as predict, Point, Predictor};
use surestep_sa::Schedule;

use crate::context::Context;
use crate::error::Error;
use crate::expected;
use crate::measure::curve_times;
use crate::simulation::Curves;
use crate::summarise::explain_errors;

/// Past this dimension, a covariance matrix is too long for a result.
const MAX_COVARIANCE: usize = 128;
/// The names of the two parts that hold a prediction.
const PARTS: [&str; 2] = ["prediction", "recommendation"];

/// Adds the prediction of one schedule.
pub fn add_prediction(
    context: &Context<'_>,
    answer: &mut Answer,
    schedule: &Schedule,
) -> Result<(), Error> {
    let runs = Curves::new(context, std::slice::from_ref(schedule));
    let too_long = runs.too_long();
    let prediction = match solve(context, answer, PARTS[0], schedule, too_long.is_none()) {
        Ok(prediction) => Prediction {
            asymptotic_covariance: asymptotic_covariance(context),
            ..prediction
        },
        Err(reason) => {
            if let Some(seconds) = too_long {
                return Err(Error::TooLong { seconds });
            }
            let simulated = runs.add(answer)?;
            from_runs(context, answer, PARTS[0], &simulated[0], reason)
        }
    };
    answer.prediction = Part::Present(prediction);
    Ok(())
}

/// Adds the predictions of the user's step and of the `best`, and one simulation of both.
pub fn add_checked_predictions(
    context: &Context<'_>,
    answer: &mut Answer,
    best: Option<&Schedule>,
) -> Result<(), Error> {
    answer.prediction = Part::Null;
    answer.recommendation = Part::Null;
    answer.simulation = Part::Null;
    if best.is_none() {
        answer.explain(&PARTS[1..], Reason::NoTunedStep);
    }
    let given = context.schedules().first();
    let wanted = given.into_iter().chain(best.filter(|_| best != given));
    let schedules: Vec<Schedule> = wanted.cloned().collect();
    if context.is_singular() || schedules.is_empty() {
        let reason = match context.is_singular() {
            true => Reason::NoSolution,
            false => Reason::NoStep,
        };
        answer.explain(&["prediction", "simulation"], reason);
        return Ok(());
    }
    let mut runs = Curves::new(context, &schedules);
    let too_long = runs.too_long();
    // A step that simulation chose is also reported by simulation, since its exact expectation can
    // be dominated by paths too rare to occur.
    let is_by_runs = answer.tuning.get().is_some_and(|tuning| {
        tuning.judged_by != Some(Judge::Exact) && tuning.outcome.risk.is_some()
    });
    let mut exact = Vec::new();
    for (name, schedule) in std::iter::zip(PARTS, &schedules) {
        exact.push(match is_by_runs && Some(schedule) == best {
            true => Err(Reason::NotKnownStable),
            false => solve(context, answer, name, schedule, too_long.is_none()),
        });
    }
    if exact.iter().all(Result::is_ok) {
        runs = runs.shortened(answer);
    } else if let Some(seconds) = too_long {
        let parts = ["prediction", "recommendation", "simulation"];
        answer.explain(&parts, Reason::TooLong { seconds });
        answer.note(Note::NoPrediction(Reason::TooLong { seconds }));
        return Ok(());
    }
    let simulated = runs.add(answer)?;
    let mut predictions = Vec::new();
    for ((name, exact), run) in std::iter::zip(PARTS, exact).zip(&simulated) {
        predictions
            .push(exact.unwrap_or_else(|reason| from_runs(context, answer, name, run, reason)));
    }
    answer.recommendation = best.and(predictions.last().cloned()).into();
    answer.prediction = predictions.into_iter().next().into();
    Ok(())
}

/// The exact errors, or why there are none. `name` is the part of the answer that notes refer to. A
/// log's value error needs runs, so this declines where that is the goal and `can_simulate` holds.
pub fn solve(
    context: &Context<'_>,
    answer: &mut Answer,
    name: &str,
    schedule: &Schedule,
    can_simulate: bool,
) -> Result<Prediction, Reason> {
    let holds_out = context.holds_out();
    let goal = context.goal;
    let chosen_model = match expected::model(context, goal) {
        Err(Reason::HeldOut) if !can_simulate => None,
        model => Some(model?),
    };
    let model = context.model()?;
    let progress = |share| context.monitor.report(Stage::Prediction, share);
    // A step that an exact search found may use the search's budget, so that its error is exact
    // too.
    let was_searched =
        answer.tuning.get().and_then(|tuning| tuning.judged_by) == Some(Judge::Exact);
    let budget = match (can_simulate, was_searched) {
        (false, _) if !holds_out => context.budget.last_resort() * predict::WORK_PER_SECOND,
        (_, true) => context.budget.work(Stage::Search),
        _ => context.budget.work(Stage::Prediction),
    };
    let monitor = context.monitor;
    let options = predict::Options {
        cancelled: Some(&|| monitor.is_cancelled()),
        checkpoints: curve_times(goal.criterion, goal.steps),
        budget,
        progress: Some(&progress),
        ..Default::default()
    };
    progress(0.0);
    let predictor = Predictor::new(model).map_err(reason)?;
    let mut solved = (predictor.errors(schedule, goal.steps, &options)).map_err(reason)?;
    let chosen = match chosen_model {
        Some(model) if goal.needs_own_work() => {
            let options = predict::Options {
                average_from: goal.average_from(),
                ..options.clone()
            };
            Predictor::new(model)
                .and_then(|own| own.errors(schedule, goal.steps, &options))
                .map_err(reason)?
                .curve
        }
        Some(_) => solved.curve.clone(),
        None => Vec::new(),
    };
    if holds_out {
        for point in solved.curve.iter_mut().chain([&mut solved.last]) {
            point.loss = None;
            point.averaged_loss = None;
            point.mean_loss = None;
        }
    }
    let is_projected = goal.criterion.loss == Loss::Projected;
    let point = |(index, point): (usize, &Point)| {
        let projected = chosen.get(index).filter(|_| is_projected);
        let error = projected.and_then(|point| expected::error(goal.for_curve().criterion, point));
        PredictedPoint {
            steps: point.steps,
            errors: errors(point, error),
        }
    };
    let error = (chosen.last()).and_then(|point| expected::error(goal.criterion, point));
    let last = errors(&solved.last, error);
    let mut prediction = Prediction {
        mean_value_error: solved.last.mean_loss,
        split: (solved.last.loss)
            .filter(|loss| (loss.total + loss.transient + loss.bias + loss.variance).is_finite())
            .map(|loss| Split {
                approximation: loss.approximation,
                transient: loss.transient,
                bias: loss.bias,
                variance: loss.variance,
            }),
        curve: solved.curve.iter().enumerate().map(point).collect(),
        ..bare(context, answer, name, schedule.into(), last)
    };
    match stationary(&predictor, schedule, budget) {
        Ok(None) => {
            explain_stationary(answer, name, Reason::NotStable);
            if answer.limits.is_none() && answer.obstacle.is_none() {
                answer.note(Note::UnstableStep(schedule.into()));
            }
        }
        Ok(Some(settled)) => {
            prediction.stationary_mse = Some(settled.mse);
            prediction.stationary_value_error =
                settled.loss.filter(|_| !holds_out).map(|loss| loss.total);
            prediction.stationary_bias = Some(settled.bias);
        }
        Err(reason) => explain_stationary(answer, name, reason),
    }
    if solved.curve.iter().any(|point| point.smoothed) {
        answer.note(Note::SmoothedCurve);
    }
    Ok(prediction)
}

/// A simulation in the shape of a prediction.
fn from_runs(
    context: &Context<'_>,
    answer: &mut Answer,
    name: &str,
    run: &Simulated,
    reason: Reason,
) -> Prediction {
    let criterion = context.goal.criterion;
    answer.note(Note::NotExact(reason));
    explain_stationary(answer, name, Reason::Simulated);
    let averages = ["averaged_mse", "averaged_value_error"];
    answer.explain_in("curve", &averages, Reason::Simulated);
    let point = |point: &SimulatedPoint| PredictedPoint {
        steps: point.steps,
        errors: Errors {
            mse: point.mse,
            value_error: point.value_error,
            error: point.error,
            ..Errors::default()
        },
    };
    Prediction {
        method: Method::Estimate,
        simulated: Some(run.precision),
        mean_value_error: run.errors.error.filter(|_| {
            criterion.measure == Measure::Mean
                && criterion.loss == Loss::Prediction
                && !criterion.root
        }),
        curve: run.curve.iter().map(point).collect(),
        ..bare(context, answer, name, run.step.clone(), run.errors)
    }
}

fn bare(
    context: &Context<'_>,
    answer: &mut Answer,
    name: &str,
    step: Step,
    errors: Errors,
) -> Prediction {
    explain_errors(answer, &errors);
    if errors.mse.is_some_and(f64::is_infinite) {
        answer.explain_in(name, &["mse", "error"], Reason::Overflow);
    }
    let misadjustment = context
        .filter()
        .and_then(|filter| filter.misadjustment(errors.value_error?));
    Prediction {
        misadjustment: misadjustment.filter(|share| share.is_finite()),
        ..Prediction::new(step, context.goal.steps, context.exact_method(), errors)
    }
}

fn asymptotic_covariance(context: &Context<'_>) -> Option<Vec<Vec<f64>>> {
    let is_small = context.problem.dimension() <= MAX_COVARIANCE;
    let model = context.model().ok().filter(|_| is_small)?;
    let covariance = Predictor::new(model).ok()?.asymptotic_covariance().ok()?;
    (covariance.is_all_finite()).then(|| to_rows(covariance.as_ref()))
}

fn stationary(
    predictor: &Predictor<'_>,
    schedule: &Schedule,
    work: f64,
) -> Result<Option<predict::Stationary>, Reason> {
    let step = schedule.as_constant().ok_or(Reason::NotConstant)?;
    if Cost::of(predictor.model(), Moment::Second).solve > work {
        return Err(Reason::PastBudget);
    }
    predictor.stationary(step).map_err(reason)
}

fn reason(error: surestep_moments::Error) -> Reason {
    match error {
        surestep_moments::Error::TooCostly { .. } => Reason::PastBudget,
        error => Reason::failed(error),
    }
}

fn explain_stationary(answer: &mut Answer, name: &str, reason: Reason) {
    answer.explain_in(name, &["stationary_mse", "stationary_bias"], reason);
}

fn errors(point: &Point, error: Option<f64>) -> Errors {
    Errors {
        error,
        mse: Some(point.mse),
        averaged_mse: Some(point.averaged_mse),
        value_error: point.loss.map(|loss| loss.total),
        averaged_value_error: point.averaged_loss,
    }
}
