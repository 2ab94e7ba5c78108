//! Circular convolution by the fast Fourier transform.

use std::f64::consts::PI;

use surestep_linalg::Complex;

/// The radix-2 transform of one size. A convolution only multiplies spectra entry by entry, so they
/// are left in the order of reversed bits, which saves the shuffle.
pub(crate) struct Fourier {
    /// `exp(−iπk/half)` at the index `half + k`, for each power of two `half` below the size.
    roots: Vec<Complex>,
}

impl Fourier {
    /// `size` is a power of two.
    pub fn new(size: usize) -> Self {
        let root = |index: usize| {
            let half = 1 << index.max(1).ilog2();
            Complex::cis(-PI * (index as f64 / f64::from(half) - 1.0))
        };
        Self {
            roots: (0..size).map(root).collect(),
        }
    }

    pub fn forward(&self, values: &mut [Complex]) {
        for half in (0..values.len().ilog2()).rev().map(|stage| 1 << stage) {
            self.butterflies(values, half, |a, b, root| (a + b, (a - b) * root));
        }
    }

    /// Undoes [`forward`](Self::forward), but for a factor of the size.
    pub fn backward(&self, values: &mut [Complex]) {
        for half in (0..values.len().ilog2()).map(|stage| 1 << stage) {
            self.butterflies(values, half, |a, b, root| {
                let turned = b * root.conj();
                (a + turned, a - turned)
            });
        }
    }

    fn butterflies(
        &self,
        values: &mut [Complex],
        half: usize,
        butterfly: impl Fn(Complex, Complex, Complex) -> (Complex, Complex),
    ) {
        let roots = &self.roots[half..2 * half];
        for block in values.chunks_exact_mut(2 * half) {
            let (low, high) = block.split_at_mut(half);
            for ((a, b), &root) in low.iter_mut().zip(high).zip(roots) {
                (*a, *b) = butterfly(*a, *b, root);
            }
        }
    }
}
