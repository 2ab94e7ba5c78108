//! Figures from the literature. Each is drawn by the command, and checked against a plain loop that shares
//! no code with it.

pub mod baird;
pub mod collision;
pub mod equaliser;
pub mod random_walk;

use surestep_answer::Figure;
use surestep_sa::Estimate;

use crate::reproduce::measured::Measured;

fn measured(figure: Figure) -> Measured {
    let value = figure.value;
    match figure.lower.zip(figure.upper) {
        Some((lower, upper)) if lower < upper => Estimate {
            value,
            lower,
            upper,
        }
        .into(),
        _ => value.into(),
    }
}

/// The mean of a plain loop's `runs` over surestep's number, with the doubt of both.
fn ratio(runs: &[f64], ours: Measured) -> Estimate {
    let estimates = [Estimate::of_mean(runs), ours.interval()];
    let [first, second] =
        estimates.map(|estimate| (estimate.upper - estimate.value) / estimate.value);
    let value = estimates[0].value / estimates[1].value;
    let margin = value * first.hypot(second);
    Estimate {
        value,
        lower: value - margin,
        upper: value + margin,
    }
}

fn dot(u: &[f64], v: &[f64]) -> f64 {
    std::iter::zip(u, v).map(|(u, v)| u * v).sum()
}

/// `sum += scale·vector`.
fn add(sum: &mut [f64], scale: f64, vector: &[f64]) {
    std::iter::zip(sum, vector).for_each(|(sum, entry)| *sum += scale * entry);
}
