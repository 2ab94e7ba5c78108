//! TD(0) on many dense features, with one inner product a step and no pass for the average.
//!
//! A step usually starts from the row that the last one looked ahead to. The value of that row is
//! known from then, and has since moved by the gain times `ψ(x)ᵀψ(y)`, which is kept by edge.
//! The averages come from [`Lags`].

use std::ops::Range;

use surestep_draws::Walker;
use surestep_sa::source::RankOneChain;
use surestep_simd::{Arithmetic, InMemory, Isa, LINE, Single, Vectorised, unrolled};

use crate::batch::{Batch, LEAST_WIDTH, StepKernel, walker_batch_size};
use crate::dense_edges::{AHEAD, DenseEdges, Second};
use crate::job::{Job, Plan};
use crate::lags::{self, Lags};
use crate::memory::Average;
use crate::runs::{Arrangement, Runs};
use crate::step_sizes::Stretch;
use crate::walked::{self, Learner};

/// The fewest vectors in a row.
const LEAST_VECTORS: usize = 5;

/// The most vectors of a `θ` that stays in registers.
const MOST_RESIDENT: usize = 12;

/// In place of a number of vectors, stands for a `θ` in memory, with replicas that take turns.
const IN_TURNS: usize = MOST_RESIDENT + 1;

/// Likewise, with one replica at a time.
const ALONE: usize = MOST_RESIDENT + 2;

/// The most replicas that take turns.
const MOST_GROUPED: usize = 4;

/// The longest rows of which several replicas' fit in the first cache, in `f64`.
const MOST_IN_TURNS: usize = 128;

/// Whether this kernel can run the chain.
pub(crate) fn takes(chain: &RankOneChain, plan: &Plan<'_>, width: usize) -> bool {
    let vectors = chain.features().dimension().div_ceil(width);
    let is_long = width >= LEAST_WIDTH && vectors >= LEAST_VECTORS;
    is_long && chain.discount() > 0.0 && lags::pay(chain, plan)
}

/// The replicas that take turns, with rows of this many vectors.
const fn group_size(vectors: usize, registers: usize) -> usize {
    match (registers * 3 / 4) / vectors {
        _ if vectors == IN_TURNS => MOST_GROUPED,
        _ if vectors == ALONE => 1,
        ..2 => 2,
        size @ ..MOST_GROUPED => size,
        _ => MOST_GROUPED,
    }
}

pub(crate) struct Chained<'a> {
    job: &'a Job<'a>,
    edges: DenseEdges<'a>,
    /// The vectors in a row.
    vectors: usize,
}

impl<'a> Chained<'a> {
    pub(crate) fn new(job: &'a Job<'a>, chain: &'a RankOneChain) -> Self {
        let edges = DenseEdges::new(job, chain, Second::NextFeatures, 1.0).with_overlaps();
        Self {
            job,
            vectors: edges.padded() / job.plan.instructions.width(),
            edges,
        }
    }
}

impl StepKernel for Chained<'_> {
    fn batch_size(&self) -> usize {
        walker_batch_size(self.job.schedules() * (self.edges.padded() + self.edges.rows()))
    }

    fn longest_stretch(&self) -> usize {
        1024
    }

    fn start(&self, replicas: Range<usize>) -> Box<dyn Batch + '_> {
        let group = group_size(
            self.vectors.min(IN_TURNS),
            self.job.plan.instructions.registers(),
        );
        let arrangement = Arrangement {
            lanes: 1,
            length: self.edges.padded(),
            replicas: replicas.len().next_multiple_of(group),
            blocks: self.job.schedules(),
        };
        let runs = Runs::new(self.job, arrangement, Average::Lag);
        let learner = Replicas {
            kernel: self,
            known: vec![Known::default(); arrangement.replicas * arrangement.blocks],
            lags: Lags::new(&self.edges, &runs),
        };
        walked::start(&self.edges.edges, replicas, runs, learner)
    }
}

/// A row's address, and its inner product with `θ̃`. The address 0 holds zeros, so the default is true.
#[derive(Clone, Copy, Default)]
struct Known {
    row: usize,
    value: f64,
}

struct Replicas<'a> {
    kernel: &'a Chained<'a>,
    known: Vec<Known>,
    lags: Lags<'a>,
}

impl Learner for Replicas<'_> {
    fn follow(&mut self, walker: &Walker<'_>, runs: &mut Runs<'_>, stretch: Stretch<'_>) {
        let kernel = self.kernel;
        let instructions = kernel.job.plan.instructions;
        self.lags.sum_if_due(runs, stretch.done);
        let work = Work {
            batch: self,
            walker,
            runs,
            stretch,
        };
        macro_rules! by_vectors {
            ($($count:literal)*) => {
                match kernel.vectors {
                    _ if walker.replicas() == 1 => instructions.run(Steps::<ALONE>(work)),
                    $($count => instructions.run(Steps::<$count>(work)),)*
                    _ if kernel.edges.padded() <= MOST_IN_TURNS => instructions.run(Steps::<IN_TURNS>(work)),
                    _ => instructions.run(Steps::<ALONE>(work)),
                }
            };
        }
        by_vectors!(5 6 7 8 9 10 11 12);
    }

    fn complete_averages(&mut self, runs: &mut Runs<'_>) {
        self.lags.sum(runs);
    }
}

struct Work<'a, 'b, 'c> {
    batch: &'a mut Replicas<'b>,
    walker: &'a Walker<'a>,
    runs: &'a mut Runs<'c>,
    stretch: Stretch<'a>,
}

/// A stretch on rows of `N` vectors, or else [`IN_TURNS`] or [`ALONE`].
struct Steps<'a, 'b, 'c, const N: usize>(Work<'a, 'b, 'c>);

impl<const N: usize> Vectorised for Steps<'_, '_, '_, N> {
    #[inline(always)]
    fn run<S: Isa>(self, simd: S) {
        if const { S::WIDTH < LEAST_WIDTH } {
            return;
        }
        let Work {
            batch,
            walker,
            runs,
            stretch,
        } = self.0;
        let rows = batch.kernel.edges.rows();
        let kernel = batch.kernel;
        let is_resident = N <= MOST_RESIDENT;
        let size = const { group_size(N, S::REGISTER_COUNT) };
        let count = if is_resident { N } else { kernel.vectors };
        let zero = simd.splat(0.0);
        let scalar = Single(simd);
        assert!(walker.walked() == stretch.len);
        for run in (0..batch.known.len()).step_by(size) {
            let schedule = run / runs.arrangement.replicas;
            let first = run % runs.arrangement.replicas;
            if first >= walker.replicas() {
                continue;
            }
            let path = kernel.edges.path::<S::f64s>(walker, first, size, count);
            let stored = &mut runs.iterates.split::<S::f64s>().0[run * count..][..size * count];
            let known = &mut batch.known[run..][..size];
            let coefficients = &mut batch.lags.coefficients[run * rows..][..size * rows];
            let mut resident = [[zero; N]; MOST_GROUPED];
            if is_resident {
                resident[..size].as_flattened_mut().copy_from_slice(stored);
            }
            // In registers, these would crowd out the iterates.
            let mut step_size = InMemory::new(0.0);
            let mut steps_before = InMemory::new(0.0);
            let discount = InMemory::new(kernel.edges.edges.chain.discount());
            let mut values = [InMemory::new(0.0); MOST_GROUPED];
            let mut known_rows = [0; MOST_GROUPED];
            for (i, known) in known.iter().enumerate() {
                values[i].set(known.value);
                known_rows[i] = known.row;
            }
            let step_sizes = stretch.sizes_from::<f64>(schedule);
            let mut gains = [zero; MOST_GROUPED];
            let mut directions = [path.get(0, 0).features(); MOST_GROUPED];

            for index in 0..walker.walked() {
                step_size.set(step_sizes(index));
                steps_before.set(stretch.steps_before(index));
                unrolled!(i < group_size(N, S::REGISTER_COUNT) => {
                    let theta = if is_resident { &mut resident[i][..] } else { &mut stored[i * count..][..count] };
                    let step = path.get(index, i);
                    let record = step.record;
                    let [row, next] = record.datum.addresses();
                    let [features, next_features] = step.rows();
                    path.prefetch_record(simd, index, i);
                    let coming = path.get(index + AHEAD, i).rows()[1].as_ptr();
                    let direction = std::mem::replace(&mut directions[i], features);
                    let ahead = pass(simd, theta, gains[i], [direction, next_features], #[inline(always)] |j| {
                        // Loads are scarce, and on short rows the processor fetches the lines between.
                        if (j * S::WIDTH).is_multiple_of(if is_resident { 2 * LINE } else { LINE }) {
                            simd.prefetch(coming.wrapping_add(j));
                        }
                    });
                    simd.finish(ahead);
                    if std::mem::replace(&mut known_rows[i], next) != row {
                        values[i].set(value(simd, theta, features));
                    }
                    let rate = step_size.get() * record.weight;
                    let rest = simd.splat(rate * (record.datum.residual - values[i].get()));
                    gains[i] = simd.add_product(ahead, simd.splat(rate * discount.get()), rest);
                    let gain = first_lane::<S>(gains[i]);
                    values[i].set(scalar.add_product(gain, record.coupling, first_lane::<S>(ahead)));
                    let coefficient = &mut coefficients[i * rows + row / (count * S::WIDTH)];
                    *coefficient = scalar.add_product(steps_before.get(), gain, *coefficient);
                });
            }

            if is_resident {
                stored.copy_from_slice(resident[..size].as_flattened());
            }
            unrolled!(i < group_size(N, S::REGISTER_COUNT) => {
                known[i] = Known { row: known_rows[i], value: values[i].get() };
                pass(simd, &mut stored[i * count..][..count], gains[i], [directions[i]; 2], |_| {});
            });
        }
    }
}

/// The inner product of `theta` with `row`.
#[inline(always)]
fn value<S: Isa>(simd: S, theta: &[S::f64s], row: &[S::f64s]) -> f64 {
    let mut sum = simd.splat(0.0);
    for (j, &theta) in theta.iter().enumerate() {
        sum = simd.add_product(theta, row[j], sum);
    }
    first_lane::<S>(simd.spread_sum(sum))
}

/// Adds `gain·direction` to `theta`, and returns its inner product with `row` in every lane. It
/// calls `prefetch` with the index of each vector.
#[inline(always)]
fn pass<S: Isa>(
    simd: S,
    theta: &mut [S::f64s],
    gain: S::f64s,
    [direction, row]: [&[S::f64s]; 2],
    prefetch: impl Fn(usize),
) -> S::f64s {
    let count = theta.len();
    let direction = &direction[..count];
    let row = &row[..count];
    // Three chains of products shorten their latency.
    let mut parts = [simd.splat(0.0); 3];
    let mut take = std::convert::identity(
        #[inline(always)]
        |j: usize, part: &mut S::f64s| {
            prefetch(j);
            theta[j] = simd.add_product(gain, direction[j], theta[j]);
            *part = simd.add_product(theta[j], row[j], *part);
        },
    );
    for three in 0..count / 3 {
        unrolled!(k < 3 => { take(3 * three + k, &mut parts[k]) });
    }
    unrolled!(k < 2 => { if k < count % 3 { take(count / 3 * 3 + k, &mut parts[k]) } });
    simd.spread_sum(simd.add(simd.add(parts[2], parts[1]), parts[0]))
}

#[inline(always)]
fn first_lane<S: Isa>(vector: S::f64s) -> f64 {
    bytemuck::cast_slice(&[vector])[0]
}
