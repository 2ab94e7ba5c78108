//! Rank-one steps along a truncated trace on any number of dense features, with `θ` in memory.
//!
//! Replicas move in fours, which share the shuffles that turn their products into sums.

use std::ops::Range;

use surestep_draws::Walker;
use surestep_sa::source::RankOneChain;
use surestep_simd::{Arithmetic, FourSums, Isa, LINE, Vectorised, as_vectors, unrolled};

use crate::batch::{Batch, StepKernel, walker_batch_size};
use crate::dense_edges::{DenseEdges, Second};
use crate::dense_trace::{DenseTrace, TOGETHER, Traces};
use crate::job::Job;
use crate::memory::Average;
use crate::pass::{passes, update};
use crate::runs::{Arrangement, Runs};
use crate::step_sizes::Stretch;
use crate::walked::{self, Learner};

pub(crate) struct Truncated<'a> {
    job: &'a Job<'a>,
    /// Each residual is divided among the lanes of a vector.
    edges: DenseEdges<'a>,
    trace: DenseTrace,
}

impl<'a> Truncated<'a> {
    /// The chain's trace has this `length`.
    pub(crate) fn new(job: &'a Job<'a>, chain: &'a RankOneChain, length: usize) -> Self {
        let share = (job.plan.instructions.width() as f64).recip();
        let edges = DenseEdges::new(job, chain, Second::NextFeatures, share);
        let padded = edges.padded();
        Self {
            job,
            edges,
            trace: DenseTrace { length, padded },
        }
    }
}

impl StepKernel for Truncated<'_> {
    fn batch_size(&self) -> usize {
        walker_batch_size((2 * self.job.schedules() + 1 + self.trace.length) * self.trace.padded)
    }

    fn longest_stretch(&self) -> usize {
        self.trace.longest_stretch()
    }

    fn start(&self, replicas: Range<usize>) -> Box<dyn Batch + '_> {
        let arrangement = Arrangement {
            lanes: 1,
            // Runs that lie a power of two apart would compete for the same sets of the cache.
            length: self.edges.padded() + LINE,
            replicas: replicas.len().next_multiple_of(TOGETHER),
            blocks: self.job.schedules(),
        };
        let runs = Runs::new(self.job, arrangement, Average::Sum);
        let learner = Replicas {
            edges: &self.edges,
            traces: self.trace.start(arrangement.replicas),
        };
        walked::start(&self.edges.edges, replicas, runs, learner)
    }
}

struct Replicas<'a> {
    edges: &'a DenseEdges<'a>,
    traces: Traces<'a>,
}

impl Learner for Replicas<'_> {
    fn follow(&mut self, walker: &Walker<'_>, runs: &mut Runs<'_>, stretch: Stretch<'_>) {
        let edges = self.edges;
        let job = runs.job;
        for first in (0..walker.replicas()).step_by(TOGETHER) {
            let directions = self.traces.take_in(edges, walker, first, stretch.steps());
            for schedule in 0..job.schedules() {
                job.plan.instructions.run(Steps {
                    edges,
                    walker,
                    directions,
                    runs,
                    first,
                    schedule,
                    stretch,
                });
            }
        }
    }

    fn flush_negligible(&mut self) {
        self.traces.flush_negligible();
    }
}

/// A stretch of the four replicas from `first` on, under one schedule.
struct Steps<'a, 'b> {
    edges: &'a DenseEdges<'a>,
    walker: &'a Walker<'a>,
    /// Their traces, by step.
    directions: &'a [f64],
    runs: &'a mut Runs<'b>,
    first: usize,
    schedule: usize,
    stretch: Stretch<'a>,
}

impl Vectorised for Steps<'_, '_> {
    #[inline(always)]
    fn run<S: Isa>(self, simd: S) {
        let Self { edges, stretch, .. } = self;
        let count = edges.padded() / S::WIDTH;
        let path = edges.path::<S::f64s>(self.walker, self.first, TOGETHER, count);
        let directions = as_vectors::<S::f64s>(self.directions);
        let prefetches = self.schedule == 0 && edges.is_large();
        let discount = simd.splat(edges.edges.chain.discount());

        let layout = self.runs.arrangement;
        let stride = layout.length / S::WIDTH;
        let start = layout.place(self.first, self.schedule).first / S::WIDTH;
        let (thetas, totals) = self.runs.iterates.split::<S::f64s>();
        let thetas = split(&mut thetas[start..], stride, count);
        let totals = split(&mut totals[start..], stride, count);
        let mut gains = FourSums::default();
        passes(
            &stretch,
            #[inline(always)]
            |ended, started, adds_up| {
                let size = stretch.sizes(started)[self.schedule];
                let mut errors = [simd.splat(0.0); TOGETHER];
                unrolled!(i < TOGETHER => {
                    if prefetches {
                        path.prefetch(simd, started, i);
                    }
                    let step = path.get(started, i);
                    let [features, ahead] = step.rows();
                    let along = &directions[(TOGETHER * ended.unwrap_or(0) + i) * count..][..count];
                    let gain = simd.splat_sum(&gains, i);
                    let mut error = simd.splat(step.record.datum.residual);
                    for j in 0..count {
                        let mut theta = thetas[i][j];
                        if ended.is_some() {
                            update(simd, &mut theta, adds_up.then_some(&mut totals[i][j]), gain, along[j]);
                            thetas[i][j] = theta;
                        }
                        let regressor = simd.sub_product(discount, ahead[j], features[j]);
                        error = simd.sub_product(regressor, theta, error);
                    }
                    errors[i] = simd.mul(error, simd.splat(size * step.record.weight));
                });
                simd.sum_four(errors, simd.splat(1.0), &mut gains);
            },
        );
    }
}

/// The first runs of `count` vectors, which start `stride` apart.
#[inline(always)]
fn split<V>(values: &mut [V], stride: usize, count: usize) -> [&mut [V]; TOGETHER] {
    let mut runs = values.chunks_mut(stride);
    std::array::from_fn(
        #[inline(always)]
        |_| &mut runs.next().unwrap_or_default()[..count],
    )
}
