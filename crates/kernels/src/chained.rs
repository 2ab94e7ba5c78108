//! TD(0) on many dense features, with one inner product a step and no pass for the average.
//!
//! A step usually starts from the row that the last one looked ahead to. The value of that row is
//! known from then, and has since moved by the gain times `ψ(x)ᵀψ(y)`, which is kept by edge.
//!
//! The average is `θ_n − lag/n`, where `lag = Σ (k − 1)·gain_k·ψ(x_k)`. A run adds each
//! `(k − 1)·gain_k` to its row's coefficient in a table, and the rows are seldom summed.

use std::ops::Range;

use surestep_sa::source::RankOneChain;
use surestep_simd::{
    Aligned, Arithmetic, InMemory, Isa, LINE, Single, Vectorised, as_vectors, unrolled, vectors,
};

use crate::arrangement::Arrangement;
use crate::batch::{BATCH_ROOM, Batch, LEAST_WIDTH, StepKernel, walker_batch_size};
use crate::dense_edges::{AHEAD, DenseEdges, DenseStep, Second};
use crate::edges::Datum;
use crate::job::Job;
use crate::job::Plan;
use crate::memory::Column;
use crate::output::Scorer;
use crate::step_sizes::Stretch;
use surestep_draws::Walker;

/// The fewest vectors in a row.
const LEAST_VECTORS: usize = 5;

/// The most vectors of a `θ` that stays in registers.
const MOST_RESIDENT: usize = 12;

/// The most rows, each of which has a coefficient in every run's table.
const MOST_ROWS: usize = 1 << 14;

/// The most replicas that take turns.
const MOST_GROUPED: usize = 4;

/// The steps between two sums of the rows. A coefficient grows with its row's mean error, and only
/// the sum over rows cancels that, so on a long run its rounding would swamp the average.
const SUM_EVERY: u64 = 1 << 20;

/// The `f64` of feature rows that are summed for every run before the next are read.
const SUMMED_TOGETHER: usize = 1 << 11;

/// Whether this kernel can run the chain, and its tables save more than their sum costs.
pub(crate) fn takes(chain: &RankOneChain, plan: &Plan<'_>, width: usize) -> bool {
    let rows = chain.features().rows();
    let is_td0 = chain.discount() > 0.0 && chain.trace().is_none();
    let is_long =
        width >= LEAST_WIDTH && chain.features().dimension().div_ceil(width) >= LEAST_VECTORS;
    let tables_pay = rows <= MOST_ROWS
        && 2 * rows as u64 <= plan.steps
        && rows * plan.schedules.len() <= BATCH_ROOM;
    is_td0 && is_long && tables_pay
}

/// The replicas that take turns, with rows of this many vectors.
const fn group_size(vectors: usize, registers: usize) -> usize {
    match (registers * 3 / 4) / vectors {
        _ if vectors > MOST_RESIDENT => MOST_GROUPED,
        ..2 => 2,
        size @ ..MOST_GROUPED => size,
        _ => MOST_GROUPED,
    }
}

pub(crate) struct Chained<'a> {
    job: &'a Job<'a>,
    edges: DenseEdges<'a>,
    /// The feature rows, with the row of zeros before them.
    rows: usize,
    /// The vectors in a row.
    vectors: usize,
}

impl<'a> Chained<'a> {
    pub(crate) fn new(job: &'a Job<'a>, chain: &'a RankOneChain) -> Self {
        let edges = DenseEdges::new(job, chain, Second::NextFeatures, 1.0).with_overlaps();
        Self {
            job,
            rows: chain.features().rows() + 1,
            vectors: edges.padded() / job.plan.instructions.width(),
            edges,
        }
    }
}

impl StepKernel for Chained<'_> {
    fn batch_size(&self) -> usize {
        walker_batch_size(self.job.schedules() * (self.edges.padded() + self.rows))
    }

    fn longest_stretch(&self) -> usize {
        1024
    }

    fn start(&self, replicas: Range<usize>) -> Box<dyn Batch + '_> {
        let group = group_size(self.vectors, self.job.plan.instructions.registers());
        let arrangement = Arrangement {
            lanes: 1,
            length: self.edges.padded(),
            replicas: replicas.len().next_multiple_of(group),
            blocks: self.job.schedules(),
        };
        let runs = arrangement.replicas * arrangement.blocks;
        let mut thetas = Aligned::zeros(runs * arrangement.length);
        for theta in thetas.chunks_mut(arrangement.length) {
            theta[..self.job.dimension()].copy_from_slice(&self.job.initial_error());
        }
        Box::new(Replicas {
            kernel: self,
            walker: self.edges.edges.walker(replicas),
            arrangement,
            thetas,
            known: vec![Known::default(); runs],
            coefficients: vec![0.0; runs * self.rows],
            lags: Aligned::zeros(runs * arrangement.length),
        })
    }
}

/// A row's address, and its inner product with `θ̃`. The address 0 holds zeros, so the default is true.
#[derive(Clone, Copy, Default)]
struct Known {
    row: u32,
    value: f64,
}

struct Replicas<'a> {
    kernel: &'a Chained<'a>,
    walker: Walker<'a>,
    arrangement: Arrangement,
    thetas: Aligned,
    known: Vec<Known>,
    /// By run and by row, the part of the lag that has not been summed.
    coefficients: Vec<f64>,
    /// The part that has, laid out as the iterates are.
    lags: Aligned,
}

impl Batch for Replicas<'_> {
    fn advance(&mut self, stretch: Stretch<'_>) {
        let instructions = self.kernel.job.plan.instructions;
        self.walker.walk(stretch.len);
        if stretch.done > 0 && stretch.done.is_multiple_of(SUM_EVERY) {
            self.complete_averages();
        }
        macro_rules! by_vectors {
            ($($count:literal)*) => {
                match self.kernel.vectors {
                    $($count => instructions.run(Steps::<$count>(self, stretch)),)*
                    _ => instructions.run(Steps::<{ MOST_RESIDENT + 1 }>(self, stretch)),
                }
            };
        }
        by_vectors!(5 6 7 8 9 10 11 12);
    }

    fn complete_averages(&mut self) {
        self.kernel.job.plan.instructions.run(SumRows(self));
        self.coefficients.fill(0.0);
    }

    fn read(&self, replica: usize, schedule: usize, average_over: Option<u64>, out: Column<'_>) {
        let first = self.arrangement.place(replica, schedule).first;
        let theta = &self.thetas[first..];
        match average_over {
            None => out.fill(|j| theta[j]),
            Some(steps) => out.fill(|j| theta[j] - self.lags[first + j] / steps as f64),
        }
    }

    fn squared_errors(&self, out: &mut [f64]) -> bool {
        let job = self.kernel.job;
        self.arrangement
            .squared_norms(job.plan.instructions, &self.thetas, job.schedules(), out);
        true
    }

    fn output_error(&self) -> Option<Scorer<'_>> {
        Some(self.kernel.edges.edges.scorer(&self.walker))
    }

    fn flush_negligible(&mut self) {
        self.thetas.flush_negligible();
    }
}

/// Adds each row, times its coefficient, to every run's lag.
struct SumRows<'a, 'b>(&'a mut Replicas<'b>);

impl Vectorised for SumRows<'_, '_> {
    #[inline(always)]
    fn run<S: Isa>(self, simd: S) {
        let Replicas {
            kernel,
            coefficients,
            lags,
            ..
        } = self.0;
        let count = kernel.vectors;
        let together = (SUMMED_TOGETHER / kernel.edges.padded()).max(16);
        let rows = as_vectors::<S::f64s>(kernel.edges.values()).chunks(together * count);
        for (index, rows) in rows.enumerate() {
            let lags = vectors::<S::f64s>(lags).chunks_exact_mut(count);
            for (lag, coefficients) in lags.zip(coefficients.chunks_exact(kernel.rows)) {
                let coefficients = &coefficients[index * together..];
                let (whole, rest) = lag.as_chunks_mut::<4>();
                for (part, sums) in whole.iter_mut().enumerate() {
                    add_rows(simd, sums, &rows[4 * part..], count, coefficients);
                }
                for (j, sum) in (count / 4 * 4..).zip(rest) {
                    add_rows(
                        simd,
                        std::array::from_mut(sum),
                        &rows[j..],
                        count,
                        coefficients,
                    );
                }
            }
        }
    }
}

/// Adds the first `N` vectors of each row, times its coefficient. Rows start `stride` apart.
#[inline(always)]
fn add_rows<S: Isa, const N: usize>(
    simd: S,
    out: &mut [S::f64s; N],
    rows: &[S::f64s],
    stride: usize,
    coefficients: &[f64],
) {
    let mut sums = *out;
    for (row, &coefficient) in rows.chunks(stride).zip(coefficients) {
        for (sum, &entries) in sums.iter_mut().zip(&row[..N]) {
            *sum = simd.add_product(simd.splat(coefficient), entries, *sum);
        }
    }
    *out = sums;
}

/// A stretch on rows of `N` vectors. Past [`MOST_RESIDENT`] it stands for any number.
struct Steps<'a, 'b, const N: usize>(&'a mut Replicas<'b>, Stretch<'a>);

impl<const N: usize> Vectorised for Steps<'_, '_, N> {
    #[inline(always)]
    fn run<S: Isa>(self, simd: S) {
        if const { S::WIDTH < LEAST_WIDTH } {
            return;
        }
        let Steps(batch, stretch) = self;
        let kernel = batch.kernel;
        let is_resident = N <= MOST_RESIDENT;
        let size = const { group_size(N, S::REGISTER_COUNT) };
        let count = if is_resident { N } else { kernel.vectors };
        let zero = simd.splat(0.0);
        let scalar = Single(simd);
        for run in (0..batch.known.len()).step_by(size) {
            let schedule = run / batch.arrangement.replicas;
            let first = run % batch.arrangement.replicas;
            let path = kernel
                .edges
                .path::<S::f64s>(&batch.walker, first, size, count);
            let stored = &mut vectors::<S::f64s>(&mut batch.thetas)[run * count..][..size * count];
            let known = &mut batch.known[run..][..size];
            let coefficients = &mut batch.coefficients[run * kernel.rows..][..size * kernel.rows];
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
            let mut gains = [zero; MOST_GROUPED];
            let mut directions = [path.get(0, 0).features; MOST_GROUPED];

            for index in 0..stretch.len {
                step_size.set(stretch.sizes(index)[schedule]);
                steps_before.set(stretch.steps_before(index));
                unrolled!(i < group_size(N, S::REGISTER_COUNT) => {
                    let theta = if is_resident { &mut resident[i][..] } else { &mut stored[i * count..][..count] };
                    path.prefetch_record(simd, index, i);
                    // The processor fetches the lines between, and loads are scarce.
                    let coming = path.get(index + AHEAD, i).second.as_ptr().cast::<f64>();
                    for pair in 0..(count * S::WIDTH).div_ceil(2 * LINE) {
                        simd.prefetch(coming.wrapping_add(2 * pair * LINE));
                    }

                    let DenseStep { features, second: next_features, record } = path.get(index, i);
                    let Datum { row, next, .. } = record.datum;
                    let direction = std::mem::replace(&mut directions[i], features);
                    let ahead = pass(simd, theta, gains[i], direction, next_features);
                    simd.finish(ahead);
                    if std::mem::replace(&mut known_rows[i], next) != row {
                        values[i].set(value(simd, theta, features));
                    }
                    let rate = step_size.get() * record.weight;
                    let rest = simd.splat(rate * (record.datum.residual - values[i].get()));
                    gains[i] = simd.add_product(ahead, simd.splat(rate * discount.get()), rest);
                    let gain = first_lane::<S>(gains[i]);
                    values[i].set(scalar.add_product(gain, record.coupling, first_lane::<S>(ahead)));
                    let coefficient = &mut coefficients[i * kernel.rows + row as usize / (count * S::WIDTH)];
                    *coefficient = scalar.add_product(steps_before.get(), gain, *coefficient);
                });
            }

            if is_resident {
                stored.copy_from_slice(resident[..size].as_flattened());
            }
            unrolled!(i < group_size(N, S::REGISTER_COUNT) => {
                known[i] = Known { row: known_rows[i], value: values[i].get() };
                pass(simd, &mut stored[i * count..][..count], gains[i], directions[i], directions[i]);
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

/// Adds `gain·direction` to `theta`, and returns its inner product with `row` in every lane.
#[inline(always)]
fn pass<S: Isa>(
    simd: S,
    theta: &mut [S::f64s],
    gain: S::f64s,
    direction: &[S::f64s],
    row: &[S::f64s],
) -> S::f64s {
    let direction = &direction[..theta.len()];
    let row = &row[..theta.len()];
    // Three chains of products shorten their latency.
    let mut parts = [gain; 3];
    for (j, part) in parts.iter_mut().enumerate() {
        theta[j] = simd.add_product(gain, direction[j], theta[j]);
        *part = simd.mul(theta[j], row[j]);
    }
    for j in parts.len()..theta.len() {
        theta[j] = simd.add_product(gain, direction[j], theta[j]);
        parts = [
            parts[1],
            parts[2],
            simd.add_product(theta[j], row[j], parts[0]),
        ];
    }
    simd.spread_sum(simd.add(simd.add(parts[0], parts[1]), parts[2]))
}

#[inline(always)]
fn first_lane<S: Isa>(vector: S::f64s) -> f64 {
    bytemuck::cast_slice(&[vector])[0]
}
