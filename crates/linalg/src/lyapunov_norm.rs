//! The norm in which the mean step contracts.

use std::sync::OnceLock;

use crate::spectrum::norm_bound;
use crate::{
    Cholesky, Error, LyapunovSolver, MatRef, Matrix, frobenius_norm, identity, is_positive_stable,
    least_real_part, product, symmetric_eigenvalues, symmetric_part,
};

/// The solution `Q` of `AᵀQ + QA = I`, (7), and the norm `‖x‖_Q = √(xᵀQx)` that it defines.
#[derive(Debug, Clone)]
#[doc(alias = "Q")]
pub struct LyapunovNorm {
    a: Matrix,
    q: Matrix,
    cholesky: Cholesky,
    smallest_eigenvalue: f64,
    largest_eigenvalue: f64,
    mean_norm: OnceLock<f64>,
}

impl LyapunovNorm {
    /// Solves (7) and checks the residual.
    ///
    /// # Errors
    /// [`Error::NotPositiveStable`] unless `−A` is Hurwitz. [`Error::Inaccurate`] or
    /// [`Error::NotPositiveDefinite`] if `Q` is too ill-conditioned for `f64`.
    pub fn new(a: MatRef<'_, f64>) -> Result<Self, Error> {
        let solved = LyapunovSolver::new(a)?.solve_checked(identity(a.nrows()).as_ref());
        // A matrix that is singular up to rounding has a huge `Q`, whose residual proves nothing.
        let moderate =
            |q: &Matrix| frobenius_norm(a) * frobenius_norm(q.as_ref()) * f64::EPSILON < 0.01;
        if !solved.as_ref().is_ok_and(moderate) && !is_positive_stable(a)? {
            return Err(Error::NotPositiveStable(least_real_part(a)?));
        }
        let q = symmetric_part(solved?.as_ref());
        let eigenvalues = symmetric_eigenvalues(q.as_ref())?;
        if eigenvalues[0] <= 0.0 {
            return Err(Error::NotPositiveDefinite);
        }
        Ok(Self {
            a: a.to_owned(),
            cholesky: Cholesky::new(q.as_ref())?,
            smallest_eigenvalue: eigenvalues[0],
            largest_eigenvalue: eigenvalues[a.nrows() - 1],
            mean_norm: OnceLock::new(),
            q,
        })
    }

    /// The matrix `Q`.
    pub fn matrix(&self) -> MatRef<'_, f64> {
        self.q.as_ref()
    }

    /// `‖Q‖`, the largest eigenvalue of `Q`.
    pub fn largest_eigenvalue(&self) -> f64 {
        self.largest_eigenvalue
    }

    /// `‖M‖_Q`, the largest `‖Mx‖_Q` with `‖x‖_Q = 1`; NaN if an entry of `M` is not finite.
    ///
    /// # Panics
    /// If `m` is not of the size of `A`.
    pub fn matrix_norm(&self, m: MatRef<'_, f64>) -> f64 {
        assert_eq!(m.shape(), self.a.shape());
        // With Q = LLᵀ this is ‖LᵀML⁻ᵀ‖, here transposed.
        let mut similar = product(m.transpose(), self.cholesky.factor());
        self.cholesky.solve_factor_in_place(similar.as_mut());
        norm_bound(similar.as_ref())
    }

    /// `‖A‖_Q`.
    pub fn mean_norm(&self) -> f64 {
        if let Some(&norm) = self.mean_norm.get() {
            return norm;
        }
        // Computed outside the lock, since a large product may run other tasks of the thread pool.
        let norm = self.matrix_norm(self.a.as_ref());
        *self.mean_norm.get_or_init(|| norm)
    }

    /// `κ_Q = λ_max(Q)/λ_min(Q)` of (7), so that `‖M‖ ≤ √κ_Q·‖M‖_Q`.
    #[doc(alias = "kappa")]
    pub fn condition_number(&self) -> f64 {
        self.largest_eigenvalue / self.smallest_eigenvalue
    }

    /// The rate `a = 1/(2‖Q‖)` of (7).
    ///
    /// Within the [range](Self::contraction_range), `‖I − αA‖_Q² ≤ 1 − aα` (Lemma 16).
    #[doc(alias = "a")]
    pub fn contraction_rate(&self) -> f64 {
        0.5 / self.largest_eigenvalue
    }

    /// `1/(2‖Q‖·‖A‖_Q²)`, the largest step for which Lemma 16 holds.
    pub fn contraction_range(&self) -> f64 {
        self.contraction_rate() / self.mean_norm() / self.mean_norm()
    }
}
