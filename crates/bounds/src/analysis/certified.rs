//! One certificate of a family, and the constants of A1 and A3 in its `W`.

use surestep_markov::{
    Ergodicity, GrowthConstants, LogNumber, Reading, TraceGrowth, WindowWeights,
};
use surestep_sa::regularity::{Envelope, Growth, Regularity};

use super::model::Obstacle;
use crate::MatrixGrowth;
use crate::premises::{by_reading, exponent_limit};

/// The bound `scale·W^exponent`.
#[derive(Clone, Copy)]
struct Power {
    scale: LogNumber,
    exponent: f64,
}

impl Power {
    fn new(envelope: Envelope, chain: &Ergodicity) -> Result<Self, Obstacle> {
        if !(envelope.scale >= 0.0 && envelope.power.is_finite()) {
            return Err(Obstacle::Envelope(envelope));
        }
        let scale = LogNumber::new(envelope.scale);
        if envelope.power <= 0.0 {
            return Ok(Self {
                scale,
                exponent: 0.0,
            });
        }
        let state = chain.norm_bound().ok_or(Obstacle::UnboundedState)?;
        let stretch = LogNumber::new(state.scale.max(1.0)).powf(envelope.power);
        Ok(Self {
            scale: scale * stretch,
            exponent: state.power * envelope.power,
        })
    }

    /// The supremum over `W ≥ 1` of the bound times `exp(−weight·W^degree)`.
    fn damped(self, weight: f64, degree: f64) -> LogNumber {
        let peak = (self.exponent / (degree * weight)).max(1.0);
        self.scale
            * LogNumber::new(peak).powf(self.exponent / degree)
            * LogNumber::from_ln(-weight * peak)
    }
}

enum Coefficients {
    Entries { matrix: Power, vector: Power },
    Trace(Trace),
}

/// TD with a truncated trace, on the window chain.
struct Trace {
    weights: WindowWeights,
    features: Power,
    reward: Power,
    discount: f64,
    lambda: f64,
}

pub(super) struct Certified {
    /// UE1 for the chain that drives (1).
    pub chain: Ergodicity,
    coefficients: Coefficients,
    reading: Reading,
}

impl Certified {
    pub fn new(driver: &Regularity, shares: &[f64], reading: Reading) -> Result<Self, Obstacle> {
        let base = driver.chain().ergodicity(shares)?;
        let power = |envelope| Power::new(envelope, &base);
        let coefficients = match *driver.growth() {
            Growth::Entries { matrix, vector } => Coefficients::Entries {
                matrix: power(matrix)?,
                vector: power(vector)?,
            },
            Growth::TemporalDifference {
                features,
                reward,
                discount,
                trace,
            } => Coefficients::Trace(Trace {
                weights: WindowWeights::new(
                    base.drift(),
                    trace.length().ok_or(Obstacle::FullTrace)?,
                )?,
                features: power(features)?,
                reward: power(reward)?,
                discount,
                lambda: if trace.is_none() {
                    0.0
                } else {
                    trace.decay() / discount
                },
            }),
        };
        let chain = match &coefficients {
            Coefficients::Entries { .. } => base,
            Coefficients::Trace(trace) => base.window(trace.weights.length(), reading)?,
        };
        Ok(Self {
            chain,
            coefficients,
            reading,
        })
    }

    pub fn window(&self) -> Option<WindowWeights> {
        match &self.coefficients {
            Coefficients::Trace(trace) => Some(trace.weights),
            Coefficients::Entries { .. } => None,
        }
    }

    /// The paper's `β` of `‖ψ‖ ≤ C_ψ·W̃^(β/2)` is this multiple of the exponent in A1.
    fn feature_ratio(&self) -> f64 {
        by_reading(self.reading, 1.0, self.chain.drift().exponent())
    }

    /// The least exponent of `W` that bounds `Ā`.
    pub fn least_exponent(&self) -> f64 {
        match &self.coefficients {
            Coefficients::Entries { matrix, .. } => matrix.exponent,
            Coefficients::Trace(trace) => 2.0 * trace.features.exponent / self.feature_ratio(),
        }
    }

    /// The exponent that `Ā` must stay below for A1 to hold with some `ε`.
    pub fn exponent_limit(&self) -> f64 {
        exponent_limit(self.chain.drift().exponent(), 0.0)
    }

    /// A1 with `ε` and then `β` at these shares of their ranges.
    pub fn matrix_growth(&self, slack: f64, exponent: f64) -> Result<MatrixGrowth, Obstacle> {
        let least = self.least_exponent();
        let delta = self.chain.drift().exponent();
        let slack = slack * (delta / least - 1.0).min(1.0);
        let exponent = least + exponent * (exponent_limit(delta, slack) - least);
        Ok(MatrixGrowth {
            constant: self.constants(exponent, 1.0)?.matrix_bound,
            exponent,
            slack,
        })
    }

    /// `C_A` and `C_b,K`, for an exponent that is at least the least.
    pub fn constants(&self, exponent: f64, order: f64) -> Result<GrowthConstants, Obstacle> {
        match &self.coefficients {
            Coefficients::Entries { matrix, vector } => Ok(GrowthConstants {
                exponent,
                matrix_bound: matrix.scale,
                vector_bound: vector.damped(order.recip(), 1.0),
            }),
            Coefficients::Trace(trace) => {
                let (weight, degree) = trace.weights.reward_weight(order, self.reading);
                let growth = TraceGrowth {
                    feature_bound: trace.features.scale,
                    feature_exponent: exponent * self.feature_ratio(),
                    reward_bound: trace.reward.damped(weight, degree),
                    discount: trace.discount,
                    lambda: trace.lambda,
                    order,
                };
                Ok(trace.weights.growth(&growth, self.reading)?)
            }
        }
    }
}
