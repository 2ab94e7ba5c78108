//! TD(0) on several vectors of features, with one inner product a step.
//!
//! A step usually starts from the row that the last one looked ahead to. The value of that row is
//! known from then, and has since moved by the gain times `ψ(x)ᵀψ(y)`, which is kept by edge. The
//! average comes from [`Lags`], so a step only reads two rows and `θ`.

use std::ops::Range;

use super::edges::{DenseRows, Edges, Form};
use super::lags::Lags;
use super::{Batch, Kernel, LEAST_WIDTH, walker_batch_size};
use crate::job::Job;
use crate::memory::{Column, Place, load_unchecked};
use crate::random::{Datum, LOOKAHEAD, Outcome, Step, Walker};
use crate::step_sizes::Stretch;
use surestep_sa::source::RankOneChain;
use surestep_simd::{
    Aligned, Arithmetic, Isa, LINE, Single, Vectorised, halves, unrolled, vectors,
};

/// The most rows, each of which has an entry in every run's [`Lags`].
pub(super) const MOST_LAGGED: usize = 1 << 14;

/// The most vectors of `θ` that stay in registers.
const MOST_RESIDENT: usize = 12;

/// The most replicas that take turns.
const MOST_GROUPED: usize = 4;

/// How many steps ahead a row is fetched.
const AHEAD: usize = 3;

/// The least vectors of a row: one for each chain of products.
pub(super) const LEAST_VECTORS: usize = 3;

/// The replicas that take turns, with rows of this many vectors.
const fn group_size(vectors: usize, registers: usize) -> usize {
    match (registers * 3 / 4) / vectors {
        _ if vectors > MOST_RESIDENT => MOST_GROUPED,
        ..2 => 2,
        size @ ..MOST_GROUPED => size,
        _ => MOST_GROUPED,
    }
}

/// What a step needs of its edge, in half a cache line.
#[repr(C, align(32))]
struct Record {
    /// The addresses of the row, and of the one that it looks ahead to.
    rows: [u32; 2],
    residual: f64,
    /// The inner product of the two.
    overlap: f64,
    weight: f64,
}

pub(super) struct Chained<'a> {
    job: &'a Job<'a>,
    rows: DenseRows,
    edges: Edges<'a>,
    /// By outcome.
    records: Vec<Record>,
}

impl<'a> Chained<'a> {
    pub(super) fn new(job: &'a Job<'a>, chain: &'a RankOneChain) -> Self {
        let form = Form {
            unit: job.plan.instructions.width(),
            shares: 1,
            regressors: false,
        };
        let (rows, edges) = DenseRows::with_edges(job, chain, form);
        let at = |address: u32| &rows.values[address as usize..][..rows.padded];
        let weights = edges.by_outcome(|edge| chain.edges()[edge].weight);
        let record = |(datum, weight): (&Datum, f64)| Record {
            rows: [datum.row, datum.next],
            residual: datum.residual,
            overlap: surestep_linalg::dot(at(datum.row), at(datum.next)),
            weight,
        };
        let records = edges
            .table()
            .entries()
            .iter()
            .zip(weights)
            .map(record)
            .collect();
        Self {
            job,
            rows,
            edges,
            records,
        }
    }

    fn vectors(&self) -> usize {
        self.rows.padded / self.job.plan.instructions.width()
    }
}

impl Kernel for Chained<'_> {
    fn batch_size(&self) -> usize {
        walker_batch_size(self.job.schedules() * (self.rows.padded + self.rows.count()))
    }

    fn longest_stretch(&self) -> usize {
        1024
    }

    fn start(&self, replicas: Range<usize>) -> Box<dyn Batch + '_> {
        let group = group_size(self.vectors(), self.job.plan.instructions.registers());
        let per_schedule = replicas.len().next_multiple_of(group);
        let runs = per_schedule * self.job.schedules();
        let mut thetas = Aligned::zeros(runs * self.rows.padded);
        for theta in thetas.chunks_mut(self.rows.padded) {
            theta[..self.job.dimension()].copy_from_slice(&self.job.initial_error);
        }
        Box::new(Replicas {
            kernel: self,
            walker: self.edges.walker(replicas),
            per_schedule,
            thetas,
            known: vec![Known::default(); runs],
            lags: Lags::new(&self.rows, runs, group),
        })
    }
}

/// A row, and its inner product with `θ̃`. The address 0 holds zeros, so the default is true.
#[derive(Clone, Copy, Default)]
struct Known {
    row: u32,
    value: f64,
}

struct Replicas<'a> {
    kernel: &'a Chained<'a>,
    walker: Walker<'a>,
    /// The runs of one schedule, with the spares that fill up the last group.
    per_schedule: usize,
    thetas: Aligned,
    known: Vec<Known>,
    lags: Lags<'a>,
}

impl Replicas<'_> {
    fn take_steps<const WEIGHTED: bool>(&mut self, stretch: Stretch<'_>) {
        let instructions = self.kernel.job.plan.instructions;
        macro_rules! by_vectors {
            ($($count:literal)*) => {
                match self.kernel.vectors() {
                    $($count => instructions.run(Steps::<$count, WEIGHTED>(self, stretch)),)*
                    _ => instructions.run(Steps::<{ MOST_RESIDENT + 1 }, WEIGHTED>(self, stretch)),
                }
            };
        }
        by_vectors!(3 4 5 6 7 8 9 10 11 12);
    }
}

impl Batch for Replicas<'_> {
    fn advance(&mut self, stretch: Stretch<'_>) {
        let instructions = self.kernel.job.plan.instructions;
        self.walker.walk(instructions, stretch.len);
        self.lags.fold_if_due(instructions, stretch.done);
        if self.kernel.edges.scales.is_empty() {
            self.take_steps::<false>(stretch);
        } else {
            self.take_steps::<true>(stretch);
        }
    }

    fn finish(&mut self) {
        self.lags.fold(self.kernel.job.plan.instructions);
    }

    #[inline(always)]
    fn read(&self, replica: usize, schedule: usize, average_over: Option<u64>, out: Column<'_>) {
        let run = schedule * self.per_schedule + replica;
        let place = Place {
            first: run * self.kernel.rows.padded,
            stride: 1,
        };
        self.lags
            .read(run, (&self.thetas, place), average_over, out);
    }

    fn output_error(&self) -> Option<super::Scorer<'_>> {
        Some(self.kernel.edges.scorer(self.kernel.job, &self.walker))
    }

    fn flush_negligible(&mut self) {
        self.thetas.flush_negligible();
    }
}

/// A stretch on rows of `N` vectors. Past [`MOST_RESIDENT`] it stands for any number.
struct Steps<'a, 'b, const N: usize, const WEIGHTED: bool>(&'a mut Replicas<'b>, Stretch<'a>);

impl<const N: usize, const WEIGHTED: bool> Vectorised for Steps<'_, '_, N, WEIGHTED> {
    #[inline(always)]
    fn run<S: Isa>(self, simd: S) {
        if const { S::WIDTH < LEAST_WIDTH } {
            return;
        }
        let Steps(batch, stretch) = self;
        let Chained {
            rows,
            edges,
            records,
            ..
        } = batch.kernel;
        let (resident, size, zero) = (
            N <= MOST_RESIDENT,
            const { group_size(N, S::REGISTER_COUNT) },
            simd.splat(0.0),
        );
        let count = if resident { N } else { rows.padded / S::WIDTH };
        assert_eq!(rows.padded, count * S::WIDTH);
        let (values, records, path) = (
            &*rows.values,
            records.as_slice(),
            batch.walker.path_and_beyond(),
        );
        for run in (0..batch.known.len()).step_by(size) {
            let (schedule, first) = (run / batch.per_schedule, run % batch.per_schedule);
            assert!(first + size <= path[0].len());
            let stored = &mut vectors::<S::f64s>(&mut batch.thetas)[run * count..][..size * count];
            let (kept, lags) = (
                &mut batch.known[run..][..size],
                batch.lags.tables(run..run + size),
            );
            let mut thetas = [[zero; N]; MOST_GROUPED];
            if resident {
                thetas[..size].as_flattened_mut().copy_from_slice(stored);
            }
            // The step's size, that times the discount, its index, and each replica's known value. They would
            // crowd the iterates out of the registers, so the compiler is kept from seeing them.
            let mut scalars = [0.0; 3 + MOST_GROUPED];
            // Each replica's direction, and the row whose value is known.
            let (mut gains, mut addresses) = ([zero; MOST_GROUPED], [[0; 2]; MOST_GROUPED]);
            for (i, known) in kept.iter().enumerate() {
                (addresses[i][1], scalars[3 + i]) = (known.row, known.value);
            }
            let at = scalars.as_mut_ptr();
            let lanes = path
                .as_ptr()
                .cast::<Outcome>()
                .wrapping_add(first)
                .cast::<Step>();
            for index in 0..stretch.len {
                // SAFETY: the index is within the stretch, and the schedule exists.
                unsafe {
                    let step_size: f64 = stretch.load(index, schedule);
                    at.write_volatile(step_size);
                    at.add(1).write_volatile(step_size * edges.discount);
                    at.add(2)
                        .write_volatile((stretch.done as i64 + index as i64) as f64);
                }
                unrolled!(i < group_size(N, S::REGISTER_COUNT) => {
                    let theta = if resident { &mut thetas[i][..] } else { &mut stored[i * count..][..count] };
                    // SAFETY: the outcomes are this table's, and hold addresses of padded rows.
                    unsafe {
                        let record = |ahead: usize| (*lanes.add(index + ahead).cast::<Outcome>().add(i)).of(records);
                        let scalar = |k: usize| at.add(k).read_volatile();
                        simd.prefetch(record(LOOKAHEAD));
                        // The processor fetches the lines between, and loads are scarce.
                        let coming = values.as_ptr().add(record(AHEAD).rows[1] as usize);
                        for pair in 0..(count * S::WIDTH).div_ceil(2 * LINE) {
                            simd.prefetch(coming.add(2 * pair * LINE));
                        }
                        let record = record(0);
                        let [row, next] = halves(std::ptr::from_ref(record).cast());
                        let [direction, known] = std::mem::replace(&mut addresses[i], [row, next]);
                        let from = |address: u32| values.get_unchecked(address as usize..);
                        let ahead = pass(simd, theta, gains[i], from(direction), from(next));
                        simd.finish(ahead);
                        if row != known {
                            at.add(3 + i).write_volatile(value(simd, theta, from(row)));
                        }
                        let rate = |k: usize| if WEIGHTED { scalar(k) * record.weight } else { scalar(k) };
                        let rest = simd.splat(rate(0) * (record.residual - scalar(3 + i)));
                        gains[i] = simd.add_product(ahead, simd.splat(rate(1)), rest);
                        let (gain, one) = (first_lane::<S>(gains[i]), Single(simd));
                        at.add(3 + i).write_volatile(one.add_product(gain, record.overlap, first_lane::<S>(ahead)));
                        let lag = lags.get_unchecked_mut(i + size * (row as usize / (count * S::WIDTH)));
                        *lag = one.add_product(scalar(2), gain, *lag);
                    }
                });
            }
            if resident {
                stored.copy_from_slice(thetas[..size].as_flattened());
            }
            unrolled!(i < group_size(N, S::REGISTER_COUNT) => {
                kept[i] = Known { row: addresses[i][1], value: scalars[3 + i] };
                let row = &values[addresses[i][0] as usize..][..rows.padded];
                // SAFETY: the row is as long as the iterate.
                unsafe { pass(simd, &mut stored[i * count..][..count], gains[i], row, row) };
            });
        }
    }
}

/// The inner product of `theta` with the start of `row`.
///
/// # Safety
/// The row is at least as long.
#[inline(always)]
unsafe fn value<S: Isa>(simd: S, theta: &[S::f64s], row: &[f64]) -> f64 {
    let mut sum = simd.splat(0.0);
    for (j, &theta) in theta.iter().enumerate() {
        // SAFETY: as the caller vouches.
        sum = simd.add_product(theta, unsafe { load_unchecked(row, j * S::WIDTH) }, sum);
    }
    first_lane::<S>(simd.spread_sum(sum))
}

/// Adds `gain·direction` to `theta`, and returns its inner product with `row` in every lane.
///
/// # Safety
/// Both rows are at least as long as `theta`, which has [`LEAST_VECTORS`] or more.
#[inline(always)]
unsafe fn pass<S: Isa>(
    simd: S,
    theta: &mut [S::f64s],
    gain: S::f64s,
    direction: &[f64],
    row: &[f64],
) -> S::f64s {
    // Several chains of products shorten their latency.
    let mut parts = [gain; LEAST_VECTORS];
    macro_rules! entry {
        ($j:expr) => {{
            // SAFETY: as the caller vouches.
            let (theta, direction, row) = unsafe {
                (
                    theta.get_unchecked_mut($j),
                    load_unchecked(direction, $j * S::WIDTH),
                    load_unchecked(row, $j * S::WIDTH),
                )
            };
            *theta = simd.add_product(gain, direction, *theta);
            (*theta, row)
        }};
    }
    for (j, part) in parts.iter_mut().enumerate() {
        let (theta, row) = entry!(j);
        *part = simd.mul(theta, row);
    }
    for j in LEAST_VECTORS..theta.len() {
        let (theta, row) = entry!(j);
        parts = [parts[1], parts[2], simd.add_product(theta, row, parts[0])];
    }
    simd.spread_sum(simd.add(simd.add(parts[0], parts[1]), parts[2]))
}

#[inline(always)]
fn first_lane<S: Isa>(vector: S::f64s) -> f64 {
    bytemuck::cast_slice(&[vector])[0]
}
