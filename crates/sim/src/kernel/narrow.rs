//! Rank-one updates on a few vectors of features, with a trace or weights. The iterates and traces of
//! several replicas stay in registers, and take turns to hide the latency of a step.

use std::ops::Range;

use super::edges::{DenseRows, Edges, Form, Recall, Scales};
use super::pass::{alternate, update};
use super::{Batch, Kernel, LEAST_WIDTH, by_lane};
use crate::job::Job;
use crate::memory::{Column, Iterates, load_unchecked};
use crate::random::{LANES, Walker};
use crate::step_sizes::Stretch;
use surestep_sa::source::RankOneChain;
use surestep_simd::{Aligned, Arithmetic, Bits, Isa, LINE, Vectorised, unrolled, vectors};

/// The most vectors that a row may fill.
pub(super) const MOST_VECTORS: usize = 4;

/// The most replicas in registers together.
const MOST_GROUPED: usize = 6;

/// The replicas in registers together, with rows of this many vectors.
const fn group_size(vectors: usize, registers: usize) -> usize {
    let size = match (registers / 2 + 2) / (2 * vectors) {
        ..2 => 2,
        size @ ..=4 => size,
        5 => 4,
        _ => MOST_GROUPED,
    };
    assert!(LANES.is_multiple_of(size));
    size
}

pub(super) fn takes(recall: Recall) -> bool {
    !matches!(recall, Recall::Truncated(_))
}

pub(super) struct Narrow<'a> {
    job: &'a Job<'a>,
    rows: DenseRows,
    /// Each residual is divided among the lanes of a vector.
    edges: Edges<'a>,
    decay: f64,
    /// The coefficient of the row that leaves a sliding trace.
    oldest: f64,
}

impl<'a> Narrow<'a> {
    pub(super) fn new(job: &'a Job<'a>, chain: &'a RankOneChain) -> Self {
        let width = job.plan.instructions.width();
        let (rows, edges) = DenseRows::with_edges(
            job,
            chain,
            Form {
                unit: width,
                shares: width,
                regressors: false,
            },
        );
        let decay = chain.trace().decay();
        let oldest = decay.powi(edges.recall.length().unwrap_or(1) as i32);
        Self {
            job,
            rows,
            edges,
            decay,
            oldest,
        }
    }
}

impl Kernel for Narrow<'_> {
    fn batch_size(&self) -> usize {
        LANES
    }

    fn start(&self, replicas: Range<usize>) -> Box<dyn Batch + '_> {
        let runs = self.job.schedules() * LANES;
        Box::new(Replicas {
            kernel: self,
            walker: self.edges.walker(replicas),
            iterates: by_lane::iterates(self.job, self.rows.padded),
            traces: Aligned::zeros(runs * self.rows.padded),
            factors: vec![0.0; runs],
            past: vec![0; runs * self.edges.recall.length().unwrap_or(1)],
        })
    }
}

struct Replicas<'a> {
    kernel: &'a Narrow<'a>,
    walker: Walker<'a>,
    iterates: Iterates,
    /// Each run's last direction.
    traces: Aligned,
    /// What that is multiplied by before the next row is added, unless the trace slides.
    factors: Vec<f64>,
    /// For each group, a ring of the rows in the sliding trace.
    past: Vec<u32>,
}

impl Replicas<'_> {
    fn take_steps<const SLIDING: bool>(&mut self, stretch: Stretch<'_>) {
        let instructions = self.kernel.job.plan.instructions;
        match self.kernel.rows.padded / instructions.width() {
            1 => instructions.run(Steps::<1, SLIDING>(self, stretch)),
            2 => instructions.run(Steps::<2, SLIDING>(self, stretch)),
            3 => instructions.run(Steps::<3, SLIDING>(self, stretch)),
            _ => instructions.run(Steps::<MOST_VECTORS, SLIDING>(self, stretch)),
        }
    }
}

impl Batch for Replicas<'_> {
    fn advance(&mut self, stretch: Stretch<'_>) {
        self.walker
            .walk(self.kernel.job.plan.instructions, stretch.len);
        match self.kernel.edges.recall {
            Recall::Sliding(_) => self.take_steps::<true>(stretch),
            _ => self.take_steps::<false>(stretch),
        }
    }

    #[inline(always)]
    fn read(&self, replica: usize, schedule: usize, average_over: Option<u64>, out: Column<'_>) {
        let place = by_lane::place(self.kernel.rows.padded, replica, schedule);
        self.iterates.read(place, average_over, out);
    }

    fn output_error(&self) -> Option<super::Scorer<'_>> {
        Some(self.kernel.edges.scorer(self.kernel.job, &self.walker))
    }

    fn flush_negligible(&mut self) {
        self.iterates.flush_negligible();
        self.traces.flush_negligible();
    }
}

/// A stretch on rows of `N` vectors. A `SLIDING` trace subtracts its oldest row, and the rounding of
/// that decays with it. Any other may have weights and restarts, or overlapping rows.
struct Steps<'a, 'b, const N: usize, const SLIDING: bool>(&'a mut Replicas<'b>, Stretch<'a>);

impl<const N: usize, const SLIDING: bool> Vectorised for Steps<'_, '_, N, SLIDING> {
    #[inline(always)]
    fn run<S: Isa>(self, simd: S) {
        if const { S::WIDTH < LEAST_WIDTH } {
            return;
        }
        let Steps(
            Replicas {
                kernel,
                walker,
                iterates,
                traces,
                factors,
                past,
            },
            stretch,
        ) = self;
        let (Narrow { rows, edges, .. }, zero) = (*kernel, simd.splat(0.0));
        assert_eq!(rows.padded, N * S::WIDTH);
        let (size, length) = (
            const { group_size(N, S::REGISTER_COUNT) },
            edges.recall.length().unwrap_or(1),
        );
        let (values, table, path) = (&*rows.values, edges.table(), &walker.path()[..stretch.len]);
        let (discount, decay, oldest) = (
            simd.splat(edges.discount),
            simd.splat(kernel.decay),
            simd.splat(kernel.oldest),
        );
        let (scales, mask) = (&*edges.scales, simd.load(&rows.mask, (N - 1) * S::WIDTH));
        let (thetas, totals) = iterates.split::<S::f64s>();
        let (thetas, totals) = (thetas.as_chunks_mut::<N>().0, totals.as_chunks_mut::<N>().0);
        let traces = vectors::<S::f64s>(traces).as_chunks_mut::<N>().0;
        for schedule in 0..kernel.job.schedules() {
            for first in (0..walker.replicas().min(LANES)).step_by(size) {
                let run = schedule * LANES + first;
                let (stored, totals) = (&mut thetas[run..][..size], &mut totals[run..][..size]);
                let (kept, factors) = (&mut traces[run..][..size], &mut factors[run..][..size]);
                let (mut thetas, mut traces) =
                    ([[zero; N]; MOST_GROUPED], [[zero; N]; MOST_GROUPED]);
                thetas[..size].copy_from_slice(stored);
                traces[..size].copy_from_slice(kept);
                let past = &mut past[run * length..][..size * length];
                let (mut last_size, mut rates) = (zero, [0.0; MOST_GROUPED]);
                let (mut errors, mut slot) = (
                    [zero; MOST_GROUPED],
                    (stretch.done % length as u64) as usize * size,
                );
                alternate(
                    &stretch,
                    #[inline(always)]
                    |index, even| {
                        // SAFETY: the index is within the stretch, the schedule exists, and the slot
                        // is within the ring.
                        let (outcomes, step_size, ring) = unsafe {
                            (
                                &path.get_unchecked(index)[first..][..size],
                                stretch.load::<f64>(index, schedule),
                                past.get_unchecked_mut(slot..slot + size),
                            )
                        };
                        unrolled!(i < group_size(N, S::REGISTER_COUNT) => {
                            let (theta, trace) = (&mut thetas[i], &mut traces[i]);
                            // SAFETY: the outcome is this table's, and its rows are `N` vectors long.
                            let (datum, mut row, next) = unsafe {
                                let datum = table.datum(outcomes[i]);
                                (datum, load::<S, N>(values, datum.row), load::<S, N>(values, datum.next))
                            };
                            // The rate goes with the direction, as the error is what a step waits for.
                            let rate = if SLIDING { last_size } else { simd.splat(rates[i]) };
                            let mut parts = [simd.splat(datum.residual); 2];
                            for j in 0..N {
                                update(simd, &mut theta[j], even.then_some(&mut totals[i][j]), errors[i], simd.mul(rate, trace[j]));
                                let regressor = simd.sub_product(discount, next[j], row[j]);
                                parts[j % 2] = match j {
                                    1 => simd.mul(regressor, theta[j]),
                                    3 => simd.add_product(regressor, theta[j], parts[1]),
                                    _ => simd.sub_product(regressor, theta[j], parts[0]),
                                };
                            }
                            errors[i] = simd.spread_sum(if N > 1 { simd.sub(parts[0], parts[1]) } else { parts[0] });
                            if SLIDING {
                                // SAFETY: the ring holds addresses of rows.
                                let leaving = unsafe { load::<S, N>(values, std::mem::replace(&mut ring[i], datum.row)) };
                                for j in 0..N {
                                    trace[j] = simd.sub_product(oldest, leaving[j], simd.add_product(decay, trace[j], row[j]));
                                }
                            } else {
                                // A recording's next windows follow this one.
                                simd.prefetch(values.as_ptr().wrapping_add(datum.row as usize + (N + 1) * LINE));
                                // SAFETY: the outcome is this table's.
                                let &Scales { weight, factor } = if scales.is_empty() { &Scales::PLAIN } else { unsafe { outcomes[i].of(scales) } };
                                let factor = simd.splat(std::mem::replace(&mut factors[i], factor));
                                row[N - 1] = simd.and(row[N - 1], mask);
                                for j in 0..N {
                                    trace[j] = simd.add_product(factor, trace[j], row[j]);
                                }
                                rates[i] = step_size * weight;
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
                stored.copy_from_slice(&thetas[..size]);
                kept.copy_from_slice(&traces[..size]);
                let even = stretch.is_even(stretch.len - 1);
                unrolled!(i < group_size(N, S::REGISTER_COUNT) => {
                    let rate = if SLIDING { last_size } else { simd.splat(rates[i]) };
                    for j in 0..N {
                        update(simd, &mut stored[i][j], even.then_some(&mut totals[i][j]), errors[i], simd.mul(rate, kept[i][j]));
                    }
                });
            }
        }
    }
}

/// # Safety
/// `N` vectors follow the address.
#[inline(always)]
unsafe fn load<S: Isa, const N: usize>(values: &[f64], address: u32) -> [S::f64s; N] {
    let mut row = [bytemuck::Zeroable::zeroed(); N];
    for (j, vector) in row.iter_mut().enumerate() {
        // SAFETY: the caller vouches for the range.
        *vector = unsafe { load_unchecked(values, address as usize + j * S::WIDTH) };
    }
    row
}
