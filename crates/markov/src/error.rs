//! What can go wrong with a kernel, its certificate or a coupling.

use crate::{ChainError, OutOfRange};

/// Why a kernel, a certificate of UE1 or M1, or a coupling could not be made.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A constant or a free parameter is out of range.
    #[error(transparent)]
    Parameter(#[from] OutOfRange),
    /// A finite chain has several closed classes, is too large, or lacks a state of the start.
    #[error(transparent)]
    Chain(#[from] ChainError),
    /// A matrix or a state has the wrong shape or is not finite, or a factorisation failed.
    #[error(transparent)]
    Matrix(#[from] surestep_linalg::Error),
    /// A covariance differs from its transpose.
    #[error(
        "a covariance must be symmetric, but entries ({row}, {column}) and ({column}, {row}) differ"
    )]
    NotSymmetric {
        /// The row of one entry.
        row: usize,
        /// Its column.
        column: usize,
    },
    /// A covariance has a negative variance in some direction. Holds the least eigenvalue once
    /// the diagonal is scaled to 1.
    #[error(
        "a covariance must be positive semidefinite, but its correlation matrix has the eigenvalue {0}"
    )]
    NotSemidefinite(f64),
    /// The autoregression has no stationary law. Holds its spectral radius.
    #[error("the autoregression has spectral radius {0:.6}, but is stationary only below 1")]
    SpectralRadius(f64),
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
    /// After this gap of a coupling, the law of an autoregression has no density yet.
    #[error("the noise does not reach every direction of the state within the gap of {0} steps")]
    GapTooShort(u64),
    /// The chain cannot be in the earlier state at this time and in the later one after the gap.
    #[error("the chain cannot go from state {earlier} at this time to state {later} after the gap")]
    ImpossiblePair {
        /// The state at the coupling's time.
        earlier: usize,
        /// The state after the gap.
        later: usize,
    },
}
