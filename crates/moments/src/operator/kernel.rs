//! One step of any block of moments. Limits and predictions both run on this code.
//!
//! The arithmetic of a node is inlined into one function for each instruction set.

use std::ops::Range;
use std::sync::Arc;

use rayon::prelude::*;
use surestep_linalg::{MatMut, MatRef, multiply_into};
use surestep_sa::model::{EdgeTerms, RankOneTerm};
use surestep_sa::{FeatureLayout, Row};
use surestep_simd::{Aligned, InstructionSet, Isa, LINE, Vectorised};

use super::moment::{BlockShape, Moment, Weights};
use super::network::{Link, Network};
use super::quartic::{Monomials, Shear};
use super::rank_one::{self, DenseTerm, MOST_FUSED, Summand};
use super::vectors::{add_row, add_scaled, row_dot};

/// The multiply-adds that are worth a task of their own.
const TASK_WORK: f64 = 2e5;

/// The map of one step, on blocks of one shape.
#[derive(Clone, Debug)]
pub struct BlockMap {
    pub(super) network: Arc<Network>,
    shape: BlockShape,
    /// Only for a fourth moment.
    monomials: Option<Monomials>,
    pub(super) instructions: InstructionSet,
    /// The work of one application.
    pub(super) work: f64,
}

/// What a Gauss–Seidel sweep does at each state: `x ← (L·x + rhs)/shift`.
#[derive(Clone, Copy)]
pub(super) struct Relaxation<'a> {
    pub order: &'a [usize],
    pub shift: f64,
    pub rhs: Option<&'a [f64]>,
    /// The entries that are cleared at the `recurrent` states.
    pub frozen: &'a [usize],
    pub recurrent: &'a [bool],
}

impl BlockMap {
    /// `work` is the [`step_work`](super::step_work) of the shape.
    pub fn new(network: Arc<Network>, shape: BlockShape, work: f64) -> Self {
        let quartic = shape
            .moments
            .iter()
            .any(|&(moment, _)| moment == Moment::Fourth);
        Self {
            network,
            monomials: quartic.then(|| Monomials::new(shape.dimension)),
            shape,
            instructions: InstructionSet::best(),
            work,
        }
    }

    /// Applies the parts of the map at `step` with these weights.
    pub fn apply(&self, step: f64, weights: Weights, x: &[f64], out: &mut [f64]) {
        let states = self.network.states();
        let mut junctions = vec![0.0; (self.network.nodes() - states) * self.shape.length];
        let kernel = AtStep {
            map: self,
            step,
            weights,
        };
        kernel.fill(
            Inputs {
                states: x,
                junctions: &[],
            },
            states,
            &mut junctions,
        );
        kernel.fill(
            Inputs {
                states: x,
                junctions: &junctions,
            },
            0,
            out,
        );
    }

    /// Writes the block of one junction, given those of the states.
    pub(super) fn fill_junction(&self, step: f64, states: &[f64], node: usize, out: &mut [f64]) {
        self.at_step(step).fill(
            Inputs {
                states,
                junctions: &[],
            },
            node,
            out,
        );
    }

    /// Updates the blocks of all nodes in place, each from the newest of the others.
    pub(super) fn relax(&self, step: f64, relaxation: Relaxation<'_>, nodes: &mut [f64]) {
        self.instructions
            .run(Task(self.at_step(step), Job::Relax { relaxation, nodes }));
    }

    fn at_step(&self, step: f64) -> AtStep<'_> {
        AtStep {
            map: self,
            step,
            weights: Weights::step(step),
        }
    }

    /// The tables, where all terms of a second moment's link can share their passes.
    fn fusable_tables(&self) -> Option<DenseTables<'_>> {
        let [left, right] = self.network.tables().map(|table| match table.layout() {
            FeatureLayout::Dense { values, stride } => Some((&values[..], *stride)),
            _ => None,
        });
        let second = self.shape.moments[0].0 == Moment::Second;
        (second && self.network.rank().is_some_and(|rank| rank <= MOST_FUSED))
            .then_some([left?, right?])
    }
}

/// The values and strides of the tables of `l` and `r`.
type DenseTables<'a> = [(&'a [f64], usize); 2];

/// The blocks that links read.
#[derive(Clone, Copy)]
struct Inputs<'a> {
    states: &'a [f64],
    junctions: &'a [f64],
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

enum Job<'a> {
    /// Writes the blocks of the nodes from `first` on.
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

struct Task<'a>(AtStep<'a>, Job<'a>);

impl Vectorised for Task<'_> {
    #[inline(always)]
    fn run<S: Isa>(self, simd: S) {
        let Task(kernel, mut job) = self;
        let BlockMap { network, shape, .. } = kernel.map;
        let block = shape.length;
        let (count, buffer_length) = match &job {
            Job::Fill { out, .. } => (out.len() / block, 0),
            Job::Relax { relaxation, .. } => (relaxation.order.len(), block.next_multiple_of(LINE)),
        };
        let spare_blocks = if network.coefficients().all_matrices().is_empty() {
            0
        } else {
            2
        };
        let scratch_length = rank_one::scratch_length(shape.dimension).max(spare_blocks * block);
        let mut memory = Aligned::zeros(buffer_length + scratch_length);
        let (buffer, scratch) = memory.split_at_mut(buffer_length);
        let tables = kernel.map.fusable_tables();
        for index in 0..count {
            let (node, inputs, sum, rhs) = match &mut job {
                Job::Fill { inputs, first, out } => (
                    *first + index,
                    *inputs,
                    &mut out[index * block..][..block],
                    None,
                ),
                Job::Relax { relaxation, nodes } => {
                    let inputs = Inputs {
                        states: nodes,
                        junctions: &[],
                    };
                    (
                        relaxation.order[index],
                        inputs,
                        &mut buffer[..block],
                        relaxation.rhs,
                    )
                }
            };
            match rhs.and_then(|rhs| rhs.get(node * block..(node + 1) * block)) {
                Some(rhs) => sum.copy_from_slice(rhs),
                None => sum.fill(0.0),
            }
            let links = network.links(node);
            let mut moments = &shape.moments[..];
            let mut done = 0;
            if let Some(tables) = tables {
                kernel.add_fused(simd, tables, links, inputs, scratch, sum);
                moments = &moments[1..];
                done = shape.dimension * shape.stride;
            }
            if done < block {
                kernel.add_sources(simd, links, inputs, done..block, sum);
                for &(moment, start) in moments {
                    let range = shape.range(moment, start);
                    kernel.add_changes(simd, moment, links, inputs, range, scratch, sum);
                }
            }
            if let Job::Relax { relaxation, nodes } = &mut job {
                if relaxation.recurrent.get(node) == Some(&true) {
                    relaxation
                        .frozen
                        .iter()
                        .for_each(|&entry| buffer[entry] = 0.0);
                }
                let scale = if node < network.states() {
                    relaxation.shift.recip()
                } else {
                    1.0
                };
                for (out, sum) in nodes[node * block..][..block].iter_mut().zip(&*buffer) {
                    *out = scale * sum;
                }
            }
        }
    }
}

/// The map at one step, with the weights of its parts.
#[derive(Clone, Copy)]
struct AtStep<'a> {
    map: &'a BlockMap,
    /// The step at which `N` is taken.
    step: f64,
    weights: Weights,
}

impl<'a> AtStep<'a> {
    /// Writes the blocks of the nodes from `first` on, in parallel if they are many.
    fn fill(self, inputs: Inputs<'_>, first: usize, out: &mut [f64]) {
        let nodes = self.map.network.nodes();
        let per_task = ((TASK_WORK * nodes as f64 / self.map.work) as usize + 1).min(nodes);
        let length = per_task * self.map.shape.length;
        let run = |(task, out): (usize, &mut [f64])| {
            let first = first + task * per_task;
            self.map
                .instructions
                .run(Task(self, Job::Fill { inputs, first, out }));
        };
        if out.len() > 4 * length && rayon::current_num_threads() > 1 {
            out.par_chunks_mut(length).enumerate().for_each(run);
        } else if !out.is_empty() {
            run((0, out));
        }
    }

    /// The factor in `N` of a term with this power of the step.
    #[inline(always)]
    fn scale(self, power: u8) -> f64 {
        match power {
            0 => self.step.recip(),
            _ => (1..power).fold(1.0, |scale, _| scale * self.step),
        }
    }

    /// A term's share of `N`, as the weight and the rows of `weight·l·rᵀ`.
    #[inline(always)]
    fn outer_product(self, term: &RankOneTerm) -> (f64, [Row<'a>; 2]) {
        let [lefts, rights] = self.map.network.tables();
        let [left, right] = self.map.network.rows(term);
        (
            term.weight * self.scale(term.power),
            [lefts.row(left), rights.row(right)],
        )
    }

    /// Adds the links of a second moment whole, several in a pass.
    #[inline(always)]
    fn add_fused<S: Isa>(
        self,
        simd: S,
        tables: DenseTables<'_>,
        mut links: &[Link],
        inputs: Inputs<'_>,
        scratch: &mut [f64],
        sum: &mut [f64],
    ) {
        let BlockShape {
            dimension: d,
            stride,
            length,
            ..
        } = self.map.shape;
        while let Some(first) = links.first() {
            let terms = first.update.terms.len();
            let mut count = 1;
            while (1..=MOST_FUSED).contains(&(terms * (count + 1)))
                && links
                    .get(count)
                    .is_some_and(|link| link.update.terms.len() == terms)
            {
                count += 1;
            }
            macro_rules! add {
                ($terms:literal: $($link:literal)*) => {{
                    let summands = [$(self.summand::<$terms>(tables, &links[$link], inputs)),*];
                    rank_one::add_fused(simd, d, stride, summands, scratch, sum)
                }};
            }
            match (terms, count) {
                (0, _) => add_scaled(
                    simd,
                    &mut sum[..d * stride],
                    self.mix(first),
                    inputs.at(first.source, length),
                ),
                (1, 1) => add!(1: 0),
                (1, 2) => add!(1: 0 1),
                (1, 3) => add!(1: 0 1 2),
                (1, _) => add!(1: 0 1 2 3),
                (2, 1) => add!(2: 0),
                (2, _) => add!(2: 0 1),
                (3, _) => add!(3: 0),
                _ => add!(4: 0),
            }
            links = &links[count..];
        }
        rank_one::mirror(simd, d, stride, sum);
    }

    #[inline(always)]
    fn summand<'s, const TERMS: usize>(
        self,
        [(lefts, left_stride), (rights, right_stride)]: DenseTables<'s>,
        link: &Link,
        inputs: Inputs<'s>,
    ) -> Summand<'s, TERMS> {
        let BlockMap { network, shape, .. } = self.map;
        let d = shape.dimension;
        let stored = &network.coefficients().all_terms()[link.update.terms.start..][..TERMS];
        let mut terms = [DenseTerm::default(); TERMS];
        for (dense, term) in terms.iter_mut().zip(stored) {
            let [left, right] = network.rows(term);
            *dense = DenseTerm {
                left: &lefts[left * left_stride..][..d],
                right: &rights[right * right_stride..][..d],
                weight: term.weight * self.scale(term.power),
            };
        }
        Summand {
            source: &inputs.at(link.source, shape.length)[..d * shape.stride],
            terms,
            weights: Weights {
                mix: link.probability * self.weights.mix,
                linear: link.probability * self.weights.linear,
                quadratic: link.probability * self.weights.quadratic,
            },
        }
    }

    /// The share of its source that a link passes on unchanged.
    #[inline(always)]
    fn mix(self, link: &Link) -> f64 {
        match link.has_update {
            true => link.probability * self.weights.mix,
            false => link.probability,
        }
    }

    /// Adds a range of the sources' blocks as they are.
    #[inline(always)]
    fn add_sources<S: Isa>(
        self,
        simd: S,
        links: &[Link],
        inputs: Inputs<'_>,
        range: Range<usize>,
        sum: &mut [f64],
    ) {
        for run in links.chunk_by(|a, b| a.source == b.source) {
            let source = &inputs.at(run[0].source, sum.len())[range.clone()];
            add_scaled(
                simd,
                &mut sum[range.clone()],
                run.iter().map(|link| self.mix(link)).sum(),
                source,
            );
        }
    }

    /// Adds what the updates change in the moment at `range`: first what their matrices would alone,
    /// and then what their rank-one terms add to that.
    #[inline(always)]
    #[allow(
        clippy::too_many_arguments,
        reason = "they stay in registers once inlined"
    )]
    fn add_changes<S: Isa>(
        self,
        simd: S,
        moment: Moment,
        links: &[Link],
        inputs: Inputs<'_>,
        range: Range<usize>,
        scratch: &mut [f64],
        sum: &mut [f64],
    ) {
        if matches!(moment, Moment::Zeroth { .. }) {
            return;
        }
        let block = sum.len();
        let sum = &mut sum[range.clone()];
        let coefficients = self.map.network.coefficients();
        if moment == Moment::Fourth && coefficients.is_rank_one() {
            return self.add_shears(links, inputs, sum);
        }
        for run in links.chunk_by(|a, b| a.update.matrices == b.update.matrices) {
            let matrices = &run[0].update.matrices;
            if !matrices.is_empty() {
                let (gathered, spare) = scratch[..2 * sum.len()].split_at_mut(sum.len());
                gathered.fill(0.0);
                for link in run {
                    add_scaled(
                        simd,
                        gathered,
                        link.probability,
                        &inputs.at(link.source, block)[range.clone()],
                    );
                }
                self.add_matrix_change(simd, moment, matrices, gathered, spare, sum);
            }
            for link in run.iter().filter(|link| !link.update.terms.is_empty()) {
                let source = &inputs.at(link.source, block)[range.clone()];
                let terms = &coefficients.all_terms()[link.update.terms.clone()];
                match moment {
                    Moment::First { columns } => {
                        for term in terms {
                            let (weight, rows) = self.outer_product(term);
                            let scale = -link.probability * self.weights.linear * weight;
                            rank_one::add_product(simd, rows, scale, source, columns, sum);
                        }
                    }
                    Moment::Second => {
                        self.add_second_terms(simd, link, terms, source, scratch, sum)
                    }
                    _ => {
                        let matrices = EdgeTerms {
                            matrices: link.update.matrices.clone(),
                            terms: 0..0,
                        };
                        self.add_substitution(&link.update, link.probability, source, sum);
                        self.add_substitution(&matrices, -link.probability, source, sum);
                    }
                }
            }
        }
    }

    /// Each term adds `r·hᵀ + h·rᵀ`. Its `h` takes half of its product with each rank-one term, and
    /// all of its product with the matrices.
    #[inline(always)]
    fn add_second_terms<S: Isa>(
        self,
        simd: S,
        link: &Link,
        terms: &[RankOneTerm],
        source: &[f64],
        scratch: &mut [f64],
        sum: &mut [f64],
    ) {
        let BlockShape {
            dimension: d,
            stride,
            ..
        } = self.map.shape;
        let (g, h) = scratch[..2 * stride].split_at_mut(stride);
        for term in terms {
            let (weight, [left, right]) = self.outer_product(term);
            let linear = -link.probability * weight * self.weights.linear;
            let quadratic = link.probability * weight * self.weights.quadratic;
            rank_one::write_image(simd, source, left, g);
            h.iter_mut().zip(&*g).for_each(|(h, g)| *h = linear * g);
            for other in terms {
                let (weight, [left, right]) = self.outer_product(other);
                add_row(
                    simd,
                    &mut h[..d],
                    0.5 * quadratic * weight * row_dot(simd, left, g),
                    right,
                );
            }
            self.add_matrix_product(simd, &link.update.matrices, quadratic, &g[..d], &mut h[..d]);
            rank_one::add_symmetric(simd, right, h, sum);
        }
    }

    /// Adds what updates of rank one change in a block that is one quartic form.
    #[inline(always)]
    fn add_shears(self, links: &[Link], inputs: Inputs<'_>, sum: &mut [f64]) {
        let Some(monomials) = &self.map.monomials else {
            return;
        };
        let block = sum.len();
        let shear = |link: &Link, share: f64| {
            let term = &self.map.network.coefficients().all_terms()[link.update.terms.start];
            let (weight, rows) = self.outer_product(term);
            Shear {
                form: inputs.at(link.source, block),
                rows,
                step: weight * self.weights.linear,
                weight: share * link.probability,
            }
        };
        let runs = links.split(|link| !link.has_update);
        for group in runs.flat_map(|run| run.chunks(4)) {
            // A lane without a link repeats the first, with no weight.
            let lane = |k: usize| {
                group
                    .get(k)
                    .map_or_else(|| shear(&group[0], 0.0), |link| shear(link, 1.0))
            };
            match group.len() {
                1 => monomials.add_shears([lane(0)], sum),
                2 => monomials.add_shears([0, 1].map(lane), sum),
                _ => monomials.add_shears([0, 1, 2, 3].map(lane), sum),
            }
        }
    }

    /// Adds `scale` times what an update changes in a quartic form.
    fn add_substitution(self, update: &EdgeTerms, scale: f64, form: &[f64], sum: &mut [f64]) {
        let network = &self.map.network;
        let change = network
            .coefficients()
            .dense_change(update, self.weights.linear);
        if let Some(monomials) = &self.map.monomials {
            monomials.add_substitution(form, network.oriented(&change), scale, sum);
        }
    }

    /// Adds what these matrices change in `source`, which is overwritten.
    #[inline(always)]
    fn add_matrix_change<S: Isa>(
        self,
        simd: S,
        moment: Moment,
        matrices: &Range<usize>,
        source: &mut [f64],
        spare: &mut [f64],
        sum: &mut [f64],
    ) {
        let Weights {
            linear, quadratic, ..
        } = self.weights;
        let stride = self.map.shape.stride;
        match moment {
            Moment::Second => {
                // The change is W + Wᵀ, with W = Nᵀ·(quadratic/2·P·N − linear·P).
                spare.fill(0.0);
                self.add_matrix_product(simd, matrices, 0.5 * quadratic, source, spare);
                for (i, row) in source.chunks_exact_mut(stride).enumerate() {
                    for (entry, column) in row.iter_mut().zip(spare.chunks_exact(stride)) {
                        *entry = column[i] - linear * *entry;
                    }
                }
                spare.fill(0.0);
                self.add_matrix_product(simd, matrices, 1.0, source, spare);
                for (i, (row, own)) in sum
                    .chunks_exact_mut(stride)
                    .zip(spare.chunks_exact(stride))
                    .enumerate()
                {
                    for ((entry, own), column) in
                        row.iter_mut().zip(own).zip(spare.chunks_exact(stride))
                    {
                        *entry += own + column[i];
                    }
                }
            }
            Moment::Fourth => {
                let update = EdgeTerms {
                    matrices: matrices.clone(),
                    terms: 0..0,
                };
                self.add_substitution(&update, 1.0, source, sum);
            }
            _ => self.add_matrix_product(simd, matrices, -linear, source, sum),
        }
    }

    /// `out += scale·Nᵀ·X` for the share of `N` of these matrices. `X` and `out` are stored by rows.
    #[inline(always)]
    fn add_matrix_product<S: Isa>(
        self,
        simd: S,
        matrices: &Range<usize>,
        scale: f64,
        x: &[f64],
        out: &mut [f64],
    ) {
        let network = &self.map.network;
        for index in matrices.clone() {
            let d = self.map.shape.dimension;
            let columns = x.len() / d;
            let term = &network.coefficients().all_matrices()[index];
            let scale = scale * self.scale(term.power);
            if let Some(entries) = network.sparse(index) {
                for &(i, j, value) in entries {
                    add_scaled(
                        simd,
                        &mut out[j * columns..][..columns],
                        scale * value,
                        &x[i * columns..],
                    );
                }
            } else {
                let out = MatMut::from_column_major_slice_mut(out, columns, d);
                let x = MatRef::from_column_major_slice(x, columns, d);
                multiply_into(out, true, x, network.oriented(&term.matrix), scale);
            }
        }
    }
}
