//! What a rank-one term `N = l·rᵀ` does to first and second moments.
//!
//! `(I − αN)ᵀ·P·(I − αN) = P + r·hᵀ + h·rᵀ`, where `h` is a combination of `r` and `g = P·l`.
//! Mirrored entries go through the same operations, so symmetry is exact.

use surestep_sa::Row;
use surestep_simd::{Arithmetic, Isa, LINE};

use super::vectors::{Strip, add_row, add_scaled, for_each_entry, for_each_strip, row_dot};

/// The most links with dense rows that share a pass over the sum.
pub(super) const MOST_FUSED: usize = 4;

/// `out += scale·r·lᵀ·X`, where `X` and `out` are stored by rows of `columns` entries.
#[inline(always)]
pub(super) fn add_product<S: Isa>(
    simd: S,
    [left, right]: [Row<'_>; 2],
    scale: f64,
    x: &[f64],
    columns: usize,
    out: &mut [f64],
) {
    if columns == 1 {
        return add_row(simd, out, scale * row_dot(simd, left, x), right);
    }
    for_each_strip!(simd: S, columns, strip => {
        let mut gain = simd.splat(0.0);
        for_each_entry!(left, i, value => {
            gain = simd.add_product(simd.splat(value), strip.load(x, i * columns), gain);
        });
        gain = simd.mul(simd.splat(scale), gain);
        for_each_entry!(right, i, value => {
            let sum = simd.add_product(simd.splat(value), gain, strip.load(out, i * columns));
            strip.store(out, i * columns, sum);
        });
    });
}

/// `g ← P·l`, for a symmetric `P` whose rows are as long as `g`.
#[inline(always)]
pub(super) fn write_image<S: Isa>(simd: S, matrix: &[f64], left: Row<'_>, g: &mut [f64]) {
    let stride = g.len();
    for_each_strip!(simd: S, stride, strip => {
        let mut sum = simd.splat(0.0);
        for_each_entry!(left, i, value => {
            sum = simd.add_product(simd.splat(value), strip.load(matrix, i * stride), sum);
        });
        strip.store(g, 0, sum);
    });
}

/// `sum += r·hᵀ + h·rᵀ`, at a cost that follows the stored entries of `r`. The rows of `sum` are as
/// long as `h`.
#[inline(always)]
pub(super) fn add_symmetric<S: Isa>(simd: S, right: Row<'_>, h: &[f64], sum: &mut [f64]) {
    let stride = h.len();
    let Row::Dense(r) = right else {
        for_each_entry!(right, i, value => {
            add_scaled(simd, &mut sum[i * stride..][..stride], value, h);
            for (row, h) in sum.chunks_exact_mut(stride).zip(h) {
                row[i] += value * h;
            }
        });
        return;
    };
    for_each_strip!(simd: S, stride, strip => {
        let columns = [strip.load_short(r), strip.load(h, 0)];
        for (i, (&r, &h)) in r.iter().zip(h).enumerate() {
            let total = simd.add(strip.load(sum, i * stride), crossed(simd, [r, h], columns));
            strip.store(sum, i * stride, total);
        }
    });
}

/// Entries of one row of `r·hᵀ + h·rᵀ`. A fused product would round the two halves differently.
#[inline(always)]
fn crossed<S: Isa>(simd: S, [r, h]: [f64; 2], [r_columns, h_columns]: [S::f64s; 2]) -> S::f64s {
    simd.add(
        simd.mul(simd.splat(r), h_columns),
        simd.mul(simd.splat(h), r_columns),
    )
}

/// `mix·P + r·hᵀ + h·rᵀ` with dense rows, where `h = linear·g + square·(lᵀg)·r`.
#[derive(Clone, Copy)]
pub(super) struct Summand<'a> {
    /// `P`.
    pub source: &'a [f64],
    pub left: &'a [f64],
    pub right: &'a [f64],
    pub mix: f64,
    pub linear: f64,
    pub square: f64,
}

/// The scratch that [`add_fused`] needs for rows of `d` entries.
pub(super) fn scratch_length(d: usize) -> usize {
    2 * MOST_FUSED * d.next_multiple_of(LINE)
}

/// Adds `N` summands of order `d`, whose rows lie `stride` apart, in one pass over `sum`.
#[inline(always)]
pub(super) fn add_fused<S: Isa, const N: usize>(
    simd: S,
    d: usize,
    stride: usize,
    summands: [Summand<'_>; N],
    scratch: &mut [f64],
    sum: &mut [f64],
) {
    // For each strip and summand the scratch holds a vector of `r`, and one of `g` that becomes `h`.
    let per_strip = 2 * N * S::WIDTH;
    let r_at = |k: usize| 2 * k * S::WIDTH;
    let h_at = |k: usize| (2 * k + 1) * S::WIDTH;
    let scratch = &mut scratch[..stride.div_ceil(S::WIDTH) * per_strip];
    let sum = &mut sum[..d * stride];

    let mut forms = [simd.splat(0.0); N];
    for_each_strip!(simd: S, stride, strip => {
        let mut g = [simd.splat(0.0); N];
        for i in 0..d {
            for (g, summand) in g.iter_mut().zip(&summands) {
                let row = strip.load(&summand.source[..d * stride], i * stride);
                *g = simd.add_product(simd.splat(summand.left[..d][i]), row, *g);
            }
        }
        let kept = &mut scratch[2 * N * strip.start..][..per_strip];
        for (k, summand) in summands.iter().enumerate() {
            forms[k] = simd.add_product(strip.load_short(summand.left), g[k], forms[k]);
            simd.store(kept, r_at(k), strip.load_short(summand.right));
            simd.store(kept, h_at(k), g[k]);
        }
    });
    for (k, summand) in summands.iter().enumerate() {
        let curvature = simd.splat(summand.square * simd.sum(forms[k]));
        for kept in scratch.chunks_exact_mut(per_strip) {
            let linear = simd.mul(simd.splat(summand.linear), simd.load(kept, h_at(k)));
            simd.store(
                kept,
                h_at(k),
                simd.add_product(curvature, simd.load(kept, r_at(k)), linear),
            );
        }
    }
    for_each_strip!(simd: S, stride, strip => {
        let kept = &scratch[2 * N * strip.start..][..per_strip];
        let mut columns = [[simd.splat(0.0); 2]; N];
        for (k, pair) in columns.iter_mut().enumerate() {
            *pair = [simd.load(kept, r_at(k)), simd.load(kept, h_at(k))];
        }
        let mut row = 0;
        for (index, entries) in scratch.chunks_exact(per_strip).enumerate() {
            for lane in 0..S::WIDTH.min(d.saturating_sub(index * S::WIDTH)) {
                let mut total = strip.load(sum, row);
                for (k, summand) in summands.iter().enumerate() {
                    let change = crossed(simd, [entries[r_at(k) + lane], entries[h_at(k) + lane]], columns[k]);
                    let own = strip.load(&summand.source[..d * stride], row);
                    total = simd.add(total, simd.add_product(simd.splat(summand.mix), own, change));
                }
                strip.store(sum, row, total);
                row += stride;
            }
        }
    });
}
