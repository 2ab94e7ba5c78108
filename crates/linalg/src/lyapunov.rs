//! Lyapunov equations, by the squared Smith iteration.

use crate::dense::shifted;
use crate::error::{check_size, check_square};
use crate::spectrum::normalised;
use crate::{
    Error, Lu, MatRef, Matrix, add_scaled, apply, frobenius_norm, least_real_part, multiply_into,
    norm, product, scaled,
};

const MAX_REFINEMENTS: usize = 20;
/// The relative residual that a checked solution must reach.
const ACCEPTED_RESIDUAL: f64 = 1e-12;
/// `2^52` terms cover every eigenvalue that rounding can tell from the unit circle.
const MAX_DOUBLINGS: usize = 52;

/// Solves `AᵀX + XA = C` for many `C`, where `−A` is Hurwitz.
///
/// With a shift `q > 0`, `R = (A + qI)⁻¹` and `F = I − 2qR`, the solution is the series
/// `2q·Σ (Fᵀ)ᵏ·RᵀCR·Fᵏ` (Smith, 1968). The powers `F, F², F⁴, …` are kept, so that a solve is two
/// matrix products for each, and their number grows as the logarithm of the condition number. No
/// eigenvectors are formed, so defective matrices are ordinary.
#[derive(Debug, Clone)]
pub struct LyapunovSolver {
    a: Matrix,
    /// `√(2q)·R`.
    resolvent: Matrix,
    /// `F, F², F⁴, …`, until a power is negligible.
    powers: Vec<Matrix>,
}

impl LyapunovSolver {
    /// Prepares the solves, in `O(d³)`.
    ///
    /// # Errors
    /// [`Error::NotPositiveStable`] unless every eigenvalue of `a` has a positive real part.
    pub fn new(a: MatRef<'_, f64>) -> Result<Self, Error> {
        if check_square(a)? == 0 {
            return Err(Error::Empty);
        }
        match Self::sum_series(a) {
            Some(solver) => Ok(solver),
            None => Err(Error::NotPositiveStable(least_real_part(a)?)),
        }
    }

    fn sum_series(a: MatRef<'_, f64>) -> Option<Self> {
        let (unit, scale) = normalised(a);
        let shift = middle_eigenvalue(unit.as_ref())?;
        let resolvent = Lu::new(shifted(unit.as_ref(), shift).as_ref())
            .ok()?
            .inverse();
        let ratio = shifted(scaled(-2.0 * shift, resolvent.as_ref()).as_ref(), 1.0);
        Some(Self {
            a: a.to_owned(),
            resolvent: scaled((2.0 * shift).sqrt() / scale.sqrt(), resolvent.as_ref()),
            powers: squarings(ratio)?,
        })
    }

    /// The `X` with `AᵀX + XA = C`, unchecked. `C` need not be symmetric.
    ///
    /// # Panics
    /// If `c` is not of the size of `A`. [`solve_checked`](Self::solve_checked) returns an error.
    pub fn solve(&self, c: MatRef<'_, f64>) -> Matrix {
        assert_eq!(c.shape(), self.a.shape());
        let half = product(c, self.resolvent.as_ref());
        let mut x = product(self.resolvent.transpose(), half.as_ref());
        for power in &self.powers {
            let half = product(x.as_ref(), power.as_ref());
            multiply_into(x.as_mut(), true, power.transpose(), half.as_ref(), 1.0);
        }
        x
    }

    /// The `X` with `AᵀX + XA = C`, refined until its residual is at the level of rounding.
    ///
    /// # Errors
    /// [`Error::Inaccurate`] if `‖AᵀX + XA − C‖` stays above `1e-12·(2‖A‖‖X‖ + ‖C‖)`, in
    /// Frobenius norms.
    pub fn solve_checked(&self, c: MatRef<'_, f64>) -> Result<Matrix, Error> {
        let size = self.a.nrows();
        check_size(check_square(c)?, size)?;
        let mut x = self.solve(c);
        let (mut residual, mut error) = self.residual(&x, c);
        // The residual is made of sums of `d` terms, whose rounding starts to show at about 64.
        let rounding = f64::EPSILON * (size as f64 / 64.0).sqrt().max(1.0);
        for _ in 0..MAX_REFINEMENTS {
            if error <= rounding {
                break;
            }
            let mut refined = self.solve(residual.as_ref());
            add_scaled(refined.as_mut(), 1.0, x.as_ref());
            let (next_residual, next_error) = self.residual(&refined, c);
            if next_error < 0.9 * error {
                x = refined;
                residual = next_residual;
                error = next_error;
            } else {
                break;
            }
        }
        (error <= ACCEPTED_RESIDUAL)
            .then_some(x)
            .ok_or(Error::Inaccurate(error))
    }

    /// `C − AᵀX − XA` and its relative size.
    fn residual(&self, x: &Matrix, c: MatRef<'_, f64>) -> (Matrix, f64) {
        let a = self.a.as_ref();
        let x = x.as_ref();
        let mut residual = c.to_owned();
        multiply_into(residual.as_mut(), true, x, a, -1.0);
        multiply_into(residual.as_mut(), true, a.transpose(), x, -1.0);
        let size = 2.0 * frobenius_norm(a) * frobenius_norm(x) + frobenius_norm(c);
        let error = frobenius_norm(residual.as_ref()) / size.max(f64::MIN_POSITIVE);
        (residual, error)
    }
}

/// `F, F², F⁴, …`, until the rest of the series is negligible. `None` if it does not converge.
fn squarings(mut power: Matrix) -> Option<Vec<Matrix>> {
    let mut powers = Vec::new();
    loop {
        // The rest of the series is at most ‖power‖² of the whole.
        let size = frobenius_norm(power.as_ref());
        if size * size <= f64::EPSILON {
            return Some(powers);
        }
        if !size.is_finite() || powers.len() == MAX_DOUBLINGS {
            return None;
        }
        let square = product(power.as_ref(), power.as_ref());
        powers.push(std::mem::replace(&mut power, square));
    }
}

/// About the geometric mean of the largest and the least eigenvalue. As a shift, it shrinks both alike.
fn middle_eigenvalue(a: MatRef<'_, f64>) -> Option<f64> {
    let lu = Lu::new(a).ok()?;
    let largest = rough_radius(a.nrows(), &|x| apply(a, x));
    let smallest = rough_radius(a.nrows(), &|x| lu.solve(x)).recip();
    Some((largest * smallest).sqrt()).filter(|shift| shift.is_normal())
}

/// The mean growth over a few steps of the power method. A factor of two costs one doubling.
fn rough_radius(dimension: usize, operator: &dyn Fn(&[f64]) -> Vec<f64>) -> f64 {
    const SETTLING: usize = 4;
    const MEASURED: usize = 6;
    let mut x: Vec<f64> = (1..=dimension).map(|i| (i as f64).sin()).collect();
    let growths = (0..SETTLING + MEASURED).map(|_| {
        x = operator(&x);
        let growth = norm(&x);
        x.iter_mut().for_each(|x| *x /= growth);
        growth.ln()
    });
    (growths.skip(SETTLING).sum::<f64>() / MEASURED as f64).exp()
}
