//! The constant `C` of a certificate, from knots that the checker has verified.
//!
//! A non-increasing schedule crosses each piece (the steps between two knots) at most once, and
//! there `vᵀP_αv` rises by at most the largest eigenvalue of `P_low` against `P_high`.

use rayon::prelude::*;

use super::witness::Knot;
use crate::cone::{STATES_PER_TASK, exceeds};
use crate::operator::Operator;

/// What the knots so far prove.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Claim {
    pub step: f64,
    pub rate: f64,
    /// The product of the rises over the pieces.
    rise: f64,
    /// Bounds on the eigenvalues of every `P_α(x)`.
    pub smallest: f64,
    pub largest: f64,
    /// A bound on `‖P_α(x) − P_0(x)‖/α` at the recurrent states.
    pub slope: f64,
}

impl Claim {
    /// `C`. The last factor allows for the rounding in this file's own arithmetic.
    pub fn constant(&self) -> f64 {
        self.rise * self.largest / self.smallest * (1.0 + 1e-9)
    }
}

/// Gathers the [`Claim`] of a witness, knot by knot.
pub(super) struct Constants {
    pub claim: Claim,
    /// `P_0` on the closed class.
    origin: Vec<f64>,
    identities: Vec<f64>,
}

impl Constants {
    pub fn new(operator: &Operator, rate: f64, origin: &[f64]) -> Self {
        Self {
            claim: Claim {
                step: 0.0,
                rate,
                rise: 1.0,
                smallest: origin[0],
                largest: origin[0],
                slope: 0.0,
            },
            origin: origin.to_vec(),
            identities: operator.packing().unit().repeat(operator.states()),
        }
    }

    /// Widens the bounds to the piece from `last` to `next`. There are none unless `next` is
    /// positive definite.
    pub fn cover(&mut self, operator: &Operator, last: &Knot, next: &Knot) -> Option<()> {
        let claim = &mut self.claim;
        let units = &self.identities;
        let matrices = &next.matrices;
        claim.largest = ratio(operator, matrices, units, claim.largest)?;
        claim.smallest = ratio(operator, units, matrices, claim.smallest.recip())?.recip();
        if next.step > 0.0 {
            claim.rise *= ratio(operator, &last.matrices, matrices, 1.0)?;
            for state in (0..operator.states()).filter(|&state| operator.is_recurrent(state)) {
                let pairs = operator.at(matrices, state).iter().zip(&self.origin);
                let distance = pairs.map(|(p, q)| (p - q) * (p - q)).sum::<f64>().sqrt();
                claim.slope = claim.slope.max(distance / next.step);
            }
        }
        claim.step = next.step;
        Some(())
    }
}

/// A factor, from `least` up, with `small(x) ≺ factor·large(x)` at every state.
fn ratio(operator: &Operator, small: &[f64], large: &[f64], least: f64) -> Option<f64> {
    let tasks = (0..operator.states().div_ceil(STATES_PER_TASK))
        .into_par_iter()
        .map(|task| {
            let mut factor = least;
            let mut lower = Vec::new();
            let mut difference = Vec::new();
            for state in (task * STATES_PER_TASK..operator.states()).take(STATES_PER_TASK) {
                let order = operator.gram(small, state, &mut lower);
                let margin = 4.0 * f64::EPSILON * lower.iter().step_by(order + 1).sum::<f64>();
                let mut raise = 0.002;
                loop {
                    operator.gram(large, state, &mut difference);
                    difference
                        .iter_mut()
                        .zip(&lower)
                        .for_each(|(entry, lower)| *entry = factor * *entry - lower);
                    if exceeds(&mut difference, order, margin) {
                        break;
                    }
                    factor = Some(factor * (1.0 + raise)).filter(|factor| factor.is_normal())?;
                    raise = f64::min(1.5 * raise, 0.1);
                }
            }
            Some(factor)
        });
    tasks.try_reduce(|| least, |a, b| Some(a.max(b)))
}
