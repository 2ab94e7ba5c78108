//! Rank-one steps of a short `θ` under several schedules. These fill the lanes, so no sum crosses
//! lanes. The iterates of a few replicas stay in registers, and take turns.

use std::ops::Range;

use surestep_draws::Walker;
use surestep_sa::source::RankOneChain;
use surestep_simd::{Arithmetic, Isa, LINE, unrolled, vectors};

use crate::batch::{Batch, StepKernel, walker_batch_size};
use crate::dense_edges::{DenseEdges, MOST_EXPANDED, Second, rows_overlap};
use crate::job::Job;
use crate::lags::{self, Lags};
use crate::memory::Average;
use crate::pass::passes;
use crate::resident::{self, Resident};
use crate::runs::{Arrangement, Runs};
use crate::step_sizes::Stretch;
use crate::walked::{self, Learner};

/// The replicas of a group. Those that take turns divide it.
const GROUP: usize = 12;

/// The most rows for which the averages come from [`Lags`].
const MOST_LAGGED: usize = 512;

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
const fn together(dimension: usize, lagged: bool, registers: usize) -> usize {
    if 3 * dimension + (if lagged { 8 } else { 11 }) <= registers {
        3
    } else {
        2
    }
}

pub(crate) struct Sweep<'a> {
    job: &'a Job<'a>,
    /// Each edge has its regressor.
    edges: DenseEdges<'a>,
    is_lagged: bool,
}

impl<'a> Sweep<'a> {
    pub(crate) fn new(job: &'a Job<'a>, chain: &'a RankOneChain) -> Self {
        let edges = DenseEdges::new(job, chain, Second::Regressor, 1.0);
        Self {
            job,
            is_lagged: !edges.is_large() && lags::pay(chain, &job.plan, MOST_LAGGED),
            edges,
        }
    }
}

impl StepKernel for Sweep<'_> {
    fn batch_size(&self) -> usize {
        let rows = if self.is_lagged { self.edges.rows() } else { 0 };
        walker_batch_size(self.job.schedules() * (self.job.dimension() + rows / 4))
            .next_multiple_of(GROUP)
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
        let average = if self.is_lagged {
            Average::Lag
        } else {
            Average::Sum
        };
        let runs = Runs::new(self.job, arrangement, average);
        let learner = Replicas {
            edges: &self.edges,
            lags: self.is_lagged.then(|| Lags::new(&self.edges, &runs)),
        };
        walked::start(&self.edges.edges, replicas, runs, learner)
    }
}

struct Replicas<'a> {
    edges: &'a DenseEdges<'a>,
    lags: Option<Lags<'a>>,
}

impl Learner for Replicas<'_> {
    fn follow(&mut self, walker: &Walker<'_>, runs: &mut Runs<'_>, stretch: Stretch<'_>) {
        let edges = self.edges;
        let job = runs.job;
        if let Some(lags) = &mut self.lags {
            lags.sum_if_due(runs, stretch.done);
        }
        for first in (0..walker.replicas()).step_by(GROUP) {
            let group = Group {
                edges,
                walker,
                coefficients: self
                    .lags
                    .as_mut()
                    .map_or(&mut [], |lags| &mut lags.coefficients),
                runs,
                first,
                stretch,
            };
            if group.coefficients.is_empty() {
                resident::run(
                    job.plan.instructions,
                    job.dimension(),
                    Steps::<false>(group),
                );
            } else {
                resident::run(job.plan.instructions, job.dimension(), Steps::<true>(group));
            }
        }
    }

    fn complete_averages(&mut self, runs: &mut Runs<'_>) {
        self.lags.iter_mut().for_each(|lags| lags.sum(runs));
    }
}

/// A stretch of [`GROUP`] replicas.
struct Group<'a, 'b> {
    edges: &'a DenseEdges<'a>,
    walker: &'a Walker<'a>,
    /// Those of the [`Lags`], if there are any.
    coefficients: &'a mut [f64],
    runs: &'a mut Runs<'b>,
    first: usize,
    stretch: Stretch<'a>,
}

struct Steps<'a, 'b, const LAGGED: bool>(Group<'a, 'b>);

impl<const LAGGED: bool> Resident for Steps<'_, '_, LAGGED> {
    #[inline(always)]
    fn run<S: Isa, const D: usize>(self, simd: S) {
        let Group {
            edges,
            walker,
            coefficients,
            runs,
            first,
            stretch,
        } = self.0;
        let size = const { together(D, LAGGED, S::REGISTER_COUNT) };
        let padded = D.next_multiple_of(S::WIDTH);
        let is_weighted = !LAGGED && edges.edges.is_weighted && !edges.has_regressors();
        let rows = if LAGGED { edges.rows() } else { 0 };
        assert!(walker.walked() == stretch.len);
        let zero = simd.splat(0.0);
        let layout = runs.arrangement;
        let (thetas, totals) = runs.iterates.split::<S::f64s>();
        let thetas = thetas.as_chunks_mut::<D>().0;
        let totals = totals.as_chunks_mut::<D>().0;
        for member in (0..GROUP.min(walker.replicas() - first)).step_by(size) {
            let path = edges.path::<f64>(walker, first + member, size, D);
            for block in 0..layout.blocks {
                let table = block * layout.replicas + first + member;
                let stored = &mut thetas[table..][..size];
                let totals = &mut totals[table..][..size];
                let coefficients =
                    &mut vectors::<S::f64s>(coefficients)[table * rows..][..size * rows];
                let sizes = stretch.sizes_from::<S::f64s>(block * S::WIDTH);
                let prefetches = !LAGGED && edges.is_large() && block == 0;
                let mut thetas = [[zero; D]; 3];
                thetas[..size].copy_from_slice(stored);
                let mut gains = [zero; 3];
                let mut last_directions = [&[0.0; D][..]; 3];
                let mut pass = std::convert::identity(
                    #[inline(always)]
                    |started: usize, adds_up: bool| {
                        let sizes = sizes(started);
                        // The step after the stretch is started but never taken.
                        let before = simd.splat(if started < stretch.len {
                            stretch.steps_before(started)
                        } else {
                            0.0
                        });
                        if prefetches {
                            (0..size).for_each(|lane| path.prefetch(simd, started, lane));
                        }

                        unrolled!(i < together(D, LAGGED, S::REGISTER_COUNT) => {
                            let step = path.get(started, i);
                            let record = step.record;
                            let [direction, regressor] = step.rows();
                            let row = record.datum.addresses()[0] / padded;
                            let direction = std::mem::replace(&mut last_directions[i], direction);
                            let rates = if is_weighted { simd.mul(sizes, simd.splat(record.weight)) } else { sizes };
                            let total = adds_up.then_some(&mut totals[i]);
                            let residual = simd.splat(record.datum.residual);
                            let error = resident::pass(simd, &mut thetas[i], total, gains[i], residual, #[inline(always)] |j| {
                                (simd.splat(direction[j]), simd.splat(regressor[j]))
                            });
                            gains[i] = simd.mul(rates, error);
                            simd.finish(gains[i]);
                            if LAGGED {
                                let coefficient = &mut coefficients[i * rows + row];
                                *coefficient = simd.add_product(before, gains[i], *coefficient);
                            }
                        });
                    },
                );
                if LAGGED {
                    for started in 0..walker.walked() + 1 {
                        pass(started, false);
                    }
                } else {
                    passes(
                        &stretch,
                        #[inline(always)]
                        |_, started, adds_up| pass(started, adds_up),
                    );
                }
                stored.copy_from_slice(&thetas[..size]);
            }
        }
    }
}
