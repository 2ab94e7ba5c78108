//! Rank-one updates with no trace, on one or two vectors of features. Four replicas share the
//! shuffles that turn their products into sums, and several such quads take turns.

use std::ops::{Range, RangeInclusive};

use super::edges::{DenseRows, Edges, Form, Scales};
use super::pass::{alternate, update};
use super::tails::{self, Tails};
use super::{Batch, Kernel, LEAST_WIDTH, by_lane};
use crate::job::Job;
use crate::memory::{Column, Iterates, load_unchecked};
use crate::random::{Datum, LANES, Outcome, Table, Walker};
use crate::step_sizes::Stretch;
use surestep_sa::source::RankOneChain;
use surestep_simd::{Aligned, Arithmetic, Isa, Vectorised, unrolled};

/// The most vectors that a row may fill.
pub(super) const MOST_VECTORS: usize = 2;

/// Each edge's rows are written out while they fit in this many `f64`.
const MOST_WRITTEN: usize = 1 << 13;

/// The sizes of a residual by which a row can be multiplied and divided, far from any overflow.
const DIVISORS: RangeInclusive<f64> = 1e-50..=1e50;

/// Each edge has its own rows.
const WRITTEN: u8 = 0;
/// Rows are found through the edge's datum.
const PLAIN: u8 = 1;
/// Likewise, and there are weights.
const WEIGHTED: u8 = 2;
/// Each edge has its own rows, of one vector and a tail.
const TAILED: u8 = 3;

/// The most quads that take turns.
const MOST_QUADS: usize = 6;

/// The quads that take turns, with rows of this many vectors. Their iterates fill half the
/// registers, or three quarters where written rows need none.
const fn quads(vectors: usize, registers: usize, written: bool, alone: bool) -> usize {
    match (alone, written) {
        (true, _) => 1,
        (false, true) => registers * 3 / 16 / vectors,
        (false, false) => registers / 8 / vectors,
    }
}

pub(super) struct Quads<'a> {
    job: &'a Job<'a>,
    /// They do not overlap.
    rows: DenseRows,
    /// Each residual is divided among the lanes of a vector.
    edges: Edges<'a>,
    /// By outcome, `weight·residual·z` and then `−v/residual`. The error is then `1 + vᵀθ̃` on every
    /// edge, and a step loads nothing else.
    written: Option<Aligned>,
    /// By outcome, the tails of those, if they have any.
    tails: Option<Aligned>,
    /// The numbers in the whole vectors of a row.
    padded: usize,
}

impl<'a> Quads<'a> {
    pub(super) fn new(job: &'a Job<'a>, chain: &'a RankOneChain) -> Self {
        let width = job.plan.instructions.width();
        let form = Form {
            unit: width,
            shares: width,
            regressors: false,
        };
        let (rows, edges) = DenseRows::with_edges(job, chain, form);
        let (data, tailed) = (
            edges.table().entries(),
            tails::has_tail(job.dimension(), width),
        );
        let short = if tailed { width } else { rows.padded };
        let divisible = |datum: &Datum| DIVISORS.contains(&datum.residual.abs());
        let (mut written, mut tails, mut padded) = (None, None, rows.padded);
        if 2 * short * data.len() <= MOST_WRITTEN && data.iter().all(divisible) {
            let mut values = Aligned::zeros(2 * short * data.len());
            let mut ends = Aligned::zeros(width / 2 * data.len());
            for (index, edge) in edges.by_outcome(|edge| edge).into_iter().enumerate() {
                let (observation, residual) =
                    (chain.observation(edge), width as f64 * data[index].residual);
                let [mut z, mut v] = [(); 2].map(|()| vec![0.0; rows.padded]);
                observation
                    .features
                    .add_to(observation.weight * residual, &mut z);
                observation.add_regressor_to(-residual.recip(), &mut v);
                values[2 * short * index..][..2 * short]
                    .copy_from_slice(&[&z[..short], &v[..short]].concat());
                let pairs = v[short..]
                    .iter()
                    .zip(&z[short..])
                    .flat_map(|(v, z)| [*v, *z]);
                ends[width / 2 * index..][..width / 2]
                    .iter_mut()
                    .zip(pairs)
                    .for_each(|(end, entry)| *end = entry);
            }
            (written, tails, padded) = (Some(values), tailed.then_some(ends), short);
        }
        Self {
            job,
            rows,
            edges,
            written,
            tails,
            padded,
        }
    }
}

impl Kernel for Quads<'_> {
    fn batch_size(&self) -> usize {
        LANES
    }

    fn start(&self, replicas: Range<usize>) -> Box<dyn Batch + '_> {
        Box::new(Replicas {
            kernel: self,
            walker: self.edges.walker(replicas),
            iterates: by_lane::iterates(self.job, self.padded),
            tails: self.tails.as_ref().map(|_| Tails::new(self.job)),
        })
    }
}

struct Replicas<'a> {
    kernel: &'a Quads<'a>,
    walker: Walker<'a>,
    iterates: Iterates,
    tails: Option<Tails>,
}

impl Replicas<'_> {
    fn take_steps<const ROWS: u8>(&mut self, stretch: Stretch<'_>) {
        let instructions = self.kernel.job.plan.instructions;
        match (
            self.kernel.padded / instructions.width(),
            self.walker.replicas(),
        ) {
            (1, ..=4) => instructions.run(Steps::<1, ROWS, true>(self, stretch)),
            (1, _) => instructions.run(Steps::<1, ROWS, false>(self, stretch)),
            (_, ..=4) => instructions.run(Steps::<MOST_VECTORS, ROWS, true>(self, stretch)),
            _ => instructions.run(Steps::<MOST_VECTORS, ROWS, false>(self, stretch)),
        }
    }
}

impl Batch for Replicas<'_> {
    fn advance(&mut self, stretch: Stretch<'_>) {
        let Quads {
            job,
            edges,
            written,
            ..
        } = self.kernel;
        self.walker.walk(job.plan.instructions, stretch.len);
        match written {
            Some(_) if self.tails.is_some() => self.take_steps::<TAILED>(stretch),
            Some(_) => self.take_steps::<WRITTEN>(stretch),
            None if edges.scales.is_empty() => self.take_steps::<PLAIN>(stretch),
            None => self.take_steps::<WEIGHTED>(stretch),
        }
    }

    #[inline(always)]
    fn read(&self, replica: usize, schedule: usize, average_over: Option<u64>, out: Column<'_>) {
        let place = by_lane::place(self.kernel.padded, replica, schedule);
        let Some(tails) = &self.tails else {
            return self.iterates.read(place, average_over, out);
        };
        let (head, rest) = out.split_at(self.kernel.padded);
        self.iterates.read(place, average_over, head);
        tails.read(schedule * LANES + replica, average_over, rest);
    }

    fn output_error(&self) -> Option<super::Scorer<'_>> {
        Some(self.kernel.edges.scorer(self.kernel.job, &self.walker))
    }

    fn flush_negligible(&mut self) {
        self.iterates.flush_negligible();
        self.tails.iter_mut().for_each(Tails::flush_negligible);
    }
}

/// Where an outcome's rows of `N` vectors are.
#[derive(Clone, Copy)]
struct Rows<'a, S: Isa, const N: usize, const ROWS: u8> {
    simd: S,
    table: Table<'a>,
    values: &'a [f64],
    scales: &'a [Scales],
    written: &'a [[[S::f64s; N]; 2]],
    discount: S::f64s,
}

impl<S: Isa, const N: usize, const ROWS: u8> Rows<'_, S, N, ROWS> {
    /// Adds `gain·z` to `theta`.
    ///
    /// # Safety
    /// The outcome is the table's.
    #[inline(always)]
    unsafe fn update(
        self,
        outcome: Outcome,
        gain: S::f64s,
        theta: &mut [S::f64s; N],
        mut total: Option<&mut [S::f64s; N]>,
    ) {
        for (j, theta) in theta.iter_mut().enumerate() {
            // SAFETY: as the caller vouches.
            let direction = unsafe {
                if matches!(ROWS, WRITTEN | TAILED) {
                    outcome.of(self.written)[0][j]
                } else {
                    load_unchecked(
                        self.values,
                        self.table.entry(outcome).row as usize + j * S::WIDTH,
                    )
                }
            };
            update(
                self.simd,
                theta,
                total.as_mut().map(|total| &mut total[j]),
                gain,
                direction,
            );
        }
    }

    /// The weighted error, divided among the lanes. Written rows leave out its 1.
    ///
    /// # Safety
    /// The outcome is the table's.
    #[inline(always)]
    unsafe fn error(self, outcome: Outcome, theta: &[S::f64s; N]) -> S::f64s {
        let simd = self.simd;
        if matches!(ROWS, WRITTEN | TAILED) {
            // SAFETY: as the caller vouches.
            let [_, regressor] = unsafe { outcome.of(self.written) };
            let mut error = simd.mul(regressor[0], theta[0]);
            for j in 1..N {
                error = simd.add_product(regressor[j], theta[j], error);
            }
            return error;
        }
        // SAFETY: as the caller vouches.
        let datum = unsafe { self.table.datum(outcome) };
        let mut error = simd.splat(datum.residual);
        for (j, &theta) in theta.iter().enumerate() {
            // SAFETY: both are addresses of rows.
            let (row, next) = unsafe {
                let at = j * S::WIDTH;
                (
                    load_unchecked(self.values, datum.row as usize + at),
                    load_unchecked(self.values, datum.next as usize + at),
                )
            };
            error = simd.sub_product(simd.sub_product(self.discount, next, row), theta, error);
        }
        if ROWS == WEIGHTED {
            // SAFETY: as the caller vouches.
            error = simd.mul(error, simd.splat(unsafe { outcome.of(self.scales) }.weight));
        }
        error
    }
}

/// A stretch of one quad `ALONE`, or of as many at a time as fit.
struct Steps<'a, 'b, const N: usize, const ROWS: u8, const ALONE: bool>(
    &'a mut Replicas<'b>,
    Stretch<'a>,
);

impl<const N: usize, const ROWS: u8, const ALONE: bool> Vectorised
    for Steps<'_, '_, N, ROWS, ALONE>
{
    #[inline(always)]
    fn run<S: Isa>(self, simd: S) {
        if const { S::WIDTH < LEAST_WIDTH || (ROWS == TAILED && N > 1) } {
            return;
        }
        let Steps(
            Replicas {
                kernel,
                walker,
                iterates,
                tails,
            },
            stretch,
        ) = self;
        assert_eq!(kernel.padded, N * S::WIDTH);
        let written: &[S::f64s] = kernel.written.as_deref().map_or(&[], bytemuck::cast_slice);
        let rows = Rows::<S, N, ROWS> {
            simd,
            table: kernel.edges.table(),
            values: &kernel.rows.values,
            scales: &kernel.edges.scales,
            written: written.as_chunks().0.as_chunks().0,
            discount: simd.splat(kernel.edges.discount),
        };
        let (size, zero) = (
            4 * const { quads(N, S::REGISTER_COUNT, ROWS == WRITTEN, ALONE) },
            simd.splat(0.0),
        );
        let ((thetas, totals), path) = (iterates.split::<S::f64s>(), &walker.path()[..stretch.len]);
        let (thetas, totals) = (thetas.as_chunks_mut::<N>().0, totals.as_chunks_mut::<N>().0);
        for run in (0..kernel.job.schedules() * LANES).step_by(size) {
            let (schedule, first) = (run / LANES, run % LANES / size * size);
            if first >= walker.replicas() {
                continue;
            }
            let (stored, totals) = (&mut thetas[run..][..size], &mut totals[run..][..size]);
            let (mut thetas, mut before) = ([[zero; N]; 4 * MOST_QUADS], &path[0][first..][..size]);
            thetas[..size].copy_from_slice(stored);
            // The gains wait in memory, which leaves the registers to the iterates.
            let mut sums: [S::Four; MOST_QUADS] = bytemuck::Zeroable::zeroed();
            let sums = sums.as_mut_ptr();
            let tails = tails
                .as_mut()
                .map_or(&mut [][..], |tails| &mut tails.quads::<S>(run)[..size / 4]);
            let ends = kernel.tails.as_deref().unwrap_or(&[]);
            assert!(ROWS != TAILED || tails.len() == size / 4);
            // SAFETY: there are sums for each quad.
            let gain = |quad: usize, i: usize| unsafe {
                sums.add(quad)
                    .cast::<f64>()
                    .add(S::LANES_OF_FOUR[i])
                    .read_volatile()
            };
            alternate(
                &stretch,
                #[inline(always)]
                |index, even| {
                    // SAFETY: the index is within the stretch, and the schedule exists.
                    let (now, step_size) = unsafe {
                        (
                            &path.get_unchecked(index)[first..][..size],
                            simd.splat(stretch.load(index, schedule)),
                        )
                    };
                    unrolled!(quad < quads(N, S::REGISTER_COUNT, ROWS == WRITTEN, ALONE) => {
                        let mut errors = [zero; 4];
                        // SAFETY: a quad starts at an even lane and has its sums, and the outcomes are this table's.
                        unsafe {
                            let (ended, started) = (&before[4 * quad..], Outcome::four(&now[4 * quad..]));
                            unrolled!(i < 4 => {
                                let (theta, total) = (&mut thetas[4 * quad + i], &mut totals[4 * quad + i]);
                                rows.update(ended[i], simd.splat(gain(quad, i)), theta, even.then_some(total));
                                errors[i] = rows.error(started[i], theta);
                            });
                            if ROWS == TAILED {
                                tails::step(simd, (ends, started), &mut tails[quad], step_size, #[inline(always)] |offset| {
                                    let gains = simd.sum_four(errors, step_size, offset);
                                    sums.add(quad).write(gains);
                                    bytemuck::cast_slice(&[gains])[0]
                                });
                            } else {
                                let offset = if ROWS == WRITTEN { step_size } else { zero };
                                sums.add(quad).write(simd.sum_four(errors, step_size, offset));
                            }
                        }
                    });
                    before = now;
                },
            );
            stored.copy_from_slice(&thetas[..size]);
            let even = stretch.is_even(stretch.len - 1);
            unrolled!(quad < quads(N, S::REGISTER_COUNT, ROWS == WRITTEN, ALONE) => {
                for i in 0..4 {
                    let (lane, gain) = (4 * quad + i, simd.splat(gain(quad, i)));
                    // SAFETY: the outcomes are this table's.
                    unsafe { rows.update(before[lane], gain, &mut stored[lane], even.then_some(&mut totals[lane])) };
                }
            });
        }
    }
}
