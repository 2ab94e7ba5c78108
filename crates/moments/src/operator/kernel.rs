//! The arithmetic of one node.
//!
//! Everything here is inlined into one function for each instruction set.

use aligned_vec::AVec;
use pulp::{Arch, Simd, WithSimd};
use surestep_linalg::{MatMut, MatRef, Matrix, multiply_into};
use surestep_sa::{FeatureLayout, FeatureTable};

use super::lanes::{add_row, add_scaled, aligned_zeros, row_dot, write_scaled};
use super::network::{Link, Outer, Terms};
use super::outer::{self, MOST_FUSED, Summand};
use super::{Moment, Operator, Weights};

/// The blocks that links read.
#[derive(Clone, Copy)]
pub(super) struct Inputs<'a> {
    pub states: &'a [f64],
    pub junctions: &'a [f64],
}

impl<'a> Inputs<'a> {
    #[inline(always)]
    fn at(&self, node: usize, block: usize) -> &'a [f64] {
        match (node * block).checked_sub(self.states.len()) {
            None => &self.states[node * block..][..block],
            Some(start) => &self.junctions[start..][..block],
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
    /// Room for the rows of the links that are added together.
    rows: AVec<f64>,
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
        let mut buffers = aligned_zeros(2 * block);
        let (sum, zeros) = buffers.split_at_mut(block);
        let dense = DenseRows::of(operator);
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
            let rhs = match &job {
                Job::Relax { relaxation, .. } if node < states => relaxation.rhs,
                _ => None,
            };
            write_scaled(
                simd,
                sum,
                1.0,
                rhs.map_or(zeros, |rhs| &rhs[node * block..][..block]),
            );
            let links = operator.network.links(node);
            match &dense {
                Some(rows) => kernel.add_fused(simd, rows, links, inputs, sum),
                None => kernel.add_links(simd, links, inputs, sum),
            }
            let (out, scale) = match &mut job {
                Job::Fill { out, .. } => (&mut out[index * block..], 1.0),
                Job::Relax { nodes, .. } if node >= states => (&mut nodes[node * block..], 1.0),
                Job::Relax { relaxation, nodes } => {
                    if operator.recurrent[node] {
                        operator.layout.truncate(sum);
                    }
                    (&mut nodes[node * block..], relaxation.shift.recip())
                }
            };
            write_scaled(simd, &mut out[..block], scale, sum);
        }
    }
}

/// The terms of a second moment, where they have rank one and dense rows.
struct DenseRows<'a> {
    /// The values of each table, and the distance between its rows.
    tables: [(&'a [f64], usize); 2],
    outers: &'a [Outer],
}

impl<'a> DenseRows<'a> {
    fn of(operator: &'a Operator) -> Option<Self> {
        let dense = |table: &'a FeatureTable| match table.layout() {
            FeatureLayout::Dense { values, stride } => Some((&values[..], *stride)),
            _ => None,
        };
        match &operator.network.terms {
            Terms::RankOne {
                probes,
                spreads,
                outers,
            } if operator.layout.moment == Moment::Second => Some(Self {
                tables: [dense(probes)?, dense(spreads)?],
                outers,
            }),
            _ => None,
        }
    }
}

impl<'a> Kernel<'a> {
    pub fn new(operator: &'a Operator, weights: Weights) -> Self {
        let dense = matches!(operator.network.terms, Terms::Dense(_));
        let block = if dense { operator.block() } else { 0 };
        Self {
            operator,
            weights,
            rows: aligned_zeros(outer::scratch_length(operator.layout.dimension)),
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

    #[inline(always)]
    fn summand<'b, R>(
        &self,
        (link, outer): (&Link, Outer),
        source: &'b [f64],
        [probe, spread]: [R; 2],
    ) -> Summand<'b, R> {
        let scale = link.probability * outer.weight;
        Summand {
            source,
            probe,
            spread,
            mix: link.probability * self.weights.mix,
            linear: -scale * self.weights.linear,
            square: 0.5 * scale * outer.weight * self.weights.quadratic,
        }
    }

    /// Adds the links to `sum`, several in a pass.
    #[inline(always)]
    fn add_fused<S: Simd>(
        &mut self,
        simd: S,
        rows: &DenseRows<'_>,
        mut links: &[Link],
        inputs: Inputs<'_>,
        sum: &mut [f64],
    ) {
        let d = self.operator.layout.dimension;
        while let Some(first) = links.first() {
            let terms = links.iter().take(MOST_FUSED);
            let count = terms.take_while(|link| link.term.is_some()).count();
            macro_rules! add {
                ($($k:literal)*) => {{
                    let summands = [$({
                        let link = &links[$k];
                        let outer = rows.outers[link.term.unwrap_or(0)];
                        let [(probes, probe_stride), (spreads, spread_stride)] = rows.tables;
                        let both = [
                            &probes[outer.probe * probe_stride..][..d],
                            &spreads[outer.spread * spread_stride..][..d],
                        ];
                        self.summand((link, outer), inputs.at(link.source, d * d), both)
                    }),*];
                    outer::add_dense(simd, d, summands, &mut self.rows, sum)
                }};
            }
            match count {
                0 => add_scaled(simd, sum, first.probability, inputs.at(first.source, d * d)),
                1 => add!(0),
                2 => add!(0 1),
                3 => add!(0 1 2),
                _ => add!(0 1 2 3),
            }
            links = &links[count.max(1)..];
        }
    }

    /// Adds the links to `sum`: first their sources, and then what their terms change.
    #[inline(always)]
    fn add_links<S: Simd>(&mut self, simd: S, links: &[Link], inputs: Inputs<'_>, sum: &mut [f64]) {
        let Operator {
            layout, network, ..
        } = self.operator;
        let block = layout.block();
        for run in links.chunk_by(|a, b| a.source == b.source) {
            let mix = |link: &Link| link.probability * link.term.map_or(1.0, |_| self.weights.mix);
            add_scaled(
                simd,
                sum,
                run.iter().map(mix).sum(),
                inputs.at(run[0].source, block),
            );
        }
        for run in links.chunk_by(|a, b| a.term == b.term) {
            let Some(term) = run[0].term else { continue };
            match &network.terms {
                Terms::Dense(matrices) => {
                    self.blocks[0].fill(0.0);
                    for link in run {
                        let source = inputs.at(link.source, block);
                        add_scaled(simd, &mut self.blocks[0], link.probability, source);
                    }
                    self.add_dense(&matrices[term], sum);
                }
                Terms::RankOne {
                    probes,
                    spreads,
                    outers,
                } => {
                    let (link, outer) = (run[0], outers[term]);
                    let (probe, spread) = (probes.row(outer.probe), spreads.row(outer.spread));
                    let source = inputs.at(link.source, block);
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
                            let summand = self.summand((&link, outer), source, [probe, spread]);
                            outer::add_sparse(simd, summand, &mut self.rows[..d], sum);
                        }
                        Moment::Fourth => layout.monomials.add_shear(
                            source,
                            (probe, spread),
                            (step, p),
                            &mut self.blocks[0],
                            sum,
                        ),
                    }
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
