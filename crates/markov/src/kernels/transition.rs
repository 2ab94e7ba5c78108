//! Linear Gaussian transitions and their powers.

use surestep_linalg::{MatRef, Matrix, combine, frobenius_norm, identity, product};

/// The map `x ↦ N(F·x, Σ)`.
#[derive(Clone, Debug)]
pub(crate) struct Transition {
    pub matrix: Matrix,
    pub covariance: Matrix,
}

impl Transition {
    /// The covariance after this transition, from `covariance` before it.
    pub fn spread(&self, covariance: MatRef<'_, f64>) -> Matrix {
        let moved = product(
            product(self.matrix.as_ref(), covariance).as_ref(),
            self.matrix.transpose(),
        );
        combine(1.0, moved.as_ref(), 1.0, self.covariance.as_ref())
    }

    pub fn then(&self, next: &Self) -> Self {
        Self {
            matrix: product(next.matrix.as_ref(), self.matrix.as_ref()),
            covariance: next.spread(self.covariance.as_ref()),
        }
    }

    pub fn power(&self, steps: u64) -> Self {
        let size = self.matrix.nrows();
        let none = Self {
            matrix: identity(size),
            covariance: Matrix::zeros(size, size),
        };
        (0..u64::BITS - steps.leading_zeros())
            .rev()
            .fold(none, |half, digit| {
                let doubled = half.then(&half);
                if (steps >> digit) % 2 == 1 {
                    doubled.then(self)
                } else {
                    doubled
                }
            })
    }

    /// `Σ Fᵏ·Σ·Fᵏᵀ` by Smith's doubling, if it converges.
    pub fn limit(&self) -> Option<Matrix> {
        let doublings = std::iter::successors(Some(self.clone()), |half| Some(half.then(half)));
        let converged = doublings
            .take(60)
            .find(|power| frobenius_norm(power.matrix.as_ref()) < 1e-20)?;
        Some(converged.covariance)
    }
}
