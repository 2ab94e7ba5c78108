use crate::MatRef;

/// Why a computation has no result.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The rows of a matrix differ in length.
    #[error("row {row} has {found} entries, but the first has {expected}")]
    Ragged {
        /// The offending row, from 0.
        row: usize,
        /// Its length.
        found: usize,
        /// The length of the first row.
        expected: usize,
    },
    /// A square matrix was needed.
    #[error("the matrix must be square, but is {rows} × {columns}")]
    NotSquare {
        /// The number of rows.
        rows: usize,
        /// The number of columns.
        columns: usize,
    },
    /// A matrix with at least one entry was needed.
    #[error("the matrix is empty")]
    Empty,
    /// Two operands differ in size.
    #[error("expected size {expected}, but found {found}")]
    SizeMismatch {
        /// The size needed.
        expected: usize,
        /// The size given.
        found: usize,
    },
    /// An entry is infinite or NaN.
    #[error("entry ({row}, {column}) is {value}")]
    NotFinite {
        /// Its row, from 0.
        row: usize,
        /// Its column, from 0.
        column: usize,
        /// The entry.
        value: f64,
    },
    /// An entry of a sparse matrix lies outside it.
    #[error("entry ({row}, {column}) lies outside a matrix of size {size}")]
    OutOfBounds {
        /// Its row, from 0.
        row: usize,
        /// Its column, from 0.
        column: usize,
        /// The size of the matrix.
        size: usize,
    },
    /// Elimination met a zero pivot.
    #[error("the matrix is singular")]
    Singular,
    /// A Cholesky pivot is not positive.
    #[error("the matrix is not positive definite")]
    NotPositiveDefinite,
    /// `−A` is not Hurwitz. Holds the least real part of an eigenvalue of `A`.
    #[error("−A is not Hurwitz to working precision: an eigenvalue of A has real part {0:e}")]
    NotPositiveStable(f64),
    /// The solution of a Lyapunov equation fails its check. Holds the relative residual.
    #[error("the Lyapunov equation is too ill-conditioned to solve: the residual is {0:e}")]
    Inaccurate(f64),
    /// The QR iteration of an eigenvalue or singular value decomposition did not converge.
    #[error("the QR iteration did not converge")]
    DecompositionFailed,
    /// A Krylov solver ran out of iterations or stalled.
    #[error(
        "no convergence after {iterations} iterations: the backward error is {backward_error:e}"
    )]
    NoConvergence {
        /// The applications of the operator.
        iterations: usize,
        /// The backward error reached.
        backward_error: f64,
    },
    /// The factors of a sparse matrix do not fit in memory.
    #[error("the sparse factors do not fit in memory")]
    OutOfMemory,
}

/// Refuses a matrix with an entry that is infinite or NaN.
pub fn check_finite(a: MatRef<'_, f64>) -> Result<(), Error> {
    for column in 0..a.ncols() {
        if let Some(row) = a.col(column).iter().position(|value| !value.is_finite()) {
            let value = a[(row, column)];
            return Err(Error::NotFinite { row, column, value });
        }
    }
    Ok(())
}

/// Refuses a size other than the `expected` one.
pub fn check_size(found: usize, expected: usize) -> Result<(), Error> {
    (found == expected)
        .then_some(())
        .ok_or(Error::SizeMismatch { expected, found })
}

/// The size of a square matrix with finite entries. Any other is refused.
pub fn check_square(a: MatRef<'_, f64>) -> Result<usize, Error> {
    let (rows, columns) = a.shape();
    if rows != columns {
        return Err(Error::NotSquare { rows, columns });
    }
    check_finite(a).map(|()| rows)
}
