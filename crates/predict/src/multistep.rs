//! Leaps under any smooth schedule, by backward differentiation for a difference equation.
//!
//! A *hop* is one step of the formula. A hop to the time `t` finds the polynomial `p` through the
//! last five values for which `p(t + 1) = T·p(t)`. Its distance from the polynomial through the
//! last six estimates its error. Where that forces short hops, single steps are taken instead, so
//! the result is right for any schedule.

use surestep_moments::Error;

use crate::history::{History, lagrange_weights};
use crate::norm::RelativeNorm;

use crate::parts::{Moments, add};
use crate::prices::{LeapCost, Prices};
use crate::resolvent::Equation;
use crate::stretch::Stretch;
use crate::trajectory::Trajectory;

/// The values kept, and the order of the local error.
const NODES: usize = 6;
/// The local error of the formula, as a share of the distance between the two polynomials.
const ERROR_SHARE: f64 = 0.075;
/// Beyond this growth from hop to hop the formula is not zero-stable.
const FASTEST_GROWTH: f64 = 1.12;
/// A hop solves only for a small correction, which costs this share of a full solve.
const HOP_SOLVES: f64 = 0.8;

/// The hop that costs as much as its single steps.
fn shortest_hop(prices: &Prices) -> u64 {
    prices.steps_for(HOP_SOLVES).max(8)
}

/// The cost of a stretch whose steps up to `warm_up` are taken singly.
pub(crate) fn cost(stretch: &Stretch<'_>, prices: &Prices, warm_up: u64) -> LeapCost {
    // A hop as a share of the time so far, for an error that falls as 1/n.
    let tolerance = stretch.options.precision.tolerance();
    let growth = (tolerance / (720.0 * ERROR_SHARE)).powf(1.0 / NODES as f64);
    let first_hop = (shortest_hop(prices) as f64 / growth) as u64;
    let steps = first_hop.max(warm_up).min(stretch.length());
    let hops = (stretch.length() as f64 / steps as f64).ln() / growth;
    LeapCost {
        steps,
        solves: HOP_SOLVES * hops,
        vectors: 14.0,
    }
}

/// Passes all remaining checkpoints.
pub(crate) fn leap(trajectory: &mut Trajectory<'_>) -> Result<(), Error> {
    let mut history = History::new(NODES);
    let mut hop = 0.0f64;
    // How many runs of single steps in a row have ended where the polynomial said they would.
    let mut foreseen = 0;
    while let Some(&end) = trajectory.pending().last() {
        let shortest = shortest_hop(&trajectory.prices);
        let length = (hop as u64).min(end - trajectory.time);
        if length >= shortest {
            let target = trajectory.time + length;
            let mut moments = history.at(target);
            let error = correct(trajectory, &history, target, &mut moments)?;
            hop =
                length as f64 * (0.85 * error.powf(-1.0 / NODES as f64)).clamp(0.4, FASTEST_GROWTH);
            if error > 1.0 {
                continue;
            }
            trajectory.time = target;
            trajectory.moments = moments;
            foreseen = 0;
        } else {
            // The runs differ in length, so that they cannot all meet an oscillation at the same
            // phase and miss it.
            trajectory.step_to(trajectory.time + shortest + trajectory.time % 7)?;
            if history.is_full() {
                let mut miss = history.at(trajectory.time);
                add(&mut miss, -1.0, &trajectory.moments);
                let close = error(trajectory, &miss, &trajectory.moments, trajectory.time) < 0.2;
                foreseen = if close { foreseen + 1 } else { 0 };
            }
            let first_hop = FASTEST_GROWTH * shortest as f64 + 1.0;
            hop = if foreseen >= 2 { first_hop } else { 0.0 };
        }
        history.push(trajectory.time, trajectory.moments.clone());
        for &time in trajectory.pending_until(trajectory.time) {
            trajectory.record(&trajectory.total(&history.at(time), time), false);
        }
    }
    Ok(())
}

/// Turns the extrapolation to `target` into the formula's value. Returns the error over the tolerance.
fn correct(
    trajectory: &mut Trajectory<'_>,
    history: &History,
    target: u64,
    moments: &mut Moments,
) -> Result<f64, Error> {
    let nodes: Vec<f64> = history.times(target + 1).skip(1).chain([-1.0]).collect();
    let past = &lagrange_weights(&nodes)[..NODES - 1];
    let gap = -past.iter().sum::<f64>();
    let step = trajectory.stretch.step(target + 1);
    let mut residual = trajectory.recursion.zeros();
    trajectory.recursion.apply(step, moments, &mut residual);
    add(&mut residual, -1.0, moments);
    add(&mut residual, -gap, moments);
    for (weight, value) in past.iter().zip(history.values().skip(1)) {
        add(&mut residual, -weight, value);
    }
    // The solve magnifies what is left of the residual by up to 1/gap.
    let equation = Equation {
        step,
        shift: 1.0 + gap,
        tolerance: (0.05 * gap).max(1e-10),
    };
    let Some(correction) = trajectory.solve(equation, &residual)? else {
        return Ok(f64::INFINITY);
    };
    add(moments, 1.0, &correction);
    Ok(error(trajectory, &correction, moments, target))
}

/// The local error over the tolerance, given the distance between the two polynomials.
fn error(trajectory: &Trajectory<'_>, distance: &[f64], moments: &[f64], time: u64) -> f64 {
    let recursion = trajectory.recursion;
    let norm = RelativeNorm::new(recursion, &recursion.total(moments, |_| true), time as f64);
    let precision = trajectory.stretch.options.precision;
    let tolerance = precision.over(time - trajectory.time);
    let error = ERROR_SHARE * norm.of_change(distance, moments) / tolerance;
    if error.is_nan() { f64::INFINITY } else { error }
}
