//! Lyapunov equations, by the squared Smith iteration.

use crate::dense::shifted;
use crate::error::{check_size, check_square};
use crate::series::{Series, add_congruent};
use crate::spectrum::normalised;
use crate::{
    Error, Lu, MatRef, Matrix, add_scaled, apply, frobenius_norm, identity, least_real_part,
    multiply_into, norm, product, scaled,
};

const MAX_REFINEMENTS: usize = 20;
/// The relative residual that a checked solution must reach.
const ACCEPTED_RESIDUAL: f64 = 1e-12;
/// From this size on, products cost enough for several shifts to pay.
const LARGE: usize = 64;
const MAX_SHIFTS: f64 = 6.0;

/// Solves `AᵀX + XA = C` for many `C`, where `−A` is Hurwitz.
///
/// With a shift `q > 0`, `R = (A + qI)⁻¹` and `F = I − 2qR`, the solution is the series
/// `2q·Σ (Fᵀ)ᵏ·RᵀCR·Fᵏ` (Smith, 1968). The powers `F, F², F⁴, …` are kept, so that a solve is two
/// matrix products for each, and their number grows as the logarithm of the condition number. No
/// eigenvectors are formed, so defective matrices are ordinary.
///
/// A large ill-conditioned matrix takes several shifts in a cycle, and `F` is the product of theirs
/// (Penzl, 2000). Once only a few slow eigenvalues are left in a power, the rest of the series is
/// summed in their span.
#[derive(Debug, Clone)]
pub struct LyapunovSolver {
    a: Matrix,
    /// `√(2q)·R` of each shift, times the `F` of those before it.
    resolvents: Vec<Matrix>,
    series: Series,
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
        let mut power = identity(a.nrows());
        let mut resolvents = Vec::new();
        for shift in choose_shifts(unit.as_ref())? {
            let lu = Lu::new(shifted(unit.as_ref(), shift).as_ref()).ok()?;
            let resolvent = lu.solve_matrix(power.as_ref());
            add_scaled(power.as_mut(), -2.0 * shift, resolvent.as_ref());
            let weight = (2.0 * shift).sqrt() / scale.sqrt();
            resolvents.push(scaled(weight, resolvent.as_ref()));
        }
        Some(Self {
            a: a.to_owned(),
            resolvents,
            series: Series::new(power)?,
        })
    }

    /// The `X` with `AᵀX + XA = C`, unchecked. `C` need not be symmetric.
    ///
    /// # Panics
    /// If `c` is not of the size of `A`. [`solve_checked`](Self::solve_checked) returns an error.
    pub fn solve(&self, c: MatRef<'_, f64>) -> Matrix {
        let size = self.a.nrows();
        assert_eq!(c.shape(), (size, size));
        let mut x = Matrix::zeros(size, size);
        for resolvent in self.resolvents.iter().map(Matrix::as_ref) {
            add_congruent(&mut x, resolvent, product(c, resolvent));
        }
        self.series.sum(&mut x);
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
        // The residual is itself made of sums of `d` terms.
        let rounding = f64::EPSILON * (size as f64 / LARGE as f64).sqrt().max(1.0);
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

/// Shifts in geometric progression about the middle of the spectrum, one for every two decades. They
/// shrink the extreme eigenvalues as much as those between two shifts.
fn choose_shifts(a: MatRef<'_, f64>) -> Option<Vec<f64>> {
    let lu = Lu::new(a).ok()?;
    let largest = rough_radius(a.nrows(), &|x| apply(a, x));
    let mut smallest = rough_radius(a.nrows(), &|x| lu.solve(x)).recip();
    if a.nrows() >= LARGE {
        // A few eigenvalues far below the rest need no shift, as the series ends in their span.
        smallest = smallest.max(lu.typical_eigenvalue().powi(2) / (8.0 * largest));
    }
    let middle = Some((largest * smallest).sqrt()).filter(|shift| shift.is_normal())?;
    let range = largest / smallest;
    let most = if a.nrows() < LARGE { 1.0 } else { MAX_SHIFTS };
    let count = (range.log10() / 2.0).round().clamp(1.0, most);
    let shift = |k| middle * (4.0 * range).powf((0.5 * (count - 1.0) - f64::from(k)) / count);
    Some((0..count as u32).map(shift).collect())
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
