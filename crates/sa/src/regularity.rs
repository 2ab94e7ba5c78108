//! What a problem on an unbounded state knows about the paper's assumptions UE1, A1 and A3.
//!
//! A problem on a finite chain needs none of this, as its constants can be read from its tables.

use std::sync::Arc;

use surestep_markov::DriftFamily;

use crate::TraceRule;

/// The bound `|f(x)| ≤ scale·max(1, ‖x‖)^power`, where `‖x‖` is the Euclidean norm of the state.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Envelope {
    /// The factor, which is zero or more. It is infinite for a function with no such bound.
    pub scale: f64,
    /// The power, which is 0 for a bounded function.
    pub power: f64,
}

/// How fast the coefficients of (1) grow with the state.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Growth {
    /// `Ā` and `b̄` are functions of the chain's state.
    Entries {
        /// Bounds each entry of `Ā`.
        matrix: Envelope,
        /// Bounds each entry of `b̄`.
        vector: Envelope,
    },
    /// `Ā` and `b̄` are those of (42), functions of a window of the chain's states.
    TemporalDifference {
        /// Bounds the norm of the features `ψ`.
        features: Envelope,
        /// Bounds the reward.
        reward: Envelope,
        /// `γ`.
        discount: f64,
        /// `λγ` and `τ`.
        trace: TraceRule,
    },
}

/// The certificates of a problem's chain, and the growth of its coefficients.
#[derive(Clone, Debug)]
pub struct Regularity {
    chain: Arc<dyn DriftFamily>,
    growth: Growth,
}

impl Regularity {
    /// Pairs a kernel, such as a Gaussian autoregression, with envelopes that hold at all its states.
    pub fn new(chain: Arc<dyn DriftFamily>, growth: Growth) -> Self {
        Self { chain, growth }
    }

    /// The certificates of UE1, or for TD those of the base chain.
    pub fn chain(&self) -> &Arc<dyn DriftFamily> {
        &self.chain
    }

    /// The envelopes.
    pub fn growth(&self) -> &Growth {
        &self.growth
    }
}
