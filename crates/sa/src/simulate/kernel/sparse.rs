//! Tabular and sparse features, at a cost that follows the entries of a row and not the dimension.
//!
//! A cell holds a coordinate of `θ` and its lag `Σ (k − 1)·(θ_k − θ_{k−1})`. The average is then
//! `θ_n − lag/n`, with no pass over `θ`.

use std::ops::Range;

use super::edges::{Edges, Recall, weigh};
use super::lazy_trace::LazyTrace;
use super::sparse_rows::SparseRows;
use super::{Batch, Kernel, walker_batch_size};
use crate::FeatureLayout;
use crate::simulate::job::Job;
use crate::simulate::memory::{Aligned, Column, LINE, load_unchecked, store_unchecked, vectors};
use crate::simulate::random::{Datum, LANES, Walker};
use crate::simulate::simd::{Arithmetic, Isa, Pair, Single, Vectorised, four_times};
use crate::simulate::step_sizes::Stretch;
use crate::source::{RankOneChain, RankOneEdge};

/// How many steps ahead a row is fetched.
const AHEAD: usize = 2;

pub(super) struct Sparse<'a> {
    job: &'a Job<'a>,
    rows: SparseRows,
    edges: Edges<'a>,
    /// Whether a step touches one cell. A row's address is then its cell's.
    tabular: bool,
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
        let addresses = |edge: usize| {
            let RankOneEdge { row, next_row, .. } = chain.edges()[edge];
            let both = [row as usize, next_row.map_or(count, |row| row as usize)];
            both.map(|row| {
                if tabular {
                    2 * lanes * row
                } else {
                    starts[row]
                }
            })
        };
        Self {
            job,
            edges: Edges::new(job, chain, &addresses, 1),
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
        1024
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

    fn read(&self, replica: usize, schedule: usize, average_over: Option<u64>, out: Column<'_>) {
        let (lanes, lane) = (self.kernel.lanes, schedule % self.kernel.lanes);
        let table = schedule / lanes * self.tables + replica;
        let cells = self.cells[2 * lanes * self.kernel.cells() * table..].chunks_exact(2 * lanes);
        let trace = self.traces.get(table);
        for (index, (out, cell)) in out.zip(cells).enumerate() {
            let [more, more_lag] = trace.map_or([0.0; 2], |trace| trace.owed(index, lane));
            let (error, lag) = (cell[lane] + more, cell[lanes + lane] + more_lag);
            *out = average_over.map_or(error, |steps| error - lag / steps as f64);
        }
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
    /// Four replicas at a time, so that their cells stay in the first cache.
    #[inline(always)]
    fn tabular_steps<A: Arithmetic, const WEIGHTED: bool>(
        &mut self,
        simd: A,
        stretch: Stretch<'_>,
    ) {
        let (edges, size) = (&self.kernel.edges, 2 * A::WIDTH * self.kernel.cells());
        let (discount, table) = (simd.splat(edges.discount), edges.table());
        let (path, sizes) = (
            self.walker.path(),
            &mut vectors::<[A::V; 2]>(&mut self.sizes)[..stretch.len],
        );
        let scales = if WEIGHTED { &*edges.scales } else { &[] };
        for (block, tables) in self.cells.chunks_exact_mut(self.tables * size).enumerate() {
            for (index, sizes) in sizes.iter_mut().enumerate() {
                let size = simd.load(stretch.sizes(index), block * A::WIDTH);
                *sizes = [
                    size,
                    simd.mul(
                        size,
                        simd.splat((stretch.done as i64 + index as i64) as f64),
                    ),
                ];
            }
            for (quad, tables) in tables.chunks_exact_mut(4 * size).enumerate() {
                assert!(quad < LANES / 4);
                for (outcomes, &sizes) in path.iter().zip(&*sizes) {
                    let outcomes = &outcomes.as_chunks::<4>().0[quad];
                    four_times!(i => {
                        // SAFETY: the outcome is this table's, and holds the addresses of two cells.
                        unsafe {
                            let (datum, cells) = (table.datum(outcomes[i]), tables.get_unchecked_mut(i * size..));
                            let cell: [A::V; 2] = load_unchecked(cells, datum.row as usize);
                            let next = load_unchecked(cells, datum.next as usize);
                            let target = simd.add_product(discount, next, simd.splat(datum.residual));
                            let gain = weigh(simd, scales, outcomes[i], simd.sub(target, cell[0]));
                            store_unchecked(cells, datum.row as usize, Pair(simd).add_product([gain; 2], sizes, cell));
                        }
                    });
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
                        let (both, gains) = (Pair(simd), [gain, simd.mul(before, gain)]);
                        for (j, value) in rows.entries(datum.row) {
                            cells[j] = both.add_product(both.splat(value), gains, cells[j]);
                        }
                    }
                }
            }
        }
    }
}
