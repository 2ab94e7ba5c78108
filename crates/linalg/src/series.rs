//! The series `Σ (Fᵀ)ᵏ·X·Fᵏ`, by repeated squaring.

use crate::factor::orthonormalised;
use crate::{MatRef, Matrix, frobenius_norm, multiply_into, product};

/// `2^52` terms cover every eigenvalue that rounding can tell from the unit circle.
const MAX_DOUBLINGS: usize = 52;
/// A power is tested for a low rank from this size on, and after this many squarings.
const LEAST_SKETCHED: usize = 48;
const FIRST_SKETCH: usize = 6;
/// A low rank is at most the size over this.
const SHRINKAGE: usize = 5;

/// `F, F², F⁴, …`, until a power is negligible or has a low rank.
#[derive(Debug, Clone)]
pub(crate) struct Series {
    powers: Vec<Matrix>,
    tail: Option<Box<Tail>>,
}

/// A power `left·right` in which only the slow eigenvalues are left. The rest of the series is that
/// of the small matrix `right·left`.
#[derive(Debug, Clone)]
struct Tail {
    left: Matrix,
    right: Matrix,
    series: Series,
}

impl Series {
    /// `None` if the series does not converge.
    pub(crate) fn new(matrix: Matrix) -> Option<Self> {
        Self::within(matrix, MAX_DOUBLINGS)
    }

    fn within(mut power: Matrix, doublings: usize) -> Option<Self> {
        let mut powers = Vec::new();
        let mut tail = None;
        loop {
            // The rest of the series is at most ‖power‖² of the whole.
            let size = frobenius_norm(power.as_ref());
            if size * size <= f64::EPSILON {
                break;
            }
            if !size.is_finite() || powers.len() == doublings {
                return None;
            }
            if size.powi(4) <= f64::EPSILON {
                powers.push(power);
                break;
            }
            let is_slow = powers.len() >= FIRST_SKETCH && size > 0.1;
            if let Some((left, right)) = is_slow.then(|| low_rank(&power, size)).flatten() {
                let small = product(right.as_ref(), left.as_ref());
                let series = Self::within(small, doublings - powers.len())?;
                tail = Some(Box::new(Tail {
                    left,
                    right,
                    series,
                }));
                break;
            }
            let square = product(power.as_ref(), power.as_ref());
            powers.push(std::mem::replace(&mut power, square));
        }
        Some(Self { powers, tail })
    }

    /// Replaces `x` with the sum.
    pub(crate) fn sum(&self, x: &mut Matrix) {
        for power in self.powers.iter().map(Matrix::as_ref) {
            add_congruent(x, power, product(x.as_ref(), power));
        }
        let Some(tail) = &self.tail else { return };
        let inward = tail.left.as_ref();
        let outward = tail.right.as_ref();
        let mut small = product(inward.transpose(), product(x.as_ref(), inward).as_ref());
        tail.series.sum(&mut small);
        add_congruent(x, outward, product(small.as_ref(), outward));
    }
}

/// `x ← x + factorᵀ·middle·factor`, given `half = middle·factor`.
pub(crate) fn add_congruent(x: &mut Matrix, factor: MatRef<'_, f64>, half: Matrix) {
    multiply_into(x.as_mut(), true, factor.transpose(), half.as_ref(), 1.0);
}

/// Thin factors whose product is `power` up to rounding, if a sketch of its range finds them (Halko,
/// Martinsson and Tropp, 2011). `size` is its norm.
fn low_rank(power: &Matrix, size: f64) -> Option<(Matrix, Matrix)> {
    let dimension = Some(power.nrows()).filter(|&rows| rows >= LEAST_SKETCHED)?;
    let probes = Matrix::from_fn(dimension, dimension / SHRINKAGE, |i, j| {
        // A fixed scramble, as the residual below is what vouches for the result.
        let word = ((i + dimension * j) as u64 + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        (word ^ word >> 29).wrapping_mul(0xbf58_476d_1ce4_e5b9) as i64 as f64 / i64::MAX as f64
    });
    let left = orthonormalised(product(power.as_ref(), probes.as_ref()));
    let right = product(left.transpose(), power.as_ref());
    let mut residual = power.clone();
    multiply_into(residual.as_mut(), true, left.as_ref(), right.as_ref(), -1.0);
    let rounding = 2.0 * (dimension as f64).sqrt() * f64::EPSILON * size;
    (frobenius_norm(residual.as_ref()) <= rounding).then_some((left, right))
}
