//! Long matrix products.

use std::f64::consts::LN_2;

use crate::spectrum::{norm_bound, normalised};
use crate::{MatRef, Matrix, identity, multiply_into, scaled};

/// A product `M_n ⋯ M_1` of square matrices, held as a matrix of moderate size times a power of two.
///
/// It neither overflows nor underflows, and rescaling adds no rounding.
#[derive(Debug, Clone)]
pub struct ScaledProduct {
    mantissa: Matrix,
    scratch: Matrix,
    exponent: f64,
}

/// Matrices whose largest entries lie in this range multiply with room to spare.
const MODERATE: std::ops::Range<f64> = 1e-30..1e30;

impl ScaledProduct {
    /// The empty product.
    pub fn identity(dimension: usize) -> Self {
        Self {
            mantissa: identity(dimension),
            scratch: identity(dimension),
            exponent: 0.0,
        }
    }

    /// Multiplies by `m` on the left.
    ///
    /// # Panics
    /// If `m` is not of the size of the product.
    pub fn premultiply(&mut self, m: MatRef<'_, f64>) {
        let rescaled = (!MODERATE.contains(&m.norm_max())).then(|| self.absorb(normalised(m)));
        let m = rescaled.as_ref().map_or(m, Matrix::as_ref);
        multiply_into(self.scratch.as_mut(), false, m, self.mantissa.as_ref(), 1.0);
        std::mem::swap(&mut self.mantissa, &mut self.scratch);
        if !MODERATE.contains(&self.mantissa.norm_max()) {
            self.mantissa = self.absorb(normalised(self.mantissa.as_ref()));
        }
    }

    fn absorb(&mut self, (matrix, scale): (Matrix, f64)) -> Matrix {
        self.exponent += scale.log2();
        matrix
    }

    /// The product divided by `exp(ln_scale)`.
    pub fn mantissa(&self) -> MatRef<'_, f64> {
        self.mantissa.as_ref()
    }

    /// The logarithm of the factor that [`mantissa`](Self::mantissa) leaves out.
    pub fn ln_scale(&self) -> f64 {
        self.exponent * LN_2
    }

    /// The logarithm of the operator norm: `−∞` for a zero product, NaN after a non-finite factor.
    pub fn ln_norm(&self) -> f64 {
        norm_bound(self.mantissa()).ln() + self.ln_scale()
    }

    /// The product itself, whose entries may overflow or underflow.
    pub fn to_matrix(&self) -> Matrix {
        let half = (0.5 * self.exponent).floor();
        let partial = scaled(half.exp2(), self.mantissa());
        scaled((self.exponent - half).exp2(), partial.as_ref())
    }
}
