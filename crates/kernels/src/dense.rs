//! Rank-one steps on dense features, which fill the lanes.
//!
//! Runs move in fours, which share the shuffles that turn their products into sums. A short `θ`
//! stays in registers, and several fours take turns to hide the latency of those sums. A long `θ`
//! stays in memory, and the four are then one replica's schedules if it has enough, so that they
//! share each load of a row too.

use std::ops::Range;

use surestep_sa::source::RankOneChain;
use surestep_simd::{
    Aligned, Arithmetic, Bits, FourSums, Isa, LINE, Vectorised, as_vectors, unrolled,
};

use crate::arrangement::Arrangement;
use crate::batch::{Batch, LEAST_WIDTH, StepKernel, walker_batch_size};
use crate::dense_edges::{DenseEdges, Second, is_filter};
use crate::dense_trace::{DenseTrace, Traces};
use crate::job::Job;
use crate::memory::{Column, Iterates};
use crate::output::Scorer;
use crate::pass::{passes, update};
use crate::step_sizes::Stretch;
use surestep_draws::Walker;

/// The most vectors of a `θ` that stays in registers.
const MOST_RESIDENT: usize = 4;

/// The fewest schedules that share the loads of a row.
pub(crate) const LEAST_SHARING: usize = 3;

/// In place of a number of vectors, stands for any number, kept in memory.
const ANY: usize = 0;

/// The most fours that take turns.
const MOST_FOURS: usize = 6;

/// Each edge gets rows of its own while all of them fit in this many `f64`.
const MOST_BY_EDGE: usize = 1 << 13;

// Where a step finds its rows. A constant parameter cannot be an enum.
/// The regressor comes from two rows of features, and there may be a trace.
const GENERAL: u8 = 0;
/// The features are both the direction and the regressor.
const FILTER: u8 = 1;
/// Each edge has its direction, times its weight, and its regressor.
const BY_EDGE: u8 = 2;

/// Whether a `θ` of this many vectors stays in registers. More than two leave room for only one
/// four, and then several schedules gain more from sharing their rows.
pub(crate) fn is_resident(vectors: usize, width: usize, schedules: usize) -> bool {
    let most = if schedules >= LEAST_SHARING {
        2
    } else {
        MOST_RESIDENT
    };
    width >= LEAST_WIDTH && vectors <= most
}

/// The fours that take turns, when this many vectors of each run stay in registers.
const fn fours(resident: usize, rows: u8, registers: usize) -> usize {
    match resident {
        ANY => 1,
        1 if rows == BY_EDGE => registers * 3 / 16,
        _ if 8 * resident > registers => 1,
        _ => registers / (8 * resident),
    }
}

pub(crate) struct Dense<'a> {
    job: &'a Job<'a>,
    /// Each residual is divided among the lanes of a vector.
    edges: DenseEdges<'a>,
    trace: Option<DenseTrace>,
    /// Where a step finds its rows.
    rows: u8,
    /// By outcome, the rows for [`BY_EDGE`].
    by_edge: Aligned,
    /// The vectors of `θ` if they stay in registers, or else [`ANY`].
    resident: usize,
    /// Whether a four is four schedules of one replica.
    shared: bool,
    /// The replicas that move together.
    group: usize,
}

impl<'a> Dense<'a> {
    pub(crate) fn new(job: &'a Job<'a>, chain: &'a RankOneChain) -> Self {
        let instructions = job.plan.instructions;
        let width = instructions.width();
        let edges = DenseEdges::new(job, chain, Second::NextFeatures, (width as f64).recip());
        let resident = match edges.padded() / width {
            count if is_resident(count, width, job.schedules()) => count,
            _ => ANY,
        };
        let padded = edges.padded();
        let numbers = 2 * padded * chain.edges().len();
        let mut by_edge = Aligned::zeros(0);
        let rows =
            if matches!(resident, 1 | 2) && chain.trace().is_none() && numbers <= MOST_BY_EDGE {
                by_edge = Aligned::zeros(numbers);
                let observations = edges
                    .edges
                    .transitions
                    .by_outcome(|edge| chain.observation(edge));
                for (rows, observation) in by_edge.chunks_mut(2 * padded).zip(observations) {
                    observation
                        .features
                        .add_to(observation.weight, &mut rows[..padded]);
                    observation.add_regressor_to(1.0, &mut rows[padded..]);
                }
                BY_EDGE
            } else if is_filter(chain) {
                FILTER
            } else {
                GENERAL
            };
        let group = 4 * fours(resident, rows, instructions.registers());
        Self {
            job,
            trace: DenseTrace::of(&edges, group),
            edges,
            rows,
            by_edge,
            resident,
            shared: resident == ANY && job.schedules() >= LEAST_SHARING,
            group,
        }
    }
}

impl StepKernel for Dense<'_> {
    fn batch_size(&self) -> usize {
        let trace = self
            .trace
            .as_ref()
            .map_or(0, DenseTrace::numbers_per_replica);
        let size = walker_batch_size(2 * self.job.schedules() * self.edges.padded() + trace);
        size.next_multiple_of(self.group)
    }

    fn longest_stretch(&self) -> usize {
        self.trace.as_ref().map_or(128, DenseTrace::longest_stretch)
    }

    fn start(&self, replicas: Range<usize>) -> Box<dyn Batch + '_> {
        let count = replicas.len().next_multiple_of(self.group);
        let arrangement = Arrangement {
            lanes: 1,
            // Runs that lie a power of two apart would compete for the same sets of the cache.
            length: self.edges.padded() + if self.resident == ANY { LINE } else { 0 },
            replicas: count,
            blocks: self
                .job
                .schedules()
                .next_multiple_of(if self.shared { 4 } else { 1 }),
        };
        Box::new(Replicas {
            kernel: self,
            walker: self.edges.edges.walker(replicas),
            traces: self.trace.as_ref().map(|trace| trace.start(count)),
            iterates: arrangement.iterates(&self.job.initial_error()),
            arrangement,
        })
    }
}

struct Replicas<'a> {
    kernel: &'a Dense<'a>,
    walker: Walker<'a>,
    traces: Option<Traces<'a>>,
    arrangement: Arrangement,
    iterates: Iterates,
}

impl Batch for Replicas<'_> {
    fn advance(&mut self, stretch: Stretch<'_>) {
        let kernel = self.kernel;
        self.walker.walk(stretch.len);
        for first in (0..self.walker.replicas()).step_by(kernel.group) {
            let traces = self.traces.as_mut();
            let group = Group {
                kernel,
                walker: &self.walker,
                directions: traces.map(|traces| {
                    traces.take_in(&kernel.edges, &self.walker, first, stretch.steps())
                }),
                arrangement: self.arrangement,
                iterates: &mut self.iterates,
                first,
                stretch,
            };
            let instructions = kernel.job.plan.instructions;
            match kernel.rows {
                GENERAL => group.take_steps::<GENERAL>(),
                FILTER => group.take_steps::<FILTER>(),
                _ if kernel.resident == 1 => instructions.run(Steps::<1, BY_EDGE, false>(group)),
                _ => instructions.run(Steps::<2, BY_EDGE, false>(group)),
            }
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

/// A stretch of the replicas that move together.
struct Group<'a> {
    kernel: &'a Dense<'a>,
    walker: &'a Walker<'a>,
    /// The traces by step and by member, if there are any.
    directions: Option<&'a [f64]>,
    arrangement: Arrangement,
    iterates: &'a mut Iterates,
    first: usize,
    stretch: Stretch<'a>,
}

impl Group<'_> {
    fn take_steps<const ROWS: u8>(self) {
        let instructions = self.kernel.job.plan.instructions;
        match self.kernel.resident {
            1 => instructions.run(Steps::<1, ROWS, false>(self)),
            2 => instructions.run(Steps::<2, ROWS, false>(self)),
            3 => instructions.run(Steps::<3, ROWS, false>(self)),
            MOST_RESIDENT => instructions.run(Steps::<MOST_RESIDENT, ROWS, false>(self)),
            _ if self.kernel.shared => instructions.run(Steps::<ANY, ROWS, true>(self)),
            _ => instructions.run(Steps::<ANY, ROWS, false>(self)),
        }
    }
}

/// A group's stretch on rows of `N` vectors, where a four is one replica's schedules if `SHARED`.
struct Steps<'a, const N: usize, const ROWS: u8, const SHARED: bool>(Group<'a>);

impl<const N: usize, const ROWS: u8, const SHARED: bool> Vectorised for Steps<'_, N, ROWS, SHARED> {
    #[inline(always)]
    fn run<S: Isa>(mut self, simd: S) {
        if const { N != ANY && S::WIDTH < LEAST_WIDTH } {
            return;
        }
        let members = if SHARED {
            (self.0.walker.replicas() - self.0.first).min(4)
        } else {
            1
        };
        for member in 0..members {
            for schedule in (0..self.0.kernel.job.schedules()).step_by(if SHARED { 4 } else { 1 }) {
                self.move_fours(simd, member, schedule);
            }
        }
    }
}

impl<const N: usize, const ROWS: u8, const SHARED: bool> Steps<'_, N, ROWS, SHARED> {
    /// Moves the fours whose first run is this member's, under this schedule.
    #[inline(always)]
    fn move_fours<S: Isa>(&mut self, simd: S, member: usize, schedule: usize) {
        let Group {
            kernel,
            walker,
            directions,
            arrangement,
            first,
            stretch,
            ..
        } = self.0;
        let size = 4 * const { fours(N, ROWS, S::REGISTER_COUNT) };
        let count = if N == ANY {
            kernel.edges.padded() / S::WIDTH
        } else {
            N
        };
        let lanes = if SHARED { 1 } else { size };
        let path = kernel
            .edges
            .path::<S::f64s>(walker, first + member, lanes, count);
        let by_edge = (ROWS == BY_EDGE).then(
            #[inline(always)]
            || {
                let rows = as_vectors::<S::f64s>(&kernel.by_edge).as_chunks::<N>().0;
                walker.look_up(rows.as_chunks::<2>().0, first, size)
            },
        );
        let directions = directions
            .filter(|_| ROWS == GENERAL)
            .map(as_vectors::<S::f64s>);
        let is_weighted = ROWS != BY_EDGE && kernel.edges.edges.is_weighted;
        let discount = simd.splat(kernel.edges.edges.chain.discount());
        let mask = simd.load_partial(
            &[f64::from_bits(u64::MAX); LINE][..(kernel.job.dimension() - 1) % S::WIDTH + 1],
        );

        // The distance between two runs of a four, in vectors.
        let stride = match N {
            ANY if SHARED => arrangement.replicas * arrangement.length / S::WIDTH,
            ANY => arrangement.length / S::WIDTH,
            _ => N,
        };
        let start = arrangement.place(first + member, schedule).first / S::WIDTH;
        let (stored, totals) = self.0.iterates.split::<S::f64s>();
        let stored = &mut stored[start..][..(size - 1) * stride + count];
        let totals = &mut totals[start..][..(size - 1) * stride + count];
        let zero = simd.splat(0.0);
        let mut resident = [[zero; N]; 4 * MOST_FOURS];
        if N != ANY {
            resident[..size].as_flattened_mut().copy_from_slice(stored);
        }
        let mut gains = [FourSums::default(); MOST_FOURS];

        passes(
            &stretch,
            #[inline(always)]
            |ended, started, adds_up| {
                let sizes = &stretch.sizes(started)[schedule..];
                let scale = simd.splat(if SHARED { 1.0 } else { sizes[0] });
                // Many short rows are fetched at once without being asked for.
                if (N == ANY || ROWS == FILTER) && schedule == 0 {
                    for lane in 0..lanes {
                        path.prefetch(simd, started, lane);
                    }
                }
                unrolled!(four < fours(N, ROWS, S::REGISTER_COUNT) => {
                    let thetas = if N == ANY { &mut *stored } else { resident[4 * four..].as_flattened_mut() };
                    let thetas = split_four(thetas, stride, count);
                    let totals = split_four(&mut totals[4 * four * stride..], stride, count);
                    let lane = |i: usize| if SHARED { 0 } else { 4 * four + i };
                    let mut steps = [path.get(started, lane(0)); 4];
                    let mut along = [steps[0].features; 4];
                    let mut gain = [zero; 4];
                    let mut errors = [zero; 4];
                    unrolled!(i < 4 => {
                        steps[i] = path.get(started, lane(i));
                        along[i] = path.get(ended, lane(i)).features;
                        if let Some(rows) = &by_edge {
                            along[i] = &rows.get(ended, lane(i))[0];
                            steps[i].second = &rows.get(started, lane(i))[1];
                        } else if let Some(directions) = directions {
                            along[i] = &directions[(ended * size + member + lane(i)) * count..][..count];
                        }
                        // Where registers are short, a gain is loaded only when it is due.
                        if N == ANY {
                            gain[i] = simd.splat_sum(&gains[four], i);
                        }
                        errors[i] = simd.splat(steps[i].record.datum.residual);
                    });
                    for j in 0..count {
                        let mut direction = zero;
                        let mut regressor = zero;
                        unrolled!(i < 4 => {
                            if i == 0 || !SHARED {
                                direction = along[i][j];
                                regressor = steps[i].second[j];
                                if ROWS == GENERAL {
                                    regressor = simd.sub_product(discount, regressor, steps[i].features[j]);
                                } else if ROWS == FILTER && j + 1 == count {
                                    // What follows a window must not enter the padding of θ.
                                    direction = simd.and(direction, mask);
                                }
                            }
                            if N != ANY && j == 0 {
                                gain[i] = simd.splat_sum(&gains[four], i);
                            }
                            let mut theta = thetas[i][j];
                            update(simd, &mut theta, adds_up.then_some(&mut totals[i][j]), gain[i], direction);
                            thetas[i][j] = theta;
                            errors[i] = simd.sub_product(regressor, theta, errors[i]);
                        });
                    }
                    if is_weighted {
                        unrolled!(i < 4 => { errors[i] = simd.mul(errors[i], simd.splat(steps[i].record.weight)) });
                    }
                    if SHARED {
                        unrolled!(i < 4 => { errors[i] = simd.mul(errors[i], simd.splat(sizes[i])) });
                    }
                    simd.sum_four(errors, scale, &mut gains[four]);
                });
            },
        );
        if N != ANY {
            stored.copy_from_slice(resident[..size].as_flattened());
        }
    }
}

/// The first four runs of `count` vectors, which start `stride` apart.
#[inline(always)]
fn split_four<V>(values: &mut [V], stride: usize, count: usize) -> [&mut [V]; 4] {
    let (first, rest) = values.split_at_mut(stride);
    let (second, rest) = rest.split_at_mut(stride);
    let (third, fourth) = rest.split_at_mut(stride);
    [
        &mut first[..count],
        &mut second[..count],
        &mut third[..count],
        &mut fourth[..count],
    ]
}
