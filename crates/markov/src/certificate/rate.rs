//! The geometric rate (6).

use crate::parameter::within;
use crate::{Drift, LogNumber, OutOfRange, SmallSet};

/// The constants of (6): `‖Pⁿ(z, ·) − π‖_V ≤ B_V·ρⁿ·V(z)`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct GeometricRate {
    prefactor: LogNumber,
    /// `ln(1/ρ)`, since `ρ` may be within 1e-1000 of 1.
    decay: LogNumber,
}

impl GeometricRate {
    /// The constants `B_V` and `1 − ρ`.
    ///
    /// # Errors
    /// Unless `B_V` is positive and finite, and `0 < 1 − ρ < 1`.
    pub fn new(prefactor: LogNumber, gap: LogNumber) -> Result<Self, OutOfRange> {
        within(
            "ln B_V",
            prefactor.ln(),
            f64::NEG_INFINITY,
            f64::INFINITY,
            "()",
        )?;
        within("ln(1 − ρ)", gap.ln(), f64::NEG_INFINITY, 0.0, "()")?;
        Ok(Self {
            prefactor,
            decay: gap.neg_ln_one_minus(),
        })
    }

    /// From a distance of at most `scale·(1 − loss)^⌊n/steps⌋`.
    fn from_blocks(
        scale: LogNumber,
        loss: LogNumber,
        steps: LogNumber,
    ) -> Result<Self, OutOfRange> {
        let gap = (loss.neg_ln_one_minus() / steps).one_minus_exp_neg();
        Self::new(scale / LogNumber::ONE.saturating_sub(loss), gap)
    }

    /// Doeblin's rate, where the whole space is small and `spread = sup V/inf V`.
    pub(crate) fn doeblin(space: SmallSet, spread: LogNumber) -> Result<Self, OutOfRange> {
        // Any smaller ε is valid too, and ε = 1 would make B_V infinite.
        let certain = space.minorisation.ln() > -1e-9;
        let loss = if certain {
            LogNumber::new(0.5)
        } else {
            space.minorisation
        };
        Self::from_blocks(2.0 * spread, loss, space.steps)
    }

    /// The rate that Theorem 1.3 of Hairer and Mattingly, "Yet another look at Harris' ergodic
    /// theorem" (2011), gives for `P^m`, from the drift and the small set `{V ≤ 4b/(1 − λ)²}`.
    ///
    /// # Errors
    /// The minorisation is 0, or so small that its logarithm overflowed.
    pub fn harris(
        drift: &Drift,
        small_set: impl Fn(LogNumber) -> SmallSet,
    ) -> Result<Self, OutOfRange> {
        let mean = drift.stationary_bound();
        let gap = drift.gap();
        let height = 4.0 * mean / gap;
        let SmallSet {
            steps,
            minorisation,
        } = small_set(LogNumber::new(height.ln()));
        within(
            "ln ε of the small set",
            minorisation.ln(),
            f64::NEG_INFINITY,
            0.0,
            "(]",
        )?;
        let block_gap = (steps * -drift.contraction().ln()).one_minus_exp_neg();
        let margin = block_gap.saturating_sub(gap / 2.0) / 2.0;
        let weight = minorisation / 2.0 / mean;
        let loss = (minorisation / 2.0).min(height * weight * margin / (2.0 + height * weight));
        let scale = 2.0 / (weight * LogNumber::E) + 1.0 + 2.0 * mean / LogNumber::E;
        Self::from_blocks(scale, loss, steps)
    }

    /// The prefactor `B_V`.
    #[doc(alias = "B_V")]
    pub fn prefactor(&self) -> LogNumber {
        self.prefactor
    }

    /// The rate `ρ`. It may round to 1, where [`gap`](Self::gap) and [`decay`](Self::decay) stay accurate.
    #[doc(alias = "rho")]
    pub fn rate(&self) -> LogNumber {
        self.decay.exp().recip()
    }

    /// `1 − ρ`.
    pub fn gap(&self) -> LogNumber {
        self.decay.one_minus_exp_neg()
    }

    /// `ln(1/ρ)`.
    pub fn decay(&self) -> LogNumber {
        self.decay
    }

    /// The right side of (6) after `steps` steps from a state with `W = w`.
    pub fn distance_bound(&self, steps: u64, w: f64) -> LogNumber {
        self.prefactor * LogNumber::from_ln(w) / (self.decay * steps as f64).exp()
    }

    /// Steps after which the total variation distance from a state with `W = w` is below `tolerance`.
    pub fn mixing_time_bound(&self, w: f64, tolerance: f64) -> LogNumber {
        // Since V ≥ e, the V-norm is at least 2e times the total variation distance.
        let excess = self.distance_bound(0, w) / (LogNumber::E * 2.0 * tolerance);
        (excess.ln().max(0.0) / self.decay).ceil()
    }
}
