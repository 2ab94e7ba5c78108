//! Theorem 2: the random matrix product is exponentially stable.

use surestep_markov::LogNumber;
use surestep_sa::Schedule;

use crate::error::{Error, check, check_at_least_one, representable, start_height};
use crate::premises::by_reading;
use crate::rosenthal::PowerRosenthal;
use crate::{Premises, StepLimit};

/// The constants of Theorem 2, which bounds `E^(1/p)‖Γ_{m+1:n}‖^p` for steps below `α_∞,p`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Stability {
    /// The assumptions used.
    pub premises: Premises,
    /// `p`.
    pub moment: f64,
    /// `r_A` of (76), the least moment at which Rosenthal's bound grows no faster than `W^δ`.
    pub least_moment: f64,
    /// `p̃ = p ∨ r_A/4` of (81).
    pub effective_moment: f64,
    /// Proposition 12 at the moment `4p̃` and the power `β`.
    pub rosenthal: PowerRosenthal,
    /// `C⁽⁰⁾` of (74), for the second-order terms of a block of the mean product.
    pub mean_remainder: LogNumber,
    /// `C⁽¹⁾` of (75), for the second-order terms of a block of the random product.
    pub random_remainder: LogNumber,
    /// `C_p⁽²⁾` of (81), for the linear term of a block.
    pub fluctuation: LogNumber,
    /// The block length `h` of (87).
    pub block_length: LogNumber,
    /// The seven terms of (88), in order.
    pub terms: [StepLimit; 7],
    /// The index in [`terms`](Self::terms) of the least.
    pub binding: usize,
}

impl Stability {
    /// The constants for the moment `p ≥ 1`.
    pub fn new(premises: &Premises, moment: f64) -> Result<Self, Error> {
        let p = check_at_least_one("the moment p", moment)?;
        let Premises {
            chain,
            mean,
            growth,
            reading,
        } = premises;
        let drift = chain.drift();
        let slack = growth.slack;
        let c = drift.rate();
        let delta = drift.exponent();
        let a = LogNumber::new(mean.rate());
        let kappa = mean.kappa();

        let least_moment = (1.0 - delta) / (2.0 * delta - 1.0 - growth.exponent);
        let effective_moment = p.max(least_moment / 4.0);
        let order = 4.0 * effective_moment;
        let rosenthal = PowerRosenthal::new(chain, order, growth.exponent, *reading)?;
        let size = kappa * a.exp() * mean.dimension as f64 * growth.constant;
        let mean_remainder =
            kappa * LogNumber::new(mean.norm).powf(2.0) * (a + mean.norm).exp() / 2.0;
        let random_remainder = size.powf(1.0 + slack) / (1.0 + slack);
        let fluctuation =
            size * (4.0 * representable("C_Ros", rosenthal.constant)?).powf(order.recip());

        // Lemmas 23 and 24 apply to the weights divided by c, which (23) leaves out.
        let weight = by_reading(*reading, 1.0, c);
        let h = (12.0 * fluctuation * drift.long_run_offset() / (a * weight))
            .powf(2.0)
            .ceil();
        let h = representable("h", h)?;
        let offset = by_reading(*reading, LogNumber::ONE, drift.offset());
        let (random_share, linear_share) =
            by_reading(*reading, (c.min(0.5), c.min(1.0)), (c / 2.0, c));
        let terms = [
            a.recip().into(),
            h.recip().into(),
            (a / LogNumber::new(mean.weighted_norm).powf(2.0)).into(),
            (a / (12.0 * h * mean_remainder)).into(),
            StepLimit::halved(a * weight / (12.0 * random_remainder * offset), h, slack),
            StepLimit::halved(random_share / (2.0 * p * random_remainder), h, 1.0 + slack),
            (linear_share / (4.0 * p * fluctuation * h.sqrt())).into(),
        ];
        let binding = (0..terms.len()).fold(
            0,
            |least, i| if terms[i] < terms[least] { i } else { least },
        );
        Ok(Self {
            premises: premises.clone(),
            moment,
            least_moment,
            effective_moment,
            rosenthal,
            mean_remainder,
            random_remainder,
            fluctuation,
            block_length: h,
            terms,
            binding,
        })
    }

    /// `α_∞,p` of (88). It proves that a safe step exists, and is far too small to use.
    #[doc(alias = "alpha_inf")]
    pub fn step_limit(&self) -> StepLimit {
        self.terms[self.binding]
    }

    /// `C_st,p` of (90) for a product that starts after step `m`. It is largest at `m = 0`.
    #[doc(alias = "C_st")]
    pub fn constant(&self, m: u64) -> LogNumber {
        let Premises { chain, mean, .. } = &self.premises;
        let root = 0.5 / self.moment;
        let last_block =
            (1.25 * mean.rate() * self.step_limit().as_factor() * self.block_length).exp();
        let start = chain.drift().contraction().powf(m as f64 * root)
            + chain.drift().stationary_bound().powf(root);
        mean.kappa() * last_block * start
    }

    /// The bound (8) on `E^(1/p)‖Γ_{m+1:n}‖^p`, from a state `z_0` with `W(z_0) = start`.
    ///
    /// # Errors
    /// The condition of Theorem 2 that fails: steps that increase, `α_1 ≥ α_∞,p`, or `m ≥ n`.
    pub fn bound(
        &self,
        schedule: &Schedule,
        m: u64,
        n: u64,
        start: f64,
    ) -> Result<LogNumber, Error> {
        check_steps(schedule, "α_∞,p", self.step_limit())?;
        check("the last step n", n as f64, "above m", n > m)?;
        self.right_side(schedule, m, n, start)
    }

    /// The right side of (8) at any steps. Outside the conditions of [`bound`](Self::bound) it proves nothing.
    pub fn right_side(
        &self,
        schedule: &Schedule,
        m: u64,
        n: u64,
        start: f64,
    ) -> Result<LogNumber, Error> {
        let decay = LogNumber::from_ln(-self.premises.mean.rate() / 4.0 * schedule.sum(m, n));
        Ok(self.constant(m) * decay * start_height(start)?.powf(0.5 / self.moment))
    }
}

/// The condition that all three theorems put on the steps.
pub(crate) fn check_steps(
    schedule: &Schedule,
    symbol: &'static str,
    limit: StepLimit,
) -> Result<(), Error> {
    if !schedule.is_non_increasing() {
        return Err(Error::IncreasingSteps);
    }
    let step = schedule.step(1);
    limit.allows(step).then_some(()).ok_or(Error::StepTooLarge {
        symbol,
        limit,
        step,
    })
}
