//! Rank-one links of the second moment.
//!
//! With `N = probe·sᵀ`, `(I − αN)ᵀ·P·(I − αN) = P + s·hᵀ + h·sᵀ`, where `h` is a combination of `s`
//! and `g = P·probe`. Mirrored entries go through the same operations, so symmetry is exact.

use pulp::Simd;
use surestep_sa::Row;

use super::lanes::{add_scaled, load, store};

/// The most links with dense rows that share a pass over the sum.
pub(super) const MOST_FUSED: usize = 4;

/// The lanes of the widest instruction set.
const MOST_LANES: usize = 8;

/// `mix·P + s·hᵀ + h·sᵀ`, where `h = linear·g + square·(probeᵀg)·s`.
#[derive(Clone, Copy)]
pub(super) struct Summand<'a, R> {
    /// `P`.
    pub source: &'a [f64],
    pub probe: R,
    /// `s`.
    pub spread: R,
    pub mix: f64,
    pub linear: f64,
    pub square: f64,
}

/// Adds a summand without its `mix·P`, at a cost that follows the entries of its rows. `h` is
/// scratch for one row.
#[inline(always)]
pub(super) fn add_sparse<S: Simd>(
    simd: S,
    summand: Summand<'_, Row<'_>>,
    h: &mut [f64],
    sum: &mut [f64],
) {
    let d = h.len();
    h.fill(0.0);
    summand.probe.for_each(
        #[inline(always)]
        |i, value| add_scaled(simd, h, value, &summand.source[i * d..]),
    );
    let curvature = summand.square * summand.probe.dot(h);
    h.iter_mut().for_each(|entry| *entry *= summand.linear);
    summand.spread.add_to(curvature, h);
    summand.spread.for_each(
        #[inline(always)]
        |i, value| {
            add_scaled(simd, &mut sum[i * d..][..d], value, h);
            let column = sum[i..].iter_mut().step_by(d).zip(&*h);
            column.for_each(|(entry, h)| *entry += value * h);
        },
    );
}

/// The scratch that [`add_dense`] needs for rows of `d` entries.
pub(super) fn scratch_length(d: usize) -> usize {
    2 * MOST_FUSED * d.next_multiple_of(MOST_LANES)
}

/// Adds `N` summands whose rows are dense, with `d` entries. `scratch` is aligned.
#[inline(always)]
pub(super) fn add_dense<S: Simd, const N: usize>(
    simd: S,
    d: usize,
    summands: [Summand<'_, &[f64]>; N],
    scratch: &mut [f64],
    sum: &mut [f64],
) {
    let whole = d / S::F64_LANES;
    let pairs = S::as_mut_simd_f64s(scratch).0.as_chunks_mut().0;
    let mut fused = Fused {
        simd,
        d,
        summands,
        strips: &mut pairs.as_chunks_mut().0[..d.div_ceil(S::F64_LANES)],
    };
    macro_rules! by_strips {
        ($pass:ident, $argument:expr) => {
            for strip in 0..whole {
                fused.$pass::<true>(strip, $argument);
            }
            if whole < fused.strips.len() {
                fused.$pass::<false>(whole, $argument);
            }
        };
    }
    let mut forms = [simd.splat_f64s(0.0); N];
    by_strips!(probe, &mut forms);
    for (k, summand) in summands.iter().enumerate() {
        let curvature = simd.splat_f64s(summand.square * simd.reduce_sum_f64s(forms[k]));
        for strip in &mut *fused.strips {
            let [s, g] = strip[k];
            let linear = simd.mul_f64s(simd.splat_f64s(summand.linear), g);
            strip[k][1] = simd.mul_add_e_f64s(curvature, s, linear);
        }
    }
    by_strips!(spread, sum);
}

/// Each pass works on a strip: the columns that fill a `WHOLE` vector, or the last few.
struct Fused<'a, S: Simd, const N: usize> {
    simd: S,
    d: usize,
    summands: [Summand<'a, &'a [f64]>; N],
    /// By strip and summand, `s` and `g`, which then becomes `h`.
    strips: &'a mut [[[S::f64s; 2]; N]],
}

impl<S: Simd, const N: usize> Fused<'_, S, N> {
    /// The first column of a strip, and its width.
    #[inline(always)]
    fn columns<const WHOLE: bool>(&self, strip: usize) -> (usize, usize) {
        let width = if WHOLE {
            S::F64_LANES
        } else {
            self.d % S::F64_LANES
        };
        (strip * S::F64_LANES, width)
    }

    /// Finds `g`, and adds to each `probeᵀg`.
    #[inline(always)]
    fn probe<const WHOLE: bool>(&mut self, strip: usize, forms: &mut [S::f64s; N]) {
        let (simd, d, (start, width)) = (self.simd, self.d, self.columns::<WHOLE>(strip));
        let mut g = [simd.splat_f64s(0.0); N];
        for i in 0..d {
            for (g, summand) in g.iter_mut().zip(&self.summands) {
                let row = &summand.source[..d * d][i * d + start..][..width];
                let entry = simd.splat_f64s(summand.probe[..d][i]);
                *g = simd.mul_add_e_f64s(entry, load::<S, WHOLE>(simd, row), *g);
            }
        }
        for (k, summand) in self.summands.iter().enumerate() {
            let probe = load::<S, WHOLE>(simd, &summand.probe[start..][..width]);
            let s = load::<S, WHOLE>(simd, &summand.spread[start..][..width]);
            forms[k] = simd.mul_add_e_f64s(probe, g[k], forms[k]);
            self.strips[strip][k] = [s, g[k]];
        }
    }

    #[inline(always)]
    fn spread<const WHOLE: bool>(&mut self, strip: usize, sum: &mut [f64]) {
        let (simd, d, (start, width)) = (self.simd, self.d, self.columns::<WHOLE>(strip));
        let (columns, mut at) = (self.strips[strip], start);
        for (index, rows) in self.strips.iter().enumerate() {
            for lane in 0..S::F64_LANES.min(d - index * S::F64_LANES) {
                let out = &mut sum[..d * d][at..][..width];
                let mut total = load::<S, WHOLE>(simd, out);
                for (k, summand) in self.summands.iter().enumerate() {
                    let ([s, h], entries) = (columns[k], bytemuck::cast_slice(&rows[k]));
                    let change = simd.add_f64s(
                        simd.mul_f64s(simd.splat_f64s(entries[lane]), h),
                        simd.mul_f64s(simd.splat_f64s(entries[S::F64_LANES + lane]), s),
                    );
                    let own = load::<S, WHOLE>(simd, &summand.source[..d * d][at..][..width]);
                    let mix = simd.splat_f64s(summand.mix);
                    total = simd.add_f64s(total, simd.mul_add_e_f64s(mix, own, change));
                }
                store::<S, WHOLE>(simd, out, total);
                at += d;
            }
        }
    }
}
