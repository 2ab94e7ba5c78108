//! The growth rate of the mean square against the step, for a report.

use rayon::prelude::*;
use surestep_answer::{Answer, AtStep, Figure, Stage};
use surestep_moments::limits::growth_rate;
use surestep_moments::operator::{Cost, Moment};

use crate::context::Context;
use crate::error::Error;

const POINTS: usize = 16;
/// The linear solves behind one growth rate.
const SOLVES: f64 = 8.0;

/// For a report, adds the curve from small steps to past the limit, where it can be solved for. Simulated
/// rates are too low by any amount, so none is drawn from them.
pub fn add_growth(context: &Context<'_>, answer: &mut Answer) -> Result<(), Error> {
    if !context.request.report {
        return Ok(());
    }
    context.monitor.begin(Stage::Curves)?;
    let widest = match (answer.mean_square_limit(), context.schedules().first()) {
        (Some(limit), _) if limit.value > 0.0 => 1.25 * limit.value,
        (_, Some(given)) => 2.0 * given.largest_step(),
        _ => return Ok(()),
    };
    let work = context.budget.work(Stage::Curves) / POINTS as f64;
    let model = match context.model() {
        Ok(model) if SOLVES * Cost::of(model, Moment::Second).solve <= work => model,
        _ => return Ok(()),
    };
    let point = |index: usize| {
        let step = widest * (index + 1) as f64 / POINTS as f64;
        let value = growth_rate(model, step).ok()?;
        let figure = Figure::solved(value, context.exact_method());
        value.is_finite().then_some(AtStep { step, figure })
    };
    answer.growth = (0..POINTS).into_par_iter().filter_map(point).collect();
    Ok(())
}
