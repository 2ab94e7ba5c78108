//! Second moments whose rows each fit in one vector.
//!
//! At such sizes the loops of the general kernel cost more than its arithmetic. Here a node's whole
//! block stays in registers across its links.

use pulp::Simd;
use surestep_sa::{FeatureLayout, FeatureTable};

use super::kernel::{Inputs, load, store};
use super::network::{Link, Outer, Terms};
use super::{Moment, Operator, Weights};

/// The rank-one terms of an operator with dense rows.
#[derive(Clone, Copy)]
pub(super) struct Narrow<'a> {
    dimension: usize,
    probes: &'a [f64],
    spreads: &'a [f64],
    outers: &'a [Outer],
    weights: Weights,
}

impl<'a> Narrow<'a> {
    /// `None` unless the operator is of this kind, with rows of at most `lanes` entries.
    pub fn new(operator: &'a Operator, weights: Weights, lanes: usize) -> Option<Self> {
        let dimension = operator.layout.dimension;
        let dense = |table: &'a FeatureTable| match table.layout() {
            FeatureLayout::Dense { values, stride } if *stride == dimension => Some(&values[..]),
            _ => None,
        };
        let Terms::RankOne {
            probes,
            spreads,
            outers,
        } = &operator.network.terms
        else {
            return None;
        };
        (operator.layout.moment == Moment::Second && dimension <= lanes).then_some(Self {
            dimension,
            probes: dense(probes)?,
            spreads: dense(spreads)?,
            outers,
            weights,
        })
    }

    /// Writes the sum of the links to `sum`, which is a block followed by a vector of padding.
    #[inline(always)]
    pub fn gather<S: Simd>(&self, simd: S, links: &[Link], inputs: Inputs<'_>, sum: &mut [f64]) {
        match self.dimension.min(S::F64_LANES) {
            1 => self.gather_rows::<S, 1>(simd, links, inputs, sum),
            2 => self.gather_rows::<S, 2>(simd, links, inputs, sum),
            3 => self.gather_rows::<S, 3>(simd, links, inputs, sum),
            4 => self.gather_rows::<S, 4>(simd, links, inputs, sum),
            5 => self.gather_rows::<S, 5>(simd, links, inputs, sum),
            6 => self.gather_rows::<S, 6>(simd, links, inputs, sum),
            7 => self.gather_rows::<S, 7>(simd, links, inputs, sum),
            _ => self.gather_rows::<S, 8>(simd, links, inputs, sum),
        }
    }

    /// The lanes past `D` hold parts of the next row, and meet only the zeros that pad a probe.
    #[inline(always)]
    fn gather_rows<S: Simd, const D: usize>(
        &self,
        simd: S,
        links: &[Link],
        inputs: Inputs<'_>,
        sum: &mut [f64],
    ) {
        let zero = simd.splat_f64s(0.0);
        let mut rows = [zero; D];
        for link in links {
            let source = inputs.from(link.source, D * D);
            let source = &source[..source.len().min(D * D + S::F64_LANES - D)];
            let mut block = [zero; D];
            let mix =
                simd.splat_f64s(link.probability * link.term.map_or(1.0, |_| self.weights.mix));
            for i in 0..D {
                block[i] = load(simd, &source[i * D..]);
                rows[i] = simd.mul_add_e_f64s(mix, block[i], rows[i]);
            }
            let Some(term) = link.term else { continue };
            let outer = self.outers[term];
            let (probe, spread) = (
                &self.probes[outer.probe * D..][..D],
                &self.spreads[outer.spread * D..][..D],
            );
            let mut g = zero;
            for i in 0..D {
                g = simd.mul_add_e_f64s(simd.splat_f64s(probe[i]), block[i], g);
            }
            let scale = link.probability * outer.weight;
            let quadratic_form = simd.reduce_sum_f64s(simd.mul_f64s(load(simd, probe), g));
            let curvature = 0.5 * scale * outer.weight * self.weights.quadratic * quadratic_form;
            let s = load(simd, spread);
            let linear = simd.mul_f64s(simd.splat_f64s(-scale * self.weights.linear), g);
            let h = [simd.mul_add_e_f64s(simd.splat_f64s(curvature), s, linear)];
            let entries: &[f64] = bytemuck::cast_slice(&h);
            for i in 0..D {
                let left = simd.mul_f64s(simd.splat_f64s(spread[i]), h[0]);
                let right = simd.mul_f64s(simd.splat_f64s(entries[i]), s);
                rows[i] = simd.add_f64s(rows[i], simd.add_f64s(left, right));
            }
        }
        for (i, row) in rows.into_iter().enumerate() {
            store(simd, &mut sum[i * D..], row);
        }
    }
}
