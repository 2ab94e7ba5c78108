//! Gaussian noise with a covariance that may be singular.

use rand::RngExt;
use rand_distr::StandardNormal;
use surestep_linalg::{
    Cholesky, MatRef, Matrix, check_size, check_square, dot, symmetric_eigenvalues, symmetric_part,
};
use surestep_simd::Lanes;

use crate::elimination::add_scaled;
use crate::{Error, Rng};

/// Eigenvalues of a correlation matrix that are this close to 0 may be rounding.
const ROUNDING: f64 = 1e-11;

/// A vector without its leading and trailing zeros, so that companion forms cost O(1) a row.
#[derive(Clone, Debug)]
pub(super) struct Trimmed {
    first: usize,
    values: Vec<f64>,
}

impl Trimmed {
    pub fn new(values: &[f64]) -> Self {
        let is_set = |value: &f64| *value != 0.0;
        let first = values.iter().position(is_set).unwrap_or(0);
        let end = values.iter().rposition(is_set).map_or(0, |last| last + 1);
        let values = values[first..end].to_vec();
        Self { first, values }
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
    pub fn checked(matrix: MatRef<'_, f64>, dimension: usize) -> Result<Self, Error> {
        check_size(check_square(matrix)?, dimension)?;
        if dimension == 0 {
            return Err(surestep_linalg::Error::Empty.into());
        }
        let correlation = correlation(matrix);
        for (row, column) in
            (0..dimension).flat_map(|row| (0..row).map(move |column| (row, column)))
        {
            if (correlation[(row, column)] - correlation[(column, row)]).abs() > 1e-9 {
                return Err(Error::NotSymmetric { row, column });
            }
        }
        match symmetric_eigenvalues(correlation.as_ref())?[0] {
            least if least < -ROUNDING => Err(Error::NotSemidefinite(least)),
            _ => Self::new(matrix),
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
                column.iter_mut().for_each(|entry| *entry /= scale);
                root.push(Trimmed::new(&column));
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
            let normal = rng.sample(StandardNormal);
            add_scaled(&mut x[column.first..], normal, &column.values);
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

/// Replaces `state` with what `map` writes, using the vector's spare capacity for the copy.
#[inline]
pub(super) fn replace_with(state: &mut Vec<f64>, map: impl FnOnce(&[f64], &mut [f64])) {
    let dimension = state.len();
    state.extend_from_within(..);
    let (next, old) = state.split_at_mut(dimension);
    map(old, next);
    state.truncate(dimension);
}
