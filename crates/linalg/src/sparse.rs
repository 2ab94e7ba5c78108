//! Sparse LU factorisation.

use faer::dyn_stack::{MemBuffer, MemStack};
use faer::sparse::linalg::LuError;
use faer::sparse::linalg::lu::{LuRef, NumericLu, SymbolicLu, factorize_symbolic_lu};
use faer::sparse::{SparseColMat, Triplet};
use faer::{Conj, Par};

use crate::dense::column;
use crate::{Error, MatRef, Matrix};

/// The LU factorisation of a sparse square matrix `A`, with a fill-reducing column order.
///
/// The solves panic unless `rhs` has as many rows as `A`.
#[derive(Debug, Clone)]
pub struct SparseLu {
    symbolic: SymbolicLu<usize>,
    numeric: NumericLu<usize, f64>,
}

impl SparseLu {
    /// Factorises the `size × size` matrix of `(row, column, value)` triplets. Repeats add up.
    ///
    /// # Errors
    /// [`Error::Singular`] if a pivot is zero, [`Error::OutOfBounds`], [`Error::NotFinite`] or
    /// [`Error::OutOfMemory`].
    pub fn new(size: usize, triplets: &[(usize, usize, f64)]) -> Result<Self, Error> {
        let checked = triplets.iter().map(|&(row, column, value)| {
            if row.max(column) >= size {
                Err(Error::OutOfBounds { row, column, size })
            } else if value.is_finite() {
                Ok(Triplet::new(row, column, value))
            } else {
                Err(Error::NotFinite { row, column, value })
            }
        });
        let entries = checked.collect::<Result<Vec<_>, _>>()?;
        let matrix = SparseColMat::<usize, f64>::try_new_from_triplets(size, size, &entries)
            .map_err(|_| Error::OutOfMemory)?;
        let symbolic = factorize_symbolic_lu(matrix.symbolic(), Default::default())
            .map_err(|_| Error::OutOfMemory)?;
        let scratch = symbolic.factorize_numeric_lu_scratch::<f64>(Par::Seq, Default::default());
        let mut scratch = MemBuffer::try_new(scratch).map_err(|_| Error::OutOfMemory)?;
        let mut numeric = NumericLu::new();
        let stack = MemStack::new(&mut scratch);
        symbolic
            .factorize_numeric_lu(
                &mut numeric,
                matrix.as_ref(),
                Par::Seq,
                stack,
                Default::default(),
            )
            .map_err(|error| match error {
                LuError::SymbolicSingular { .. } => Error::Singular,
                LuError::Generic(_) => Error::OutOfMemory,
            })?;
        let lu = Self { symbolic, numeric };
        // faer does not expose the pivots; a zero one makes every solution infinite or NaN.
        let regular = lu.solve(&vec![1.0; size]).iter().all(|x| x.is_finite());
        regular.then_some(lu).ok_or(Error::Singular)
    }

    /// The vector `x` with `A·x = rhs`.
    pub fn solve(&self, rhs: &[f64]) -> Vec<f64> {
        self.solve_matrix(column(rhs)).col_as_slice(0).to_vec()
    }

    /// The matrix `X` with `A·X = rhs`.
    pub fn solve_matrix(&self, rhs: MatRef<'_, f64>) -> Matrix {
        assert_eq!(rhs.nrows(), self.symbolic.nrows());
        let lu = LuRef::new_unchecked(&self.symbolic, &self.numeric);
        let scratch = self
            .symbolic
            .solve_in_place_scratch::<f64>(rhs.ncols(), Par::Seq);
        let mut scratch = MemBuffer::new(scratch);
        let stack = MemStack::new(&mut scratch);
        let mut x = rhs.to_owned();
        lu.solve_in_place_with_conj(Conj::No, x.as_mut(), Par::Seq, stack);
        x
    }
}
