//! The length of a particle's vector, which may drift between two rescalings.

use std::ops::Range;

use surestep_linalg::dot;
use surestep_simd::{Lanes, Pack, vectorised};

/// A vector is rescaled once its squared norm leaves this range.
pub(crate) const SQUARED_NORMS: Range<f64> = 1e-8..1e8;

#[inline(always)]
pub(crate) fn squared_norm(vector: &[f64]) -> f64 {
    if vector.len() < 2 * Lanes::COUNT {
        return dot(vector, vector);
    }
    let (packs, rest) = vector.as_chunks();
    let packed = vectorised(
        #[inline(always)]
        || {
            let mut sums = Lanes::default();
            for &pack in packs {
                sums = sums + Pack(pack) * Pack(pack);
            }
            sums.sum()
        },
    );
    packed + dot(rest, rest)
}
