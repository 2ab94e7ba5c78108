//! Theorem 4: the error of LSA in `L_p`.

use surestep_markov::LogNumber;
use surestep_sa::Schedule;
use surestep_sa::conditions::{ScheduleFault, StepCondition};

use crate::error::{Error, check, check_not_negative, representable, start_height};
use crate::premises::by_reading;
use crate::rosenthal::{root_rosenthal, root_sum};
use crate::stability::check_steps;
use crate::{Forcing, Premises, Stability, StepLimit};

/// The constants of Theorem 4, which bounds `E^(1/p)‖θ_n − θ*‖^p` by a transient and a multiple of `√α_n`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ErrorBound {
    /// Theorem 2 at the moment `2p`.
    pub stability: Stability,
    /// A3.
    pub forcing: Forcing,
    /// `p`.
    pub moment: f64,
    /// `c_α` of A4.
    pub decay: f64,
    /// `φ(1)`, `φ(p)` and `φ(K)` of (68).
    pub root_sums: [LogNumber; 3],
    /// `D_Ros,p` of (69).
    pub rosenthal: LogNumber,
    /// The root of Rosenthal's constant in (32): `D_Ros,K^(1/K)`, or as printed `D_Ros,p^(1/p)`.
    pub rosenthal_root: LogNumber,
    /// `C_ε` of (30): every entry of the noise `ε̄` is at most `C_ε·V^(1/K)`.
    pub noise: LogNumber,
    /// `C̄_A` of (71), which bounds the moments of `Ā(Z_j) − A` (Lemma 14).
    pub matrix_moment: LogNumber,
    /// `C̄_b` of (72), which bounds the moments of `b̄(Z_j) − b` (Lemma 14).
    pub vector_moment: LogNumber,
    /// `C_J,p⁽⁰⁾` of (32), for the leading term `J⁽⁰⁾`.
    pub leading: LogNumber,
    /// `C_J,4p⁽⁰⁾`.
    pub leading_at_4p: LogNumber,
    /// `C_H,p⁽⁰⁾` of (34), for the remainder `H⁽⁰⁾`.
    pub remainder: LogNumber,
    /// `α_∞,p⁽⁰⁾` of (25).
    pub step_limit: StepLimit,
}

impl ErrorBound {
    /// The constants for the moment `p`, with `2 ≤ p ≤ K/4`, and for `0 ≤ c_α ≤ a/16`.
    pub fn new(
        premises: &Premises,
        forcing: Forcing,
        moment: f64,
        decay: f64,
    ) -> Result<Self, Error> {
        forcing.check()?;
        let Premises { chain, mean, .. } = premises;
        let reading = premises.reading;
        let a = mean.rate();
        let order = forcing.order;
        let d = mean.dimension as f64;
        check("K of Theorem 4", order, "at least 8", order >= 8.0)?;
        let valid = (2.0..=order / 4.0).contains(&moment);
        let p = check(
            "the moment p of Theorem 4",
            moment,
            "between 2 and K/4",
            valid,
        )?;
        let valid = (0.0..=StepCondition::A4.limit(a)).contains(&decay);
        check("c_α of A4", decay, "between 0 and a/16", valid)?;

        let stability = Stability::new(premises, 2.0 * p)?;
        let step_limit = stability
            .step_limit()
            .min(chain.mixing().rate().min(LogNumber::E.recip()).into());

        let entries = matrix_scale(premises, order);
        let noise = d.sqrt() * forcing.constant + 2.0 * entries * forcing.solution_norm;
        let matrix_moment = mean.norm + entries * visit_factor(premises, order);
        let vector_moment =
            forcing.mean_norm + d * forcing.constant * visit_factor(premises, order);

        // The noise is bounded by V^(1/K), so Proposition 13 applies at the order K.
        let root = |moment: f64| {
            let moment = by_reading(reading, moment, order);
            representable("D_Ros", root_rosenthal(chain, moment, reading)?)
                .map(|value| value.powf(moment.recip()))
        };
        let weights = 2.0 + 4.0 * LogNumber::new(decay + 2.0 * mean.norm) / a + 2.0 / a.sqrt();
        let scale = d * mean.kappa() * noise * weights;
        let rosenthal_root = root(p)?;
        let leading_at_4p = scale * root(4.0 * p)?;
        let shift = (1.0 + step_limit.as_factor() * decay).sqrt();
        let sum = |order| root_sum(chain, order, reading);
        Ok(Self {
            forcing,
            moment,
            decay,
            root_sums: [sum(1.0)?, sum(p)?, sum(order)?],
            rosenthal: root_rosenthal(chain, p, reading)?,
            rosenthal_root,
            noise,
            matrix_moment,
            vector_moment,
            leading: scale * rosenthal_root,
            leading_at_4p,
            remainder: 16.0 * shift * stability.constant(0) * leading_at_4p * matrix_moment / a,
            step_limit,
            stability,
        })
    }

    /// The bound (24) on `E^(1/p)‖θ_n − θ*‖^p`, from a state `z` with `W(z) = start`.
    ///
    /// `initial_error` is `M₀ = E^(1/2p)‖θ_0 − θ*‖^2p`.
    ///
    /// # Errors
    /// The condition of Theorem 4 that fails: A4 with this `c_α`, or `α_1 < α_∞,p⁽⁰⁾`.
    pub fn bound(
        &self,
        schedule: &Schedule,
        n: u64,
        initial_error: f64,
        start: f64,
    ) -> Result<LogNumber, Error> {
        self.check_decay(StepCondition::A4, schedule)?;
        check_steps(schedule, "α_∞,p⁽⁰⁾", self.step_limit)?;
        self.right_side(schedule, n, initial_error, start)
    }

    /// The right side of (24) at any steps. Outside the conditions of [`bound`](Self::bound) it proves nothing.
    pub fn right_side(
        &self,
        schedule: &Schedule,
        n: u64,
        initial_error: f64,
        start: f64,
    ) -> Result<LogNumber, Error> {
        check_not_negative("the initial error M₀", initial_error)?;
        let transient = initial_error * self.stability.right_side(schedule, 0, n, start)?;
        let height = start_height(start)?.powf(2.0 / self.forcing.order + 0.25 / self.moment);
        Ok(transient + (self.leading + self.remainder) * schedule.step(n).sqrt() * height)
    }

    pub(crate) fn check_decay(
        &self,
        condition: StepCondition,
        schedule: &Schedule,
    ) -> Result<(), Error> {
        let limit = self.decay;
        let fault = match condition.smallest_constant(schedule) {
            Ok(constant) if constant <= limit => return Ok(()),
            Ok(constant) => ScheduleFault::TooFast { constant, limit },
            Err(fault) => fault,
        };
        Err(Error::Schedule(condition, fault))
    }
}

/// `d·C_A·(βK/e)^β`, which bounds `‖Ā‖/V^(1/K)`.
pub(crate) fn matrix_scale(premises: &Premises, order: f64) -> LogNumber {
    let beta = premises.growth.exponent;
    premises.mean.dimension as f64
        * premises.growth.constant
        * (beta * order / LogNumber::E).powf(beta)
}

/// `(1 + b/(1 − λ))^(1/K)`, which bounds `E_z^(1/K)[V(Z_j)]/V(z)^(1/K)`.
pub(crate) fn visit_factor(premises: &Premises, order: f64) -> LogNumber {
    (1.0 + premises.chain.drift().stationary_bound()).powf(order.recip())
}
