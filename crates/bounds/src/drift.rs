//! What the drift condition (4) implies: Lemmas 7, 8, 23 and 24 and Corollary 9.

use surestep_markov::{Drift, LogNumber, Reading};

use crate::error::{Error, check, start_height};
use crate::premises::by_reading;

/// `1 − λ^(1/order)`.
pub(crate) fn gap(drift: &Drift, order: f64) -> LogNumber {
    LogNumber::new(-drift.contraction().ln() / order).one_minus_exp_neg()
}

/// `λⁿ·V(z) + b/(1 − λ)`, which bounds `PⁿV(z)` (Lemma 7). `start` is `W(z)`.
pub fn height_after(drift: &Drift, steps: u64, start: f64) -> Result<LogNumber, Error> {
    Ok(drift.contraction().powf(steps as f64) * start_height(start)? + drift.stationary_bound())
}

/// `R₁` of (51). From any `z` with `W(z) > R₁`, `PⁿV(z) ≤ exp(−c·W(z)^δ)·V(z)` for all `n ≥ 1`.
///
/// It is the last level at which `R − c·R^δ` is at most `ln(b/(1 − λ)²)`, or `R0` if that is larger.
pub fn escape_level(drift: &Drift) -> LogNumber {
    let c = drift.rate();
    let delta = drift.exponent();
    let target = LogNumber::new((drift.stationary_bound() / drift.gap()).ln());
    let beyond = |ln: f64| {
        let level = LogNumber::from_ln(ln);
        level.saturating_sub(c * level.powf(delta)) > target
    };
    // R − c·R^δ is convex and 0 at 0, so it crosses a positive level once.
    let mut low = 0.0;
    let mut high = 1.0;
    while !beyond(high) && high < f64::MAX / 2.0 {
        (low, high) = (high, 2.0 * high);
    }
    for _ in 0..f64::MANTISSA_DIGITS {
        let middle = f64::midpoint(low, high);
        *(if beyond(middle) { &mut high } else { &mut low }) = middle;
    }
    LogNumber::from_ln(high).max(drift.level().into())
}

/// The bound on `E_z[exp(c·Σ_k w_k·W(Z_{k·stride})^δ)]`, with `k` from 0 and `start = W(z)`.
///
/// A stride of 1 is Lemma 23, and a longer one Lemma 24. The weights lie in `(0, 1]` and never increase.
pub fn exponential_moment(
    drift: &Drift,
    weights: &[f64],
    stride: u64,
    start: f64,
) -> Result<LogNumber, Error> {
    check("the stride", stride as f64, "at least 1", stride >= 1)?;
    weights.iter().try_fold(1.0, |last, &weight| {
        check(
            "a weight",
            weight,
            "in (0, 1] and at most the one before",
            weight > 0.0 && weight <= last,
        )
    })?;
    let offset = if stride == 1 {
        drift.offset()
    } else {
        drift.long_run_offset()
    };
    let first = weights.first().copied().unwrap_or(0.0);
    Ok((offset * weights.iter().sum::<f64>()).exp() * start_height(start)?.powf(first))
}

/// Lemma 8: `PW^k ≤ W^k − c_γ·W^γ + b_γ·1{W ≤ R_γ}`, where `k = γ + 1 − δ`.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct PowerDrift {
    /// `γ`.
    pub power: f64,
    /// `k = γ + 1 − δ`.
    pub raised_power: f64,
    /// `R_γ`.
    pub level: LogNumber,
    /// `c_γ`.
    pub rate: LogNumber,
    /// `b_γ`.
    pub offset: LogNumber,
}

impl PowerDrift {
    /// The constants (54) or (55) at the power `γ > 0`.
    pub fn new(drift: &Drift, power: f64, reading: Reading) -> Result<Self, Error> {
        check("the power γ", power, "positive", power > 0.0)?;
        let c = LogNumber::new(drift.rate());
        let delta = drift.exponent();
        let k = power + (1.0 - delta);
        let (level, rate, offset) = if power <= delta {
            (
                drift.level().into(),
                k * c,
                LogNumber::new(drift.bound().ln()),
            )
        } else {
            let sign = by_reading(reading, -1.0, 1.0);
            let slow = if delta == 1.0 {
                LogNumber::ZERO
            } else {
                c.powf(sign / (1.0 - delta))
            };
            let level = LogNumber::new(drift.level())
                .max((2.0 * k / c).powf(delta.recip()))
                .max(slow);
            let base = LogNumber::ONE.saturating_sub(c * level.powf(delta - 1.0) / 2.0);
            if base == LogNumber::ZERO {
                return Err(Error::NoPrintedValue(drift.rate()));
            }
            let shift = LogNumber::from_ln(k - 1.0);
            let offset = LogNumber::new((drift.bound() + shift).ln()).max(level + shift);
            (level, k * base.powf(k - 1.0) * c / 2.0, offset)
        };
        Ok(Self {
            power,
            raised_power: k,
            level,
            rate: rate.min(LogNumber::ONE),
            offset: offset.powf(k),
        })
    }

    /// `b_γ/c_γ`, which bounds `π(W^γ)` (Corollary 9).
    pub fn stationary_moment(&self) -> LogNumber {
        self.offset / self.rate
    }
}
