//! Tabular and sparse features, at a cost that follows the entries of a row and not the dimension.
//!
//! A cell holds a coordinate of `θ` and its lag `Σ (k − 1)·(θ_k − θ_{k−1})`, for a block of
//! schedules. The average is then `θ_n − lag/n`, with no pass over `θ`. A table holds the cells of
//! one replica under one block.

use std::ops::Range;

use surestep_sa::FeatureLayout;
use surestep_sa::source::RankOneChain;
use surestep_simd::{Aligned, Arithmetic, Isa, Several, Single, Vectorised, as_vectors, vectors};

use crate::batch::{BATCH_ROOM, Batch, StepKernel, walker_batch_size};
use crate::edges::{Datum, Edges, TraceKind, trace_factor};
use crate::job::Job;
use crate::lazy_trace::{LazyTrace, TracedStep};
use crate::memory::Column;
use crate::output::OutputError;
use crate::sparse_rows::SparseRows;
use crate::step_sizes::Stretch;
use crate::tabular::TabularEdges;
use surestep_draws::{LOOKAHEAD, Walker};

/// How many steps ahead a row is prefetched.
const AHEAD: usize = 2;

pub(crate) struct Sparse<'a> {
    job: &'a Job<'a>,
    edges: Edges<'a>,
    rows: SparseRows<'a>,
    /// By outcome. An address is the index of a row, and the one after the last stands for no row.
    data: Vec<Datum>,
    /// By outcome, what the trace is multiplied by after the step, if there is a trace.
    factors: Option<Vec<f64>>,
    /// By outcome, unless every weight is 1.
    weights: Option<Vec<f64>>,
    /// In place of the data, if a step touches one cell.
    tabular: Option<TabularEdges>,
    /// The schedules in a block: one, or as many as fill one or two vectors.
    lanes: usize,
}

impl<'a> Sparse<'a> {
    pub(crate) fn new(job: &'a Job<'a>, chain: &'a RankOneChain, lanes: usize) -> Self {
        let edges = Edges::new(job, chain);
        let features = chain.features();
        let traced = edges.trace != TraceKind::None;
        let rows_of = |index: usize| {
            let edge = &chain.edges()[index];
            [
                edge.row as usize,
                edge.next_row.map_or(features.rows(), |row| row as usize),
            ]
        };
        let is_tabular = matches!(features.layout(), FeatureLayout::OneHot) && !traced;
        let tabular = is_tabular
            .then(|| TabularEdges::new(&edges, lanes))
            .flatten();
        Self {
            job,
            rows: SparseRows::new(features),
            data: if tabular.is_some() {
                Vec::new()
            } else {
                edges.data(rows_of, |_, datum| datum)
            },
            weights: edges.weights(),
            factors: traced.then(|| {
                edges
                    .transitions
                    .by_outcome(|edge| trace_factor(chain, edge))
            }),
            tabular,
            lanes,
            edges,
        }
    }

    /// The cells of one table. The last stays zero, for a tabular step that ends an episode.
    fn cells(&self) -> usize {
        self.job.dimension() + 1
    }

    fn blocks(&self) -> usize {
        self.job.schedules().div_ceil(self.lanes)
    }

    /// Runs `work` with arithmetic as wide as a block.
    fn run(&self, work: impl OnBlocks) {
        let instructions = self.job.plan.instructions;
        match self.lanes / instructions.width() {
            0 => instructions.run(InVectors::<_, 0>(work)),
            1 => instructions.run(InVectors::<_, 1>(work)),
            _ => instructions.run(InVectors::<_, 2>(work)),
        }
    }
}

/// Work that is compiled for each width of a block.
trait OnBlocks {
    fn run<A: Arithmetic>(self, isa: impl Isa, simd: A);
}

/// A block fills `N` vectors, or is one number if `N` is 0.
struct InVectors<W, const N: usize>(W);

impl<W: OnBlocks, const N: usize> Vectorised for InVectors<W, N> {
    #[inline(always)]
    fn run<S: Isa>(self, simd: S) {
        if const { N == 0 } {
            self.0.run(simd, Single(simd));
        } else if const { N == 1 } {
            self.0.run(simd, simd);
        } else {
            self.0.run(simd, Several::<_, 2>(simd));
        }
    }
}

impl StepKernel for Sparse<'_> {
    fn batch_size(&self) -> usize {
        let numbers = 2 * self.blocks() * self.cells() * self.lanes;
        if self.tabular.is_none() && 8 * numbers > BATCH_ROOM {
            // A slow step does not notice a slow walk, but gains from tables that stay in the cache.
            return (BATCH_ROOM / (2 * numbers)).max(1);
        }
        walker_batch_size(numbers / 4)
    }

    fn longest_stretch(&self) -> usize {
        2048
    }

    fn start(&self, replicas: Range<usize>) -> Box<dyn Batch + '_> {
        let per_block = replicas
            .len()
            .next_multiple_of(if self.tabular.is_some() { 4 } else { 1 });
        let tables = per_block * self.blocks();
        let size = 2 * self.lanes * self.cells();
        let mut cells = Aligned::zeros(tables * size);
        for table in cells.chunks_mut(size) {
            for (cell, &error) in table
                .chunks_mut(2 * self.lanes)
                .zip(&self.job.initial_error())
            {
                cell[..self.lanes].fill(error);
            }
        }
        let trace = || LazyTrace::new(self.edges.trace.length(), self.job.dimension(), self.lanes);
        let traces = if self.factors.is_some() { tables } else { 0 };
        Box::new(Replicas {
            kernel: self,
            walker: self.edges.walker(replicas),
            cells,
            per_block,
            rates: Aligned::zeros(if self.tabular.is_some() {
                2 * self.lanes * self.longest_stretch()
            } else {
                0
            }),
            traces: std::iter::repeat_with(trace).take(traces).collect(),
        })
    }
}

struct Replicas<'a> {
    kernel: &'a Sparse<'a>,
    walker: Walker<'a>,
    /// The tables, by block and then by replica.
    cells: Aligned,
    /// The tables of a block. Tabular replicas move in fours, and spares fill up the last.
    per_block: usize,
    /// For each tabular step, what its error is multiplied by for a coordinate and for its lag.
    rates: Aligned,
    /// One for each table, if there is a trace.
    traces: Vec<LazyTrace>,
}

impl Batch for Replicas<'_> {
    fn advance(&mut self, stretch: Stretch<'_>) {
        self.walker.walk(stretch.len);
        if let Some(tabular) = &self.kernel.tabular {
            self.kernel.run(TabularSteps(self, tabular, stretch));
        } else {
            self.kernel.run(SparseSteps(self, stretch));
        }
    }

    fn read(&self, replica: usize, schedule: usize, average_over: Option<u64>, out: Column<'_>) {
        let lanes = self.kernel.lanes;
        let lane = schedule % lanes;
        let table = schedule / lanes * self.per_block + replica;
        let cells = &self.cells[2 * lanes * self.kernel.cells() * table + lane..];
        let trace = self.traces.get(table);
        if trace.is_none() && average_over.is_none() {
            return out.fill(|index| cells[2 * lanes * index]);
        }
        let lag_share = average_over.map(|steps| (steps as f64).recip());
        out.fill(|index| {
            let [owed, owed_lag] = trace.map_or([0.0; 2], |trace| trace.owed(index, lane));
            let error = cells[2 * lanes * index] + owed;
            lag_share.map_or(error, |share| {
                error - share * (cells[(2 * index + 1) * lanes] + owed_lag)
            })
        });
    }

    fn squared_errors(&self, out: &mut [f64]) -> bool {
        self.kernel.run(SquaredErrors(self, out));
        true
    }

    fn output_errors(&self, errors: &[f64], _: bool) -> Option<Vec<OutputError>> {
        Some(self.kernel.edges.output_errors(&self.walker, errors))
    }

    fn flush_negligible(&mut self) {
        self.cells.flush_negligible();
    }
}

/// Steps that change one cell. Four replicas move at a time, so that their tables stay in the
/// first cache.
struct TabularSteps<'a, 'b>(&'a mut Replicas<'b>, &'a TabularEdges, Stretch<'a>);

impl OnBlocks for TabularSteps<'_, '_> {
    #[inline(always)]
    fn run<A: Arithmetic>(self, _: impl Isa, simd: A) {
        let TabularSteps(batch, tabular, stretch) = self;
        let kernel = batch.kernel;
        let size = kernel.cells();
        let rates = &mut vectors::<[A::V; 2]>(&mut batch.rates)[..stretch.len];
        let blocks =
            vectors::<[A::V; 2]>(&mut batch.cells).chunks_exact_mut(batch.per_block * size);
        for (block, tables) in blocks.enumerate() {
            for (index, rates) in rates.iter_mut().enumerate() {
                let sizes = simd.load(stretch.sizes(index), block * A::WIDTH);
                *rates = [
                    sizes,
                    simd.mul(sizes, simd.splat(stretch.steps_before(index))),
                ];
            }
            for (four, tables) in tables.chunks_exact_mut(4 * size).enumerate() {
                // Each call is compiled apart, so steps without weights do not test for them.
                match kernel.weights.as_deref() {
                    Some(weights) => {
                        tabular.move_four(simd, &batch.walker, four, Some(weights), rates, tables)
                    }
                    None => tabular.move_four(simd, &batch.walker, four, None, rates, tables),
                }
            }
        }
    }
}

/// Steps on any sparse rows. Two replicas move at a time, which hides the latency of their sums.
struct SparseSteps<'a, 'b>(&'a mut Replicas<'b>, Stretch<'a>);

impl OnBlocks for SparseSteps<'_, '_> {
    #[inline(always)]
    fn run<A: Arithmetic>(self, isa: impl Isa, simd: A) {
        let SparseSteps(batch, stretch) = self;
        let Sparse {
            edges,
            rows,
            data,
            factors,
            ..
        } = batch.kernel;
        let size = batch.kernel.cells();
        let both = Several::<_, 2>(simd);
        let discount = edges.chain.discount();
        let walker = &batch.walker;
        let blocks =
            vectors::<[A::V; 2]>(&mut batch.cells).chunks_exact_mut(batch.per_block * size);
        for (block, tables) in blocks.enumerate() {
            for (pair, tables) in tables.chunks_mut(2 * size).enumerate() {
                let first = 2 * pair;
                let count = tables.len() / size;
                let data = walker.look_up(data, first, 2);
                let weights = batch
                    .kernel
                    .weights
                    .as_deref()
                    .map(|weights| walker.look_up(weights, first, 2));
                let factors = factors
                    .as_deref()
                    .map(|factors| walker.look_up(factors, first, 2));
                for index in 0..stretch.len {
                    let sizes = simd.load(stretch.sizes(index), block * A::WIDTH);
                    let steps_before = simd.splat(stretch.steps_before(index));
                    for i in 0..count {
                        isa.prefetch(data.get(index + LOOKAHEAD, i));
                        rows.prefetch(isa, data.get(index + AHEAD, i).next);
                        let cells = &mut tables[i * size..][..size];
                        let datum = *data.get(index, i);
                        let weight = weights
                            .as_ref()
                            .map_or(1.0, |weights| *weights.get(index, i));
                        let rates = simd.mul(sizes, simd.splat(weight));
                        if let Some(factors) = &factors {
                            let factor = *factors.get(index, i);
                            let step = TracedStep {
                                datum,
                                discount,
                                factor,
                                rates,
                                steps_before,
                            };
                            batch.traces[block * batch.per_block + first + i]
                                .step(simd, rows, step, cells);
                        } else {
                            let value = rows.dot(simd, datum.row, cells);
                            let ahead = rows.dot(simd, datum.next, cells);
                            let error = simd.sub(simd.splat(datum.residual), value);
                            let error = simd.add_product(simd.splat(discount), ahead, error);
                            let gain = simd.mul(rates, error);
                            rows.add_to(
                                both,
                                datum.row,
                                [gain, simd.mul(steps_before, gain)],
                                cells,
                            );
                        }
                    }
                }
            }
        }
    }
}

struct SquaredErrors<'a>(&'a Replicas<'a>, &'a mut [f64]);

impl OnBlocks for SquaredErrors<'_> {
    #[inline(always)]
    fn run<A: Arithmetic>(self, _: impl Isa, simd: A) {
        let SquaredErrors(batch, out) = self;
        let job = batch.kernel.job;
        let cells = as_vectors::<[A::V; 2]>(&batch.cells);
        for (replica, out) in out.chunks_exact_mut(job.schedules()).enumerate() {
            for (block, out) in out.chunks_mut(A::WIDTH).enumerate() {
                let table = block * batch.per_block + replica;
                let cells = &cells[table * batch.kernel.cells()..][..job.dimension()];
                let trace = batch.traces.get(table);
                // Four sums in turn hide the latency of each.
                let mut sums = [simd.splat(0.0); 4];
                for (index, &[mut error, _]) in cells.iter().enumerate() {
                    if let Some(trace) = trace {
                        error = trace.add_owed(simd, index, error);
                    }
                    sums = [
                        sums[1],
                        sums[2],
                        sums[3],
                        simd.add_product(error, error, sums[0]),
                    ];
                }
                let sum = simd.add(simd.add(sums[0], sums[1]), simd.add(sums[2], sums[3]));
                out.copy_from_slice(&bytemuck::cast_slice(&[sum])[..out.len()]);
            }
        }
    }
}
