//! TD(λ) on a few vectors of features. The iterates and the traces of several replicas stay in
//! registers, and take turns to hide the latency of a step.
//!
//! A full trace may have weights and restarts. A truncated one must shrink by the same factor at
//! every step. It subtracts its oldest row, and the rounding of that decays with the trace.

use std::ops::Range;

use surestep_sa::source::RankOneChain;
use surestep_simd::{Aligned, Arithmetic, Isa, Vectorised, as_vectors, unrolled, vectors};

use crate::arrangement::Arrangement;
use crate::batch::{Batch, LEAST_WIDTH, StepKernel};
use crate::dense_edges::{DenseEdges, DenseStep, Second};
use crate::edges::{TraceKind, trace_factor};
use crate::job::Job;
use crate::memory::{Column, Iterates};
use crate::output::Scorer;
use crate::pass::{alternate, update};
use crate::step_sizes::Stretch;
use surestep_draws::{LANES, Walker};

/// The most vectors that a row may fill.
const MOST_VECTORS: usize = 4;

/// The most replicas in registers together.
const MOST_GROUPED: usize = 6;

/// Up to this decay, the rounding of subtracted rows dies away quickly enough.
const SLOWEST_DECAY: f64 = 0.999;

/// Whether this kernel can run the chain, given the width of a vector.
pub(crate) fn takes(chain: &RankOneChain, width: usize) -> bool {
    let decay = chain.trace().decay();
    let is_short = width >= LEAST_WIDTH && chain.features().dimension() <= MOST_VECTORS * width;
    is_short
        && match TraceKind::of(chain) {
            TraceKind::None => false,
            TraceKind::Full => true,
            TraceKind::Truncated(_) => {
                decay <= SLOWEST_DECAY
                    && (0..chain.edges().len()).all(|edge| trace_factor(chain, edge) == decay)
            }
        }
}

/// The replicas in registers together, with rows of this many vectors.
const fn group_size(vectors: usize, registers: usize) -> usize {
    match (registers / 2 + 2) / (2 * vectors) {
        ..2 => 2,
        size @ ..=4 => size,
        5 => 4,
        _ => MOST_GROUPED,
    }
}

pub(crate) struct ShortTrace<'a> {
    job: &'a Job<'a>,
    /// Each residual is divided among the lanes of a vector.
    edges: DenseEdges<'a>,
}

impl<'a> ShortTrace<'a> {
    pub(crate) fn new(job: &'a Job<'a>, chain: &'a RankOneChain) -> Self {
        let share = (job.plan.instructions.width() as f64).recip();
        Self {
            job,
            edges: DenseEdges::new(job, chain, Second::NextFeatures, share),
        }
    }
}

impl StepKernel for ShortTrace<'_> {
    fn batch_size(&self) -> usize {
        LANES
    }

    fn longest_stretch(&self) -> usize {
        128
    }

    fn start(&self, replicas: Range<usize>) -> Box<dyn Batch + '_> {
        let arrangement = Arrangement {
            lanes: 1,
            length: self.edges.padded(),
            // Every size of a group divides this.
            replicas: replicas.len().next_multiple_of(2 * MOST_GROUPED),
            blocks: self.job.schedules(),
        };
        let runs = arrangement.replicas * arrangement.blocks;
        Box::new(Replicas {
            kernel: self,
            walker: self.edges.edges.walker(replicas),
            arrangement,
            iterates: arrangement.iterates(&self.job.initial_error()),
            traces: Aligned::zeros(runs * arrangement.length),
            factors: vec![0.0; runs],
            past: vec![0; runs * self.edges.edges.trace.length().unwrap_or(1)],
        })
    }
}

struct Replicas<'a> {
    kernel: &'a ShortTrace<'a>,
    walker: Walker<'a>,
    arrangement: Arrangement,
    iterates: Iterates,
    /// Each run's last direction.
    traces: Aligned,
    /// What a full trace is multiplied by before the next row is added.
    factors: Vec<f64>,
    /// For each group, a ring of the addresses of the rows in its truncated traces.
    past: Vec<u32>,
}

impl Replicas<'_> {
    fn take_steps<const TRUNCATED: bool>(&mut self, stretch: Stretch<'_>) {
        let instructions = self.kernel.job.plan.instructions;
        match self.arrangement.length / instructions.width() {
            1 => instructions.run(Steps::<1, TRUNCATED>(self, stretch)),
            2 => instructions.run(Steps::<2, TRUNCATED>(self, stretch)),
            3 => instructions.run(Steps::<3, TRUNCATED>(self, stretch)),
            _ => instructions.run(Steps::<MOST_VECTORS, TRUNCATED>(self, stretch)),
        }
    }
}

impl Batch for Replicas<'_> {
    fn advance(&mut self, stretch: Stretch<'_>) {
        self.walker.walk(stretch.len);
        match self.kernel.edges.edges.trace {
            TraceKind::Truncated(_) => self.take_steps::<true>(stretch),
            _ => self.take_steps::<false>(stretch),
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
        self.traces.flush_negligible();
    }
}

/// A stretch on rows of `N` vectors.
struct Steps<'a, 'b, const N: usize, const TRUNCATED: bool>(&'a mut Replicas<'b>, Stretch<'a>);

impl<const N: usize, const TRUNCATED: bool> Vectorised for Steps<'_, '_, N, TRUNCATED> {
    #[inline(always)]
    fn run<S: Isa>(self, simd: S) {
        if const { S::WIDTH < LEAST_WIDTH } {
            return;
        }
        let Steps(batch, stretch) = self;
        let edges = &batch.kernel.edges;
        let chain = edges.edges.chain;
        let size = const { group_size(N, S::REGISTER_COUNT) };
        let length = edges.edges.trace.length().unwrap_or(1);
        let rows = as_vectors::<S::f64s>(edges.values()).as_chunks::<N>().0;
        let zero = simd.splat(0.0);
        let discount = simd.splat(chain.discount());
        let decay = simd.splat(chain.trace().decay());
        let oldest = simd.splat(chain.trace().decay().powi(length as i32));
        let (all_thetas, all_totals) = batch.iterates.split::<S::f64s>();
        let all_thetas = all_thetas.as_chunks_mut::<N>().0;
        let all_totals = all_totals.as_chunks_mut::<N>().0;
        let all_traces = vectors::<S::f64s>(&mut batch.traces).as_chunks_mut::<N>().0;
        for schedule in 0..batch.arrangement.blocks {
            for first in (0..batch.walker.replicas()).step_by(size) {
                let path = edges.path::<S::f64s>(&batch.walker, first, size, N);
                let run = schedule * batch.arrangement.replicas + first;
                let stored_thetas = &mut all_thetas[run..][..size];
                let stored_traces = &mut all_traces[run..][..size];
                let totals = &mut all_totals[run..][..size];
                let factors = &mut batch.factors[run..][..size];
                let past = &mut batch.past[run * length..][..size * length];
                let mut slot = (stretch.done % length as u64) as usize * size;
                let mut thetas = [[zero; N]; MOST_GROUPED];
                let mut traces = [[zero; N]; MOST_GROUPED];
                thetas[..size].copy_from_slice(stored_thetas);
                traces[..size].copy_from_slice(stored_traces);
                let mut errors = [zero; MOST_GROUPED];
                let mut last_size = zero;
                let mut rates = [0.0; MOST_GROUPED];

                alternate(
                    &stretch,
                    #[inline(always)]
                    |index, adds_up| {
                        let step_size = stretch.sizes(index)[schedule];
                        let ring = &mut past[slot..slot + size];
                        unrolled!(i < group_size(N, S::REGISTER_COUNT) => {
                            let DenseStep { features, second: next, record } = path.get(index, i);
                            let theta = &mut thetas[i];
                            let trace = &mut traces[i];
                            // The rate goes with the direction, as the error is what a step waits for.
                            let rate = if TRUNCATED { last_size } else { simd.splat(rates[i]) };
                            let mut parts = [simd.splat(record.datum.residual); 2];
                            for j in 0..N {
                                let total = adds_up.then_some(&mut totals[i][j]);
                                update(simd, &mut theta[j], total, errors[i], simd.mul(rate, trace[j]));
                                let regressor = simd.sub_product(discount, next[j], features[j]);
                                parts[j % 2] = match j {
                                    1 => simd.mul(regressor, theta[j]),
                                    3 => simd.add_product(regressor, theta[j], parts[1]),
                                    _ => simd.sub_product(regressor, theta[j], parts[0]),
                                };
                            }
                            errors[i] = simd.spread_sum(if N > 1 { simd.sub(parts[0], parts[1]) } else { parts[0] });
                            if TRUNCATED {
                                let address = std::mem::replace(&mut ring[i], record.datum.row);
                                let leaving = &rows[address as usize / (N * S::WIDTH)];
                                for j in 0..N {
                                    let longer = simd.add_product(decay, trace[j], features[j]);
                                    trace[j] = simd.sub_product(oldest, leaving[j], longer);
                                }
                            } else {
                                let factor = simd.splat(std::mem::replace(&mut factors[i], record.coupling));
                                for j in 0..N {
                                    trace[j] = simd.add_product(factor, trace[j], features[j]);
                                }
                                rates[i] = step_size * record.weight;
                            }
                            simd.finish(errors[i]);
                        });
                        last_size = simd.splat(step_size);
                        slot = if slot + size < past.len() {
                            slot + size
                        } else {
                            0
                        };
                    },
                );

                stored_thetas.copy_from_slice(&thetas[..size]);
                stored_traces.copy_from_slice(&traces[..size]);
                let adds_up = stretch.is_even(stretch.len - 1);
                unrolled!(i < group_size(N, S::REGISTER_COUNT) => {
                    let rate = if TRUNCATED { last_size } else { simd.splat(rates[i]) };
                    for j in 0..N {
                        let total = adds_up.then_some(&mut totals[i][j]);
                        update(simd, &mut stored_thetas[i][j], total, errors[i], simd.mul(rate, stored_traces[i][j]));
                    }
                });
            }
        }
    }
}
