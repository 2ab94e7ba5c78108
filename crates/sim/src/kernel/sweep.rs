//! Rank-one updates under several schedules, which fill the lanes, so that no sum crosses them.

use std::ops::Range;

use super::edges::{DenseRows, Edges, Form, weigh};
use super::feed::{Feed, GROUP};
use super::pass::{pass, steps_of_pass};
use super::{Batch, Kernel, walker_batch_size};
use crate::job::Job;
use crate::memory::{Column, Iterates, Place, load_unchecked};
use crate::random::Walker;
use crate::step_sizes::Stretch;
use surestep_sa::source::RankOneChain;
use surestep_simd::{Arithmetic, Isa, Several, Vectorised, vectors};

pub(super) struct Sweep<'a> {
    job: &'a Job<'a>,
    rows: DenseRows,
    edges: Edges<'a>,
    /// The schedules, rounded up to whole vectors. They run in pairs of vectors, and then the rest.
    lanes: usize,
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
        let lanes = job.schedules().next_multiple_of(width);
        Self {
            job,
            rows,
            edges,
            lanes,
        }
    }

    fn place(&self, replica: usize, schedule: usize) -> Place {
        let pair = 2 * self.job.plan.instructions.width();
        let (block, lane) = (schedule - schedule % pair, schedule % pair);
        let first = (replica * self.lanes + block) * self.job.dimension() + lane;
        Place {
            first,
            stride: pair.min(self.lanes - block),
        }
    }
}

impl Kernel for Sweep<'_> {
    fn batch_size(&self) -> usize {
        walker_batch_size(2 * self.lanes * self.job.dimension())
    }

    fn longest_stretch(&self) -> usize {
        Feed::longest_stretch(&self.rows, &self.edges)
    }

    fn start(&self, replicas: Range<usize>) -> Box<dyn Batch + '_> {
        let (count, schedules, longest) =
            (replicas.len(), self.job.schedules(), self.longest_stretch());
        let places = (0..count * schedules).map(|run| self.place(run / schedules, run % schedules));
        Box::new(Replicas {
            kernel: self,
            walker: self.edges.walker(replicas),
            feed: Feed::new(&self.rows, &self.edges, count, longest).with_regressors(),
            iterates: Iterates::new(
                count * self.lanes * self.job.dimension(),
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
            instructions.run(group);
        }
    }

    fn read(&self, replica: usize, schedule: usize, average_over: Option<u64>, out: Column<'_>) {
        self.iterates
            .read(self.kernel.place(replica, schedule), average_over, out);
    }

    fn output_error(&self) -> Option<super::Scorer<'_>> {
        Some(self.kernel.edges.scorer(self.kernel.job, &self.walker))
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
        self.batch
            .feed
            .fill(simd, &self.batch.walker, self.lanes.clone());
        let lanes = self.batch.kernel.lanes;
        for block in (0..lanes).step_by(2 * S::WIDTH) {
            if lanes - block > S::WIDTH {
                self.take_steps(Several::<_, 2>(simd), block);
            } else {
                self.take_steps(simd, block);
            }
        }
    }
}

impl Group<'_, '_> {
    /// Moves the group under the schedules from `block` on that fit in one vector of `simd`.
    #[inline(always)]
    fn take_steps<A: Arithmetic>(&mut self, simd: A, block: usize) {
        let (
            Replicas {
                kernel,
                walker,
                feed,
                iterates,
            },
            stretch,
        ) = (&mut *self.batch, self.stretch);
        let (dimension, table, scales) = (
            kernel.job.dimension(),
            kernel.edges.table(),
            &*kernel.edges.scales,
        );
        let (directions, regressors, path) = (
            feed.directions(),
            feed.regressors(),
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
