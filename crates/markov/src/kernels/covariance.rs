//! Gaussian noise with a covariance that may be singular.

use rand::RngExt;
use rand_distr::StandardNormal;
use surestep_linalg::{
    Cholesky, Error, MatRef, Matrix, dot, symmetric_eigenvalues, symmetric_part,
};
use surestep_simd::Lanes;

use crate::elimination::add_scaled;
use crate::{KernelError, Rng};

/// Eigenvalues of a correlation matrix that are this close to 0 may be rounding.
const ROUNDING: f64 = 1e-11;

/// A vector without its leading and trailing zeros, so that companion forms cost O(1) a row.
#[derive(Clone, Debug)]
pub(super) struct Trimmed {
    first: usize,
    values: Vec<f64>,
}

impl Trimmed {
    pub fn new(mut values: Vec<f64>) -> Self {
        values.truncate(
            values
                .iter()
                .rposition(|&value| value != 0.0)
                .map_or(0, |last| last + 1),
        );
        let first = values.iter().position(|&value| value != 0.0).unwrap_or(0);
        Self {
            first,
            values: values.split_off(first),
        }
    }

    pub fn width(&self) -> usize {
        self.values.len()
    }

    #[inline]
    pub fn dot(&self, x: &[f64]) -> f64 {
        match self.values[..] {
            [only] => only * x[self.first],
            _ => dot(&self.values, &x[self.first..][..self.values.len()]),
        }
    }

    /// Adds the vector, times each lane's own scale.
    #[inline(always)]
    pub fn add_to_lanes(&self, scale: Lanes, x: &mut [Lanes]) {
        for (entry, &value) in x[self.first..].iter_mut().zip(&self.values) {
            *entry = *entry + scale * value;
        }
    }

    #[inline(always)]
    pub fn dot_lanes(&self, x: &[Lanes]) -> Lanes {
        let mut sum = Lanes::default();
        for (&entry, &value) in x[self.first..].iter().zip(&self.values) {
            sum = sum + entry * value;
        }
        sum
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Covariance {
    pub matrix: Matrix,
    /// The nonzero columns of a lower triangular square root.
    pub(super) root: Vec<Trimmed>,
    regular: bool,
}

impl Covariance {
    /// Checks a matrix that a user gave.
    pub fn checked(matrix: MatRef<'_, f64>, dimension: usize) -> Result<Self, KernelError> {
        check_shape(matrix, dimension)?;
        let correlation = correlation(matrix);
        for (row, column) in
            (0..dimension).flat_map(|row| (0..row).map(move |column| (row, column)))
        {
            if (correlation[(row, column)] - correlation[(column, row)]).abs() > 1e-9 {
                return Err(KernelError::NotSymmetric { row, column });
            }
        }
        match symmetric_eigenvalues(correlation.as_ref())?[0] {
            least if least < -ROUNDING => Err(KernelError::NotSemidefinite(least)),
            _ => Ok(Self::new(matrix)?),
        }
    }

    /// Factors a matrix that is positive semidefinite up to rounding.
    pub fn new(matrix: MatRef<'_, f64>) -> Result<Self, Error> {
        let matrix = symmetric_part(matrix);
        let regular = symmetric_eigenvalues(correlation(matrix.as_ref()).as_ref())?[0] > ROUNDING;
        // Cholesky's method, skipping the pivots that vanish: unlike eigenvectors, its factor is unique.
        let mut root: Vec<Trimmed> = Vec::new();
        for pivot in 0..matrix.nrows() {
            let mut column = matrix.col_as_slice(pivot).to_vec();
            column[..pivot].fill(0.0);
            for earlier in &root {
                if let Some(rest @ [entry, ..]) = earlier.values.get(pivot - earlier.first..) {
                    add_scaled(&mut column[pivot..], -entry, rest);
                }
            }
            if column[pivot] > 1e-13 * matrix[(pivot, pivot)].abs() {
                let scale = column[pivot].sqrt();
                root.push(Trimmed::new(
                    column.iter().map(|entry| entry / scale).collect(),
                ));
            }
        }
        Ok(Self {
            matrix,
            root,
            regular,
        })
    }

    /// The factorisation, if the noise has a density.
    pub fn density(&self) -> Option<Cholesky> {
        self.regular
            .then(|| Cholesky::new(self.matrix.as_ref()).ok())?
    }

    /// A square matrix `L` with `L·Lᵀ` equal to the covariance.
    pub fn root(&self) -> Matrix {
        let mut root = Matrix::zeros(self.matrix.nrows(), self.matrix.nrows());
        for Trimmed { first, values } in &self.root {
            root.col_as_slice_mut(*first)[*first..][..values.len()].copy_from_slice(values);
        }
        root
    }

    /// Adds a draw of `N(0, Σ)` to `x`.
    #[inline]
    pub fn add_noise(&self, x: &mut [f64], rng: &mut Rng) {
        for column in &self.root {
            add_scaled(
                &mut x[column.first..],
                rng.sample(StandardNormal),
                &column.values,
            );
        }
    }
}

/// Scales the positive entries of the diagonal to 1, so that tolerances do not depend on units.
fn correlation(matrix: MatRef<'_, f64>) -> Matrix {
    let scale = |index: usize| {
        Some(matrix[(index, index)].abs().sqrt())
            .filter(|&scale| scale > 0.0)
            .unwrap_or(1.0)
    };
    Matrix::from_fn(matrix.nrows(), matrix.ncols(), |row, column| {
        matrix[(row, column)] / scale(row) / scale(column)
    })
}

/// Accepts a finite square matrix of this positive size.
pub(super) fn check_shape(matrix: MatRef<'_, f64>, size: usize) -> Result<(), Error> {
    let (rows, columns) = matrix.shape();
    if rows != columns {
        Err(Error::NotSquare { rows, columns })
    } else if rows != size {
        Err(Error::SizeMismatch {
            expected: size,
            found: rows,
        })
    } else if size == 0 {
        Err(Error::Empty)
    } else {
        surestep_linalg::from_rows(&surestep_linalg::to_rows(matrix)).map(drop)
    }
}

/// Replaces `state` with what `map` writes, using the vector's spare capacity for the copy.
#[inline]
pub(super) fn replace_with(state: &mut Vec<f64>, map: impl FnOnce(&[f64], &mut [f64])) {
    let dimension = state.len();
    state.extend_from_within(..);
    let (next, old) = state.split_at_mut(dimension);
    map(old, next);
    state.truncate(dimension);
}
