//! Rank-one steps on any number of dense features, with `θ` in memory.
//!
//! Runs move in fours, which share the shuffles that turn their products into sums. The four are one
//! replica's schedules if it has enough, so that they share each load of a row too.

use std::ops::Range;

use surestep_draws::Walker;
use surestep_sa::source::RankOneChain;
use surestep_simd::{
    Aligned, Arithmetic, Bits, FourSums, Isa, LINE, Vectorised, as_vectors, unrolled, vectors,
};

use crate::batch::{Batch, StepKernel, walker_batch_size};
use crate::dense_edges::{DenseEdges, Second};
use crate::dense_trace::{DenseTrace, Traces};
use crate::edges::TraceKind;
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
    /// A truncated trace. A full one moves in the same pass as `θ`.
    trace: Option<DenseTrace>,
}

impl<'a> Wide<'a> {
    pub(crate) fn new(job: &'a Job<'a>, chain: &'a RankOneChain) -> Self {
        let share = (job.plan.instructions.width() as f64).recip();
        let edges = DenseEdges::new(job, chain, Second::NextFeatures, share);
        Self {
            job,
            trace: DenseTrace::of(&edges, 4).filter(|_| edges.edges.trace != TraceKind::Full),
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
        let runs = Runs::new(self.job, arrangement, Average::Sum);
        let is_full = self.edges.edges.trace == TraceKind::Full;
        let learner = Replicas {
            full: Aligned::zeros(if is_full {
                runs.iterates.thetas().len()
            } else {
                0
            }),
            edges: &self.edges,
            traces: self
                .trace
                .as_ref()
                .map(|trace| trace.start(arrangement.replicas)),
        };
        walked::start(&self.edges.edges, replicas, runs, learner)
    }
}

struct Replicas<'a> {
    edges: &'a DenseEdges<'a>,
    traces: Option<Traces<'a>>,
    /// Any full traces before their next row is added, laid out as the iterates are.
    full: Aligned,
}

impl Learner for Replicas<'_> {
    fn follow(&mut self, walker: &Walker<'_>, runs: &mut Runs<'_>, stretch: Stretch<'_>) {
        let edges = self.edges;
        let job = runs.job;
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
                        full: &mut self.full,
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
                        first_run.take_steps::<4, true>();
                    } else if together {
                        first_run.take_steps::<4, false>();
                    } else {
                        first_run.take_steps::<1, false>();
                    }
                }
            }
        }
    }

    fn flush_negligible(&mut self) {
        self.full.flush_negligible();
        self.traces.iter_mut().for_each(Traces::flush_negligible);
    }
}

/// The first of the runs that move together, and their stretch.
struct FirstRun<'a, 'b> {
    edges: &'a DenseEdges<'a>,
    walker: &'a Walker<'a>,
    /// The traces of the four replicas from `first` on, by step, if there are any.
    directions: Option<&'a [f64]>,
    full: &'a mut [f64],
    runs: &'a mut Runs<'b>,
    first: usize,
    /// The run's replica, counted from `first`.
    member: usize,
    schedule: usize,
    stretch: Stretch<'a>,
}

impl FirstRun<'_, '_> {
    fn take_steps<const RUNS: usize, const SHARED: bool>(self) {
        let instructions = self.runs.job.plan.instructions;
        match self.full.len() {
            0 => instructions.run(Steps::<RUNS, SHARED, false>(self)),
            _ => instructions.run(Steps::<RUNS, SHARED, true>(self)),
        }
    }
}

/// Moves this many `RUNS`: those of the next schedules if rows are `SHARED`, or else of the next replicas.
struct Steps<'a, 'b, const RUNS: usize, const SHARED: bool, const FULL: bool>(FirstRun<'a, 'b>);

impl<const RUNS: usize, const SHARED: bool, const FULL: bool> Vectorised
    for Steps<'_, '_, RUNS, SHARED, FULL>
{
    #[inline(always)]
    fn run<S: Isa>(self, simd: S) {
        let FirstRun {
            full,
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
        let prefetches = schedule == 0 && edges.is_large();
        let zero = simd.splat(0.0);
        let discount = simd.splat(edges.edges.chain.discount());
        let mask = edges.mask_of_last_vector(simd);

        let layout = runs.arrangement;
        let stride = layout.length / S::WIDTH * if SHARED { layout.replicas } else { 1 };
        let start = layout.place(first + member, schedule).first / S::WIDTH;
        let (thetas, totals) = runs.iterates.split::<S::f64s>();
        let mut thetas = split::<_, RUNS>(&mut thetas[start..], stride, count);
        let mut totals = split::<_, RUNS>(&mut totals[start..], stride, count);
        let full = vectors::<S::f64s>(full);
        let mut gains = FourSums::default();

        // The runs that share a row move vector by vector, and others one after the other.
        let sharing = if SHARED { RUNS } else { 1 };
        passes(
            &stretch,
            #[inline(always)]
            |ended, started, adds_up| {
                let sizes = &stretch.sizes(started)[schedule..];
                let mut errors = [zero; 4];
                unrolled!(lane < if SHARED { 1 } else { RUNS } => {
                    if prefetches {
                        path.prefetch(simd, started, lane);
                    }
                    let step = path.get(started, lane);
                    let [features, ahead] = step.rows();
                    let last = path.get(ended.unwrap_or(0), lane);
                    let factor = simd.splat(last.record.coupling);
                    let trace = if FULL { &mut full[start + lane * stride..][..count] } else { &mut [] };
                    let along = match (directions, ended) {
                        (Some(directions), Some(ended)) if !FULL => &directions[(4 * ended + member + lane) * count..][..count],
                        _ => last.features(),
                    };
                    let mut gain = [zero; 4];
                    for i in lane..lane + sharing {
                        gain[i] = simd.splat_sum(&gains, i);
                        errors[i] = simd.splat(step.record.datum.residual);
                    }
                    let mut take = std::convert::identity(#[inline(always)] |j: usize, mut direction| {
                        if FULL && ended.is_some() {
                            direction = simd.add(direction, trace[j]);
                            trace[j] = simd.mul(direction, factor);
                        }
                        let regressor = simd.sub_product(discount, ahead[j], features[j]);
                        for i in lane..lane + sharing {
                            let mut theta = thetas[i][j];
                            if ended.is_some() {
                                update(simd, &mut theta, adds_up.then_some(&mut totals[i][j]), gain[i], direction);
                                thetas[i][j] = theta;
                            }
                            errors[i] = simd.sub_product(regressor, theta, errors[i]);
                        }
                    });
                    for (j, &direction) in along[..count - 1].iter().enumerate() {
                        take(j, direction);
                    }
                    take(count - 1, simd.and(along[count - 1], mask));
                    for i in lane..lane + sharing {
                        let size = sizes[if SHARED { i } else { 0 }];
                        errors[i] = simd.mul(errors[i], simd.splat(size * step.record.weight));
                    }
                });
                simd.sum_four(errors, simd.splat(1.0), &mut gains);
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
