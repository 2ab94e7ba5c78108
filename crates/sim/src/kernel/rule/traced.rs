//! The paths of a finite chain with a truncated trace, which is written out for all schedules to read.

use std::ops::Range;

use surestep_engine::{DenseTable, Paths, Record, Table};
use surestep_kernels::{Plan, Scorer};
use surestep_sa::Trace;
use surestep_simd::vectorised;

use super::chain::{Chain, ChainDraws};
use super::draws::Draws;

/// The numbers that the rows of the prepared steps should stay within.
const ROOM: usize = 1 << 13;

/// A record's features are the trace, and its next features the regressor.
#[derive(Clone)]
pub(super) struct TracedDraws<'a> {
    walks: ChainDraws<'a>,
    traces: Vec<Trace>,
    /// By step and by path.
    records: Vec<Record>,
    /// Two for each record.
    rows: DenseTable,
}

impl<'a> TracedDraws<'a> {
    pub(super) fn new(chain: &'a Chain<'a>, plan: &Plan<'_>, replicas: Range<usize>) -> Self {
        let dimension = plan.source.dimension();
        let paths = replicas.len();
        let steps = (ROOM / (2 * paths * dimension)).clamp(8, 64) | 1;
        Self {
            traces: vec![Trace::new(chain.chain.trace(), dimension); paths],
            walks: ChainDraws::new(chain, 0, plan, replicas),
            records: vec![Record::ZERO; steps * paths],
            rows: DenseTable::zeros(2 * steps * paths, dimension),
        }
    }
}

impl Paths for TracedDraws<'_> {
    fn prepare(&mut self, most: usize) -> usize {
        let paths = self.traces.len();
        let steps = self.walks.prepare(most.min(self.records.len() / paths));
        let chain = self.walks.chain.chain;
        let dimension = chain.features().dimension();
        let stride = self.rows.stride();
        let table = self.walks.table();
        let mut rows = self.rows.from_row_mut(0).chunks_exact_mut(2 * stride);
        vectorised(
            #[inline(always)]
            || {
                for (step, records) in self.records.chunks_mut(paths).take(steps).enumerate() {
                    for (path, ((out, trace), rows)) in records.iter_mut().zip(&mut self.traces).zip(&mut rows).enumerate() {
                        let record = self.walks.record(step, path, 0);
                        let (direction, regressor) = rows.split_at_mut(stride);
                        table.write(record.features, &mut regressor[..dimension]);
                        let weight = record.weight * record.continues;
                        let sum = trace.take_in(&regressor[..dimension], weight);
                        direction[..dimension].copy_from_slice(sum);
                        table.add_to(record.next, -chain.discount(), &mut regressor[..dimension]);
                        let features = 2 * (step * paths + path) as u32;
                        *out = Record {
                            features,
                            next: features + 1,
                            ..record
                        };
                    }
                }
            },
        );
        steps
    }

    #[inline(always)]
    fn record(&self, step: usize, path: usize, _: usize) -> Record {
        self.records[step * self.traces.len() + path]
    }

    fn table(&self) -> Table<'_> {
        Table::Dense(&self.rows)
    }
}

impl Draws for TracedDraws<'_> {
    fn scorer<'a>(&'a self, origin: &'a [f64]) -> Option<Scorer<'a>> {
        self.walks.scorer(origin)
    }
}
