//! One step of any block of moments. Limits and predictions both run on this code.
//!
//! The arithmetic of a node is inlined into one function for each instruction set.

use std::ops::Range;
use std::sync::Arc;

use rayon::prelude::*;
use surestep_linalg::{MatMut, MatRef, multiply_into};
use surestep_sa::model::{EdgeTerms, RankOneTerm};
use surestep_sa::{EdgeModel, FeatureLayout, Row};
use surestep_simd::{Aligned, InstructionSet, Isa, Vectorised};

use super::cost::step_work;
use super::moment::{BlockShape, Moment, Weights};
use super::network::{Link, Network};
use super::quartic::{Monomials, Shear};
use super::rank_one::{self, DenseTerm, MOST_FUSED};
use super::vectors::{add_row, add_scaled, row_dot};

/// The multiply-adds that are worth a task of their own.
const TASK_WORK: f64 = 2e5;

/// The map of one step, on blocks of one shape.
#[derive(Clone, Debug)]
pub struct BlockMap {
    pub(super) network: Arc<Network>,
    shape: BlockShape,
    /// Empty but for a fourth moment.
    monomials: Monomials,
    pub(super) instructions: InstructionSet,
    /// The work of one application.
    pub(crate) work: f64,
}

impl BlockMap {
    /// `network` holds the edges of `model`.
    pub fn new(model: &EdgeModel, network: Arc<Network>, shape: BlockShape) -> Self {
        let is_quartic = shape.moments[0].0 == Moment::Fourth;
        Self {
            network,
            monomials: Monomials::new(if is_quartic { shape.dimension } else { 0 }),
            work: step_work(model, &shape),
            shape,
            instructions: InstructionSet::best(),
        }
    }

    /// `out ← L_α·x`.
    pub fn apply(&self, step: f64, x: &[f64], out: &mut [f64]) {
        self.kernel(step, Weights::step(step)).apply(x, out);
    }

    /// Any combination of the three parts of `L_α`. Where they depend on `α`, they are taken at `step`.
    pub(crate) fn kernel(&self, step: f64, weights: Weights) -> Kernel<'_> {
        let [left, right] = self.network.tables().map(|table| match table.layout() {
            FeatureLayout::Dense { values, stride } => Some((&values[..], *stride)),
            _ => None,
        });
        let is_second = self.shape.moments[0].0 == Moment::Second;
        let has_few_terms = self.network.rank.is_some_and(|rank| rank <= MOST_FUSED);
        Kernel {
            map: self,
            step,
            weights,
            dense_tables: left.zip(right).filter(|_| is_second && has_few_terms),
        }
    }
}

/// The values and the stride of the table of `l`, and those of the table of `r`.
type DenseTables<'a> = ((&'a [f64], usize), (&'a [f64], usize));

/// The blocks that links read: those of the first nodes, and those of the rest.
#[derive(Clone, Copy)]
pub(super) struct Inputs<'a>(pub &'a [f64], pub &'a [f64]);

impl<'a> Inputs<'a> {
    #[inline(always)]
    fn at(self, node: usize, block: usize) -> &'a [f64] {
        let Self(first, rest) = self;
        match (node * block).checked_sub(first.len()) {
            None => &first[node * block..][..block],
            Some(start) => &rest[start..][..block],
        }
    }
}

/// The task of writing the blocks of the nodes from `first` on.
struct Fill<'a> {
    kernel: Kernel<'a>,
    inputs: Inputs<'a>,
    first: usize,
    out: &'a mut [f64],
}

impl Vectorised for Fill<'_> {
    #[inline(always)]
    fn run<S: Isa>(self, simd: S) {
        let kernel = self.kernel;
        let mut scratch = kernel.scratch();
        for (node, sum) in (self.first..).zip(self.out.chunks_exact_mut(kernel.map.shape.length)) {
            sum.fill(0.0);
            kernel.add_node(simd, node, self.inputs, &mut scratch, sum);
        }
    }
}

/// The map at one step, with the weights of its parts.
#[derive(Clone, Copy)]
pub(crate) struct Kernel<'a> {
    map: &'a BlockMap,
    /// The step at which `N` is taken.
    step: f64,
    weights: Weights,
    /// Set where all terms of a link can share their passes over a second moment.
    dense_tables: Option<DenseTables<'a>>,
}

impl<'a> Kernel<'a> {
    /// Writes the image of the blocks `x` of all states to `out`.
    pub fn apply(self, x: &[f64], out: &mut [f64]) {
        let BlockMap { network, shape, .. } = self.map;
        let mut junctions = vec![0.0; (network.nodes() - network.states) * shape.length];
        self.fill(Inputs(x, &[]), network.states, &mut junctions);
        self.fill(Inputs(x, &junctions), 0, out);
    }

    /// Writes the blocks of the nodes from `first` on, in parallel if they are many.
    pub(super) fn fill(self, inputs: Inputs<'_>, first: usize, out: &mut [f64]) {
        let nodes = self.map.network.nodes();
        let per_task = ((TASK_WORK * nodes as f64 / self.map.work) as usize + 1).min(nodes);
        let length = per_task * self.map.shape.length;
        let run = |(task, out): (usize, &mut [f64])| {
            self.map.instructions.run(Fill {
                kernel: self,
                inputs,
                first: first + task * per_task,
                out,
            });
        };
        if out.len() > 4 * length && rayon::current_num_threads() > 1 {
            out.par_chunks_mut(length).enumerate().for_each(run);
        } else if !out.is_empty() {
            run((0, out));
        }
    }

    /// The memory that [`add_node`](Self::add_node) works in.
    pub(super) fn scratch(self) -> Aligned {
        let BlockMap { network, shape, .. } = self.map;
        let for_terms = rank_one::scratch_length(shape.stride);
        let has_matrices = !network.coefficients.all_matrices().is_empty();
        Aligned::zeros(for_terms.max(if has_matrices { 2 * shape.length } else { 0 }))
    }

    /// Adds all that the links of `node` bring to its block `sum`.
    #[inline(always)]
    pub(super) fn add_node<S: Isa>(
        self,
        simd: S,
        node: usize,
        inputs: Inputs<'_>,
        scratch: &mut [f64],
        sum: &mut [f64],
    ) {
        let BlockMap { network, shape, .. } = self.map;
        let links = network.links(node);
        let mut moments = &shape.moments[..];
        let mut done = 0;
        if let Some(tables) = self.dense_tables {
            moments = &moments[1..];
            done = shape.dimension * shape.stride;
            for link in links {
                let source = &inputs.at(link.source, shape.length)[..done];
                match link.update.terms.len() {
                    0 => add_scaled(simd, &mut sum[..done], self.mix(link), source),
                    1 => self.add_fused::<S, 1>(simd, tables, link, source, scratch, sum),
                    2 => self.add_fused::<S, 2>(simd, tables, link, source, scratch, sum),
                    3 => self.add_fused::<S, 3>(simd, tables, link, source, scratch, sum),
                    _ => self.add_fused::<S, MOST_FUSED>(simd, tables, link, source, scratch, sum),
                }
            }
            if done == shape.length {
                return;
            }
        }
        // The rest of the block is passed on as it is, and what the updates change is added to that.
        for run in links.chunk_by(|a, b| a.source == b.source) {
            let share = run.iter().map(|link| self.mix(link)).sum();
            let source = inputs.at(run[0].source, shape.length);
            add_scaled(simd, &mut sum[done..], share, &source[done..]);
        }
        for &moment in moments {
            self.add_changes(simd, moment, links, inputs, scratch, sum);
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

    /// Adds all that a link with so many dense terms brings to a second moment.
    #[inline(always)]
    fn add_fused<S: Isa, const TERMS: usize>(
        self,
        simd: S,
        ((lefts, left_stride), (rights, right_stride)): DenseTables<'_>,
        link: &Link,
        source: &[f64],
        scratch: &mut [f64],
        sum: &mut [f64],
    ) {
        let BlockMap { network, shape, .. } = self.map;
        let stored = &network.coefficients.all_terms()[link.update.terms.start..][..TERMS];
        let mut terms = [DenseTerm::default(); TERMS];
        for (dense, term) in terms.iter_mut().zip(stored) {
            let [left, right] = network.rows(term);
            *dense = DenseTerm {
                left: &lefts[left * left_stride..][..shape.dimension],
                right: &rights[right * right_stride..][..shape.dimension],
                weight: term.weight * self.scale(term.power),
            };
        }
        let weights = self.weights.times(link.probability);
        rank_one::add_fused(simd, shape, terms, weights, source, scratch, sum);
    }

    /// The share of its source that a link passes on unchanged.
    #[inline(always)]
    fn mix(self, link: &Link) -> f64 {
        match link.has_update {
            true => link.probability * self.weights.mix,
            false => link.probability,
        }
    }

    /// Adds what the updates change in the moment that lies at `start`: first what their matrices
    /// would alone, and then what their rank-one terms add to that.
    #[inline(always)]
    fn add_changes<S: Isa>(
        self,
        simd: S,
        (moment, start): (Moment, usize),
        links: &[Link],
        inputs: Inputs<'_>,
        scratch: &mut [f64],
        sum: &mut [f64],
    ) {
        if matches!(moment, Moment::Zeroth { .. }) {
            return;
        }
        let block = sum.len();
        let range = self.map.shape.range(moment, start);
        let sum = &mut sum[range.clone()];
        let coefficients = &self.map.network.coefficients;
        if moment == Moment::Fourth && coefficients.is_rank_one() {
            return self.add_shears(links, inputs, sum);
        }
        for run in links.chunk_by(|a, b| a.update.matrices == b.update.matrices) {
            let matrices = &run[0].update.matrices;
            if !matrices.is_empty() {
                let (gathered, spare) = scratch[..2 * sum.len()].split_at_mut(sum.len());
                gathered.fill(0.0);
                for link in run {
                    let source = &inputs.at(link.source, block)[range.clone()];
                    add_scaled(simd, gathered, link.probability, source);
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
                        let terms = link.update.terms.clone();
                        self.add_substitution(matrices, terms, link.probability, source, sum);
                        self.add_substitution(matrices, 0..0, -link.probability, source, sum);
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
        let d = self.map.shape.dimension;
        let stride = self.map.shape.stride;
        let (g, h) = scratch[..2 * stride].split_at_mut(stride);
        for term in terms {
            let (weight, [left, right]) = self.outer_product(term);
            let linear = -link.probability * weight * self.weights.linear;
            let quadratic = link.probability * weight * self.weights.quadratic;
            rank_one::write_image(simd, source, left, g);
            h.iter_mut().zip(&*g).for_each(|(h, g)| *h = linear * g);
            for other in terms {
                let (weight, [left, right]) = self.outer_product(other);
                let scale = 0.5 * quadratic * weight * row_dot(simd, left, g);
                add_row(simd, &mut h[..d], scale, right);
            }
            self.add_matrix_product(simd, &link.update.matrices, quadratic, &g[..d], &mut h[..d]);
            rank_one::add_symmetric(simd, right, h, sum);
        }
    }

    /// Adds what updates of rank one change in a block that is one quartic form.
    #[inline(always)]
    fn add_shears(self, links: &[Link], inputs: Inputs<'_>, sum: &mut [f64]) {
        let monomials = &self.map.monomials;
        let block = sum.len();
        let shear = |link: &Link, share: f64| {
            let term = &self.map.network.coefficients.all_terms()[link.update.terms.start];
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
            let lane = |k: usize| match group.get(k) {
                Some(link) => shear(link, 1.0),
                None => shear(&group[0], 0.0),
            };
            match group.len() {
                1 => monomials.add_shears([lane(0)], sum),
                2 => monomials.add_shears([0, 1].map(lane), sum),
                _ => monomials.add_shears([0, 1, 2, 3].map(lane), sum),
            }
        }
    }

    /// Adds `scale` times what an update of these matrices and terms changes in a quartic form.
    fn add_substitution(
        self,
        matrices: &Range<usize>,
        terms: Range<usize>,
        scale: f64,
        form: &[f64],
        sum: &mut [f64],
    ) {
        let network = &self.map.network;
        let monomials = &self.map.monomials;
        let matrices = matrices.clone();
        let update = EdgeTerms { matrices, terms };
        let change = network.coefficients.dense_change(&update, self.step);
        let change = network.oriented(change.as_ref());
        monomials.add_substitution(form, change, scale, sum);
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
        let linear = self.weights.linear;
        let stride = self.map.shape.stride;
        match moment {
            Moment::Second => {
                // The change is W + Wᵀ, with W = Nᵀ·(quadratic/2·P·N − linear·P).
                spare.fill(0.0);
                self.add_matrix_product(
                    simd,
                    matrices,
                    0.5 * self.weights.quadratic,
                    source,
                    spare,
                );
                for (i, row) in source.chunks_exact_mut(stride).enumerate() {
                    for (entry, column) in row.iter_mut().zip(spare.chunks_exact(stride)) {
                        *entry = column[i] - linear * *entry;
                    }
                }
                spare.fill(0.0);
                self.add_matrix_product(simd, matrices, 1.0, source, spare);
                let rows = spare.chunks_exact(stride);
                for (i, (row, own)) in sum.chunks_exact_mut(stride).zip(rows.clone()).enumerate() {
                    for ((entry, own), column) in row.iter_mut().zip(own).zip(rows.clone()) {
                        *entry += own + column[i];
                    }
                }
            }
            Moment::Fourth => self.add_substitution(matrices, 0..0, 1.0, source, sum),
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
            let term = &network.coefficients.all_matrices()[index];
            let scale = scale * self.scale(term.power);
            if let Some(entries) = &network.sparse[index] {
                for &(i, j, value) in entries {
                    let row = &mut out[j * columns..][..columns];
                    add_scaled(simd, row, scale * value, &x[i * columns..]);
                }
            } else {
                let out = MatMut::from_column_major_slice_mut(out, columns, d);
                let x = MatRef::from_column_major_slice(x, columns, d);
                multiply_into(out, true, x, network.oriented(term.matrix.as_ref()), scale);
            }
        }
    }
}
