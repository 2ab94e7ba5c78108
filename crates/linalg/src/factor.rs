//! Dense LU, Cholesky and QR factorisations.

use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::cholesky::llt::factor as llt;
use faer::linalg::householder;
use faer::linalg::lu::partial_pivoting::{factor as lu, solve};
use faer::linalg::qr::no_pivoting::factor as qr;
use faer::linalg::triangular_solve::{
    solve_lower_triangular_in_place, solve_upper_triangular_in_place,
};
use faer::perm::Perm;
use faer::{Conj, Par};

use crate::dense::column;
use crate::error::check_square;
use crate::{Error, MatMut, MatRef, Matrix, identity};

/// The LU factorisation of a square matrix `A`, with partial pivoting.
///
/// The solves panic unless `rhs` has as many rows as `A`.
#[derive(Debug, Clone)]
pub struct Lu {
    factors: Matrix,
    permutation: Perm<usize>,
}

impl Lu {
    /// Factorises `a`.
    ///
    /// # Errors
    /// [`Error::Singular`] if a pivot is zero. A small pivot is accepted, since a badly scaled
    /// system is often solved accurately: test rank with [`column_space`](crate::column_space).
    pub fn new(a: MatRef<'_, f64>) -> Result<Self, Error> {
        let n = check_square(a)?;
        let mut factors = a.to_owned();
        let mut forward = vec![0; n];
        let mut inverse = vec![0; n];
        let scratch = lu::lu_in_place_scratch::<usize, f64>(n, n, Par::Seq, Default::default());
        lu::lu_in_place(
            factors.as_mut(),
            &mut forward,
            &mut inverse,
            Par::Seq,
            MemStack::new(&mut MemBuffer::new(scratch)),
            Default::default(),
        );
        if !(0..n).all(|i| factors[(i, i)].is_normal()) {
            return Err(Error::Singular);
        }
        let permutation = Perm::new_checked(forward.into(), inverse.into(), n);
        Ok(Self {
            factors,
            permutation,
        })
    }

    /// The vector `x` with `A·x = rhs`.
    pub fn solve(&self, rhs: &[f64]) -> Vec<f64> {
        self.solve_matrix(column(rhs)).col_as_slice(0).to_vec()
    }

    /// The vector `x` with `Aᵀ·x = rhs`.
    pub fn solve_transpose(&self, rhs: &[f64]) -> Vec<f64> {
        self.substitute(true, column(rhs)).col_as_slice(0).to_vec()
    }

    /// The matrix `X` with `A·X = rhs`.
    pub fn solve_matrix(&self, rhs: MatRef<'_, f64>) -> Matrix {
        self.substitute(false, rhs)
    }

    /// `A⁻¹`.
    pub fn inverse(&self) -> Matrix {
        self.solve_matrix(identity(self.factors.nrows()).as_ref())
    }

    /// The geometric mean of the eigenvalues' moduli.
    pub(crate) fn typical_eigenvalue(&self) -> f64 {
        let size = self.factors.nrows();
        let logarithms = (0..size).map(|i| self.factors[(i, i)].abs().ln());
        (logarithms.sum::<f64>() / size as f64).exp()
    }

    fn substitute(&self, transpose: bool, rhs: MatRef<'_, f64>) -> Matrix {
        let lu = self.factors.as_ref();
        let rows = self.permutation.as_ref();
        let scratch =
            solve::solve_in_place_scratch::<usize, f64>(lu.nrows(), rhs.ncols(), Par::Seq);
        let mut scratch = MemBuffer::new(scratch);
        let stack = MemStack::new(&mut scratch);
        let mut x = rhs.to_owned();
        if transpose {
            solve::solve_transpose_in_place(lu, lu, rows, x.as_mut(), Par::Seq, stack);
        } else {
            solve::solve_in_place(lu, lu, rows, x.as_mut(), Par::Seq, stack);
        }
        x
    }
}

/// The factorisation `A = L·Lᵀ` of a positive definite matrix.
///
/// The solves panic unless `rhs` has as many rows as `A`.
#[derive(Debug, Clone)]
pub struct Cholesky {
    lower: Matrix,
}

impl Cholesky {
    /// Factorises the symmetric matrix whose lower triangle is that of `a`.
    ///
    /// # Errors
    /// [`Error::NotPositiveDefinite`] if a pivot is not positive.
    pub fn new(a: MatRef<'_, f64>) -> Result<Self, Error> {
        let n = check_square(a)?;
        let mut lower = a.to_owned();
        let scratch = llt::cholesky_in_place_scratch::<f64>(n, Par::Seq, Default::default());
        llt::cholesky_in_place(
            lower.as_mut(),
            Default::default(),
            Par::Seq,
            MemStack::new(&mut MemBuffer::new(scratch)),
            Default::default(),
        )
        .map_err(|_| Error::NotPositiveDefinite)?;
        for j in 1..n {
            lower.col_as_slice_mut(j)[..j].fill(0.0);
        }
        Ok(Self { lower })
    }

    /// The lower triangular factor `L`.
    pub fn factor(&self) -> MatRef<'_, f64> {
        self.lower.as_ref()
    }

    /// `rhs ← L⁻¹·rhs`.
    pub fn solve_factor_in_place(&self, rhs: MatMut<'_, f64>) {
        solve_lower_triangular_in_place(self.factor(), rhs, Par::Seq);
    }

    /// The vector `x` with `A·x = rhs`.
    pub fn solve(&self, rhs: &[f64]) -> Vec<f64> {
        self.solve_matrix(column(rhs)).col_as_slice(0).to_vec()
    }

    /// The matrix `X` with `A·X = rhs`.
    pub fn solve_matrix(&self, rhs: MatRef<'_, f64>) -> Matrix {
        let mut x = rhs.to_owned();
        self.solve_factor_in_place(x.as_mut());
        solve_upper_triangular_in_place(self.factor().transpose(), x.as_mut(), Par::Seq);
        x
    }

    /// `L⁻¹·B·L⁻ᵀ`, whose eigenvalues are the `λ` with `B·v = λ·A·v`.
    ///
    /// # Panics
    /// If `b` is not of the size of `A`.
    pub fn whiten(&self, b: MatRef<'_, f64>) -> Matrix {
        let mut out = b.to_owned();
        self.solve_factor_in_place(out.as_mut());
        self.solve_factor_in_place(out.as_mut().transpose_mut());
        out
    }

    /// `ln det A`.
    pub fn ln_determinant(&self) -> f64 {
        (0..self.lower.nrows())
            .map(|i| 2.0 * self.lower[(i, i)].ln())
            .sum()
    }
}

/// As many orthonormal columns as the tall matrix `a` has, whose span holds its own.
pub fn orthonormalised(mut a: Matrix) -> Matrix {
    let (rows, columns) = a.shape();
    let block = qr::recommended_block_size::<f64>(rows, columns);
    let mut factor = Matrix::zeros(block, columns);
    let mut basis = Matrix::identity(rows, columns);
    let factoring =
        qr::qr_in_place_scratch::<f64>(rows, columns, block, Par::Seq, Default::default());
    let applying = householder::apply_block_householder_sequence_on_the_left_in_place_scratch::<f64>(
        rows, block, columns,
    );
    let mut scratch = MemBuffer::new(factoring.or(applying));
    let stack = MemStack::new(&mut scratch);
    qr::qr_in_place(
        a.as_mut(),
        factor.as_mut(),
        Par::Seq,
        stack,
        Default::default(),
    );
    householder::apply_block_householder_sequence_on_the_left_in_place_with_conj(
        a.as_ref(),
        factor.as_ref(),
        Conj::No,
        basis.as_mut(),
        Par::Seq,
        stack,
    );
    basis
}
