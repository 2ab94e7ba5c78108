//! Rank-one updates on a few vectors of features. Four replicas share the shuffles that turn their
//! products into sums, and several such quads overlap to hide the latency.

use std::hint::black_box;
use std::ops::Range;

use super::edges::{DenseRows, Edges, Form, Recall, Scales};
use super::{Batch, Kernel, LEAST_WIDTH};
use crate::simulate::job::Job;
use crate::simulate::memory::{Aligned, Column, Iterates, LINE, Place, load_unchecked, vectors};
use crate::simulate::random::{LANES, Outcome, Table, Walker};
use crate::simulate::simd::{Arithmetic, Bits, Isa, Vectorised, four_times};
use crate::simulate::step_sizes::Stretch;
use crate::source::RankOneChain;

/// The most vectors that a row may fill.
pub(super) const MOST_VECTORS: usize = 4;

/// The most replicas whose iterates are in registers together.
const MOST_GROUPED: usize = 16;

/// The direction is the row itself.
const PLAIN: u8 = 0;
/// There are weights, overlapping rows or a full trace.
const SCALED: u8 = 1;
/// A truncated trace subtracts its oldest row. The rounding of that decays with the trace.
const SLIDING: u8 = 2;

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

    fn place(&self, replica: usize, schedule: usize) -> Place {
        Place {
            first: (schedule * LANES + replica) * self.rows.padded,
            stride: 1,
        }
    }
}

impl Kernel for Narrow<'_> {
    fn batch_size(&self) -> usize {
        LANES
    }

    fn longest_stretch(&self) -> usize {
        64
    }

    fn start(&self, replicas: Range<usize>) -> Box<dyn Batch + '_> {
        let runs = self.job.schedules() * LANES;
        let places = (0..runs).map(|run| self.place(run % LANES, run / LANES));
        Box::new(Replicas {
            kernel: self,
            walker: self.edges.walker(replicas),
            iterates: Iterates::new(runs * self.rows.padded, &self.job.initial_error, places),
            traces: Aligned::zeros(runs * self.rows.padded),
            past: vec![0; runs * self.edges.recall.length().unwrap_or(1)],
        })
    }
}

struct Replicas<'a> {
    kernel: &'a Narrow<'a>,
    walker: Walker<'a>,
    iterates: Iterates,
    traces: Aligned,
    /// For each schedule and group, a ring of the rows in the sliding trace.
    past: Vec<u32>,
}

impl Replicas<'_> {
    fn take_steps<const MODE: u8>(&mut self, stretch: Stretch<'_>) {
        let instructions = self.kernel.job.plan.instructions;
        let few = self.walker.replicas() <= 4;
        match self.kernel.rows.padded / instructions.width() {
            1 if few => instructions.run(Steps::<1, MODE, true>(self, stretch)),
            1 => instructions.run(Steps::<1, MODE, false>(self, stretch)),
            2 if !few && MODE == PLAIN => instructions.run(Steps::<2, PLAIN, false>(self, stretch)),
            2 => instructions.run(Steps::<2, MODE, true>(self, stretch)),
            3 => instructions.run(Steps::<3, MODE, true>(self, stretch)),
            _ => instructions.run(Steps::<MOST_VECTORS, MODE, true>(self, stretch)),
        }
    }
}

impl Batch for Replicas<'_> {
    fn advance(&mut self, stretch: Stretch<'_>) {
        let Narrow {
            job, rows, edges, ..
        } = self.kernel;
        self.walker.walk(job.plan.instructions, stretch.len);
        match edges.recall {
            Recall::Sliding(_) => self.take_steps::<SLIDING>(stretch),
            _ if edges.scales.is_empty() && !rows.overlap() => self.take_steps::<PLAIN>(stretch),
            _ => self.take_steps::<SCALED>(stretch),
        }
    }

    fn read(&self, replica: usize, schedule: usize, average_over: Option<u64>, out: Column<'_>) {
        self.iterates
            .read(self.kernel.place(replica, schedule), average_over, out);
    }

    fn flush_negligible(&mut self) {
        self.iterates.flush_negligible();
        self.traces.flush_negligible();
    }
}

/// A stretch on rows of `N` vectors, for `FOUR` replicas at a time or for as many as fit.
struct Steps<'a, 'b, const N: usize, const MODE: u8, const FOUR: bool>(
    &'a mut Replicas<'b>,
    Stretch<'a>,
);

impl<const N: usize, const MODE: u8, const FOUR: bool> Vectorised for Steps<'_, '_, N, MODE, FOUR> {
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
                past,
            },
            stretch,
        ) = self;
        assert_eq!(kernel.rows.padded, N * S::WIDTH);
        let (size, length) = (
            Group::<S, N, MODE, FOUR>::SIZE,
            kernel.edges.recall.length().unwrap_or(1),
        );
        let (thetas, totals) = iterates.split::<S::f64s>();
        let path = &walker.path()[..stretch.len];
        let scales = Some(&*kernel.edges.scales).filter(|scales| !scales.is_empty());
        for run in (0..kernel.job.schedules() * LANES).step_by(size) {
            let (schedule, first) = (run / LANES, run % LANES / size * size);
            if first >= walker.replicas() {
                continue;
            }
            let stored = &mut thetas.as_chunks_mut::<N>().0[run..][..size];
            let mut group = Group::<S, N, MODE, FOUR> {
                simd,
                values: &kernel.rows.values,
                again: black_box(&kernel.rows.values),
                table: kernel.edges.table(),
                scales: scales.unwrap_or(&[Scales {
                    weight: 1.0,
                    factor: 0.0,
                }]),
                scaled: scales.map_or(0, |_| usize::MAX),
                discount: simd.splat(kernel.edges.discount),
                decay: simd.splat(kernel.decay),
                oldest: simd.splat(kernel.oldest),
                mask: simd.load(&kernel.rows.mask, (N - 1) * S::WIDTH),
                thetas: [[simd.splat(0.0); N]; MOST_GROUPED],
                totals: &mut totals.as_chunks_mut().0[run..][..size],
                traces: [[simd.splat(0.0); N]; MOST_GROUPED],
            };
            let traces = &mut vectors(traces).as_chunks_mut().0[run..][..size];
            group.thetas[..size].copy_from_slice(stored);
            group.traces[..size].copy_from_slice(traces);
            let past = &mut past[run * length..][..size * length];
            let (mut index, mut slot) = (0, (stretch.done % length as u64) as usize * size);
            macro_rules! step {
                ($even:literal) => {
                    // SAFETY: the index is within the stretch, the schedule exists, and the
                    // outcomes are this table's.
                    unsafe {
                        let (outcomes, past) = (
                            &path[index][first..][..size],
                            past.get_unchecked_mut(slot..slot + size),
                        );
                        group.step::<$even>(outcomes, past, stretch.load(index, schedule));
                    }
                    (index, slot) = (
                        index + 1,
                        if slot + size < past.len() {
                            slot + size
                        } else {
                            0
                        },
                    );
                };
            }
            while index < stretch.len {
                if !stretch.is_even(index) {
                    step!(false);
                }
                if index < stretch.len {
                    step!(true);
                }
            }
            stored.copy_from_slice(&group.thetas[..size]);
            if MODE != PLAIN {
                traces.copy_from_slice(&group.traces[..size]);
            }
        }
    }
}

/// The replicas whose iterates and traces are in registers together, under one schedule.
struct Group<'a, S: Isa, const N: usize, const MODE: u8, const FOUR: bool> {
    simd: S,
    values: &'a [f64],
    /// The same, unknown to the compiler, so that it reads a row again and does not spill it.
    again: &'a [f64],
    table: Table<'a>,
    scales: &'a [Scales],
    /// A mask on an outcome's index, which is zero if all outcomes have the same scales.
    scaled: usize,
    discount: S::f64s,
    decay: S::f64s,
    oldest: S::f64s,
    mask: S::f64s,
    thetas: [[S::f64s; N]; MOST_GROUPED],
    totals: &'a mut [[S::f64s; N]],
    traces: [[S::f64s; N]; MOST_GROUPED],
}

impl<S: Isa, const N: usize, const MODE: u8, const FOUR: bool> Group<'_, S, N, MODE, FOUR> {
    /// As many as fill half the registers.
    const SIZE: usize = match S::REGISTER_COUNT / N / if MODE == PLAIN { 2 } else { 4 } {
        _ if FOUR => 4,
        MOST_GROUPED.. => MOST_GROUPED,
        8.. => 8,
        _ => 4,
    };

    /// It has no branch, or the compiler would put off the updates and spill their operands.
    ///
    /// # Safety
    /// The outcomes are the table's, and `past` holds addresses of rows.
    #[inline(always)]
    unsafe fn step<const EVEN: bool>(&mut self, outcomes: &[Outcome], past: &mut [u32], size: f64) {
        let (simd, size) = (self.simd, self.simd.splat(size));
        let (mut rows, mut gains) = ([(0, [size; N]); MOST_GROUPED], [[size; 4]; 4]);
        // Short rows wait in registers for their gain. Longer ones are read again once every quad's
        // sums are under way, so that the processor waits for those only once.
        macro_rules! end_step {
            ($quad:ident) => {
                four_times!(i => {
                    let lane = 4 * $quad + i;
                    // SAFETY: as the caller vouches.
                    unsafe { self.update::<EVEN>(lane, outcomes[lane], gains[$quad][i], rows[lane]) };
                })
            };
        }
        four_times!(quad => {
            if const { 4 * quad < Self::SIZE } {
                let mut errors = [size; 4];
                four_times!(i => {
                    let lane = 4 * quad + i;
                    // SAFETY: as the caller vouches.
                    (errors[i], rows[lane]) = unsafe { self.observe(lane, outcomes[lane], &mut past[lane]) };
                });
                gains[quad] = simd.spread_sums(errors, size);
                if const { N == 1 } {
                    end_step!(quad);
                }
            }
        });
        four_times!(quad => {
            if const { N > 1 && 4 * quad < Self::SIZE } {
                end_step!(quad);
            }
        });
    }

    /// Adds a step's row to the trace. Returns its error, divided among the lanes, and the row
    /// with its address.
    ///
    /// # Safety
    /// As for [`step`](Self::step).
    #[inline(always)]
    unsafe fn observe(
        &mut self,
        lane: usize,
        outcome: Outcome,
        past: &mut u32,
    ) -> (S::f64s, (u32, [S::f64s; N])) {
        // SAFETY: the rows at an outcome's addresses are `N` vectors long.
        let (datum, mut row, next) = unsafe {
            let datum = self.table.datum(outcome);
            (
                datum,
                load::<S, N>(self.values, datum.row),
                load::<S, N>(self.values, datum.next),
            )
        };
        let (simd, trace, mut error) = (
            self.simd,
            &mut self.traces[lane],
            self.simd.splat(datum.residual),
        );
        for j in 0..N {
            let regressor = simd.sub_product(self.discount, next[j], row[j]);
            error = simd.sub_product(regressor, self.thetas[lane][j], error);
        }
        if const { MODE == SCALED } {
            // A recording's next windows follow this one.
            simd.prefetch(
                self.values
                    .as_ptr()
                    .wrapping_add(datum.row as usize + (N + 1) * LINE),
            );
            row[N - 1] = simd.and(row[N - 1], self.mask);
            for j in 0..N {
                trace[j] = simd.add(trace[j], row[j]);
            }
        } else if const { MODE == SLIDING } {
            // SAFETY: as the caller vouches.
            let leaving = unsafe { load::<S, N>(self.values, std::mem::replace(past, datum.row)) };
            for j in 0..N {
                trace[j] = simd.sub_product(
                    self.oldest,
                    leaving[j],
                    simd.add_product(self.decay, trace[j], row[j]),
                );
            }
        }
        (error, (datum.row, row))
    }

    /// # Safety
    /// As for [`step`](Self::step), and the row is the outcome's.
    #[inline(always)]
    unsafe fn update<const EVEN: bool>(
        &mut self,
        lane: usize,
        outcome: Outcome,
        mut gain: S::f64s,
        (address, row): (u32, [S::f64s; N]),
    ) {
        let simd = self.simd;
        let direction = match MODE {
            PLAIN if N == 1 => row,
            // SAFETY: as the caller vouches.
            PLAIN => unsafe { load::<S, N>(self.again, address) },
            _ => self.traces[lane],
        };
        if const { MODE == SCALED } {
            // SAFETY: there are scales for each outcome, or the index is masked to 0.
            let scales = unsafe { self.scales.get_unchecked(outcome.index() & self.scaled) };
            gain = simd.mul(gain, simd.splat(scales.weight));
            for entries in &mut self.traces[lane] {
                *entries = simd.mul(*entries, simd.splat(scales.factor));
            }
        }
        let (theta, total) = (&mut self.thetas[lane], &mut self.totals[lane]);
        for j in 0..N {
            let before = theta[j];
            theta[j] = simd.add_product(gain, direction[j], before);
            if EVEN {
                total[j] = simd.add(simd.add(total[j], before), theta[j]);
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
