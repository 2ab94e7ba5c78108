//! Leaps under any smooth schedule, by backward differentiation for a difference equation.
//!
//! A hop to the time `t` finds the polynomial `p` through the last five values for which
//! `p(t + 1) = T·p(t)`. Its distance from the polynomial through the last six estimates its error.
//! Where that forces short hops, single steps are taken instead, so no sequence is too rough.

use super::gauge::Gauge;
use super::history::{History, lagrange_weights};
use super::layout::Family;
use super::plan::{Prices, Tolerances};
use super::resolvent::Equation;
use super::run::Run;
use crate::Error;

/// The values kept, and the order of the local error.
const NODES: usize = 6;
/// The local error of the formula, as a share of the distance between the two polynomials.
const ERROR_SHARE: f64 = 0.075;
/// Beyond this growth from hop to hop the formula is not zero-stable.
const FASTEST_GROWTH: f64 = 1.12;
/// A hop solves only for a small correction, which costs this share of a full solve.
pub(super) const HOP_SOLVES: f64 = 0.8;

/// The hop that costs as much as its single steps.
pub(super) fn shortest_hop(prices: &Prices) -> u64 {
    prices.steps_for(HOP_SOLVES).max(8)
}

/// A hop as a share of the time so far, for an error that falls as `1/n`.
pub(super) fn usual_growth(precision: Tolerances) -> f64 {
    (precision.tolerance / (720.0 * ERROR_SHARE)).powf(1.0 / NODES as f64)
}

impl Run<'_> {
    /// Passes all remaining checkpoints.
    pub(super) fn leap_by_multistep(&mut self) -> Result<(), Error> {
        let (mut history, mut hop, mut calm) = (History::new(NODES), 0.0f64, 0);
        while let Some(&end) = self.pending().last() {
            let shortest = shortest_hop(&self.plan.prices);
            let leap = (hop as u64).min(end - self.time);
            let next = if leap >= shortest {
                let (target, mut family) = (self.time + leap, history.at(self.time + leap));
                let error = self.correct(&history, target, &mut family)?;
                hop = leap as f64
                    * (0.85 * error.powf(-1.0 / NODES as f64)).clamp(0.4, FASTEST_GROWTH);
                if error > 1.0 {
                    continue;
                }
                (self.time, calm) = (target, 0);
                self.state.copy_from_slice(&family);
                family
            } else {
                // Uneven hops cannot keep time with an oscillation, and so miss it.
                self.step_to(self.time + shortest + self.time % 7)?;
                if history.is_full() {
                    let mut miss = history.at(self.time);
                    miss.add(-1.0, &self.state);
                    calm = if self.error(&miss, &self.state, self.time) < 0.2 {
                        calm + 1
                    } else {
                        0
                    };
                }
                hop = if calm >= 2 {
                    FASTEST_GROWTH * shortest as f64 + 1.0
                } else {
                    0.0
                };
                self.state.clone()
            };
            history.push(self.time, next);
            while let Some(&time) = self.pending().first().filter(|&&time| time <= self.time) {
                self.record(&self.total(&history.at(time), time), false);
            }
        }
        Ok(())
    }

    /// Turns the extrapolation to `target` into the formula's value. Returns the error over the
    /// tolerance.
    fn correct(
        &mut self,
        history: &History,
        target: u64,
        family: &mut Family,
    ) -> Result<f64, Error> {
        let nodes: Vec<f64> = history.times(target + 1).skip(1).chain([-1.0]).collect();
        let past = &lagrange_weights(&nodes)[..NODES - 1];
        let (gap, step) = (
            -past.iter().sum::<f64>(),
            self.request.schedule.step(target + 1),
        );
        let mut residual = Family::zeros(family.len());
        self.stepper.layout.symmetrise(family);
        self.stepper.apply(step, family, &mut residual);
        residual.add(-1.0, family);
        residual.add(-gap, family);
        past.iter()
            .zip(history.families().skip(1))
            .for_each(|(weight, node)| residual.add(-weight, node));
        // The solve magnifies what is left of the residual by up to 1/gap.
        let equation = Equation {
            step,
            shift: 1.0 + gap,
            tolerance: (0.05 * gap).max(1e-10),
        };
        let Some(correction) = self.solve(equation, &residual)? else {
            return Ok(f64::INFINITY);
        };
        family.add(1.0, &correction);
        Ok(self.error(&correction, family, target))
    }

    /// The local error over the tolerance, given the distance between the two polynomials.
    fn error(&self, distance: &[f64], family: &[f64], time: u64) -> f64 {
        let (recursion, layout) = (self.stepper.recursion, self.stepper.layout);
        let gauge = Gauge::new(
            recursion,
            layout,
            &layout.total(family, |_| true),
            time as f64,
        );
        let error = ERROR_SHARE * gauge.of_change(distance, family)
            / self.request.precision.over(time - self.time);
        if error.is_nan() { f64::INFINITY } else { error }
    }
}
