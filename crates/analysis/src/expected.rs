//! The exact expectation of the error that was asked for.

use surestep_answer::{Criterion, Iterate, Loss, Measure, Reason};
use surestep_predict::{Options, Point, Precision};
use surestep_sa::EdgeModel;

use crate::context::Context;
use crate::request::Goal;

/// The model whose moments give the goal's error, or why that error comes only from runs.
pub fn model<'a>(context: &'a Context<'_>, goal: Goal) -> Result<&'a EdgeModel, Reason> {
    let criterion = goal.criterion;
    match criterion.loss {
        _ if goal.replayed => Err(Reason::Replayed),
        _ if criterion.root || criterion.in_episodes => Err(Reason::OnlyFromRuns),
        Loss::Prediction if context.holds_out() => Err(Reason::HeldOut),
        Loss::Projected => context.projected_model(),
        Loss::Prediction | Loss::Parameter => context.model(),
    }
}

/// The least that a prediction must follow for this goal, at a step that is known to be stable.
pub fn options(goal: Goal, precision: Precision) -> Options<'static> {
    Options {
        precision,
        known_stable: true,
        average: goal.criterion.iterate != Iterate::Last,
        average_from: goal.average_from(),
        mean_loss: goal.criterion.measure == Measure::Mean,
        ..Options::default()
    }
}

/// The error at a point that was predicted with those options.
pub fn error(criterion: Criterion, point: &Point) -> Option<f64> {
    let (parameter, prediction) = match (criterion.measure, criterion.iterate) {
        (Measure::Mean, _) => (point.mean_mse, point.mean_loss),
        (Measure::Final, Iterate::Last) => (Some(point.mse), point.loss.map(|loss| loss.total)),
        (Measure::Final, _) => (Some(point.averaged_mse), point.averaged_loss),
    };
    match criterion.loss {
        Loss::Parameter => parameter,
        Loss::Prediction | Loss::Projected => prediction,
    }
}
