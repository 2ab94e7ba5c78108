//! Rank-one steps of a short `θ` under several schedules. These fill the lanes, so no sum crosses
//! lanes. The iterates of a few replicas stay in registers, and take turns.

use std::ops::Range;

use surestep_sa::source::RankOneChain;
use surestep_simd::{Arithmetic, Isa, LINE, unrolled};

use crate::arrangement::Arrangement;
use crate::batch::{Batch, StepKernel, walker_batch_size};
use crate::dense_edges::{DenseEdges, MOST_EXPANDED, Second};
use crate::dense_trace::{DenseTrace, Traces};
use crate::job::Job;
use crate::memory::{Column, Iterates};
use crate::output::Scorer;
use crate::pass::passes;
use crate::resident::{self, Resident};
use crate::step_sizes::Stretch;
use surestep_draws::Walker;

/// The replicas whose traces are worked out together. Those that take turns divide it.
const GROUP: usize = 12;

/// The most edges whose tables are not worth prefetching.
const CACHED_EDGES: usize = 1 << 11;

/// Whether this kernel can run the chain, given the width of a vector.
pub(crate) fn takes(chain: &RankOneChain, width: usize) -> bool {
    let dimension = chain.features().dimension();
    let regressors = chain
        .edge_count()
        .saturating_mul(dimension.next_multiple_of(LINE));
    resident::fits(dimension, width) && (chain.discount() == 0.0 || regressors <= MOST_EXPANDED)
}

/// The replicas that take turns: three if that leaves enough registers for a step's own work.
const fn together(dimension: usize, registers: usize) -> usize {
    if 3 * dimension + 11 <= registers {
        3
    } else {
        2
    }
}

pub(crate) struct Sweep<'a> {
    job: &'a Job<'a>,
    /// Each edge has its regressor.
    edges: DenseEdges<'a>,
    trace: Option<DenseTrace>,
}

impl<'a> Sweep<'a> {
    pub(crate) fn new(job: &'a Job<'a>, chain: &'a RankOneChain) -> Self {
        let edges = DenseEdges::new(job, chain, Second::Regressor, 1.0);
        Self {
            job,
            trace: DenseTrace::of(&edges, GROUP),
            edges,
        }
    }
}

impl StepKernel for Sweep<'_> {
    fn batch_size(&self) -> usize {
        let trace = self
            .trace
            .as_ref()
            .map_or(0, DenseTrace::numbers_per_replica);
        walker_batch_size(self.job.schedules() * self.job.dimension() + trace)
            .next_multiple_of(GROUP)
    }

    fn longest_stretch(&self) -> usize {
        self.trace.as_ref().map_or(256, DenseTrace::longest_stretch)
    }

    fn start(&self, replicas: Range<usize>) -> Box<dyn Batch + '_> {
        let lanes = self.job.plan.instructions.width();
        let arrangement = Arrangement {
            lanes,
            length: self.job.dimension(),
            replicas: replicas.len().next_multiple_of(GROUP),
            blocks: self.job.schedules().div_ceil(lanes),
        };
        Box::new(Replicas {
            kernel: self,
            walker: self.edges.edges.walker(replicas),
            traces: self
                .trace
                .as_ref()
                .map(|trace| trace.start(arrangement.replicas)),
            iterates: arrangement.iterates(&self.job.initial_error()),
            arrangement,
        })
    }
}

struct Replicas<'a> {
    kernel: &'a Sweep<'a>,
    walker: Walker<'a>,
    traces: Option<Traces<'a>>,
    arrangement: Arrangement,
    iterates: Iterates,
}

impl Batch for Replicas<'_> {
    fn advance(&mut self, stretch: Stretch<'_>) {
        let Sweep { job, edges, .. } = self.kernel;
        self.walker.walk(stretch.len);
        for first in (0..self.walker.replicas()).step_by(GROUP) {
            let traces = self.traces.as_mut();
            let group = Group {
                edges,
                walker: &self.walker,
                directions: traces
                    .map(|traces| traces.take_in(edges, &self.walker, first, stretch.steps())),
                arrangement: self.arrangement,
                iterates: &mut self.iterates,
                first,
                stretch,
            };
            resident::run(job.plan.instructions, job.dimension(), group);
        }
    }

    fn read(&self, replica: usize, schedule: usize, average_over: Option<u64>, out: Column<'_>) {
        self.iterates
            .read(self.arrangement.place(replica, schedule), average_over, out);
    }

    fn squared_errors(&self, out: &mut [f64]) -> bool {
        let job = self.kernel.job;
        self.arrangement.squared_norms(
            job.plan.instructions,
            self.iterates.thetas(),
            job.schedules(),
            out,
        );
        true
    }

    fn output_error(&self) -> Option<Scorer<'_>> {
        Some(self.kernel.edges.edges.scorer(&self.walker))
    }

    fn flush_negligible(&mut self) {
        self.iterates.flush_negligible();
        self.traces.iter_mut().for_each(Traces::flush_negligible);
    }
}

/// A stretch of [`GROUP`] replicas.
struct Group<'a> {
    edges: &'a DenseEdges<'a>,
    walker: &'a Walker<'a>,
    /// The traces by step and by member, if there are any.
    directions: Option<&'a [f64]>,
    arrangement: Arrangement,
    iterates: &'a mut Iterates,
    first: usize,
    stretch: Stretch<'a>,
}

impl Resident for Group<'_> {
    #[inline(always)]
    fn run<S: Isa, const D: usize>(self, simd: S) {
        let Self {
            edges,
            walker,
            directions,
            arrangement,
            iterates,
            first,
            stretch,
        } = self;
        let size = const { together(D, S::REGISTER_COUNT) };
        let padded = D.next_multiple_of(S::WIDTH);
        let is_cached = edges.records().len() <= CACHED_EDGES;
        let zero = simd.splat(0.0);
        let (thetas, totals) = iterates.split::<S::f64s>();
        let thetas = thetas.as_chunks_mut::<D>().0;
        let totals = totals.as_chunks_mut::<D>().0;
        for member in (0..GROUP.min(walker.replicas() - first)).step_by(size) {
            let path = edges.path::<f64>(walker, first + member, size, D);
            for block in 0..arrangement.blocks {
                let table = block * arrangement.replicas + first + member;
                let stored = &mut thetas[table..][..size];
                let totals = &mut totals[table..][..size];
                let mut thetas = [[zero; D]; 3];
                thetas[..size].copy_from_slice(stored);
                let mut gains = [zero; 3];
                let mut last_directions = [&[0.0; D][..]; 3];
                passes(
                    &stretch,
                    #[inline(always)]
                    |_, started, adds_up| {
                        let sizes = simd.load(stretch.sizes(started), block * S::WIDTH);
                        if !is_cached && block == 0 {
                            (0..size).for_each(|lane| path.prefetch(simd, started, lane));
                        }
                        unrolled!(i < together(D, S::REGISTER_COUNT) => {
                            let step = path.get(started, i);
                            let direction = match directions {
                                Some(directions) => &directions[(started * GROUP + member + i) * padded..][..D],
                                None => step.features,
                            };
                            let direction = std::mem::replace(&mut last_directions[i], direction);
                            let rates = simd.mul(sizes, simd.splat(step.record.weight));
                            let total = adds_up.then_some(&mut totals[i]);
                            let residual = simd.splat(step.record.datum.residual);
                            let error = resident::pass(simd, &mut thetas[i], total, gains[i], residual, #[inline(always)] |j| {
                                (simd.splat(direction[j]), simd.splat(step.second[j]))
                            });
                            gains[i] = simd.mul(rates, error);
                            simd.finish(gains[i]);
                        });
                    },
                );
                stored.copy_from_slice(&thetas[..size]);
            }
        }
    }
}
