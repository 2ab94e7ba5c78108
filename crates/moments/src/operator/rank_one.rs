//! What a rank-one term `N = l·rᵀ` does to first and second moments.
//!
//! `(I − αN)ᵀ·P·(I − αN) = P + r·hᵀ + h·rᵀ`, where `h` is a combination of `r` and `g = P·l`.
//! Mirrored entries go through the same operations, so symmetry is exact.

use surestep_sa::Row;
use surestep_simd::{Arithmetic, Isa, LINE};

use super::moment::Weights;
use super::vectors::{Strip, add_row, add_scaled, for_each_entry, for_each_strip, row_dot};

/// The most terms with dense rows that share a pass over the sum.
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
        let gain = simd.mul(simd.splat(scale), combined(strip, left, x, columns));
        for_each_entry!(right, i, value => {
            let sum = simd.add_product(simd.splat(value), gain, strip.load(out, i * columns));
            strip.store(out, i * columns, sum);
        });
    });
}

/// The strip's part of `lᵀ·X`, where the rows of `X` lie `stride` apart.
#[inline(always)]
fn combined<S: Isa, const WHOLE: bool>(
    strip: Strip<S, WHOLE>,
    left: Row<'_>,
    x: &[f64],
    stride: usize,
) -> S::f64s {
    let simd = strip.simd;
    // Three sums are used in turn, so that an addition need not wait for the one before.
    let mut sums = [simd.splat(0.0); 3];
    for_each_entry!(left, i, value => {
        let sum = simd.add_product(simd.splat(value), strip.load(x, i * stride), sums[0]);
        sums = [sums[1], sums[2], sum];
    });
    simd.add(simd.add(sums[0], sums[1]), sums[2])
}

/// `g ← P·l`, for a symmetric `P` whose rows are as long as `g`.
#[inline(always)]
pub(super) fn write_image<S: Isa>(simd: S, matrix: &[f64], left: Row<'_>, g: &mut [f64]) {
    let stride = g.len();
    for_each_strip!(simd: S, stride, strip => {
        strip.store(g, 0, combined(strip, left, matrix, stride));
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

/// The share `weight·l·rᵀ` of `N`, with dense rows.
#[derive(Clone, Copy, Default)]
pub(super) struct DenseTerm<'a> {
    pub left: &'a [f64],
    pub right: &'a [f64],
    pub weight: f64,
}

/// `mix·P − linear·(NᵀP + PN) + quadratic·NᵀPN`, where `N` has this many terms.
#[derive(Clone, Copy)]
pub(super) struct Summand<'a, const TERMS: usize> {
    /// `P`.
    pub source: &'a [f64],
    pub terms: [DenseTerm<'a>; TERMS],
    pub weights: Weights,
}

/// The scratch that [`add_fused`] needs for rows of `d` entries.
pub(super) fn scratch_length(d: usize) -> usize {
    2 * MOST_FUSED * d.next_multiple_of(LINE)
}

/// Adds summands of order `d`, whose rows lie `stride` apart, in one pass over `sum`. Its squares
/// above the diagonal are left to [`mirror`].
///
/// Each term adds `r·hᵀ + h·rᵀ`. Its `h` takes half of its own square, and all of its products with
/// the terms before it.
#[inline(always)]
pub(super) fn add_fused<S: Isa, const LINKS: usize, const TERMS: usize>(
    simd: S,
    d: usize,
    stride: usize,
    summands: [Summand<'_, TERMS>; LINKS],
    scratch: &mut [f64],
    sum: &mut [f64],
) {
    // For each strip and term the scratch holds a vector of `r`, and one of `g` that becomes `h`.
    let per_strip = 2 * LINKS * TERMS * S::WIDTH;
    let r_at = |link: usize, term: usize| 2 * (link * TERMS + term) * S::WIDTH;
    let h_at = |link: usize, term: usize| r_at(link, term) + S::WIDTH;
    let scratch = &mut scratch[..stride.div_ceil(S::WIDTH) * per_strip];
    let sum = &mut sum[..d * stride];
    let zero = simd.splat(0.0);

    let mut forms = [[[zero; TERMS]; TERMS]; LINKS];
    for_each_strip!(simd: S, stride, strip => {
        let mut g = [[zero; TERMS]; LINKS];
        for i in 0..d {
            for (g, summand) in g.iter_mut().zip(&summands) {
                let row = strip.load(&summand.source[..d * stride], i * stride);
                for (g, term) in g.iter_mut().zip(&summand.terms) {
                    *g = simd.add_product(simd.splat(term.left[..d][i]), row, *g);
                }
            }
        }
        let kept = &mut scratch[2 * LINKS * TERMS * strip.start..][..per_strip];
        for (link, summand) in summands.iter().enumerate() {
            for (k, term) in summand.terms.iter().enumerate() {
                let left = strip.load_short(term.left);
                for (form, &g) in forms[link][k].iter_mut().zip(&g[link]).take(k + 1) {
                    *form = simd.add_product(left, g, *form);
                }
                simd.store(kept, r_at(link, k), strip.load_short(term.right));
                simd.store(kept, h_at(link, k), g[link][k]);
            }
        }
    });
    for (link, Summand { terms, weights, .. }) in summands.iter().enumerate() {
        for (k, term) in terms.iter().enumerate() {
            let linear = simd.splat(-weights.linear * term.weight);
            let mut products = [zero; TERMS];
            for j in 0..=k {
                let share = if j == k { 0.5 } else { 1.0 };
                let scale = share * weights.quadratic * term.weight * terms[j].weight;
                products[j] = simd.mul(simd.splat(scale), simd.spread_sum(forms[link][k][j]));
            }
            for kept in scratch.chunks_exact_mut(per_strip) {
                let mut h = simd.mul(linear, simd.load(kept, h_at(link, k)));
                for (j, &product) in products.iter().enumerate().take(k + 1) {
                    h = simd.add_product(product, simd.load(kept, r_at(link, j)), h);
                }
                simd.store(kept, h_at(link, k), h);
            }
        }
    }
    for_each_strip!(simd: S, stride, strip => {
        let kept = &scratch[2 * LINKS * TERMS * strip.start..][..per_strip];
        let mut columns = [[[zero; 2]; TERMS]; LINKS];
        for (link, columns) in columns.iter_mut().enumerate() {
            for (k, pair) in columns.iter_mut().enumerate() {
                *pair = [simd.load(kept, r_at(link, k)), simd.load(kept, h_at(link, k))];
            }
        }
        let mut row = strip.start * stride;
        for (index, entries) in scratch.chunks_exact(per_strip).enumerate().skip(strip.start / S::WIDTH) {
            for lane in 0..S::WIDTH.min(d.saturating_sub(index * S::WIDTH)) {
                let mut total = strip.load(sum, row);
                for (link, summand) in summands.iter().enumerate() {
                    let own = strip.load(&summand.source[..d * stride], row);
                    total = simd.add_product(simd.splat(summand.weights.mix), own, total);
                    for (k, &columns) in columns[link].iter().enumerate() {
                        let pair = [entries[r_at(link, k) + lane], entries[h_at(link, k) + lane]];
                        total = simd.add(total, crossed(simd, pair, columns));
                    }
                }
                strip.store(sum, row, total);
                row += stride;
            }
        }
    });
}

/// Copies each square of a vector's width below the diagonal to its mirror image. The matrix has the order
/// `d`, and its rows lie `stride` apart.
#[inline(always)]
pub(super) fn mirror<S: Isa>(simd: S, d: usize, stride: usize, matrix: &mut [f64]) {
    for_each_strip!(simd: S, stride, strip => {
        for first in (0..strip.start).step_by(S::WIDTH).filter(|_| strip.start < d) {
            let mut rows = [simd.splat(0.0); LINE];
            for (lane, row) in rows.iter_mut().enumerate().take(S::WIDTH) {
                if strip.start + lane < d {
                    *row = simd.load(matrix, (strip.start + lane) * stride + first);
                }
            }
            for (lane, &column) in simd.transpose(rows).iter().enumerate().take(S::WIDTH) {
                strip.store(matrix, (first + lane) * stride, column);
            }
        }
    });
}
