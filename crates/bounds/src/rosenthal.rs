//! Rosenthal's inequality for Markov chains: Propositions 10 to 13.

use surestep_markov::{Ergodicity, LogNumber, Reading, SmallSet};

use crate::drift::{PowerDrift, gap};
use crate::error::{Error, check, check_at_least_one};
use crate::premises::by_reading;

/// `(Σβ_k²)^(p/2) + (Σ|β_k − β_{k+1}|)^p + |β_1|^p + |β_n|^p`, the factor of the weights in (59).
pub fn weight_factor(weights: &[f64], moment: f64) -> LogNumber {
    let variation: f64 = weights
        .windows(2)
        .map(|pair| (pair[0] - pair[1]).abs())
        .sum();
    let ends = [weights.first(), weights.last()].map(|end| end.map_or(0.0, |end| end.abs()));
    let sizes = [surestep_linalg::norm(weights), variation, ends[0], ends[1]];
    sizes
        .into_iter()
        .map(|size| LogNumber::new(size).powf(moment))
        .sum()
}

/// `6^p·C_f^p·(C_𝒲 + π(𝒲^p))·(p^p + 2)`, the constant (60) of Proposition 10.
pub fn general_constant(
    moment: f64,
    sum: LogNumber,
    power_sum: LogNumber,
    stationary: LogNumber,
) -> LogNumber {
    (6.0 * sum).powf(moment)
        * (power_sum + stationary)
        * (LogNumber::new(moment).powf(moment) + 2.0)
}

/// Proposition 11: `8/ε·(m·offset + height) + 2·(stationary + 1)`.
fn ergodic_sum(
    set: SmallSet,
    offset: LogNumber,
    height: LogNumber,
    stationary: LogNumber,
    reading: Reading,
) -> LogNumber {
    let price = by_reading(reading, set.minorisation, set.minorisation.recip());
    8.0 * price * (set.steps * offset + height) + 2.0 * (stationary + 1.0)
}

/// `ψ(γ)` of (66): `Σ_n ‖δ_z·Pⁿ − π‖_{W^γ} ≤ ψ(γ)·W(z)^k/c_γ`.
#[derive(Clone, Copy, Debug)]
#[doc(alias = "psi")]
#[non_exhaustive]
pub struct PowerSum {
    /// Lemma 8 at `γ`.
    pub drift: PowerDrift,
    /// `R̃_γ`.
    pub level: LogNumber,
    /// The small set `{W ≤ R̃_γ}`.
    pub small_set: SmallSet,
    /// `ψ(γ)`.
    pub value: LogNumber,
}

impl PowerSum {
    /// `ψ` at the power `γ > 0`.
    pub fn new(chain: &Ergodicity, power: f64, reading: Reading) -> Result<Self, Error> {
        Self::with_height(chain, power, None, reading)
    }

    /// `height` replaces the exponent `k` of `R̃_γ`.
    fn with_height(
        chain: &Ergodicity,
        power: f64,
        height: Option<f64>,
        reading: Reading,
    ) -> Result<Self, Error> {
        let drift = PowerDrift::new(chain.drift(), power, reading)?;
        let raised = PowerDrift::new(chain.drift(), drift.raised_power, reading)?;
        let level = (2.0 * drift.stationary_moment())
            .powf(power.recip())
            .max(drift.level);
        let small_set = chain.small_set(level);
        let height = level.powf(height.unwrap_or(drift.raised_power));
        let offset = drift.stationary_moment();
        let stationary = raised.stationary_moment();
        let value = ergodic_sum(small_set, offset, height, stationary, reading);
        Ok(Self {
            drift,
            level,
            small_set,
            value,
        })
    }
}

/// Proposition 12: (59) for functions that grow like `W^γ`.
#[derive(Clone, Copy, Debug)]
#[doc(alias = "C_Ros")]
#[non_exhaustive]
pub struct PowerRosenthal {
    /// `ψ(γ)`, the paper's `C_f`.
    pub function: PowerSum,
    /// `ψ(p·k)`, the paper's `C_𝒲`. Its `drift.raised_power` is the power of `W(z)` in (59).
    pub raised: PowerSum,
    /// `C_Ros,p` of (67).
    pub constant: LogNumber,
}

impl PowerRosenthal {
    /// The constants for the moment `p ≥ 2` and the power `γ > 0`.
    pub fn new(
        chain: &Ergodicity,
        moment: f64,
        power: f64,
        reading: Reading,
    ) -> Result<Self, Error> {
        check_moment(moment)?;
        let function = PowerSum::new(chain, power, reading)?;
        let k = function.drift.raised_power;
        let height = by_reading(reading, Some(k), None);
        let raised = PowerSum::with_height(chain, moment * k, height, reading)?;
        let rate = function.drift.rate;
        let high = raised.drift;
        let stationary = high.stationary_moment() / rate.powf(moment);
        let constant = general_constant(moment, function.value, raised.value, stationary)
            / (rate.powf(by_reading(reading, 1.0, moment)) * high.rate);
        Ok(Self {
            function,
            raised,
            constant,
        })
    }
}

/// `φ(τ)` of (68): `Σ_n ‖δ_z·Pⁿ − π‖_{V^(1/τ)} ≤ φ(τ)·V(z)^(1/τ)/(1 − λ^(1/τ))`, for `τ ≥ 1`.
#[doc(alias = "phi")]
pub fn root_sum(chain: &Ergodicity, order: f64, reading: Reading) -> Result<LogNumber, Error> {
    check_at_least_one("the order τ", order)?;
    let drift = chain.drift();
    let offset = drift.bound().powf(order.recip()) / gap(drift, order);
    let centre = by_reading(reading, drift.level().ln(), drift.level());
    let level = LogNumber::new(centre.max(order * (2.0 * offset).ln()));
    let height = (2.0 * offset).max(by_reading(
        reading,
        LogNumber::ZERO,
        LogNumber::from_ln(drift.level() / order),
    ));
    let set = chain.small_set(level);
    let stationary = drift.stationary_bound();
    Ok(ergodic_sum(set, offset, height, stationary, reading))
}

/// `D_Ros,p` of (69), the constant of (59) for functions that grow like `V^(1/p)` (Proposition 13).
#[doc(alias = "D_Ros")]
pub fn root_rosenthal(
    chain: &Ergodicity,
    moment: f64,
    reading: Reading,
) -> Result<LogNumber, Error> {
    check_moment(moment)?;
    let drift = chain.drift();
    let sum = root_sum(chain, moment, reading)?;
    let power_sum = root_sum(chain, 1.0, reading)?;
    let scale = drift.gap() * gap(drift, moment).powf(by_reading(reading, 1.0, moment));
    Ok(general_constant(moment, sum, power_sum, drift.stationary_bound()) / scale)
}

fn check_moment(moment: f64) -> Result<f64, Error> {
    check(
        "the moment p of Rosenthal's inequality",
        moment,
        "at least 2",
        moment >= 2.0,
    )
}
