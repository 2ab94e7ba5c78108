//! Distances between laws on the same finite set.

use crate::LogNumber;

/// `|p − q|` state by state, where the shorter law has no mass on the remaining states.
fn differences<'a>(p: &'a [f64], q: &'a [f64]) -> impl Iterator<Item = f64> {
    let shared = p.len().min(q.len());
    let rest = p[shared..]
        .iter()
        .chain(&q[shared..])
        .map(|mass| mass.abs());
    p.iter().zip(q).map(|(p, q)| (p - q).abs()).chain(rest)
}

/// The total variation distance `½·Σ|p − q|`, the largest difference in the probability of an event.
pub fn total_variation(p: &[f64], q: &[f64]) -> f64 {
    differences(p, q).sum::<f64>() / 2.0
}

/// The distance `‖p − q‖_V = Σ V·|p − q|` of (6), where `w` gives `ln V` at a state.
pub fn v_distance(p: &[f64], q: &[f64], w: impl Fn(usize) -> f64) -> LogNumber {
    differences(p, q)
        .enumerate()
        .map(|(state, difference)| LogNumber::from_ln(w(state)) * difference)
        .sum()
}
