//! The super-Lyapunov drift condition (4).

use crate::parameter::{at_least, positive, within};
use crate::{LogNumber, OutOfRange};

/// The constants of (4): with `W = ln V ≥ 1`, `PV ≤ V·exp(−c·W^δ)` where `W > R0`, and `PV ≤ b` elsewhere.
///
/// These are numbers only. An [`Ergodicity`](crate::Ergodicity) says that a chain satisfies them.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Drift {
    rate: f64,
    bound: LogNumber,
    exponent: f64,
    level: f64,
}

impl Drift {
    /// The constants `(c, b, δ, R0)`.
    ///
    /// # Errors
    /// Unless `c > 0`, `b ≥ e`, `δ ∈ (1/2, 1]`, `R0 ≥ 1`, and `c < 1` if `δ = 1`.
    pub fn new(rate: f64, bound: LogNumber, exponent: f64, level: f64) -> Result<Self, OutOfRange> {
        within("the drift exponent δ", exponent, 0.5, 1.0, "(]")?;
        if exponent == 1.0 {
            within("the drift rate c", rate, 0.0, 1.0, "()")?;
        }
        positive("the drift rate c", rate)?;
        at_least("the logarithm of the drift bound b", bound.ln(), 1.0)?;
        at_least("the drift level R0", level, 1.0)?;
        Ok(Self {
            rate,
            bound,
            exponent,
            level,
        })
    }

    /// The drift of `V ≡ e`, which every chain has for any `c < 1`.
    pub(crate) fn constant(rate: f64) -> Result<Self, OutOfRange> {
        Self::new(rate, LogNumber::E, 1.0, 1.0)
    }

    /// The rate `c`.
    #[doc(alias = "c")]
    pub fn rate(&self) -> f64 {
        self.rate
    }

    /// The bound `b` on `PV` within `C0 = {W ≤ R0}`.
    #[doc(alias = "b")]
    pub fn bound(&self) -> LogNumber {
        self.bound
    }

    /// The exponent `δ`.
    #[doc(alias = "delta")]
    pub fn exponent(&self) -> f64 {
        self.exponent
    }

    /// The level `R0` of `W` beyond which the chain drifts back.
    #[doc(alias = "R0")]
    pub fn level(&self) -> f64 {
        self.level
    }

    /// The right side of (4) at a state with `W = w`.
    pub fn next_bound(&self, w: f64) -> LogNumber {
        if w <= self.level {
            self.bound
        } else {
            LogNumber::from_ln(w - self.rate * w.powf(self.exponent))
        }
    }

    /// The factor `λ = exp(−c·R0^δ)` of (5), with `PV ≤ λV + b`.
    #[doc(alias = "lambda")]
    pub fn contraction(&self) -> LogNumber {
        LogNumber::from_ln(-self.rate * self.level.powf(self.exponent))
    }

    /// `1 − λ`.
    pub fn gap(&self) -> LogNumber {
        LogNumber::ONE.saturating_sub(self.contraction())
    }

    /// `b/(1 − λ)`, which bounds `π(V)`.
    pub fn stationary_bound(&self) -> LogNumber {
        self.bound / self.gap()
    }

    /// `s = sup (c·r^δ − r)` over `r > 0`.
    pub fn slack(&self) -> LogNumber {
        let delta = self.exponent;
        if delta == 1.0 {
            return LogNumber::ZERO;
        }
        LogNumber::new(self.rate * delta).powf(1.0 / (1.0 - delta)) * ((1.0 - delta) / delta)
    }

    /// `b̃ = ln b + s` of (83), with `PV ≤ V·exp(−c·W^δ + b̃)` at every state.
    #[doc(alias = "b_tilde")]
    pub fn offset(&self) -> LogNumber {
        self.bound.ln() + self.slack()
    }

    /// `b′ = b̃ − ln(1 − λ)` of (85).
    #[doc(alias = "b_prime")]
    pub fn long_run_offset(&self) -> LogNumber {
        self.offset() + self.gap().ln().abs()
    }
}
