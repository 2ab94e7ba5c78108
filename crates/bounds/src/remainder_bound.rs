//! Theorem 5: the remainder `H⁽⁰⁾` is of smaller order than the leading term.

use std::f64::consts::{E, SQRT_2, TAU};

use surestep_markov::{LogNumber, Reading};
use surestep_sa::Schedule;
use surestep_sa::conditions::{ScheduleFault, StepCondition, tail_sum};

use crate::drift::gap;
use crate::error::{Error, check, start_height};
use crate::error_bound::{matrix_scale, visit_factor};
use crate::stability::check_steps;
use crate::{ErrorBound, Premises, StepLimit};

/// The constants of Theorem 5, which bounds `E^(1/p)‖H⁽⁰⁾_n‖^p`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct RemainderBound {
    /// Theorem 4.
    pub error: ErrorBound,
    /// `C̄_ε = C̄_A·‖θ*‖ + C̄_b`, which bounds the moments of the noise.
    pub noise_moment: LogNumber,
    /// The intermediate constants of the bound on `J⁽¹⁾`.
    pub proof: Proof,
    /// The constants for a constant step.
    pub fixed: SecondOrder,
    /// The constants under A5, if `c_α ≤ a/32`.
    pub decreasing: Option<SecondOrder>,
    /// `α_∞,p⁽¹⁾` of (93).
    pub step_limit: StepLimit,
}

/// The constants of the two parts of `H⁽⁰⁾ = J⁽¹⁾ + H⁽¹⁾`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct SecondOrder {
    /// `C_J,p⁽¹⁾` of (109) or (111).
    pub leading: LogNumber,
    /// `C_H,p` of (113) or (115).
    pub remainder: LogNumber,
}

impl SecondOrder {
    /// `C_p⁽ᶠ⁾` or `C_p⁽ᵈ⁾` of (95).
    pub fn total(&self) -> LogNumber {
        self.leading + self.remainder
    }
}

/// How `J⁽¹⁾` is bounded. The paper's argument rests on Lemma 27, which is false as printed.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Proof {
    /// The corrected reading sums by parts with the solution of the Poisson equation for `Ā − A`.
    Poisson {
        /// `C_P`, which bounds the moments of that solution.
        solution: LogNumber,
        /// `C_J,4p⁽¹ᶠ⁾`.
        leading_at_4p: LogNumber,
    },
    /// The printed reading uses Berbee's coupling.
    Coupling {
        /// `C_S,p` of (91).
        weights: LogNumber,
        /// `C_B,p` of (92).
        burkholder: LogNumber,
        /// The five constants in the proof of Lemma 32.
        parts: [LogNumber; 5],
    },
}

/// `C_J⁽¹⁾` for a constant and for a decreasing step.
type Pair = [LogNumber; 2];

impl RemainderBound {
    /// The constants that extend those of Theorem 4, for `K ≥ 32` and `p ≤ K/16`.
    pub fn new(error: &ErrorBound) -> Result<Self, Error> {
        let order = error.forcing.order;
        let p = error.moment;
        check("K of Theorem 5", order, "at least 32", order >= 32.0)?;
        check(
            "the moment p of Theorem 5",
            p,
            "at most K/16",
            p <= order / 16.0,
        )?;
        let premises = &error.stability.premises;
        let a = premises.mean.rate();
        let noise_moment = error.matrix_moment * error.forcing.solution_norm + error.vector_moment;
        let step_limit = error
            .step_limit
            .min(LogNumber::new(2.0 * error.decay).recip().into());
        let (proof, leading, inner) = match premises.reading {
            Reading::Corrected => by_poisson_equation(error, noise_moment),
            Reading::Printed => by_coupling(error, noise_moment),
        };
        let carry = error.matrix_moment * error.stability.constant(0) / a;
        let shift = 1.0 + error.decay * step_limit.as_factor();
        let fixed = SecondOrder {
            leading: leading[0],
            remainder: 8.0 * inner[0] * carry,
        };
        let decreasing = SecondOrder {
            leading: leading[1],
            remainder: 16.0 * inner[1] * carry * shift,
        };
        let decreasing = (error.decay <= StepCondition::A5.limit(a)).then_some(decreasing);
        Ok(Self {
            error: error.clone(),
            noise_moment,
            proof,
            fixed,
            decreasing,
            step_limit,
        })
    }

    /// The bound (37) on `E^(1/p)‖H⁽⁰⁾_n‖^p`, from a state `z` with `W(z) = start`.
    ///
    /// # Errors
    /// The condition of Theorem 5 that fails: a constant step or A5 with this `c_α`, or `α_1 < α_∞,p⁽¹⁾`.
    pub fn bound(&self, schedule: &Schedule, n: u64, start: f64) -> Result<LogNumber, Error> {
        if schedule.as_constant().is_none() {
            self.error.check_decay(StepCondition::A5, schedule)?;
        }
        check_steps(schedule, "α_∞,p⁽¹⁾", self.step_limit)?;
        self.right_side(schedule, n, start)
    }

    /// The right side of (37) at any steps below 1 for which it exists. Outside the conditions of
    /// [`bound`](Self::bound) it proves nothing.
    pub fn right_side(&self, schedule: &Schedule, n: u64, start: f64) -> Result<LogNumber, Error> {
        let error = &self.error;
        let step = schedule.step(n);
        check("the step", step, "below 1", step < 1.0)?;
        let (constants, scale) = if schedule.as_constant().is_some() {
            (self.fixed, step)
        } else {
            let limit = StepCondition::A5.limit(error.stability.premises.mean.rate());
            let fails = |fault| Error::Schedule(StepCondition::A5, fault);
            let tail = tail_sum(schedule, n).ok_or(fails(ScheduleFault::NotSquareSummable))?;
            let constant = error.decay;
            let too_fast = ScheduleFault::TooFast { constant, limit };
            (self.decreasing.ok_or(fails(too_fast))?, tail)
        };
        let height =
            start_height(start)?.powf(3.0 / error.forcing.order + 9.0 / (16.0 * error.moment));
        Ok(height * constants.total() * (LogNumber::new(step) * scale * -step.ln()).sqrt())
    }
}

/// The proof's constants, then `C_J⁽¹⁾` at `p` and at the moment that Hölder's inequality needs.
fn by_poisson_equation(error: &ErrorBound, noise_moment: LogNumber) -> (Proof, Pair, Pair) {
    let premises = &error.stability.premises;
    let Premises { chain, mean, .. } = premises;
    let order = error.forcing.order;
    let a = mean.rate();
    let kappa = mean.kappa();
    let entries = matrix_scale(premises, order);
    let solution =
        entries * visit_factor(premises, order) * error.root_sums[2] / gap(chain.drift(), order);
    let at = |q: f64| {
        let weights =
            1.0 + 4.0 * kappa * q / a.sqrt() + 4.0 * kappa * (error.decay + 4.0 * mean.norm) / a;
        let fixed = solution * (error.leading * weights + 8.0 * kappa * noise_moment / a);
        [fixed, (2.0 * error.decay / 3.0).sqrt() * fixed]
    };
    let inner = at(4.0 * error.moment);
    let proof = Proof::Poisson {
        solution,
        leading_at_4p: inner[0],
    };
    (proof, at(error.moment), inner)
}

fn by_coupling(error: &ErrorBound, noise_moment: LogNumber) -> (Proof, Pair, Pair) {
    let Premises {
        chain,
        mean,
        growth,
        ..
    } = &error.stability.premises;
    let p = error.moment;
    let d = mean.dimension as f64;
    let mixing = chain.mixing();
    let a = LogNumber::new(mean.rate());
    let kappa = mean.kappa();
    let weights =
        24.0 * kappa * kappa * d * error.rosenthal_root * (growth.constant + mean.norm) * mean.norm;
    let bias = 2.0 * mixing.prefactor() * error.noise / mixing.gap().sqrt();
    let burkholder = d.powf(1.5) * (bias + 36.0 * SQRT_2 * p * noise_moment);
    let first = 8.0 * noise_moment * weights * kappa / (a * a);
    let second = 4.0 * burkholder * weights * kappa / a;
    let third = 8.0 * kappa * weights * noise_moment * mixing.prefactor().powf(0.25 / p) / a;
    let fixed = 2.0 * first + 2.0 * E.sqrt() * second / a + TAU.sqrt() * E * third / a.powf(1.5);
    let decreasing =
        (3.0 * first + 2.0 * second / a.sqrt() + 4.0 * third / a) * (error.decay.sqrt() + 1.0);
    let rate = mixing.decay();
    let leading = [
        2.0 * p.sqrt() * fixed / rate.sqrt(),
        2.0 * p.sqrt() * decreasing / rate,
    ];
    let proof = Proof::Coupling {
        weights,
        burkholder,
        parts: [first, second, third, fixed, decreasing],
    };
    (proof, leading, leading)
}
