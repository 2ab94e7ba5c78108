//! Rank-one steps of a short `θ` under several schedules. These fill the lanes, so no sum crosses
//! lanes. The iterates of a few replicas stay in registers, and take turns.

use std::ops::Range;

use surestep_draws::Walker;
use surestep_sa::source::RankOneChain;
use surestep_simd::{Arithmetic, Isa, LINE, unrolled};

use crate::batch::{Batch, StepKernel, walker_batch_size};
use crate::dense_edges::{DenseEdges, MOST_EXPANDED, Second, rows_overlap};
use crate::job::Job;
use crate::memory::Average;
use crate::pass::passes;
use crate::resident::{self, Resident};
use crate::runs::{Arrangement, Runs};
use crate::step_sizes::Stretch;
use crate::walked::{self, Learner};

/// A batch holds a multiple of this many replicas, which those that take turns divide.
const GROUP: usize = 6;

/// Whether this kernel can run the chain, given the width of a vector.
pub(crate) fn takes(chain: &RankOneChain, width: usize) -> bool {
    let dimension = chain.features().dimension();
    let regressors = chain
        .edge_count()
        .saturating_mul(dimension.next_multiple_of(LINE));
    chain.trace().is_none()
        && resident::fits(dimension, width)
        && (rows_overlap(chain) || regressors <= MOST_EXPANDED)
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
}

impl<'a> Sweep<'a> {
    pub(crate) fn new(job: &'a Job<'a>, chain: &'a RankOneChain) -> Self {
        let edges = DenseEdges::new(job, chain, Second::Regressor, 1.0);
        Self { job, edges }
    }
}

impl StepKernel for Sweep<'_> {
    fn batch_size(&self) -> usize {
        walker_batch_size(self.job.schedules() * self.job.dimension()).next_multiple_of(GROUP)
    }

    fn longest_stretch(&self) -> usize {
        256
    }

    fn start(&self, replicas: Range<usize>) -> Box<dyn Batch + '_> {
        let lanes = self.job.plan.instructions.width();
        let arrangement = Arrangement {
            lanes,
            length: self.job.dimension(),
            replicas: replicas.len().next_multiple_of(GROUP),
            blocks: self.job.schedules().div_ceil(lanes),
        };
        let runs = Runs::new(self.job, arrangement, Average::Sum);
        walked::start(&self.edges.edges, replicas, runs, self)
    }
}

impl Learner for &Sweep<'_> {
    fn follow(&mut self, walker: &Walker<'_>, runs: &mut Runs<'_>, stretch: Stretch<'_>) {
        let steps = Steps {
            edges: &self.edges,
            walker,
            runs,
            stretch,
        };
        resident::run(self.job.plan.instructions, self.job.dimension(), steps);
    }
}

struct Steps<'a, 'b> {
    edges: &'a DenseEdges<'a>,
    walker: &'a Walker<'a>,
    runs: &'a mut Runs<'b>,
    stretch: Stretch<'a>,
}

impl Resident for Steps<'_, '_> {
    #[inline(always)]
    fn run<S: Isa, const D: usize>(self, simd: S) {
        let Self {
            edges,
            walker,
            runs,
            stretch,
        } = self;
        let size = const { together(D, S::REGISTER_COUNT) };
        let is_weighted = edges.edges.is_weighted && !edges.has_regressors();
        assert!(walker.walked() == stretch.len);
        let zero = simd.splat(0.0);
        let layout = runs.arrangement;
        let (thetas, totals) = runs.iterates.split::<S::f64s>();
        let thetas = thetas.as_chunks_mut::<D>().0;
        let totals = totals.as_chunks_mut::<D>().0;
        for first in (0..walker.replicas()).step_by(size) {
            let path = edges.path::<f64>(walker, first, size, D);
            for block in 0..layout.blocks {
                let table = block * layout.replicas + first;
                let stored = &mut thetas[table..][..size];
                let totals = &mut totals[table..][..size];
                let sizes = stretch.sizes_from::<S::f64s>(block * S::WIDTH);
                let prefetches = edges.is_large() && block == 0;
                let mut thetas = [[zero; D]; 3];
                thetas[..size].copy_from_slice(stored);
                let mut gains = [zero; 3];
                let mut last_directions = [&[0.0; D][..]; 3];
                passes(
                    &stretch,
                    #[inline(always)]
                    |_, started, adds_up| {
                        let sizes = sizes(started);
                        if prefetches {
                            (0..size).for_each(|lane| path.prefetch(simd, started, lane));
                        }
                        unrolled!(i < together(D, S::REGISTER_COUNT) => {
                            let step = path.get(started, i);
                            let record = step.record;
                            let [direction, regressor] = step.rows();
                            let direction = std::mem::replace(&mut last_directions[i], direction);
                            let rates = if is_weighted { simd.mul(sizes, simd.splat(record.weight)) } else { sizes };
                            let total = adds_up.then_some(&mut totals[i]);
                            let residual = simd.splat(record.datum.residual);
                            let error = resident::pass(simd, &mut thetas[i], total, gains[i], residual, #[inline(always)] |j| {
                                (simd.splat(direction[j]), simd.splat(regressor[j]))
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
