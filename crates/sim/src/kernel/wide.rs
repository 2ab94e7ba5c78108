//! Rank-one updates on many features. The path is known, so rows are fetched before they are due.

use std::ops::Range;

use super::edges::{DenseRows, Edges, Form, Recall, weigh};
use super::feed::{Feed, GROUP};
use super::pass::{pass, steps_of_pass};
use super::{Batch, Kernel, walker_batch_size};
use crate::job::Job;
use crate::memory::{Column, Iterates, Place, load_unchecked};
use crate::random::{Datum, Walker};
use crate::step_sizes::Stretch;
use surestep_sa::source::RankOneChain;
use surestep_simd::{Arithmetic, Bits, Isa, LINE, Several, Vectorised, unrolled};

/// How many steps ahead a row is fetched.
const AHEAD: usize = 3;

pub(super) struct Wide<'a> {
    job: &'a Job<'a>,
    rows: DenseRows,
    edges: Edges<'a>,
}

impl<'a> Wide<'a> {
    pub(super) fn new(job: &'a Job<'a>, chain: &'a RankOneChain) -> Self {
        let unit = 2 * job.plan.instructions.width();
        let (rows, edges) = DenseRows::with_edges(
            job,
            chain,
            Form {
                unit,
                shares: unit,
                regressors: true,
            },
        );
        Self { job, rows, edges }
    }

    fn place(&self, replica: usize, schedule: usize) -> Place {
        Place {
            first: (replica * self.job.schedules() + schedule) * self.rows.padded,
            stride: 1,
        }
    }
}

impl Kernel for Wide<'_> {
    fn batch_size(&self) -> usize {
        walker_batch_size(2 * self.job.schedules() * self.rows.padded)
    }

    fn longest_stretch(&self) -> usize {
        if self.edges.recall == Recall::None {
            128
        } else {
            Feed::longest_buffered(&self.rows)
        }
    }

    fn start(&self, replicas: Range<usize>) -> Box<dyn Batch + '_> {
        let runs = replicas.len() * self.job.schedules();
        let places = (0..runs).map(|run| self.place(0, run));
        Box::new(Replicas {
            kernel: self,
            feed: Feed::new(
                &self.rows,
                &self.edges,
                replicas.len(),
                self.longest_stretch(),
            ),
            data: vec![Default::default(); self.longest_stretch() + AHEAD + 1],
            walker: self.edges.walker(replicas),
            iterates: Iterates::new(runs * self.rows.padded, &self.job.initial_error, places),
        })
    }
}

struct Replicas<'a> {
    kernel: &'a Wide<'a>,
    walker: Walker<'a>,
    feed: Feed<'a>,
    /// The data of one group's stretch, and of some steps past its end.
    data: Vec<[Datum; GROUP]>,
    iterates: Iterates,
}

impl Batch for Replicas<'_> {
    fn advance(&mut self, stretch: Stretch<'_>) {
        let instructions = self.kernel.job.plan.instructions;
        self.walker.walk(instructions, stretch.len);
        if self.kernel.rows.tabulated {
            instructions.run(Steps::<true>(self, stretch));
        } else {
            instructions.run(Steps::<false>(self, stretch));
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

/// Rows overlap only where the regressors are tabulated.
struct Steps<'a, 'b, const TABULATED: bool>(&'a mut Replicas<'b>, Stretch<'a>);

impl<const TABULATED: bool> Vectorised for Steps<'_, '_, TABULATED> {
    #[inline(always)]
    fn run<S: Isa>(self, simd: S) {
        let Steps(
            Replicas {
                kernel,
                walker,
                feed,
                data,
                iterates,
            },
            stretch,
        ) = self;
        let (both, unit, schedules) = (Several::<_, 2>(simd), 2 * S::WIDTH, kernel.job.schedules());
        let (values, pairs) = (&*kernel.rows.values, kernel.rows.padded / unit);
        let (table, scales, path) = (
            kernel.edges.table(),
            &*kernel.edges.scales,
            &walker.path()[..stretch.len],
        );
        let (discount, mask) = (
            both.splat(kernel.edges.discount),
            both.load(&kernel.rows.mask, (pairs - 1) * unit),
        );
        let (thetas, totals) = iterates.split::<[S::f64s; 2]>();
        for first in (0..walker.replicas()).step_by(GROUP) {
            let (count, group) = (GROUP.min(walker.replicas() - first), first / GROUP);
            feed.fill(simd, walker, first..first + count);
            let directions = feed.directions();
            let outcomes = |index: usize| &path[index].as_chunks::<GROUP>().0[group];
            // Gathered on their own, the data miss the cache all at once.
            for (index, data) in data[..stretch.len].iter_mut().enumerate() {
                // SAFETY: the outcomes are this table's.
                unrolled!(i < 4 => { data[i] = unsafe { table.datum(outcomes(index)[i]) } });
            }
            for schedule in 0..schedules {
                let mut gains = [simd.splat(0.0); GROUP];
                for k in 0..=stretch.len {
                    let (ending, starting, even) = steps_of_pass(&stretch, k);
                    let (ended, started) = (&data[ending], &data[starting]);
                    let coming = &data[k + AHEAD];
                    let mut errors = gains;
                    unrolled!(i < 4 => {
                        if i < count {
                            let run = ((first + i) * schedules + schedule) * pairs;
                            let (before, now, coming) = (&ended[i], &started[i], values.as_ptr().wrapping_add(coming[i].row as usize));
                            // SAFETY: each run has its pairs.
                            let (theta, total) = unsafe {(
                                thetas.get_unchecked_mut(run..run + pairs),
                                totals.get_unchecked_mut(run..run + pairs),
                            )};
                            let (direction, start) = (directions.address(ending, i, before.row), both.splat(now.residual));
                            let [low, high] = pass(both, theta, even.then_some(total), [gains[i]; 2], start, #[inline(always)] |j| {
                                let at = j * unit;
                                simd.prefetch(coming.wrapping_add(at));
                                if unit > LINE {
                                    simd.prefetch(coming.wrapping_add(at + LINE));
                                }
                                // SAFETY: all three are addresses of padded rows, and `j` stays within one.
                                let (direction, row, next) = unsafe {(
                                    load_unchecked(directions.values, direction + at),
                                    load_unchecked(values, now.row as usize + at),
                                    load_unchecked(values, now.next as usize + at),
                                )};
                                match TABULATED {
                                    true if j + 1 == pairs => (both.and(direction, mask), next),
                                    true => (direction, next),
                                    false => (direction, both.sub_product(discount, next, row)),
                                }
                            });
                            errors[i] = simd.add(low, high);
                        }
                    });
                    let sums = [simd.sum_four(
                        errors,
                        simd.splat(stretch.sizes(starting)[schedule]),
                        simd.splat(0.0),
                    )];
                    unrolled!(i < 4 => { gains[i] = simd.splat(bytemuck::cast_slice(&sums)[S::LANES_OF_FOUR[i]]) });
                    if !scales.is_empty() {
                        unrolled!(i < 4 => { gains[i] = weigh(simd, scales, outcomes(starting)[i], gains[i]) });
                    }
                }
            }
        }
    }
}
