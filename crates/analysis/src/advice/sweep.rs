//! The error against the step, around the best one.

use surestep_answer::{AtStep, Figure, GOOD_STEP_MARGIN, Method, Stage};
use surestep_sa::Schedule;

use crate::context::Context;
use crate::error::Error;
use crate::search::{Search, Space, spaced};

/// The points of a report's curve, and how many times smaller than the best step its first one is.
const REPORT_POINTS: usize = 16;
const REPORT_REACH: f64 = 30.0;
/// The doublings of the step that a comparison's curve covers below the best.
const OCTAVES: f64 = 5.0;

/// The curve around the best `step`, up to `largest`, if the command has a use for it.
pub fn around(
    context: &Context<'_>,
    search: &mut Search<'_>,
    step: f64,
    largest: f64,
    method: Method,
) -> Result<Vec<AtStep>, Error> {
    if context.row.is_some() {
        // The curve has the grid, the steps that the search tried, and the two ends of the good
        // steps.
        let mut steps = grid(context, search.space, step, largest);
        steps.push(step);
        let tried = search.tried().map(|(step, _)| step);
        steps.extend(tried.filter(|&step| step <= largest));
        let rough = at_steps(search, distinct(steps.clone()), method)?;
        steps.extend(good_steps(&rough, step).into_iter().flatten());
        return at_steps(search, distinct(steps), method);
    }
    if !context.request.report {
        return Ok(Vec::new());
    }
    context.monitor.begin(Stage::Curves)?;
    let steps = spaced((step / REPORT_REACH).ln(), largest.ln(), REPORT_POINTS).map(f64::exp);
    at_steps(search, steps.collect(), method)
}

/// The steps of a comparison's curve: those that were asked for, or else the powers of two from well
/// below `step` up to `largest`.
pub fn grid(context: &Context<'_>, space: Space, step: f64, largest: f64) -> Vec<f64> {
    let asked = context.request.schedules.iter().map(Schedule::largest_step);
    let powers = (step.log2() - OCTAVES).ceil() as i32..=largest.log2().floor() as i32;
    let mut steps: Vec<f64> = match asked.len() {
        0 => powers.map(|power| 2f64.powi(power)).collect(),
        _ => asked.collect(),
    };
    steps.retain(|&step| step <= space.first_step(space.highest));
    steps
}

/// A step that has been through the coordinates of a search comes back rounded.
fn is_same(step: f64, other: f64) -> bool {
    (step / other - 1.0).abs() <= 1e-9
}

/// In order, and without those that repeat an earlier one.
fn distinct(steps: Vec<f64>) -> Vec<f64> {
    let mut kept: Vec<f64> = Vec::new();
    for step in steps {
        if !kept.iter().any(|&other| is_same(step, other)) {
            kept.push(step);
        }
    }
    kept.sort_by(f64::total_cmp);
    kept
}

/// The finite errors of these steps.
fn at_steps(
    search: &mut Search<'_>,
    steps: Vec<f64>,
    method: Method,
) -> Result<Vec<AtStep>, Error> {
    search.visit_steps(steps.iter().copied())?;
    let point = |step| {
        let trial = search.trial_at(search.space.constant(step))?;
        let ends = trial.interval.unwrap_or([trial.error; 2]);
        let figure = Figure::new(trial.error, Some(ends), method);
        trial.error.is_finite().then_some(AtStep { step, figure })
    };
    Ok(steps.into_iter().filter_map(point).collect())
}

/// The unbroken range around `step` in which the error of a sweep is within the margin of its own.
///
/// Near its minimum the error is a parabola in `ln α`, so the root of its rise is taken as linear
/// between points.
pub fn good_steps(sweep: &[AtStep], step: f64) -> Option<[f64; 2]> {
    let centre = sweep.iter().position(|point| is_same(point.step, step))?;
    let error = sweep[centre].figure.value;
    let bar = error + GOOD_STEP_MARGIN * error.abs();
    let rise = |value: f64| (value - error).max(0.0).sqrt();
    let end = |outwards: &mut dyn Iterator<Item = &AtStep>| {
        let mut inner = &sweep[centre];
        for outer in outwards {
            if outer.figure.value > bar {
                let share = (rise(bar) - rise(inner.figure.value))
                    / (rise(outer.figure.value) - rise(inner.figure.value));
                return inner.step * (outer.step / inner.step).powf(share);
            }
            inner = outer;
        }
        inner.step
    };
    Some([
        end(&mut sweep[..centre].iter().rev()),
        end(&mut sweep[centre..].iter()),
    ])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_best_step_that_is_a_point_of_the_grid_but_for_rounding_has_good_steps() {
        // The error 1 + ln²α is a tenth higher at ln α = ±√0.1.
        let point = |step: f64| AtStep {
            step,
            figure: Figure::new(1.0 + step.ln().powi(2), None, Method::Exact),
        };
        let [low, high] = good_steps(&[0.5, 1.0, 2.0].map(point), 1.0 + f64::EPSILON).unwrap();
        assert!((high.ln() - 0.1f64.sqrt()).abs() < 1e-12 && (low * high - 1.0).abs() < 1e-12);
    }
}
