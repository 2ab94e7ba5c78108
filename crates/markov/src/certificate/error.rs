//! Why there is no certificate.

use crate::{ChainError, OutOfRange};

/// Why UE1 or M1 does not hold, or could not be shown.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum CertificateError {
    /// A constant or a free parameter is out of range.
    #[error(transparent)]
    Parameter(#[from] OutOfRange),
    /// The chain has several closed classes, or is too large.
    #[error(transparent)]
    Chain(#[from] ChainError),
    /// A factorisation failed.
    #[error(transparent)]
    Numerical(#[from] surestep_linalg::Error),
    /// The chain has this period.
    #[error("the chain has period {0}, but must be aperiodic")]
    Periodic(usize),
    /// No power of the transition matrix within the limits on work was found to have a positive column.
    #[error("the chain mixes too slowly: no minorisation was found within {steps:e} steps")]
    TooSlow {
        /// The highest power tried.
        steps: f64,
    },
    /// The inequality (4) is false.
    #[error("the drift fails at state {state}, where ln PV exceeds its bound by {excess}")]
    DriftFails {
        /// The state of a finite chain, or its index among the states sampled from.
        state: usize,
        /// By how much `ln PV` is too large.
        excess: f64,
    },
    /// The noise of an autoregression misses a direction, so its laws have no density.
    #[error("the noise does not reach every direction of the state, so no small set is known")]
    DegenerateNoise,
    /// M1 asks for level sets that are small in one step.
    #[error("the level sets are not known to be small in one step")]
    NotSmallInOneStep,
    /// The return time has a polynomial tail, so the chain is not geometrically ergodic.
    #[error(
        "the return time has a heavy tail, P(Y ≥ k) = k^(−{index}), so the chain is not geometrically ergodic"
    )]
    HeavyTail {
        /// The exponent of the tail.
        index: f64,
    },
    /// The chain is geometrically ergodic, but returns from far away too slowly for (4).
    #[error(
        "the chain descends by only 1 a step, so a V with the drift (4) would have an infinite PV"
    )]
    BoundedDescent,
}
