//! The growth rate of the mean square against the step, for a report.

use rayon::prelude::*;
use surestep_answer::{Answer, AtStep, Figure, Stage};
use surestep_moments::limits::growth_rate;
use surestep_moments::operator::{Cost, Moment};
use surestep_sa::Schedule;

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
    let limit = answer
        .mean_square_limit()
        .map(|limit| limit.value)
        .filter(|&limit| limit > 0.0);
    let given = context.schedules().first().map(Schedule::largest_step);
    let widest = limit
        .map(|limit| 1.25 * limit)
        .or(given.map(|step| 2.0 * step));
    let work = context.budget.work(Stage::Curves) / POINTS as f64;
    let model = context
        .model()
        .ok()
        .filter(|model| SOLVES * Cost::of(model, Moment::Second).solve <= work);
    let Some((widest, model)) = widest.zip(model) else {
        return Ok(());
    };
    let point = |index: usize| {
        let step = widest * (index + 1) as f64 / POINTS as f64;
        let value = growth_rate(model, step)
            .ok()
            .filter(|rate| rate.is_finite())?;
        let figure = Figure::solved(value, context.exact_method());
        Some(AtStep { step, figure })
    };
    answer.growth = (0..POINTS).into_par_iter().filter_map(point).collect();
    Ok(())
}
