//! What can be wrong with a kernel's parameters.

use crate::OutOfRange;

/// Why a kernel could not be built.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum KernelError {
    /// A scalar is out of range.
    #[error(transparent)]
    Parameter(#[from] OutOfRange),
    /// A matrix has the wrong shape or an entry that is not finite.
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
}
