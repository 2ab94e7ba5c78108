//! Rank-one updates of a short `θ` under several schedules, which fill the lanes. The iterates of a
//! few replicas stay in registers, and take turns.

use std::ops::Range;

use super::edges::{DenseRows, Edges, Form, weigh};
use super::feed::Feed;
use super::lags::Lags;
use super::pass::alternate;
use super::resident::{self, Resident};
use super::{Batch, Kernel, walker_batch_size};
use crate::job::Job;
use crate::memory::{Column, Iterates, Place, array_unchecked};
use crate::random::{Outcome, Step, Walker};
use crate::step_sizes::Stretch;
use surestep_sa::source::RankOneChain;
use surestep_simd::{Arithmetic, Isa, unrolled, vectors};

/// The most rows for which the average is taken from [`Lags`].
pub(super) const MOST_LAGGED: usize = 512;

pub(super) struct ShortSweep<'a> {
    job: &'a Job<'a>,
    rows: DenseRows,
    edges: Edges<'a>,
    /// The vectors that the schedules fill.
    blocks: usize,
    /// The replicas that take turns.
    together: usize,
    /// Whether steps are plain, and their average comes from [`Lags`].
    lagged: bool,
    /// By replica and schedule, a run's index and its place.
    runs: Vec<(usize, Place)>,
}

impl<'a> ShortSweep<'a> {
    pub(super) fn new(job: &'a Job<'a>, chain: &'a RankOneChain, lagged: bool) -> Self {
        let (width, registers) = (
            job.plan.instructions.width(),
            job.plan.instructions.registers(),
        );
        let form = Form {
            unit: width,
            shares: 1,
            regressors: true,
        };
        let (rows, edges) = DenseRows::with_edges(job, chain, form);
        let lagged = lagged && rows.tabulated;
        let mut kernel = Self {
            job,
            blocks: job.schedules().div_ceil(width),
            together: together(job.dimension(), registers, lagged),
            lagged,
            rows,
            edges,
            runs: Vec::new(),
        };
        let pairs = (0..kernel.batch_size())
            .flat_map(|replica| (0..job.schedules()).map(move |schedule| (replica, schedule)));
        let runs = pairs.map(|(replica, schedule)| kernel.run(replica, schedule));
        kernel.runs = runs.map(|run| (run, kernel.place(run))).collect();
        kernel
    }

    /// A run's index, when runs are ordered by group, block, replica and lane.
    fn run(&self, replica: usize, schedule: usize) -> usize {
        let (width, member) = (self.job.plan.instructions.width(), replica % self.together);
        let vector = (replica - member) * self.blocks + schedule / width * self.together + member;
        vector * width + schedule % width
    }

    fn place(&self, run: usize) -> Place {
        let stride = self.job.plan.instructions.width();
        Place {
            first: (run - run % stride) * self.job.dimension() + run % stride,
            stride,
        }
    }
}

/// Sums of the iterates leave room for two replicas only.
const fn together(dimension: usize, registers: usize, lagged: bool) -> usize {
    if lagged {
        resident::together(dimension, registers)
    } else {
        2
    }
}

impl Kernel for ShortSweep<'_> {
    fn batch_size(&self) -> usize {
        let numbers = 2 * self.job.dimension() + usize::from(self.lagged) * self.rows.count();
        walker_batch_size(self.blocks * self.job.plan.instructions.width() * numbers / 2)
    }

    fn longest_stretch(&self) -> usize {
        Feed::longest_stretch(&self.rows, &self.edges)
    }

    fn start(&self, replicas: Range<usize>) -> Box<dyn Batch + '_> {
        let (count, width) = (
            replicas.len().next_multiple_of(self.together),
            self.job.plan.instructions.width(),
        );
        let runs = count * self.blocks * width;
        let places = (0..runs).map(|run| self.place(run));
        Box::new(Replicas {
            kernel: self,
            walker: self.edges.walker(replicas),
            feed: Feed::new(&self.rows, &self.edges, count, self.longest_stretch())
                .with_regressors(),
            iterates: Iterates::new(runs * self.job.dimension(), &self.job.initial_error, places),
            lags: Lags::new(
                &self.rows,
                usize::from(self.lagged) * runs,
                self.together * width,
            ),
        })
    }
}

struct Replicas<'a> {
    kernel: &'a ShortSweep<'a>,
    walker: Walker<'a>,
    feed: Feed<'a>,
    iterates: Iterates,
    lags: Lags<'a>,
}

impl Batch for Replicas<'_> {
    fn advance(&mut self, stretch: Stretch<'_>) {
        let (instructions, dimension) = (
            self.kernel.job.plan.instructions,
            self.kernel.job.dimension(),
        );
        self.walker.walk(instructions, stretch.len);
        if self.kernel.lagged {
            self.lags.fold_if_due(instructions, stretch.done);
            resident::run(instructions, dimension, Steps::<true>(self, stretch));
        } else {
            resident::run(instructions, dimension, Steps::<false>(self, stretch));
        }
    }

    fn finish(&mut self) {
        if self.kernel.lagged {
            self.lags.fold(self.kernel.job.plan.instructions);
        }
    }

    #[inline(always)]
    fn read(&self, replica: usize, schedule: usize, average_over: Option<u64>, out: Column<'_>) {
        let (run, place) = self.kernel.runs[replica * self.kernel.job.schedules() + schedule];
        if self.kernel.lagged {
            self.lags
                .read(run, (self.iterates.thetas(), place), average_over, out);
        } else {
            self.iterates.read(place, average_over, out);
        }
    }

    fn output_error(&self) -> Option<super::Scorer<'_>> {
        Some(self.kernel.edges.scorer(self.kernel.job, &self.walker))
    }

    fn flush_negligible(&mut self) {
        self.iterates.flush_negligible();
        self.feed.flush_negligible();
    }
}

struct Steps<'a, 'b, const LAGGED: bool>(&'a mut Replicas<'b>, Stretch<'a>);

impl<const LAGGED: bool> Resident for Steps<'_, '_, LAGGED> {
    #[inline(always)]
    fn run<S: Isa, const D: usize>(self, simd: S) {
        let Steps(
            Replicas {
                kernel,
                walker,
                feed,
                iterates,
                lags,
            },
            stretch,
        ) = self;
        let (size, zero) = (
            const { together(D, S::REGISTER_COUNT, LAGGED) },
            simd.splat(0.0),
        );
        assert_eq!(
            (kernel.together, kernel.rows.padded),
            (size, D.next_multiple_of(S::WIDTH))
        );
        let (table, scales, path) = (
            kernel.edges.table(),
            &*kernel.edges.scales,
            &walker.path()[..stretch.len],
        );
        let (thetas, totals) = iterates.split::<S::f64s>();
        let (thetas, totals) = (thetas.as_chunks_mut::<D>().0, totals.as_chunks_mut::<D>().0);
        for first in (0..walker.replicas()).step_by(size) {
            assert!(first + size <= path[0].len());
            let lanes = path
                .as_ptr()
                .cast::<Outcome>()
                .wrapping_add(first)
                .cast::<Step>();
            feed.fill(simd, walker, first..first + size);
            let (directions, regressors) = (feed.directions(), feed.regressors());
            for block in 0..kernel.blocks {
                let vector = first * kernel.blocks + block * size;
                let (stored, totals) =
                    (&mut thetas[vector..][..size], &mut totals[vector..][..size]);
                let runs = if LAGGED {
                    vector * S::WIDTH..(vector + size) * S::WIDTH
                } else {
                    0..0
                };
                let lags = vectors::<S::f64s>(lags.tables(runs));
                let (mut thetas, mut gains, mut ended) =
                    ([[zero; D]; 3], [zero; 3], [&[0.0; D]; 3]);
                thetas[..size].copy_from_slice(stored);
                let mut before = simd.splat(stretch.done as f64);
                alternate(
                    &stretch,
                    #[inline(always)]
                    |index, even| {
                        unrolled!(i < together(D, S::REGISTER_COUNT, LAGGED) => {
                            // SAFETY: the index is within the stretch, the outcome is this table's, and
                            // a padded row holds `D` numbers.
                            unsafe {
                                let outcome = *lanes.add(index).cast::<Outcome>().add(i);
                                let (datum, sizes) = (table.datum(outcome), stretch.load(index, block * S::WIDTH));
                                let (z, v): (_, &[f64; D]) = if LAGGED {
                                    (array_unchecked(directions.values, datum.row as usize), array_unchecked(directions.values, datum.next as usize))
                                } else {
                                    (directions.row(index, i, datum.row), regressors.row(index, i, datum.next))
                                };
                                let (direction, total) = (std::mem::replace(&mut ended[i], z), (even && !LAGGED).then_some(&mut totals[i]));
                                let error = resident::pass(simd, &mut thetas[i], total, gains[i], simd.splat(datum.residual), #[inline(always)] |j| {
                                    (simd.splat(direction[j]), simd.splat(v[j]))
                                });
                                if LAGGED {
                                    gains[i] = simd.mul(sizes, error);
                                    let lag = lags.get_unchecked_mut(i + size * (datum.row as usize / D.next_multiple_of(S::WIDTH)));
                                    *lag = simd.add_product(before, gains[i], *lag);
                                } else {
                                    gains[i] = simd.mul(weigh(simd, scales, outcome, sizes), error);
                                simd.finish(gains[i]);
                                }
                            }
                        });
                        before = simd.add(before, simd.splat(1.0));
                    },
                );
                stored.copy_from_slice(&thetas[..size]);
                let even = !LAGGED && stretch.is_even(stretch.len - 1);
                unrolled!(i < together(D, S::REGISTER_COUNT, LAGGED) => {
                    let (theta, total) = (&mut stored[i], even.then_some(&mut totals[i]));
                    resident::pass(simd, theta, total, gains[i], zero, #[inline(always)] |j| (simd.splat(ended[i][j]), zero));
                });
            }
        }
    }
}
