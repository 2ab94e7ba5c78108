//! A certificate and its constant `C`, from knots that the checker has verified.
//!
//! A non-increasing schedule crosses each piece (the steps between two knots) at most once, and
//! there `vᵀP_αv` rises by at most the largest eigenvalue of `P_low` against `P_high`.

use std::ops::Range;

use rayon::prelude::*;

use super::witness::Knot;
use crate::cone::{exceeds, tasks};
use crate::operator::Operator;

/// `E‖Γ_{m+1:n}·v‖² ≤ C·exp(−r·Σ α_ℓ)·‖v‖²` for every non-increasing schedule up to `ᾱ`.
///
/// Only the checker builds one. It takes the model's coefficients, as stored, for exact.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Certificate {
    step: f64,
    rate: f64,
    /// The product of the rises over the pieces.
    rise: f64,
    /// Bounds on the eigenvalues of every `P_α(x)`.
    pub(super) smallest: f64,
    pub(super) largest: f64,
    /// A bound on `‖P_α(x) − P_0(x)‖/α` at the recurrent states.
    pub(super) slope: f64,
}

impl Certificate {
    /// `ᾱ`.
    pub fn step(&self) -> f64 {
        self.step
    }

    /// `r`.
    pub fn rate(&self) -> f64 {
        self.rate
    }

    /// `C`. Times `d`, it bounds `E‖Γ‖²` in the same way.
    pub fn constant(&self) -> f64 {
        // The last factor allows for the rounding in this file's own arithmetic.
        self.rise * self.largest / self.smallest * (1.0 + 1e-9)
    }
}

/// Gathers the constants of a witness, knot by knot.
pub(super) struct Constants {
    /// What the knots so far prove.
    pub proved: Certificate,
    /// `P_0` on the closed class.
    origin: Vec<f64>,
    identities: Vec<f64>,
}

impl Constants {
    pub fn new(operator: &Operator, rate: f64, origin: &[f64]) -> Self {
        Self {
            proved: Certificate {
                step: 0.0,
                rate,
                rise: 1.0,
                smallest: origin[0],
                largest: origin[0],
                slope: 0.0,
            },
            origin: origin.to_vec(),
            identities: operator.packing.unit().repeat(operator.states()),
        }
    }

    /// Widens the bounds to the piece from `last` to `next`. There are none unless `next` is
    /// positive definite.
    pub fn cover(&mut self, operator: &Operator, last: &Knot, next: &Knot) -> Option<()> {
        let claim = &mut self.proved;
        let units = &self.identities;
        let matrices = &next.matrices;
        claim.largest = ratio(operator, matrices, units, claim.largest)?;
        claim.smallest = ratio(operator, units, matrices, claim.smallest.recip())?.recip();
        if next.step > 0.0 {
            claim.rise *= ratio(operator, &last.matrices, matrices, 1.0)?;
            for state in (0..operator.states()).filter(|&state| operator.recurrent[state]) {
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
    let of_states = |states: Range<usize>| {
        let mut factor = least;
        let mut lower = Vec::new();
        let mut difference = Vec::new();
        for state in states {
            let order = operator.gram(small, state, &mut lower);
            let margin = 4.0 * f64::EPSILON * lower.iter().step_by(order + 1).sum::<f64>();
            let mut raise = 0.002;
            loop {
                operator.gram(large, state, &mut difference);
                for (entry, lower) in difference.iter_mut().zip(&lower) {
                    *entry = factor * *entry - lower;
                }
                if exceeds(&mut difference, order, margin) {
                    break;
                }
                factor = Some(factor * (1.0 + raise)).filter(|factor| factor.is_normal())?;
                raise = f64::min(1.5 * raise, 0.1);
            }
        }
        Some(factor)
    };
    let factors = tasks(operator).map(of_states);
    factors.try_reduce(|| least, |a, b| Some(a.max(b)))
}
