//! Rank-one steps on any number of dense features, with `θ` in memory.
//!
//! Runs move in fours, which share the shuffles that turn their products into sums. The four are one
//! replica's schedules if it has enough, so that they share each load of a row too.

use std::ops::Range;

use surestep_draws::Walker;
use surestep_sa::source::RankOneChain;
use surestep_simd::{Arithmetic, Bits, FourSums, Isa, LINE, Vectorised, as_vectors, unrolled};

use crate::batch::{Batch, StepKernel, walker_batch_size};
use crate::dense_edges::{DenseEdges, Second};
use crate::dense_trace::{DenseTrace, Traces};
use crate::job::Job;
use crate::memory::Average;
use crate::pass::{passes, update};
use crate::runs::{Arrangement, Runs};
use crate::step_sizes::Stretch;
use crate::walked::{self, Learner};

/// The fewest schedules that share the loads of a row.
pub(crate) const LEAST_SHARING: usize = 3;

pub(crate) struct Wide<'a> {
    job: &'a Job<'a>,
    /// Each residual is divided among the lanes of a vector.
    edges: DenseEdges<'a>,
    trace: Option<DenseTrace>,
}

impl<'a> Wide<'a> {
    pub(crate) fn new(job: &'a Job<'a>, chain: &'a RankOneChain) -> Self {
        let share = (job.plan.instructions.width() as f64).recip();
        let edges = DenseEdges::new(job, chain, Second::NextFeatures, share);
        Self {
            job,
            trace: DenseTrace::of(&edges, 4),
            edges,
        }
    }
}

impl StepKernel for Wide<'_> {
    fn batch_size(&self) -> usize {
        let trace = self
            .trace
            .as_ref()
            .map_or(0, DenseTrace::numbers_per_replica);
        walker_batch_size(2 * self.job.schedules() * self.edges.padded() + trace)
    }

    fn longest_stretch(&self) -> usize {
        self.trace.as_ref().map_or(128, DenseTrace::longest_stretch)
    }

    fn start(&self, replicas: Range<usize>) -> Box<dyn Batch + '_> {
        let arrangement = Arrangement {
            lanes: 1,
            // Runs that lie a power of two apart would compete for the same sets of the cache.
            length: self.edges.padded() + LINE,
            replicas: replicas.len().next_multiple_of(4),
            blocks: match self.job.schedules() {
                few @ ..LEAST_SHARING => few,
                schedules => schedules.next_multiple_of(4),
            },
        };
        let learner = Replicas {
            edges: &self.edges,
            traces: self
                .trace
                .as_ref()
                .map(|trace| trace.start(arrangement.replicas)),
        };
        let runs = Runs::new(self.job, arrangement, Average::Sum);
        walked::start(&self.edges.edges, replicas, runs, learner)
    }
}

struct Replicas<'a> {
    edges: &'a DenseEdges<'a>,
    traces: Option<Traces<'a>>,
}

impl Learner for Replicas<'_> {
    fn follow(&mut self, walker: &Walker<'_>, runs: &mut Runs<'_>, stretch: Stretch<'_>) {
        let edges = self.edges;
        let job = runs.job;
        let instructions = job.plan.instructions;
        let shared = job.schedules() >= LEAST_SHARING;
        for first in (0..walker.replicas()).step_by(4) {
            let traces = self.traces.as_mut();
            let directions =
                traces.map(|traces| traces.take_in(edges, walker, first, stretch.steps()));
            let live = (walker.replicas() - first).min(4);
            let together = !shared && live > 2;
            for member in 0..if together { 1 } else { live } {
                for schedule in (0..job.schedules()).step_by(if shared { 4 } else { 1 }) {
                    let first_run = FirstRun {
                        edges,
                        walker,
                        directions,
                        runs,
                        first,
                        member,
                        schedule,
                        stretch,
                    };
                    if shared {
                        instructions.run(Steps::<4, true>(first_run));
                    } else if together {
                        instructions.run(Steps::<4, false>(first_run));
                    } else {
                        instructions.run(Steps::<1, false>(first_run));
                    }
                }
            }
        }
    }

    fn flush_negligible(&mut self) {
        self.traces.iter_mut().for_each(Traces::flush_negligible);
    }
}

/// The first of the runs that move together, and their stretch.
struct FirstRun<'a, 'b> {
    edges: &'a DenseEdges<'a>,
    walker: &'a Walker<'a>,
    /// The traces of the four replicas from `first` on, by step, if there are any.
    directions: Option<&'a [f64]>,
    runs: &'a mut Runs<'b>,
    first: usize,
    /// The run's replica, counted from `first`.
    member: usize,
    schedule: usize,
    stretch: Stretch<'a>,
}

/// Moves this many `RUNS`: those of the next schedules if rows are `SHARED`, or else of the next replicas.
struct Steps<'a, 'b, const RUNS: usize, const SHARED: bool>(FirstRun<'a, 'b>);

impl<const RUNS: usize, const SHARED: bool> Vectorised for Steps<'_, '_, RUNS, SHARED> {
    #[inline(always)]
    fn run<S: Isa>(self, simd: S) {
        let FirstRun {
            edges,
            walker,
            directions,
            runs,
            first,
            member,
            schedule,
            stretch,
        } = self.0;
        let count = edges.padded() / S::WIDTH;
        let lanes = if SHARED { 1 } else { RUNS };
        let path = edges.path::<S::f64s>(walker, first + member, lanes, count);
        let directions = directions.map(as_vectors::<S::f64s>);
        let is_weighted = edges.edges.is_weighted;
        let zero = simd.splat(0.0);
        let discount = simd.splat(edges.edges.chain.discount());
        let mask = edges.mask_of_last_vector(simd);

        let layout = runs.arrangement;
        let stride = layout.length / S::WIDTH * if SHARED { layout.replicas } else { 1 };
        let start = layout.place(first + member, schedule).first / S::WIDTH;
        let (thetas, totals) = runs.iterates.split::<S::f64s>();
        let mut thetas = split::<_, RUNS>(&mut thetas[start..], stride, count);
        let mut totals = split::<_, RUNS>(&mut totals[start..], stride, count);
        let mut gains = FourSums::default();

        passes(
            &stretch,
            #[inline(always)]
            |ended, started, adds_up| {
                let sizes = &stretch.sizes(started)[schedule..];
                let mut steps = [path.get(started, 0); RUNS];
                let mut along = [steps[0].features(); RUNS];
                let mut rows = [steps[0].rows(); RUNS];
                let mut gain = [zero; RUNS];
                let mut errors = [zero; 4];
                unrolled!(i < RUNS => {
                    let lane = if SHARED { 0 } else { i };
                    if schedule == 0 && lane == i {
                        path.prefetch(simd, started, lane);
                    }
                    steps[i] = path.get(started, lane);
                    rows[i] = steps[i].rows();
                    let ended = ended.unwrap_or(0);
                    along[i] = match directions {
                        Some(directions) => &directions[(4 * ended + member + lane) * count..][..count],
                        None => path.get(ended, lane).features(),
                    };
                    gain[i] = simd.splat_sum(&gains, i);
                    errors[i] = simd.splat(steps[i].record.datum.residual);
                });
                for j in 0..count {
                    let mut direction = zero;
                    let mut regressor = zero;
                    unrolled!(i < RUNS => {
                        if i == 0 || !SHARED {
                            direction = along[i][j];
                            regressor = simd.sub_product(discount, rows[i][1][j], rows[i][0][j]);
                        }
                        let mut theta = thetas[i][j];
                        if ended.is_some() {
                            let direction = if j + 1 == count { simd.and(direction, mask) } else { direction };
                            update(simd, &mut theta, adds_up.then_some(&mut totals[i][j]), gain[i], direction);
                            thetas[i][j] = theta;
                        }
                        errors[i] = simd.sub_product(regressor, theta, errors[i]);
                    });
                }
                unrolled!(i < RUNS => {
                    if is_weighted {
                        errors[i] = simd.mul(errors[i], simd.splat(steps[i].record.weight));
                    }
                    if SHARED {
                        errors[i] = simd.mul(errors[i], simd.splat(sizes[i]));
                    }
                });
                simd.sum_four(
                    errors,
                    simd.splat(if SHARED { 1.0 } else { sizes[0] }),
                    &mut gains,
                );
            },
        );
    }
}

/// The first runs of `count` vectors, which start `stride` apart.
#[inline(always)]
fn split<V, const RUNS: usize>(values: &mut [V], stride: usize, count: usize) -> [&mut [V]; RUNS] {
    let mut runs = values.chunks_mut(stride);
    std::array::from_fn(
        #[inline(always)]
        |_| &mut runs.next().unwrap_or_default()[..count],
    )
}
