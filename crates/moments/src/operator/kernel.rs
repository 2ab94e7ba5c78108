//! The arithmetic of one node.
//!
//! Everything here is inlined into one function for each instruction set. For a rank-one `N`,
//! `(I − αN)ᵀ·P·(I − αN) = P + s·hᵀ + h·sᵀ`, with `s` the spread and `h` a combination of `s` and
//! `P·probe`. Mirrored entries go through the same operations, so symmetry is exact.

use pulp::{Arch, Simd, WithSimd};
use surestep_linalg::{MatMut, MatRef, Matrix, multiply_into};
use surestep_sa::Row;

use super::narrow::Narrow;
use super::network::{Link, Terms};
use super::{Moment, Operator, Weights};

/// The most lanes of any instruction set.
const MAX_LANES: usize = 8;
/// A vector loaded from here has as many leading zeros as it starts before the middle.
static STEP: [f64; 2 * MAX_LANES] = [
    0., 0., 0., 0., 0., 0., 0., 0., 1., 1., 1., 1., 1., 1., 1., 1.,
];

/// The blocks that links read.
#[derive(Clone, Copy)]
pub(super) struct Inputs<'a> {
    pub states: &'a [f64],
    pub junctions: &'a [f64],
}

impl<'a> Inputs<'a> {
    /// The block of `node` and whatever follows it, which lets whole vectors be loaded.
    #[inline(always)]
    pub fn from(&self, node: usize, block: usize) -> &'a [f64] {
        match (node * block).checked_sub(self.states.len()) {
            None => &self.states[node * block..],
            Some(start) => &self.junctions[start..],
        }
    }
}

/// What a Gauss–Seidel pass does at each state: `x ← (L·x + rhs)/shift`.
#[derive(Clone, Copy)]
pub(super) struct Relaxation<'a> {
    pub order: &'a [usize],
    pub shift: f64,
    pub rhs: Option<&'a [f64]>,
}

pub(super) struct Kernel<'a> {
    operator: &'a Operator,
    weights: Weights,
    vector: Vec<f64>,
    blocks: [Vec<f64>; 2],
}

enum Job<'a> {
    Fill {
        inputs: Inputs<'a>,
        first: usize,
        out: &'a mut [f64],
    },
    Relax {
        relaxation: Relaxation<'a>,
        nodes: &'a mut [f64],
    },
}

struct Task<'a, 'b>(Kernel<'a>, Job<'b>);

impl WithSimd for Task<'_, '_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let Task(mut kernel, mut job) = self;
        let operator = kernel.operator;
        let (block, states) = (operator.block(), operator.network.states());
        let mut sum = vec![0.0; block + MAX_LANES];
        let narrow = Narrow::new(operator, kernel.weights, S::F64_LANES);
        let count = match &job {
            Job::Fill { out, .. } => out.len() / block,
            Job::Relax { relaxation, .. } => relaxation.order.len(),
        };
        for index in 0..count {
            let (node, inputs) = match &job {
                Job::Fill { inputs, first, .. } => (first + index, *inputs),
                Job::Relax { relaxation, nodes } => (
                    relaxation.order[index],
                    Inputs {
                        states: nodes,
                        junctions: &[],
                    },
                ),
            };
            let links = operator.network.links(node);
            match &narrow {
                Some(narrow) => narrow.gather(simd, links, inputs, &mut sum),
                None => kernel.gather(simd, links, inputs, &mut sum),
            }
            let sum = &mut sum[..block];
            match &mut job {
                Job::Fill { out, .. } => out[index * block..][..block].copy_from_slice(sum),
                Job::Relax { relaxation, nodes } => {
                    let mut scale = 1.0;
                    if node < states {
                        scale = relaxation.shift.recip();
                        if let Some(rhs) = relaxation.rhs {
                            add_scaled(simd, sum, 1.0, &rhs[node * block..]);
                        }
                        if operator.recurrent[node] {
                            operator.layout.truncate(sum);
                        }
                    }
                    for (entry, sum) in nodes[node * block..].iter_mut().zip(&*sum) {
                        *entry = scale * sum;
                    }
                }
            }
        }
    }
}

impl<'a> Kernel<'a> {
    pub fn new(operator: &'a Operator, weights: Weights) -> Self {
        let padded = operator.layout.dimension.next_multiple_of(MAX_LANES);
        let dense = matches!(operator.network.terms, Terms::Dense(_));
        let block = if dense { operator.block() } else { 0 };
        Self {
            operator,
            weights,
            vector: vec![0.0; padded],
            blocks: [block; 2].map(|length| vec![0.0; length]),
        }
    }

    /// Writes the blocks of the nodes from `first` on.
    pub fn fill(self, inputs: Inputs<'_>, first: usize, out: &mut [f64]) {
        Arch::new().dispatch(Task(self, Job::Fill { inputs, first, out }));
    }

    /// Updates the blocks of all nodes in place, each from the newest of the others.
    pub fn relax(self, relaxation: Relaxation<'_>, nodes: &mut [f64]) {
        Arch::new().dispatch(Task(self, Job::Relax { relaxation, nodes }));
    }

    /// Writes the sum of the links to `sum`, which is a block followed by a vector of padding.
    #[inline(always)]
    fn gather<S: Simd>(&mut self, simd: S, links: &[Link], inputs: Inputs<'_>, sum: &mut [f64]) {
        let Operator {
            layout, network, ..
        } = self.operator;
        let block = layout.block();
        if links.is_empty() {
            sum.fill(0.0);
        }
        for (index, run) in links.chunk_by(|a, b| a.source == b.source).enumerate() {
            let mix = |link: &Link| link.probability * link.term.map_or(1.0, |_| self.weights.mix);
            let (scale, source) = (run.iter().map(mix).sum(), inputs.from(run[0].source, block));
            if index == 0 {
                sum[..block]
                    .iter_mut()
                    .zip(source)
                    .for_each(|(sum, entry)| *sum = scale * entry);
            } else {
                add_scaled(simd, &mut sum[..block], scale, source);
            }
        }
        for run in links.chunk_by(|a, b| a.term == b.term) {
            let Some(term) = run[0].term else { continue };
            match &network.terms {
                Terms::Dense(matrices) => {
                    self.blocks[0].fill(0.0);
                    for link in run {
                        let source = inputs.from(link.source, block);
                        add_scaled(simd, &mut self.blocks[0], link.probability, source);
                    }
                    self.add_dense(&matrices[term], &mut sum[..block]);
                }
                Terms::RankOne {
                    probes,
                    spreads,
                    outers,
                } => {
                    let (link, outer) = (run[0], outers[term]);
                    let (probe, spread) = (probes.row(outer.probe), spreads.row(outer.spread));
                    let source = inputs.from(link.source, block);
                    let step = outer.weight * self.weights.linear;
                    let (d, p) = (layout.dimension, link.probability);
                    match layout.moment {
                        Moment::First { columns } => {
                            for start in (0..columns).map(|column| column * d) {
                                let gain = -p * step * row_dot(simd, probe, &source[start..]);
                                add_row(simd, &mut sum[start..start + d], gain, spread);
                            }
                        }
                        Moment::Second => {
                            let square = 0.5 * p * outer.weight.powi(2) * self.weights.quadratic;
                            self.add_outer(simd, (probe, spread), (-p * step, square), source, sum);
                        }
                        Moment::Fourth => {
                            let (form, scratch) = (&source[..block], &mut self.blocks[0]);
                            layout.monomials.add_shear(
                                form,
                                (probe, spread),
                                (step, p),
                                scratch,
                                sum,
                            );
                        }
                    }
                }
            }
        }
    }

    /// Adds `s·hᵀ + h·sᵀ`, where `h = linear·g + square·(probeᵀg)·s` and `g = source·probe`.
    #[inline(always)]
    fn add_outer<S: Simd>(
        &mut self,
        simd: S,
        (probe, spread): (Row<'_>, Row<'_>),
        (linear, square): (f64, f64),
        source: &[f64],
        sum: &mut [f64],
    ) {
        let (d, lanes) = (self.operator.layout.dimension, S::F64_LANES);
        let h = &mut self.vector;
        // The last vector of a row steps back to end with the row, or else runs into the next one.
        let starts =
            (0..d.div_ceil(lanes)).map(|index| (index * lanes).min(d.saturating_sub(lanes)));
        for start in starts.clone() {
            let mut g = simd.splat_f64s(0.0);
            match probe {
                Row::Unit(i) => g = load(simd, &source[i * d + start..]),
                Row::Dense(values) if d >= lanes => {
                    for (row, &value) in source.chunks_exact(d).zip(values) {
                        g = simd.mul_add_e_f64s(
                            simd.splat_f64s(value),
                            load(simd, &row[start..][..lanes]),
                            g,
                        );
                    }
                }
                Row::Dense(values) => {
                    for (i, &value) in values.iter().enumerate() {
                        g = simd.mul_add_e_f64s(
                            simd.splat_f64s(value),
                            load(simd, &source[i * d..]),
                            g,
                        );
                    }
                }
                Row::Sparse(indices, values) => {
                    for (&i, &value) in indices.iter().zip(values) {
                        let row = load(simd, &source[i as usize * d + start..]);
                        g = simd.mul_add_e_f64s(simd.splat_f64s(value), row, g);
                    }
                }
            }
            store(simd, &mut h[start..], g);
        }
        let curvature = square * row_dot(simd, probe, h);
        let h = &mut h[..d];
        let Row::Dense(values) = spread else {
            h.iter_mut().for_each(|entry| *entry *= linear);
            spread.add_to(curvature, h);
            return spread.for_each(|i, value| {
                Row::Dense(h).add_to(value, &mut sum[i * d..]);
                let column = sum[i..].iter_mut().step_by(d).zip(&*h);
                column.for_each(|(entry, h)| *entry += value * h);
            });
        };
        h.iter_mut()
            .zip(values)
            .for_each(|(h, s)| *h = linear * *h + curvature * s);
        for (index, start) in starts.enumerate() {
            // Lanes that were updated already, or lie in the next row, get zero added.
            let mask = load(simd, &STEP[MAX_LANES - (index * lanes - start)..]);
            let h_part = simd.mul_f64s(mask, load(simd, &h[start..]));
            let s_part = simd.mul_f64s(mask, load(simd, &values[start..]));
            if d >= lanes {
                for ((row, &s), &h) in sum.chunks_exact_mut(d).zip(values).zip(&*h) {
                    add_pair(simd, &mut row[start..][..lanes], (s, h_part), (h, s_part));
                }
                continue;
            }
            // Rows narrower than a vector overlap, and a load right after such a store stalls.
            for first in 0..2 {
                for i in (0..d.div_ceil(2))
                    .map(|half| 2 * half + first)
                    .filter(|&i| i < d)
                {
                    add_pair(
                        simd,
                        &mut sum[i * d..][..lanes],
                        (values[i], h_part),
                        (h[i], s_part),
                    );
                }
            }
        }
    }

    /// Adds what the dense `N` changes in the first scratch block.
    fn add_dense(&mut self, matrix: &Matrix, sum: &mut [f64]) {
        let (
            layout,
            Weights {
                linear, quadratic, ..
            },
        ) = (&self.operator.layout, self.weights);
        let (d, [source, half]) = (layout.dimension, &mut self.blocks);
        let (matrix, columns) = (matrix.as_ref(), source.len() / d);
        match layout.moment {
            Moment::First { .. } => {
                let out = MatMut::from_column_major_slice_mut(sum, d, columns);
                let source = MatRef::from_column_major_slice(source, d, columns);
                multiply_into(out, true, matrix.transpose(), source, -linear);
            }
            Moment::Second => {
                // The change is W + Wᵀ, with W = Nᵀ·(quadratic/2·P·N − linear·P).
                half.iter_mut()
                    .zip(&*source)
                    .for_each(|(half, entry)| *half = -linear * entry);
                let mut half = MatMut::from_column_major_slice_mut(half, d, d);
                let mut w = MatMut::from_column_major_slice_mut(source, d, d);
                multiply_into(half.as_mut(), true, w.as_ref(), matrix, 0.5 * quadratic);
                multiply_into(w.as_mut(), false, matrix.transpose(), half.as_ref(), 1.0);
                for (i, row) in sum.chunks_exact_mut(d).enumerate() {
                    for (j, entry) in row.iter_mut().enumerate() {
                        *entry += source[i * d + j] + source[j * d + i];
                    }
                }
            }
            Moment::Fourth => layout
                .monomials
                .add_substitution(source, matrix, linear, sum),
        }
    }
}

/// The first vector of `values`, with zeros past their end.
#[inline(always)]
pub(super) fn load<S: Simd>(simd: S, values: &[f64]) -> S::f64s {
    match values.get(..S::F64_LANES) {
        Some(whole) => bytemuck::pod_read_unaligned(bytemuck::cast_slice(whole)),
        None => simd.partial_load_f64s(values),
    }
}

/// Writes a whole vector, for which `out` has room.
#[inline(always)]
pub(super) fn store<S: Simd>(_: S, out: &mut [f64], vector: S::f64s) {
    out[..S::F64_LANES].copy_from_slice(bytemuck::cast_slice(&[vector]));
}

/// `entries += a·x + b·y`, rounded alike if the two products change places.
#[inline(always)]
fn add_pair<S: Simd>(simd: S, entries: &mut [f64], (a, x): (f64, S::f64s), (b, y): (f64, S::f64s)) {
    let (left, right) = (
        simd.mul_f64s(simd.splat_f64s(a), x),
        simd.mul_f64s(simd.splat_f64s(b), y),
    );
    store(
        simd,
        entries,
        simd.add_f64s(load(simd, entries), simd.add_f64s(left, right)),
    );
}

/// `out += scale·x`, where `x` may be longer. Every entry is rounded alike, wherever it lies.
#[inline(always)]
fn add_scaled<S: Simd>(simd: S, out: &mut [f64], scale: f64, x: &[f64]) {
    let (x, x_rest) = S::as_simd_f64s(&x[..out.len()]);
    let (out, out_rest) = S::as_mut_simd_f64s(out);
    let factor = simd.splat_f64s(scale);
    for (out, &x) in out.iter_mut().zip(x) {
        *out = simd.add_f64s(*out, simd.mul_f64s(factor, x));
    }
    for (out, x) in out_rest.iter_mut().zip(x_rest) {
        *out += scale * x;
    }
}

#[inline(always)]
fn add_row<S: Simd>(simd: S, out: &mut [f64], scale: f64, row: Row<'_>) {
    match row {
        Row::Dense(values) => add_scaled(simd, out, scale, values),
        _ => row.add_to(scale, out),
    }
}

/// The inner product with the start of `x`.
#[inline(always)]
fn row_dot<S: Simd>(simd: S, row: Row<'_>, x: &[f64]) -> f64 {
    let Row::Dense(values) = row else {
        return row.dot(x);
    };
    let (x, mut sum) = (&x[..values.len()], simd.splat_f64s(0.0));
    for start in (0..values.len().div_ceil(S::F64_LANES)).map(|index| index * S::F64_LANES) {
        sum = simd.mul_add_e_f64s(load(simd, &values[start..]), load(simd, &x[start..]), sum);
    }
    simd.reduce_sum_f64s(sum)
}
