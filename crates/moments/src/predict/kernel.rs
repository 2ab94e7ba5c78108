//! The vector arithmetic of a step of the recursion.

use pulp::{Arch, Simd, WithSimd};
use surestep_sa::model::RankOneTerm;

use super::layout::{Family, Layout, Part};
use super::recursion::{Link, Recursion, Terms};

/// One application of the recursion to the blocks of all nodes.
#[derive(Clone, Copy)]
pub(super) struct Pass<'a> {
    pub recursion: &'a Recursion<'a>,
    pub layout: Layout,
    pub step: f64,
    pub states: &'a [f64],
    pub restarts: &'a [f64],
}

impl Pass<'_> {
    pub fn scratch(layout: Layout) -> Family {
        Family::zeros(2 * layout.block())
    }

    /// Writes the blocks of the nodes from `first` on.
    pub fn fill(self, first: usize, out: &mut [f64], scratch: &mut [f64]) {
        Arch::new().dispatch(Fill {
            pass: self,
            first,
            out,
            scratch,
        });
    }

    #[inline(always)]
    fn source(&self, link: &Link) -> &[f64] {
        let block = self.layout.block();
        match link.source.checked_sub(self.recursion.states) {
            None => &self.states[link.source * block..][..block],
            Some(restart) => &self.restarts[restart * block..][..block],
        }
    }
}

struct Fill<'a> {
    pass: Pass<'a>,
    first: usize,
    out: &'a mut [f64],
    scratch: &'a mut [f64],
}

impl WithSimd for Fill<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let Self {
            pass,
            first,
            out,
            scratch,
        } = self;
        let Pass {
            recursion,
            layout,
            step,
            ..
        } = pass;
        let (d, width) = (layout.dimension, layout.width);
        let rows = Rows {
            simd,
            layout,
            vectors: width / S::F64_LANES,
        };
        for (node, out) in (first..).zip(out.chunks_exact_mut(layout.block())) {
            out.fill(0.0);
            for group in recursion.links[node].chunk_by(|a, b| a.term == b.term) {
                match (group[0].term, &recursion.terms) {
                    (None, _) => rows.gather(&pass, group, out),
                    (
                        Some(index),
                        Terms::RankOne {
                            directions,
                            regressors,
                            terms,
                        },
                    ) => {
                        let term = terms[index];
                        let z = &directions[term.direction * width..][..width];
                        let v = &regressors[term.regressor * width..][..width];
                        let update = RankOne { step, term, z, v };
                        rows.rank_one(
                            update,
                            group[0].probability,
                            pass.source(&group[0]),
                            out,
                            scratch,
                        );
                    }
                    (Some(index), Terms::Dense(table)) => {
                        // The links share their matrix, so it is applied once, to their sum.
                        let (before, after) = scratch.split_at_mut(layout.block());
                        before.fill(0.0);
                        rows.gather(&pass, group, before);
                        let size = (d + 1) * width;
                        rows.dense(step, &table[index * size..][..size], before, after);
                        rows.add(1.0, after, out);
                    }
                }
            }
            if layout.averaged && node < recursion.states {
                rows.accumulate(&recursion.curvature, out);
            }
        }
    }
}

/// The update `θ̃ ← θ̃ − step·weight·z·δ`, with `δ = vᵀθ̃ − residual`.
struct RankOne<'a> {
    step: f64,
    term: RankOneTerm,
    z: &'a [f64],
    v: &'a [f64],
}

/// Operations on padded rows.
#[derive(Clone, Copy)]
struct Rows<S> {
    simd: S,
    layout: Layout,
    /// The vectors in a row.
    vectors: usize,
}

impl<S: Simd> Rows<S> {
    #[inline(always)]
    fn add(self, scale: f64, x: &[f64], out: &mut [f64]) {
        let scale = self.simd.splat_f64s(scale);
        for (y, &x) in S::as_mut_simd_f64s(out)
            .0
            .iter_mut()
            .zip(S::as_simd_f64s(x).0)
        {
            *y = self.simd.mul_add_e_f64s(scale, x, *y);
        }
    }

    #[inline(always)]
    fn dot(self, x: &[f64], y: &[f64]) -> f64 {
        let mut sum = self.simd.splat_f64s(0.0);
        for (&x, &y) in S::as_simd_f64s(x).0.iter().zip(S::as_simd_f64s(y).0) {
            sum = self.simd.mul_add_e_f64s(x, y, sum);
        }
        self.simd.reduce_sum_f64s(sum)
    }

    #[inline(always)]
    fn gather(self, pass: &Pass<'_>, links: &[Link], out: &mut [f64]) {
        for link in links {
            self.add(link.probability, pass.source(link), out);
        }
    }

    /// Vector number `column` of `Σ weight(k)·(row k) + last·(row d)`.
    #[inline(always)]
    fn mix(
        self,
        weight: impl Fn(usize) -> f64,
        last: f64,
        rows: &[S::f64s],
        column: usize,
    ) -> S::f64s {
        let (simd, d) = (self.simd, self.layout.dimension);
        let row = |k: usize| rows[k * self.vectors + column];
        // Two sums hide the latency of the additions.
        let mut even = simd.mul_f64s(simd.splat_f64s(last), row(d));
        let mut odd = simd.splat_f64s(0.0);
        for pair in 0..d / 2 {
            even = simd.mul_add_e_f64s(simd.splat_f64s(weight(2 * pair)), row(2 * pair), even);
            odd = simd.mul_add_e_f64s(
                simd.splat_f64s(weight(2 * pair + 1)),
                row(2 * pair + 1),
                odd,
            );
        }
        if d % 2 == 1 {
            odd = simd.mul_add_e_f64s(simd.splat_f64s(weight(d - 1)), row(d - 1), odd);
        }
        simd.add_f64s(even, odd)
    }

    /// Adds `probability` times the moments after a rank-one update.
    #[inline(always)]
    fn rank_one(
        self,
        update: RankOne<'_>,
        probability: f64,
        before: &[f64],
        out: &mut [f64],
        scratch: &mut [f64],
    ) {
        let Self {
            simd,
            layout,
            vectors,
        } = self;
        let (RankOne { step, term, z, v }, d, width) = (update, layout.dimension, layout.width);
        let (gain, share) = (step * term.weight, simd.splat_f64s(probability));
        let pull = -probability * gain;
        self.add(
            probability,
            &before[d * width..(d + 3) * width],
            &mut out[d * width..],
        );

        let mean = layout.start(Part::Mean);
        let miss = self.dot(v, &before[mean..]) - term.residual * before[layout.start(Part::Law)];
        self.add(pull * miss, z, &mut out[mean..]);
        let transient = layout.start(Part::Transient);
        self.add(
            pull * self.dot(v, &before[transient..]),
            z,
            &mut out[transient..],
        );

        // S changes by z·gᵀ + g·zᵀ, where g = pull·(E[θ̃δ] − gain·E[δ²]·z/2).
        let g = &mut scratch[..width];
        let (second, z_lanes) = (S::as_simd_f64s(before).0, S::as_simd_f64s(z).0);
        for (column, g) in S::as_mut_simd_f64s(g).0.iter_mut().enumerate() {
            let mixed = self.mix(|k| v[k], -term.residual, second, column);
            *g = simd.mul_f64s(simd.splat_f64s(pull), mixed);
        }
        let square = self.dot(v, g) - pull * term.residual * miss;
        self.add(-0.5 * gain * square, z, g);
        let out = S::as_mut_simd_f64s(out).0;
        for (column, (&z_column, &g_column)) in z_lanes.iter().zip(S::as_simd_f64s(g).0).enumerate()
        {
            for (i, (&z, &g)) in z[..d].iter().zip(&g[..d]).enumerate() {
                let at = i * vectors + column;
                let sum = simd.mul_add_e_f64s(share, second[at], out[at]);
                let sum = simd.mul_add_e_f64s(simd.splat_f64s(z), g_column, sum);
                out[at] = simd.mul_add_e_f64s(simd.splat_f64s(g), z_column, sum);
            }
        }
        if !layout.averaged {
            return;
        }

        let (cross, out) = (&second[(d + 3) * vectors..], &mut out[(d + 3) * vectors..]);
        for column in 0..vectors {
            let mixed = self.mix(|k| v[k], -term.residual, cross, column);
            let change = simd.mul_f64s(simd.splat_f64s(pull), mixed);
            for (i, &z) in z[..d].iter().enumerate() {
                let at = i * vectors + column;
                let sum = simd.mul_add_e_f64s(share, cross[at], out[at]);
                out[at] = simd.mul_add_e_f64s(simd.splat_f64s(z), change, sum);
            }
            let at = d * vectors + column;
            out[at] = simd.mul_add_e_f64s(share, cross[at], out[at]);
        }
    }

    /// Writes the moments after the update whose `Aᵀ` and `−ε` are the rows of `table`.
    #[inline(always)]
    fn dense(self, step: f64, table: &[f64], before: &mut [f64], after: &mut [f64]) {
        let Self {
            simd,
            layout,
            vectors,
        } = self;
        let (d, width, pull) = (layout.dimension, layout.width, simd.splat_f64s(-step));
        after.copy_from_slice(before);
        for &part in &[Part::Second, Part::Cross][..1 + usize::from(layout.averaged)] {
            let rows = S::as_simd_f64s(&before[layout.start(part)..]).0;
            let out = S::as_mut_simd_f64s(&mut after[layout.start(part)..]).0;
            for i in 0..d {
                for column in 0..vectors {
                    let mixed =
                        self.mix(|k| table[k * width + i], table[d * width + i], rows, column);
                    let at = i * vectors + column;
                    out[at] = simd.mul_add_e_f64s(pull, mixed, out[at]);
                }
            }
        }
        // The means go first, as the rows of S need the new one.
        before[..d * width].copy_from_slice(&after[..d * width]);
        for i in (0..d + 2).rev() {
            let forcing = match i.checked_sub(d) {
                Some(1) => 0.0,
                Some(_) => before[layout.start(Part::Law)],
                None => after[d * width + i],
            };
            let row = &before[i * width..][..d];
            let out = S::as_mut_simd_f64s(&mut after[i * width..][..width]).0;
            for (column, out) in out.iter_mut().enumerate() {
                let mixed = self.mix(|k| row[k], forcing, S::as_simd_f64s(table).0, column);
                *out = simd.mul_add_e_f64s(pull, mixed, *out);
            }
        }
    }

    /// Adds the new error to the running sum.
    #[inline(always)]
    fn accumulate(self, curvature: &[f64], block: &mut [f64]) {
        let layout = self.layout;
        let cross = layout.start(Part::Cross);
        block[layout.start(Part::SumSquare)] +=
            2.0 * layout.trace(block, Part::Cross) + layout.trace(block, Part::Second);
        block[layout.start(Part::SumLoss)] +=
            2.0 * self.dot(curvature, &block[cross..]) + self.dot(curvature, block);
        let (own, sum) = block.split_at_mut(cross);
        self.add(1.0, own, sum);
    }
}
