//! The certificate of the window chain (44) from its base chain's (Lemmas 36 and 37), and (45).

use std::collections::VecDeque;
use std::f64::consts::{E, LN_2};
use std::sync::Arc;

use crate::parameter::{at_least, within};
use crate::{Basis, Certificate, Drift, Ergodicity, Error, LogNumber, OutOfRange, SmallSet};

/// Which version of a formula to use, where the paper's does not follow from its proof.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Reading {
    /// Each step follows from the one before.
    #[default]
    Corrected,
    /// As the paper prints it, for comparison. Never a proof.
    Printed,
}

/// The weights of the window's function (119), `W = c0·Σ_{i<τ} (i + 1)·W̃^δ(x_i) + W̃(x_τ)`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct WindowWeights {
    base: Drift,
    length: usize,
    share: f64,
}

/// The growth of TD's features and reward in the base chain's `W̃`, and its decay.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct TraceGrowth {
    /// `C_ψ` in `‖ψ‖ ≤ C_ψ·W̃^(β/2)`.
    pub feature_bound: LogNumber,
    /// `β` in the same bound.
    pub feature_exponent: f64,
    /// `C_R`, the supremum of `|R|·exp(−k·W̃^j)` with `(k, j)` from [`WindowWeights::reward_weight`].
    pub reward_bound: LogNumber,
    /// The discount `γ`.
    pub discount: f64,
    /// The trace parameter `λ`.
    pub lambda: f64,
    /// The order `K` of A3.
    pub order: f64,
}

/// The constants (45), with which truncated TD(λ) satisfies A1 and A3 on the window chain.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct GrowthConstants {
    /// The exponent of `W` in A1.
    pub exponent: f64,
    /// `C_A`.
    pub matrix_bound: LogNumber,
    /// `C_b,K`.
    pub vector_bound: LogNumber,
}

impl WindowWeights {
    /// The weights for windows of `τ = length` transitions of a chain with the drift `base`.
    ///
    /// # Errors
    /// `length` is 0.
    pub fn new(base: &Drift, length: usize) -> Result<Self, OutOfRange> {
        let tau = at_least("the window length τ", length as f64, 1.0)?;
        // In t = τβ, the condition (121) holds from some point on.
        let holds = |t: f64| (1.0 - t) * (t * base.rate()).powf(base.exponent()) <= t / tau;
        Ok(Self {
            base: *base,
            length,
            share: first_true(0.5, 1.0, holds) / tau,
        })
    }

    /// The number `τ` of transitions in a window.
    pub fn length(&self) -> usize {
        self.length
    }

    /// `β0` of (121).
    #[doc(alias = "beta0")]
    pub fn share(&self) -> f64 {
        self.share
    }

    /// `c0 = β0·c` of (122).
    #[doc(alias = "c0")]
    pub fn weight(&self) -> f64 {
        self.share * self.base.rate()
    }

    /// `c̃ = (1 − τβ0)·c`.
    #[doc(alias = "c_tilde")]
    pub fn rate(&self) -> f64 {
        (1.0 - self.length as f64 * self.share) * self.base.rate()
    }

    /// The window's `W`, from the base chain's `W̃(x_0), …, W̃(x_τ)`.
    pub fn w(&self, base_values: impl IntoIterator<Item = f64>) -> f64 {
        let term = |(index, w): (usize, f64)| {
            if index < self.length {
                self.weight() * (index + 1) as f64 * w.powf(self.base.exponent())
            } else {
                w
            }
        };
        base_values.into_iter().enumerate().map(term).sum()
    }

    /// The window's drift constants `(c_P, b_P, δ, R_P)`.
    ///
    /// The printed (124) fails for `τ ≥ 2` when an inner state of the window is large. The corrected
    /// constants follow from `PV ≤ V·exp(−c̃·W^δ + b̃)`, which holds everywhere.
    ///
    /// # Errors
    /// A logarithm overflowed.
    pub fn drift(&self, reading: Reading) -> Result<Drift, OutOfRange> {
        let base = self.base;
        let rate = self.rate();
        let delta = self.base.exponent();
        let contracted = |r: f64| LogNumber::from_ln(r - rate * r.powf(delta));
        let (level, bound) = match reading {
            Reading::Corrected => {
                let level = (2.0 * base.offset() / rate)
                    .powf(1.0 / delta)
                    .value()
                    .max(1.0);
                let largest = contracted(1.0).max(contracted(level));
                (level, (largest * base.offset().exp()).max(LogNumber::E))
            }
            Reading::Printed => {
                let beyond = |ln_r: f64| {
                    ln_r.exp() - base.rate() * (delta * ln_r).exp() >= base.bound().ln()
                };
                let level = first_true(0.0, 709.0, beyond)
                    .exp()
                    .max((2.0 * LN_2 / rate).powf(1.0 / delta));
                let past = LogNumber::from_ln(self.weight() * level.powf(delta));
                (level, contracted(level) + base.bound() * past)
            }
        };
        Drift::new(rate / 2.0, bound, delta, level)
    }

    /// The `(k, j)` of [`TraceGrowth::reward_bound`]: `(c0·τ/2K, δ)`, or as printed `(1/2K, 1)`.
    pub fn reward_weight(&self, order: f64, reading: Reading) -> (f64, f64) {
        match reading {
            Reading::Corrected => (
                self.weight() * self.length as f64 / (2.0 * order),
                self.base.exponent(),
            ),
            Reading::Printed => (0.5 / order, 1.0),
        }
    }

    /// The growth constants (45).
    ///
    /// The printed ones take the window's `W` to dominate `W̃` at every state of the window, but it
    /// dominates only `c0·W̃^δ`.
    ///
    /// # Errors
    /// Unless `β ≥ 0`, `K ≥ 1`, `γ` and `λ` lie in `[0, 1]`, and `λγ < 1`.
    pub fn growth(
        &self,
        growth: &TraceGrowth,
        reading: Reading,
    ) -> Result<GrowthConstants, OutOfRange> {
        let beta = at_least("the feature exponent β", growth.feature_exponent, 0.0)?;
        let order = at_least("the order K", growth.order, 1.0)?;
        let discount = within("the discount γ", growth.discount, 0.0, 1.0, "[]")?;
        let lambda = within("the trace parameter λ", growth.lambda, 0.0, 1.0, "[]")?;
        let decay = within("the decay λγ", lambda * discount, 0.0, 1.0, "[)")?;
        let (exponent, weight) = match reading {
            Reading::Corrected => (beta / self.base.exponent(), self.weight().min(1.0)),
            Reading::Printed => (beta, 1.0),
        };
        let features = growth.feature_bound * LogNumber::new(weight).powf(-exponent / 2.0);
        let moment = LogNumber::new(exponent * order / E).powf(exponent / 2.0);
        Ok(GrowthConstants {
            exponent,
            matrix_bound: features * features * ((1.0 + discount) / (1.0 - decay)),
            vector_bound: growth.reward_bound * features * moment / (1.0 - decay),
        })
    }
}

/// The least point of `[low, high]` at which a monotone condition holds, erring on its side.
fn first_true(mut low: f64, mut high: f64, holds: impl Fn(f64) -> bool) -> f64 {
    if holds(low) {
        return low;
    }
    for _ in 0..64 {
        let middle = low.midpoint(high);
        *(if holds(middle) { &mut high } else { &mut low }) = middle;
    }
    high
}

impl Ergodicity {
    /// The certificate of the window chain (44) of `τ = length` transitions, by Lemma 37.
    ///
    /// Its small sets are `(m_R + τ, ε_R)`: run on from the first regeneration. The printed ones
    /// are `(τ + 1, (ε_R·ν(C_R))^(τ+1))` and need M1. Both readings have the corrected one's rate (6).
    ///
    /// # Errors
    /// `length` is 0, a logarithm overflowed, or the printed reading is asked of a chain without M1.
    pub fn window(&self, length: usize, reading: Reading) -> Result<Self, Error> {
        let weights = WindowWeights::new(&self.drift, length)?;
        let base = Arc::clone(&self.small_sets);
        let small_sets = move |level| base(level).delayed(length);
        let mut window =
            Self::by_harris(self.basis, weights.drift(Reading::Corrected)?, small_sets)?;
        window.parameters.clone_from(&self.parameters);
        if reading == Reading::Printed {
            let one_step = self.one_step.clone().ok_or(Error::NotSmallInOneStep)?;
            let steps = length as f64 + 1.0;
            window.basis = Basis::Printed;
            window.drift = weights.drift(reading)?;
            window.small_sets = Arc::new(move |level| SmallSet {
                steps: steps.into(),
                minorisation: one_step(level).returning.powf(steps),
            });
        }
        Ok(window)
    }
}

impl<S: 'static> Certificate<S> {
    /// [`Ergodicity::window`], with the function (119) on the states of a [`WindowChain`](crate::WindowChain).
    ///
    /// # Errors
    /// As [`Ergodicity::window`].
    pub fn for_window(
        &self,
        length: usize,
        reading: Reading,
    ) -> Result<Certificate<VecDeque<S>>, Error> {
        let weights = WindowWeights::new(self.drift(), length)?;
        let base = self.clone();
        let w = move |window: &VecDeque<S>| weights.w(window.iter().map(|state| base.w(state)));
        Ok(Certificate::new(self.window(length, reading)?, w))
    }
}
