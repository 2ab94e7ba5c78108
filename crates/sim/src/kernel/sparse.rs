//! Tabular and sparse features, at a cost that follows the entries of a row and not the dimension.
//!
//! A cell holds a coordinate of `θ` and its lag `Σ (k − 1)·(θ_k − θ_{k−1})`. The average is then
//! `θ_n − lag/n`, with no pass over `θ`.

use std::ops::Range;

use super::edges::{Edges, Recall, weigh};
use super::lazy_trace::LazyTrace;
use super::sparse_rows::SparseRows;
use super::tabular;
use super::{Batch, Kernel, walker_batch_size};
use crate::job::Job;
use crate::memory::Column;
use crate::random::{Datum, Walker};
use crate::step_sizes::Stretch;
use surestep_sa::FeatureLayout;
use surestep_sa::source::{RankOneChain, RankOneEdge};
use surestep_simd::{Aligned, Arithmetic, Isa, LINE, Several, Single, Vectorised, vectors};

/// How many steps ahead a row is fetched.
const AHEAD: usize = 2;

pub(super) struct Sparse<'a> {
    job: &'a Job<'a>,
    rows: SparseRows,
    edges: Edges<'a>,
    /// Whether a step touches one cell. A row's address is then its cell's.
    tabular: bool,
    /// Whether a tabular step hands its next cell on. That cell's address may then hold a break.
    carries: bool,
    /// The schedules that share a cell: one, or a vector of them.
    lanes: usize,
}

impl<'a> Sparse<'a> {
    pub(super) fn new(job: &'a Job<'a>, chain: &'a RankOneChain, lanes: usize) -> Self {
        let (rows, starts) = SparseRows::new(chain.features());
        let count = chain.features().rows();
        let tabular = matches!(chain.features().layout(), FeatureLayout::OneHot)
            && chain.trace().is_none()
            && 2 * lanes * count <= u32::MAX as usize;
        let breaks = tabular.then(|| tabular::breaks(chain)).flatten();
        let addresses = |edge: usize| {
            let RankOneEdge { row, next_row, .. } = chain.edges()[edge];
            let both = [row as usize, next_row.map_or(count, |row| row as usize)];
            let [row, next] = both.map(|row| {
                if tabular {
                    2 * lanes * row
                } else {
                    starts[row]
                }
            });
            let broken = breaks.as_ref().is_some_and(|breaks| breaks[edge]);
            [row, next + usize::from(broken) * tabular::BREAK as usize]
        };
        Self {
            job,
            edges: Edges::new(job, chain, &addresses, 1),
            carries: breaks.is_some(),
            rows,
            tabular,
            lanes,
        }
    }

    /// The cells of one table. The last stays zero, for a tabular step that ends an episode.
    fn cells(&self) -> usize {
        self.job.dimension() + 1
    }

    /// The tables of one replica.
    fn blocks(&self) -> usize {
        self.job.schedules().div_ceil(self.lanes)
    }
}

impl Kernel for Sparse<'_> {
    fn batch_size(&self) -> usize {
        walker_batch_size(self.blocks() * self.cells() * self.lanes / 2)
    }

    fn longest_stretch(&self) -> usize {
        2048
    }

    fn start(&self, replicas: Range<usize>) -> Box<dyn Batch + '_> {
        let per_block = replicas
            .len()
            .next_multiple_of(if self.tabular { 4 } else { 1 });
        let (tables, size) = (per_block * self.blocks(), 2 * self.lanes * self.cells());
        let mut cells = Aligned::zeros(tables * size);
        for table in cells.chunks_mut(size) {
            for (cell, &error) in table
                .chunks_mut(2 * self.lanes)
                .zip(&self.job.initial_error)
            {
                cell[..self.lanes].fill(error);
            }
        }
        let traced = if self.edges.recall == Recall::None {
            0
        } else {
            tables
        };
        let trace =
            |_| LazyTrace::new(self.edges.recall.length(), self.job.dimension(), self.lanes);
        let traces = (0..traced).map(trace).collect();
        Box::new(Replicas {
            kernel: self,
            walker: self.edges.walker(replicas),
            cells,
            tables: per_block,
            sizes: Aligned::zeros(2 * self.lanes * self.longest_stretch()),
            data: vec![Default::default(); self.longest_stretch() + AHEAD],
            traces,
        })
    }
}

struct Replicas<'a> {
    kernel: &'a Sparse<'a>,
    walker: Walker<'a>,
    /// A table for each block of schedules, and within it for each replica.
    cells: Aligned,
    /// The tables of a block, with spares that fill up the last four.
    tables: usize,
    /// For each tabular step, what its error is multiplied by for a coordinate and for its lag.
    sizes: Aligned,
    /// The data of two replicas' stretch, and of some steps past its end.
    data: Vec<[Datum; 2]>,
    /// One for each table, if there is a trace.
    traces: Vec<LazyTrace>,
}

impl Batch for Replicas<'_> {
    fn advance(&mut self, stretch: Stretch<'_>) {
        let instructions = self.kernel.job.plan.instructions;
        self.walker.walk(instructions, stretch.len);
        match (self.kernel.lanes == 1, self.kernel.tabular) {
            (true, true) => instructions.run(Steps::<true, true>(self, stretch)),
            (true, false) => instructions.run(Steps::<true, false>(self, stretch)),
            (false, true) => instructions.run(Steps::<false, true>(self, stretch)),
            (false, false) => instructions.run(Steps::<false, false>(self, stretch)),
        }
    }

    #[inline(always)]
    fn read(&self, replica: usize, schedule: usize, average_over: Option<u64>, out: Column<'_>) {
        let (lanes, lane) = (self.kernel.lanes, schedule % self.kernel.lanes);
        let table = schedule / lanes * self.tables + replica;
        let (cells, trace) = (
            &self.cells[2 * lanes * self.kernel.cells() * table + lane..],
            self.traces.get(table),
        );
        out.fill(|index| {
            let [more, more_lag] = trace.map_or([0.0; 2], |trace| trace.owed(index, lane));
            let error = cells[2 * lanes * index] + more;
            average_over.map_or(error, |steps| {
                error - (cells[(2 * index + 1) * lanes] + more_lag) / steps as f64
            })
        });
    }

    fn output_error(&self) -> Option<super::Scorer<'_>> {
        Some(self.kernel.edges.scorer(self.kernel.job, &self.walker))
    }

    fn flush_negligible(&mut self) {
        self.cells.flush_negligible();
    }
}

struct Steps<'a, 'b, const SINGLE: bool, const TABULAR: bool>(&'a mut Replicas<'b>, Stretch<'a>);

impl<const SINGLE: bool, const TABULAR: bool> Vectorised for Steps<'_, '_, SINGLE, TABULAR> {
    #[inline(always)]
    fn run<S: Isa>(self, simd: S) {
        let Steps(batch, stretch) = self;
        match (SINGLE, TABULAR, batch.kernel.edges.scales.is_empty()) {
            (true, true, true) => batch.tabular_steps::<_, false>(Single(simd), stretch),
            (true, true, false) => batch.tabular_steps::<_, true>(Single(simd), stretch),
            (false, true, _) => batch.tabular_steps::<_, true>(simd, stretch),
            (true, false, _) => batch.sparse_steps(simd, Single(simd), stretch),
            (false, false, _) => batch.sparse_steps(simd, simd, stretch),
        }
    }
}

impl Replicas<'_> {
    #[inline(always)]
    fn tabular_steps<A: Arithmetic, const WEIGHTED: bool>(
        &mut self,
        simd: A,
        stretch: Stretch<'_>,
    ) {
        let (Sparse { edges, carries, .. }, size) =
            (self.kernel, 2 * A::WIDTH * self.kernel.cells());
        let sizes = &mut vectors::<[A::V; 2]>(&mut self.sizes)[..stretch.len];
        for (block, tables) in self.cells.chunks_exact_mut(self.tables * size).enumerate() {
            for (index, sizes) in sizes.iter_mut().enumerate() {
                let size = simd.load(stretch.sizes(index), block * A::WIDTH);
                let before = simd.splat((stretch.done as i64 + index as i64) as f64);
                *sizes = [size, simd.mul(size, before)];
            }
            let quad = tabular::Quad {
                simd,
                edges,
                sizes,
                scales: if WEIGHTED { &edges.scales } else { &[] },
            };
            for (index, tables) in tables.chunks_exact_mut(4 * size).enumerate() {
                // SAFETY: the walker runs on these edges, whose addresses are those of cells.
                unsafe {
                    if *carries {
                        quad.carry_cells(&self.walker, index, tables)
                    } else {
                        quad.load_cells(&self.walker, index, tables)
                    }
                }
            }
        }
    }

    /// Two replicas at a time, which hides the latency of their sums.
    #[inline(always)]
    fn sparse_steps<A: Arithmetic>(&mut self, isa: impl Isa, simd: A, stretch: Stretch<'_>) {
        let (Sparse { rows, edges, .. }, size) = (self.kernel, self.kernel.cells());
        let (discount, table, scales) = (simd.splat(edges.discount), edges.table(), &*edges.scales);
        let (cells, path) = (vectors::<[A::V; 2]>(&mut self.cells), self.walker.path());
        for (block, tables) in cells.chunks_exact_mut(self.tables * size).enumerate() {
            for (pair, tables) in tables.chunks_mut(2 * size).enumerate() {
                let (first, count) = (2 * pair, tables.len() / size);
                // Gathered on their own, the data miss the cache all at once.
                for (data, outcomes) in self.data.iter_mut().zip(path) {
                    // SAFETY: the outcomes are this table's.
                    *data = unsafe {
                        [
                            table.datum(outcomes[first]),
                            table.datum(outcomes[first + 1]),
                        ]
                    };
                }
                let steps = path.iter().zip(&self.data).zip(&self.data[AHEAD..]);
                for (index, ((outcomes, data), coming)) in steps.enumerate() {
                    let sizes = simd.load(stretch.sizes(index), block * A::WIDTH);
                    let before = simd.splat((stretch.done as i64 + index as i64) as f64);
                    for i in 0..count.min(2) {
                        let (cells, outcome, datum) = (
                            &mut tables[i * size..][..size],
                            outcomes[first + i],
                            data[i],
                        );
                        isa.prefetch(rows.pointer(coming[i].next));
                        isa.prefetch(rows.pointer(coming[i].next).wrapping_add(LINE));
                        if let Some(trace) = self.traces.get_mut(block * self.tables + first + i) {
                            trace.step(
                                simd,
                                rows,
                                discount,
                                (datum, scales[outcome.index()]),
                                sizes,
                                before,
                                cells,
                            );
                            continue;
                        }
                        let error = rows.error(
                            simd,
                            discount,
                            datum,
                            #[inline(always)]
                            |j| cells[j][0],
                        );
                        let gain = simd.mul(weigh(simd, scales, outcome, sizes), error);
                        let (both, gains) = (Several::<_, 2>(simd), [gain, simd.mul(before, gain)]);
                        for (j, value) in rows.entries(datum.row) {
                            cells[j] = both.add_product(both.splat(value), gains, cells[j]);
                        }
                    }
                }
            }
        }
    }
}
