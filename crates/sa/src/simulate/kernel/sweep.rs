//! Rank-one updates under several schedules, which fill the lanes, so that no sum crosses them.

use std::ops::Range;

use super::edges::{DenseRows, Edges, Form, Recall, weigh};
use super::feed::{Feed, GROUP, Operands};
use super::pass::{pass, steps_of_pass};
use super::resident::{self, Resident, Step};
use super::{Batch, Kernel, walker_batch_size};
use crate::simulate::job::Job;
use crate::simulate::memory::{
    Aligned, Column, Iterates, Place, array_unchecked, load_unchecked, vectors,
};
use crate::simulate::random::Walker;
use crate::simulate::simd::{Arithmetic, Isa, Pair, Vectorised, four_times};
use crate::simulate::step_sizes::Stretch;
use crate::source::RankOneChain;

pub(super) struct Sweep<'a> {
    job: &'a Job<'a>,
    rows: DenseRows,
    edges: Edges<'a>,
    /// The schedules, rounded up to whole vectors. They run in pairs of vectors, and then the rest.
    lanes: usize,
    /// The coordinates of each iterate, with any padding.
    stored: usize,
}

impl<'a> Sweep<'a> {
    pub(super) fn new(job: &'a Job<'a>, chain: &'a RankOneChain) -> Self {
        let width = job.plan.instructions.width();
        let (rows, edges) = DenseRows::with_edges(
            job,
            chain,
            Form {
                unit: width,
                shares: 1,
                regressors: true,
            },
        );
        let resident = resident::stored(job.dimension(), width);
        let lanes = job
            .schedules()
            .next_multiple_of(resident.map_or(width, |_| 2 * width));
        let stored = resident.unwrap_or(job.dimension());
        Self {
            job,
            rows,
            edges,
            lanes,
            stored,
        }
    }

    fn place(&self, replica: usize, schedule: usize) -> Place {
        let pair = 2 * self.job.plan.instructions.width();
        let (block, lane) = (schedule - schedule % pair, schedule % pair);
        let first = (replica * self.lanes + block) * self.stored + lane;
        Place {
            first,
            stride: pair.min(self.lanes - block),
        }
    }
}

impl Kernel for Sweep<'_> {
    fn batch_size(&self) -> usize {
        walker_batch_size(2 * self.lanes * self.stored)
    }

    fn longest_stretch(&self) -> usize {
        if self.rows.tabulated && self.edges.recall == Recall::None {
            128
        } else {
            Feed::longest_buffered(&self.rows)
        }
    }

    fn start(&self, replicas: Range<usize>) -> Box<dyn Batch + '_> {
        let (count, schedules, longest) =
            (replicas.len(), self.job.schedules(), self.longest_stretch());
        let places = (0..count * schedules).map(|run| self.place(run / schedules, run % schedules));
        Box::new(Replicas {
            kernel: self,
            walker: self.edges.walker(replicas),
            feed: Feed::new(&self.rows, &self.edges, count, longest),
            regressors: (!self.rows.tabulated)
                .then(|| Aligned::zeros(longest * GROUP * self.rows.padded)),
            iterates: Iterates::new(
                count * self.lanes * self.stored,
                &self.job.initial_error,
                places,
            ),
        })
    }
}

struct Replicas<'a> {
    kernel: &'a Sweep<'a>,
    walker: Walker<'a>,
    feed: Feed<'a>,
    /// `v` for each step in the feed, unless the edges have theirs.
    regressors: Option<Aligned>,
    iterates: Iterates,
}

impl Batch for Replicas<'_> {
    fn advance(&mut self, stretch: Stretch<'_>) {
        let instructions = self.kernel.job.plan.instructions;
        self.walker.walk(instructions, stretch.len);
        let replicas = self.walker.replicas();
        for first in (0..replicas).step_by(GROUP) {
            let group = Group {
                batch: self,
                stretch,
                lanes: first..replicas.min(first + GROUP),
            };
            match resident::stored(group.batch.kernel.job.dimension(), instructions.width()) {
                Some(stored) => resident::run(instructions, stored, group),
                None => instructions.run(group),
            }
        }
    }

    fn read(&self, replica: usize, schedule: usize, average_over: Option<u64>, out: Column<'_>) {
        self.iterates
            .read(self.kernel.place(replica, schedule), average_over, out);
    }

    fn flush_negligible(&mut self) {
        self.iterates.flush_negligible();
        self.feed.flush_negligible();
    }
}

/// A stretch of the replicas that are fed together.
struct Group<'a, 'b> {
    batch: &'a mut Replicas<'b>,
    stretch: Stretch<'a>,
    lanes: Range<usize>,
}

impl Vectorised for Group<'_, '_> {
    #[inline(always)]
    fn run<S: Isa>(mut self, simd: S) {
        self.prepare(simd);
        let lanes = self.batch.kernel.lanes;
        for block in (0..lanes).step_by(2 * S::WIDTH) {
            if lanes - block > S::WIDTH {
                self.take_steps(Pair(simd), block);
            } else {
                self.take_steps(simd, block);
            }
        }
    }
}

impl Resident for Group<'_, '_> {
    #[inline(always)]
    fn run<S: Isa, const D: usize>(mut self, simd: S) {
        self.prepare(simd);
        let (
            Replicas {
                kernel,
                walker,
                feed,
                regressors,
                iterates,
            },
            stretch,
        ) = (self.batch, self.stretch);
        let (both, table, scales) = (Pair(simd), kernel.edges.table(), &*kernel.edges.scales);
        let (directions, regressors, path) = (
            feed.directions(),
            Operands::new(&kernel.rows, regressors.as_ref()),
            &walker.path()[..stretch.len],
        );
        let (blocks, odd) = (kernel.lanes / (2 * S::WIDTH), kernel.job.dimension() < D);
        let (thetas, totals) = iterates.split::<[S::f64s; 2]>();
        let (thetas, totals) = (thetas.as_chunks_mut::<D>().0, totals.as_chunks_mut::<D>().0);
        for (i, lane) in self.lanes.enumerate() {
            for block in 0..blocks {
                let (theta, total) = (
                    &mut thetas[lane * blocks + block],
                    &mut totals[lane * blocks + block],
                );
                resident::take_steps(
                    both,
                    theta,
                    total,
                    odd,
                    &stretch,
                    #[inline(always)]
                    |x| both.splat(x),
                    #[inline(always)]
                    |index| {
                        // SAFETY: the outcome is this table's, and a padded row holds `D` numbers, and the
                        // index is within the stretch.
                        unsafe {
                            let (outcome, sizes) = (
                                path.get_unchecked(index)[lane],
                                stretch.load(index, 2 * S::WIDTH * block),
                            );
                            let datum = table.datum(outcome);
                            Step {
                                direction: array_unchecked(
                                    directions.values,
                                    directions.address(index, i, datum.row),
                                ),
                                regressor: array_unchecked(
                                    regressors.values,
                                    regressors.address(index, i, datum.next),
                                ),
                                target: both.splat(datum.residual),
                                size: weigh(both, scales, outcome, sizes),
                            }
                        }
                    },
                );
            }
        }
    }
}

impl Group<'_, '_> {
    /// Works out each step's direction and regressor.
    #[inline(always)]
    fn prepare<S: Isa>(&mut self, simd: S) {
        let Replicas {
            kernel: Sweep { rows, edges, .. },
            walker,
            feed,
            regressors,
            ..
        } = self.batch;
        feed.fill(simd, walker, self.lanes.clone());
        let Some(regressors) = regressors else { return };
        let (values, table, discount) = (&*rows.values, edges.table(), simd.splat(edges.discount));
        let (count, group) = (rows.padded / S::WIDTH, self.lanes.start / GROUP);
        let regressors = vectors::<S::f64s>(regressors).chunks_exact_mut(GROUP * count);
        for (outcomes, regressors) in walker.path().iter().zip(regressors) {
            let outcomes = &outcomes.as_chunks::<GROUP>().0[group];
            for j in 0..count {
                four_times!(i => {
                    // SAFETY: the outcome is this table's, and `j` stays within its padded rows.
                    let (row, next) = unsafe {
                        let (datum, at) = (table.datum(outcomes[i]), j * S::WIDTH);
                        (load_unchecked(values, datum.row as usize + at), load_unchecked(values, datum.next as usize + at))
                    };
                    regressors[i * count + j] = simd.sub_product(discount, next, row);
                });
            }
        }
    }

    /// Moves the group under the schedules from `block` on that fit in one vector of `simd`.
    #[inline(always)]
    fn take_steps<A: Arithmetic>(&mut self, simd: A, block: usize) {
        let (
            Replicas {
                kernel,
                walker,
                feed,
                regressors,
                iterates,
            },
            stretch,
        ) = (&mut *self.batch, self.stretch);
        let (dimension, table, scales) =
            (kernel.stored, kernel.edges.table(), &*kernel.edges.scales);
        let (directions, regressors, path) = (
            feed.directions(),
            Operands::new(&kernel.rows, regressors.as_ref()),
            &walker.path()[..stretch.len],
        );
        let (thetas, totals) = iterates.split::<f64>();
        let mut gains = [simd.splat(0.0); GROUP];
        for k in 0..=stretch.len {
            let (ending, starting, even) = steps_of_pass(&stretch, k);
            let sizes = simd.load(stretch.sizes(starting), block);
            for ((i, lane), gain) in self.lanes.clone().enumerate().zip(&mut gains) {
                let first = (lane * kernel.lanes + block) * dimension;
                let theta = vectors(&mut thetas[first..][..dimension * A::WIDTH]);
                let total = even.then(|| vectors(&mut totals[first..][..dimension * A::WIDTH]));
                // SAFETY: the outcomes are this table's.
                let (before, now) = unsafe {
                    (
                        table.datum(path[ending][lane]),
                        table.datum(path[starting][lane]),
                    )
                };
                let (direction, regressor) = (
                    directions.address(ending, i, before.row),
                    regressors.address(starting, i, now.next),
                );
                let error = pass(
                    simd,
                    theta,
                    total,
                    *gain,
                    simd.splat(now.residual),
                    #[inline(always)]
                    |j| {
                        // SAFETY: both are addresses of rows, and `j` is below the dimension.
                        let (z, v) = unsafe {
                            (
                                load_unchecked(directions.values, direction + j),
                                load_unchecked(regressors.values, regressor + j),
                            )
                        };
                        (simd.splat(z), simd.splat(v))
                    },
                );
                *gain = simd.mul(weigh(simd, scales, path[starting][lane], sizes), error);
            }
        }
    }
}
