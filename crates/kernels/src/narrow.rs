//! Rank-one steps on up to four vectors of features, with `θ` in registers.
//!
//! A step waits for the sum across the lanes of its error, so a group of replicas take turns. They
//! move in pairs or fours, which share the shuffles of those sums.
//!
//! A truncated trace stays in registers too, if it shrinks by the same factor at every step. It
//! subtracts its oldest row, and the rounding of that decays with the trace.

use std::mem::replace;
use std::ops::Range;

use surestep_draws::{LANES, Walker};
use surestep_sa::source::RankOneChain;
use surestep_simd::{
    Aligned, Arithmetic, Bits, FourSums, InMemory, Isa, Vectorised, unrolled, vectors,
};

use crate::batch::{Batch, LEAST_WIDTH, StepKernel};
use crate::dense_edges::{DenseEdges, Second, rows_overlap};
use crate::edges::{TraceKind, can_subtract};
use crate::job::Job;
use crate::memory::Average;
use crate::pass::passes;
use crate::runs::{Arrangement, Runs};
use crate::step_sizes::Stretch;
use crate::walked::{self, Learner};

/// The most vectors that a row may fill.
const MOST_VECTORS: usize = 4;

/// The most replicas in a group.
const MOST_GROUPED: usize = 16;

/// Each edge's regressor is written out while all of them fit in this many `f64`.
const MOST_REGRESSORS: usize = 1 << 15;

/// Whether this kernel can run the chain, given the width of a vector.
pub(crate) fn takes(chain: &RankOneChain, width: usize) -> bool {
    width >= LEAST_WIDTH
        && chain.features().dimension() <= MOST_VECTORS * width
        && match TraceKind::of(chain) {
            TraceKind::None => true,
            TraceKind::Truncated(_) => can_subtract(chain),
            TraceKind::Full => false,
        }
}

/// The replicas of a group. It divides [`LANES`].
const fn group_size(vectors: usize, traced: bool, registers: usize) -> usize {
    let held = if traced { 2 * vectors } else { vectors };
    // A step needs a few registers of its own. To spill some iterates costs less than to wait.
    match (registers - 6) / held {
        16.. => MOST_GROUPED,
        12.. => 12,
        8.. => 8,
        6.. => 6,
        _ if 2 * held < registers => 4,
        _ => 2,
    }
}

pub(crate) struct Narrow<'a> {
    job: &'a Job<'a>,
    /// Each residual is divided among the lanes of a vector.
    edges: DenseEdges<'a>,
    /// `τ`, or 0 without a trace.
    length: usize,
    group: usize,
}

impl<'a> Narrow<'a> {
    pub(crate) fn new(job: &'a Job<'a>, chain: &'a RankOneChain) -> Self {
        let instructions = job.plan.instructions;
        let width = instructions.width();
        let vectors = job.dimension().div_ceil(width);
        let second = match chain.edge_count() * vectors * width {
            ..=MOST_REGRESSORS if !rows_overlap(chain) => Second::Regressor,
            _ => Second::NextFeatures,
        };
        let edges = DenseEdges::new(job, chain, second, (width as f64).recip());
        let length = edges.edges.trace.length().unwrap_or(0);
        let group = group_size(vectors, length > 0, instructions.registers());
        Self {
            job,
            edges,
            length,
            group,
        }
    }
}

impl StepKernel for Narrow<'_> {
    fn batch_size(&self) -> usize {
        LANES
    }

    fn longest_stretch(&self) -> usize {
        256
    }

    fn start(&self, replicas: Range<usize>) -> Box<dyn Batch + '_> {
        let arrangement = Arrangement {
            lanes: 1,
            length: self.edges.padded(),
            replicas: replicas.len().next_multiple_of(self.group),
            blocks: self.job.schedules(),
        };
        let runs = arrangement.replicas * arrangement.blocks;
        let learner = Replicas {
            kernel: self,
            held: Aligned::zeros(runs * arrangement.length),
            past: vec![0; runs * self.length],
        };
        let runs = Runs::new(self.job, arrangement, Average::Sum);
        walked::start(&self.edges.edges, replicas, runs, learner)
    }
}

/// The traces of a batch.
struct Replicas<'a> {
    kernel: &'a Narrow<'a>,
    /// Each run's trace before its next row is added, between two stretches.
    held: Aligned,
    /// For each group, a ring of the addresses of the rows in its truncated traces.
    past: Vec<u32>,
}

impl Learner for Replicas<'_> {
    fn follow(&mut self, walker: &Walker<'_>, runs: &mut Runs<'_>, stretch: Stretch<'_>) {
        let kernel = self.kernel;
        for first in (0..walker.replicas()).step_by(kernel.group) {
            let group = Group {
                kernel,
                walker,
                held: &mut self.held,
                past: &mut self.past,
                runs,
                first,
                stretch,
            };
            match kernel.length {
                0 => group.take_steps::<false>(),
                _ => group.take_steps::<true>(),
            }
        }
    }

    fn flush_negligible(&mut self) {
        self.held.flush_negligible();
    }
}

/// A stretch of the replicas that take turns.
struct Group<'a, 'b> {
    kernel: &'a Narrow<'a>,
    walker: &'a Walker<'a>,
    held: &'a mut [f64],
    past: &'a mut [u32],
    runs: &'a mut Runs<'b>,
    first: usize,
    stretch: Stretch<'a>,
}

impl Group<'_, '_> {
    fn take_steps<const TRACED: bool>(self) {
        let instructions = self.kernel.job.plan.instructions;
        let edges = &self.kernel.edges;
        macro_rules! by_vectors {
            ($($count:literal)*) => {
                match (edges.padded() / instructions.width(), edges.has_regressors()) {
                    $(($count, false) => instructions.run(Steps::<$count, TRACED, false>(self)),
                    ($count, true) => instructions.run(Steps::<$count, TRACED, true>(self)),)*
                    _ => unreachable!("the kernel takes no longer rows"),
                }
            };
        }
        by_vectors!(1 2 3 4);
    }
}

/// A group's stretch on rows of `N` vectors, whose `REGRESSORS` may be written out.
struct Steps<'a, 'b, const N: usize, const TRACED: bool, const REGRESSORS: bool>(Group<'a, 'b>);

impl<const N: usize, const TRACED: bool, const REGRESSORS: bool> Vectorised
    for Steps<'_, '_, N, TRACED, REGRESSORS>
{
    #[inline(always)]
    fn run<S: Isa>(mut self, simd: S) {
        if const { S::WIDTH >= LEAST_WIDTH } {
            for schedule in 0..self.0.runs.arrangement.blocks {
                match self.0.walker.replicas() - self.0.first {
                    1 => self.under::<S, true>(simd, schedule),
                    _ => self.under::<S, false>(simd, schedule),
                }
            }
        }
    }
}

impl<const N: usize, const TRACED: bool, const REGRESSORS: bool>
    Steps<'_, '_, N, TRACED, REGRESSORS>
{
    /// Moves the group under one schedule. A replica that is `ALONE` in it gets the same numbers sooner.
    #[inline(always)]
    fn under<S: Isa, const ALONE: bool>(&mut self, simd: S, schedule: usize) {
        let Group {
            kernel,
            walker,
            first,
            stretch,
            ..
        } = self.0;
        let size = const { group_size(N, TRACED, S::REGISTER_COUNT) };
        assert!(walker.walked() == stretch.len);
        let step_sizes = stretch.sizes_from::<f64>(schedule);
        let edges = &kernel.edges;
        let chain = edges.edges.chain;
        let path = edges.path::<S::f64s>(walker, first, size, N);
        let regressors = REGRESSORS.then(
            #[inline(always)]
            || path.regressors::<N>(),
        );
        let prefetches = !REGRESSORS && edges.is_large();
        let is_weighted = !REGRESSORS && edges.edges.is_weighted;
        let zero = simd.splat(0.0);
        // What follows a row in its last vector must not enter the padding of `θ`.
        let mask = simd.mask_of_last(kernel.job.dimension());
        let discount = simd.splat(chain.discount());
        let decay = simd.splat(chain.trace().decay());
        let length = kernel.length;
        let oldest = InMemory::new(chain.trace().decay().powi(length as i32));

        let run = schedule * self.0.runs.arrangement.replicas + first;
        let (stored, totals) = self.0.runs.iterates.split::<S::f64s>();
        let stored = &mut stored.as_chunks_mut::<N>().0[run..][..size];
        let totals = &mut totals.as_chunks_mut::<N>().0[run..][..size];
        let held = &mut vectors::<S::f64s>(self.0.held).as_chunks_mut::<N>().0[run..][..size];
        let past = &mut self.0.past[run * length..][..size * length];
        let mut slot = (stretch.done % length.max(1) as u64) as usize * size;
        let mut thetas = [[zero; N]; MOST_GROUPED];
        let mut traces = [[zero; N]; MOST_GROUPED];
        thetas[..size].copy_from_slice(stored);
        if TRACED {
            traces[..size].copy_from_slice(held);
        }
        let mut of_pairs = [zero; MOST_GROUPED / 2];
        let mut of_fours = [FourSums::default(); MOST_GROUPED / 4];
        // Larger teams take fewer shuffles, but wait longer.
        let in_fours = !TRACED && size >= 8 && !ALONE;

        passes(
            &stretch,
            #[inline(always)]
            |ended, started, adds_up| {
                // In a register, it would crowd out a trace.
                let step_size = InMemory::new(step_sizes(started));
                let ring = if TRACED {
                    &mut past[slot..][..size]
                } else {
                    &mut []
                };
                if prefetches {
                    (0..if ALONE { 1 } else { size })
                        .for_each(|lane| path.prefetch(simd, started, lane));
                }
                let mut errors = [zero; 4];
                unrolled!(pair < if ALONE { 1 } else { group_size(N, TRACED, S::REGISTER_COUNT) / 2 } => {
                    let lane = |i: usize| 2 * pair + i;
                    let last = path.get_two(ended.unwrap_or(0), 2 * pair);
                    let next = path.get_two(started, 2 * pair);
                    let written = regressors.as_ref().map(#[inline(always)] |rows| rows.get_two(started, 2 * pair));
                    unrolled!(i < if ALONE { 1 } else { 2 } => {
                        let theta = &mut thetas[lane(i)];
                        if ended.is_some() {
                            let trace = &mut traces[lane(i)];
                            let row = last[i].features();
                            if TRACED {
                                // SAFETY: a ring starts with zeros, and only this line writes to it.
                                let other = unsafe { path.row_at(replace(&mut ring[lane(i)], last[i].record.datum.row)) };
                                let oldest = simd.splat(oldest.get());
                                for j in 0..N {
                                    let longer = simd.add_product(decay, trace[j], row[j]);
                                    trace[j] = simd.sub_product(oldest, other[j], longer);
                                }
                            }
                            let gain = match in_fours {
                                true => simd.splat_sum(&of_fours[pair / 2], lane(i) % 4),
                                false if ALONE => of_pairs[pair],
                                false => simd.splat_of_two(of_pairs[pair], i),
                            };
                            for j in 0..N {
                                let direction = match TRACED {
                                    true => trace[j],
                                    false if !REGRESSORS && j + 1 == N => simd.and(row[j], mask),
                                    false => row[j],
                                };
                                theta[j] = simd.add_product(gain, direction, theta[j]);
                                if adds_up {
                                    // The old `θ` is found from the new, so that it needs no register.
                                    let total = &mut totals[lane(i)][j];
                                    let less_step = simd.sub_product(gain, direction, *total);
                                    *total = simd.add_product(simd.splat(2.0), theta[j], less_step);
                                }
                            }
                        }
                        let [features, ahead] = next[i].rows();
                        errors[lane(i) % 4] = simd.splat(next[i].record.datum.residual);
                        for j in 0..N {
                            let regressor = match written {
                                Some(written) => written[i][j],
                                None => simd.sub_product(discount, ahead[j], features[j]),
                            };
                            errors[lane(i) % 4] = simd.sub_product(regressor, theta[j], errors[lane(i) % 4]);
                        }
                        if is_weighted {
                            errors[lane(i) % 4] = simd.mul(errors[lane(i) % 4], simd.splat(next[i].record.weight));
                        }
                    });
                    if !in_fours {
                        let sums = simd.sum_two(errors[lane(0) % 4], errors[lane(usize::from(!ALONE)) % 4]);
                        of_pairs[pair] = simd.mul(simd.splat(step_size.get()), sums);
                        simd.finish(of_pairs[pair]);
                    } else if pair % 2 == 1 {
                        simd.sum_four(errors, simd.splat(step_size.get()), &mut of_fours[pair / 2]);
                    }
                });
                if ended.is_some() {
                    slot = if slot + size < past.len() {
                        slot + size
                    } else {
                        0
                    };
                }
            },
        );
        stored.copy_from_slice(&thetas[..size]);
        if TRACED {
            held.copy_from_slice(&traces[..size]);
        }
    }
}
