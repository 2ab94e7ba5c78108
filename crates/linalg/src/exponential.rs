//! The matrix exponential.

use crate::dense::shifted;
use crate::error::{check_finite, check_square};
use crate::{Error, Lu, MatRef, Matrix, add_scaled, frobenius_norm, identity, product, scaled};

/// At norm 1/2 the diagonal Padé approximant of this degree is exact to rounding.
const DEGREE: u32 = 7;

/// The exponential `exp(A)`, by Padé approximation with scaling and squaring.
///
/// The squarings carry `exp(A) − I`, so a slow mode keeps its accuracy beside a fast one. The
/// error is relative to `max(1, ‖exp(A)‖)`.
///
/// # Errors
/// [`Error::NotFinite`] if an entry of `A` or of the result is not finite.
pub fn exponential(a: MatRef<'_, f64>) -> Result<Matrix, Error> {
    let n = check_square(a)?;
    let squarings = (frobenius_norm(a).log2().ceil() + 1.0).clamp(0.0, 1074.0) as i32;
    let small = scaled(0.5f64.powi(squarings), a);

    let mut odd = Matrix::zeros(n, n);
    let mut denominator = identity(n);
    let mut power = identity(n);
    let mut coefficient = 1.0;
    for k in 1..=DEGREE {
        power = product(power.as_ref(), small.as_ref());
        coefficient *= f64::from(DEGREE + 1 - k) / f64::from(k * (2 * DEGREE + 1 - k));
        let sign = if k % 2 == 1 { -1.0 } else { 1.0 };
        add_scaled(denominator.as_mut(), sign * coefficient, power.as_ref());
        add_scaled(odd.as_mut(), (1.0 - sign) * coefficient, power.as_ref());
    }
    let mut excess = Lu::new(denominator.as_ref())?.solve_matrix(odd.as_ref());
    for _ in 0..squarings {
        let mut square = product(excess.as_ref(), excess.as_ref());
        add_scaled(square.as_mut(), 2.0, excess.as_ref());
        excess = square;
    }
    check_finite(excess.as_ref())?;
    Ok(shifted(excess.as_ref(), 1.0))
}
