//! Rank-one steps on dense features, which fill the lanes.
//!
//! Runs move in fours, which share the shuffles that turn their products into sums. A short `θ`
//! stays in registers, and several fours take turns to hide the latency of those sums. A long `θ`
//! stays in memory, and the four are then one replica's schedules if it has enough, so that they
//! share each load of a row too.

use std::ops::Range;

use surestep_sa::source::RankOneChain;
use surestep_simd::{Arithmetic, Bits, FourSums, Isa, LINE, Vectorised, as_vectors, unrolled};

use super::arrangement::{Arrangement, split_four};
use super::batch::{Batch, Kernel, LEAST_WIDTH, walker_batch_size};
use super::dense_edges::{DenseEdges, Rows};
use super::dense_trace::{DenseTrace, Traces};
use super::output::Scorer;
use super::pass::{passes, update};
use crate::job::Job;
use crate::memory::{Column, Iterates};
use crate::random::Walker;
use crate::step_sizes::Stretch;

/// The most vectors of a `θ` that stays in registers.
pub(super) const MOST_RESIDENT: usize = 4;

/// The fewest schedules that share the loads of a row.
pub(super) const LEAST_SHARING: usize = 3;

/// In place of a number of vectors, stands for any number, kept in memory.
const ANY: usize = 0;

/// The most fours that take turns.
const MOST_FOURS: usize = 6;

/// The regressors of all edges are written out while they fit in this many `f64`.
const MOST_REGRESSORS: usize = 1 << 12;

/// The variants of [`Rows`], as a constant parameter can take them.
const FEATURES: u8 = Rows::Features as u8;
const REGRESSORS: u8 = Rows::Regressors as u8;
const WINDOWS: u8 = Rows::Windows as u8;

/// The fours that take turns, when this many vectors of each run stay in registers.
const fn fours(resident: usize, rows: u8, registers: usize) -> usize {
    match resident {
        ANY => 1,
        1 if rows == REGRESSORS => registers * 3 / 16,
        _ if 8 * resident > registers => 1,
        _ => registers / (8 * resident),
    }
}

pub(super) struct Dense<'a> {
    job: &'a Job<'a>,
    /// Each residual is divided among the lanes of a vector.
    edges: DenseEdges<'a>,
    trace: Option<DenseTrace>,
    /// The vectors of `θ` if they stay in registers, or else [`ANY`].
    resident: usize,
    /// Whether a four is four schedules of one replica.
    shared: bool,
    /// The replicas that move together.
    group: usize,
}

impl<'a> Dense<'a> {
    pub(super) fn new(job: &'a Job<'a>, chain: &'a RankOneChain) -> Self {
        let instructions = job.plan.instructions;
        let width = instructions.width();
        let rows = Rows::of(
            chain,
            if chain.trace().is_none() {
                MOST_REGRESSORS
            } else {
                0
            },
        );
        let edges = DenseEdges::new(job, chain, rows, (width as f64).recip());
        let resident = match edges.padded() / width {
            count @ ..=MOST_RESIDENT if width >= LEAST_WIDTH => count,
            _ => ANY,
        };
        let group = 4 * fours(resident, rows as u8, instructions.registers());
        Self {
            job,
            trace: DenseTrace::of(&edges, group),
            edges,
            resident,
            shared: resident == ANY && job.schedules() >= LEAST_SHARING,
            group,
        }
    }
}

impl Kernel for Dense<'_> {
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
            iterates: arrangement.iterates(&self.job.initial_error),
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
            match kernel.edges.rows {
                Rows::Features => group.take_steps::<FEATURES>(),
                Rows::Regressors => group.take_steps::<REGRESSORS>(),
                Rows::Windows => group.take_steps::<WINDOWS>(),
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
        let path = kernel.edges.path::<S::f64s>(
            walker,
            first + member,
            if SHARED { 1 } else { size },
            count,
        );
        let directions = directions
            .filter(|_| ROWS == FEATURES)
            .map(as_vectors::<S::f64s>);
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
                if !path.is_cached {
                    for lane in 0..if SHARED { 1 } else { size } {
                        path.prefetch(simd, started, lane);
                    }
                }
                unrolled!(four < fours(N, ROWS, S::REGISTER_COUNT) => {
                    let thetas = if N == ANY { &mut *stored } else { resident[4 * four..].as_flattened_mut() };
                    let thetas = split_four(thetas, stride, count);
                    let totals = split_four(&mut totals[4 * four * stride..], stride, count);
                    let lanes = if SHARED { [0; 4] } else { [4 * four, 4 * four + 1, 4 * four + 2, 4 * four + 3] };
                    let mut data = [path.get(started, lanes[0]); 4];
                    let mut along = [data[0].features; 4];
                    let mut gain = [zero; 4];
                    let mut errors = [zero; 4];
                    unrolled!(i < 4 => {
                        data[i] = path.get(started, lanes[i]);
                        along[i] = match directions {
                            Some(directions) => &directions[(ended * size + member + lanes[i]) * count..][..count],
                            None => path.get(ended, lanes[i]).features,
                        };
                        gain[i] = simd.splat_sum(&gains[four], i);
                        errors[i] = simd.splat(data[i].residual);
                    });
                    for j in 0..count {
                        let mut direction = zero;
                        let mut regressor = zero;
                        unrolled!(i < 4 => {
                            if i == 0 || !SHARED {
                                direction = along[i][j];
                                regressor = data[i].second[j];
                                if ROWS == FEATURES {
                                    regressor = simd.sub_product(discount, regressor, data[i].features[j]);
                                } else if ROWS == WINDOWS && j + 1 == count {
                                    direction = simd.and(direction, mask);
                                }
                            }
                            let mut theta = thetas[i][j];
                            update(simd, &mut theta, adds_up.then_some(&mut totals[i][j]), gain[i], direction);
                            thetas[i][j] = theta;
                            errors[i] = simd.sub_product(regressor, theta, errors[i]);
                        });
                    }
                    if let Some(weights) = &path.weights {
                        unrolled!(i < 4 => { errors[i] = simd.mul(errors[i], simd.splat(*weights.get(started, lanes[i]))) });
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
