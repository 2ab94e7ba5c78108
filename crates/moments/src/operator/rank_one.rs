//! What a rank-one term `N = l·rᵀ` does to first and second moments.
//!
//! `(I − αN)ᵀ·P·(I − αN) = P + r·hᵀ + h·rᵀ`, where `h` is a combination of `r` and `g = P·l`.
//! Mirrored entries go through the same operations, so symmetry is exact.

use surestep_sa::Row;
use surestep_simd::{Arithmetic, Isa, LINE};

use super::moment::{BlockShape, Weights};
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

/// The scratch that [`add_fused`] needs for rows that lie `stride` apart.
pub(super) fn scratch_length(stride: usize) -> usize {
    MOST_FUSED * stride.next_multiple_of(LINE)
}

/// Adds `mix·P − linear·(NᵀP + PN) + quadratic·NᵀPN` in one pass over `sum`, where `P` is the `source`
/// and `N` the sum of the `terms`.
///
/// Each term adds `r·hᵀ + h·rᵀ`. Its `h` takes half of its own square, and all of its products with
/// the terms before it.
#[inline(always)]
pub(super) fn add_fused<S: Isa, const TERMS: usize>(
    simd: S,
    shape: &BlockShape,
    terms: [DenseTerm<'_>; TERMS],
    weights: Weights,
    source: &[f64],
    scratch: &mut [f64],
    sum: &mut [f64],
) {
    let d = shape.dimension;
    let stride = shape.stride;
    let zero = simd.splat(0.0);
    // For each term the scratch has a row of this length, which holds `g` and later `h`.
    let row = stride.next_multiple_of(LINE);

    // The products `l_kᵀ·g_j` of each term with those up to it, still to be summed over the lanes.
    let mut forms = [[zero; TERMS]; TERMS];
    for_each_strip!(simd: S, stride, strip => {
        let mut g = [zero; TERMS];
        for i in 0..d {
            let entries = strip.load(source, i * stride);
            for (g, term) in g.iter_mut().zip(&terms) {
                *g = simd.add_product(simd.splat(term.left[..d][i]), entries, *g);
            }
        }
        for k in 0..TERMS {
            let left = strip.load_short(terms[k].left);
            for j in 0..k + 1 {
                forms[k][j] = simd.add_product(left, g[j], forms[k][j]);
            }
            simd.store(scratch, k * row + strip.start, g[k]);
        }
    });
    for k in 0..TERMS {
        let linear = simd.splat(-weights.linear * terms[k].weight);
        let mut products = [zero; TERMS];
        for j in 0..k + 1 {
            let share = if j == k { 0.5 } else { 1.0 };
            let scale = share * weights.quadratic * terms[k].weight * terms[j].weight;
            products[j] = simd.mul(simd.splat(scale), simd.spread_sum(forms[k][j]));
        }
        for_each_strip!(simd: S, stride, strip => {
            let mut h = simd.mul(linear, simd.load(scratch, k * row + strip.start));
            for j in 0..k + 1 {
                h = simd.add_product(products[j], strip.load_short(terms[j].right), h);
            }
            simd.store(scratch, k * row + strip.start, h);
        });
    }
    for_each_strip!(simd: S, stride, strip => {
        let mut columns = [[zero; 2]; TERMS];
        for k in 0..TERMS {
            columns[k] = [strip.load_short(terms[k].right), simd.load(scratch, k * row + strip.start)];
        }
        for i in 0..d {
            let own = strip.load(source, i * stride);
            let mut total = simd.add_product(simd.splat(weights.mix), own, strip.load(sum, i * stride));
            for k in 0..TERMS {
                let pair = [terms[k].right[..d][i], scratch[k * row + i]];
                total = simd.add(total, crossed(simd, pair, columns[k]));
            }
            strip.store(sum, i * stride, total);
        }
    });
}
