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
use faer::reborrow::ReborrowMut;
use faer::{Conj, Par};

use crate::error::check_square;
use crate::{Error, MatMut, MatRef, Matrix, identity};

/// Derives the allocating solves from a method that solves in place.
macro_rules! allocating_solves {
    ($in_place:ident, $vector:ident, $matrix:ident, $left:literal) => {
        #[doc = concat!("The vector `x` with `", $left, "·x = rhs`.")]
        ///
        /// # Panics
        /// Unless `rhs` has an entry for each row of `A`.
        pub fn $vector(&self, rhs: &[f64]) -> Vec<f64> {
            let mut x = rhs.to_vec();
            self.$in_place($crate::dense::column_mut(&mut x));
            x
        }

        #[doc = concat!("The matrix `X` with `", $left, "·X = rhs`.")]
        ///
        /// # Panics
        /// Unless `rhs` has as many rows as `A`.
        pub fn $matrix(&self, rhs: $crate::MatRef<'_, f64>) -> $crate::Matrix {
            let mut x = rhs.to_owned();
            self.$in_place(x.as_mut());
            x
        }
    };
}

/// Derives every solve of an LU factorisation from its method `substitute(transpose, rhs)`.
macro_rules! lu_solves {
    () => {
        /// `rhs ← A⁻¹·rhs`.
        ///
        /// # Panics
        /// Unless `rhs` has as many rows as `A`.
        fn solve_in_place(&self, rhs: MatMut<'_, f64>) {
            self.substitute(false, rhs);
        }

        /// `rhs ← A⁻ᵀ·rhs`.
        ///
        /// # Panics
        /// Unless `rhs` has as many rows as `A`.
        fn solve_transpose_in_place(&self, rhs: MatMut<'_, f64>) {
            self.substitute(true, rhs);
        }

        allocating_solves!(solve_in_place, solve, solve_matrix, "A");
        allocating_solves!(
            solve_transpose_in_place,
            solve_transpose,
            solve_transpose_matrix,
            "Aᵀ"
        );
    };
}
pub(crate) use {allocating_solves, lu_solves};

/// The LU factorisation of a square matrix `A`, with partial pivoting.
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

    lu_solves!();

    /// `A⁻¹`.
    pub fn inverse(&self) -> Matrix {
        let mut inverse = identity(self.factors.nrows());
        self.solve_in_place(inverse.as_mut());
        inverse
    }

    /// The geometric mean of the eigenvalues' moduli.
    pub(crate) fn typical_eigenvalue(&self) -> f64 {
        let size = self.factors.nrows();
        ((0..size)
            .map(|i| self.factors[(i, i)].abs().ln())
            .sum::<f64>()
            / size as f64)
            .exp()
    }

    fn substitute(&self, transpose: bool, rhs: MatMut<'_, f64>) {
        let lu = self.factors.as_ref();
        let rows = self.permutation.as_ref();
        let scratch =
            solve::solve_in_place_scratch::<usize, f64>(lu.nrows(), rhs.ncols(), Par::Seq);
        let mut scratch = MemBuffer::new(scratch);
        let stack = MemStack::new(&mut scratch);
        if transpose {
            solve::solve_transpose_in_place(lu, lu, rows, rhs, Par::Seq, stack);
        } else {
            solve::solve_in_place(lu, lu, rows, rhs, Par::Seq, stack);
        }
    }
}

/// The factorisation `A = L·Lᵀ` of a positive definite matrix.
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
    ///
    /// # Panics
    /// Unless `rhs` has as many rows as `A`.
    pub fn solve_factor_in_place(&self, rhs: MatMut<'_, f64>) {
        solve_lower_triangular_in_place(self.factor(), rhs, Par::Seq);
    }

    /// `rhs ← A⁻¹·rhs`.
    ///
    /// # Panics
    /// Unless `rhs` has as many rows as `A`.
    fn solve_in_place(&self, mut rhs: MatMut<'_, f64>) {
        self.solve_factor_in_place(rhs.rb_mut());
        solve_upper_triangular_in_place(self.factor().transpose(), rhs, Par::Seq);
    }

    allocating_solves!(solve_in_place, solve, solve_matrix, "A");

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
