//! The runs of a batch on a finite chain, and where they lie in one array.

use surestep_simd::{Arithmetic, Isa, Vectorised, as_vectors};

use crate::job::Job;
use crate::memory::{Average, Column, Iterates, Place};

/// Schedules are taken in blocks of `lanes`. Each block has a table for each replica, and a table
/// holds the block's runs side by side, coordinate by coordinate.
#[derive(Clone, Copy)]
pub(crate) struct Arrangement {
    /// The schedules side by side: one, or as many as fill a vector.
    pub(crate) lanes: usize,
    /// The coordinates of a run, with any padding. With one lane they fill whole vectors.
    pub(crate) length: usize,
    /// The replicas, with spares that fill up the last group.
    pub(crate) replicas: usize,
    /// The blocks of schedules, with any spares.
    pub(crate) blocks: usize,
}

impl Arrangement {
    #[inline(always)]
    pub(crate) fn place(self, replica: usize, schedule: usize) -> Place {
        // The lanes are a power of two.
        let table = (schedule >> self.lanes.ilog2()) * self.replicas + replica;
        Place {
            first: table * self.length * self.lanes + (schedule & (self.lanes - 1)),
            stride: self.lanes,
        }
    }
}

/// The errors `θ − θ*` of a batch, and their averages.
pub(crate) struct Runs<'a> {
    pub(crate) job: &'a Job<'a>,
    pub(crate) arrangement: Arrangement,
    pub(crate) iterates: Iterates,
}

impl<'a> Runs<'a> {
    /// Runs that have taken no step.
    pub(crate) fn new(job: &'a Job<'a>, arrangement: Arrangement, average: Average) -> Self {
        let schedules = arrangement.blocks * arrangement.lanes;
        let runs = arrangement.replicas * schedules;
        let places = (0..runs).map(|run| arrangement.place(run / schedules, run % schedules));
        let len = runs * arrangement.length;
        Self {
            job,
            arrangement,
            iterates: Iterates::new(len, &job.initial_error(), places, average),
        }
    }

    /// See [`Batch::read`](crate::Batch::read).
    #[inline]
    pub(crate) fn read(
        &self,
        replica: usize,
        schedule: usize,
        average_over: Option<u64>,
        out: Column<'_>,
    ) {
        let place = self.arrangement.place(replica, schedule);
        self.iterates.read(place, average_over, out, |_| 0.0);
    }

    /// See [`Batch::squared_errors`](crate::Batch::squared_errors).
    pub(crate) fn squared_errors(&self, out: &mut [f64]) -> bool {
        self.job
            .plan
            .instructions
            .run(SquaredNorms { runs: self, out });
        true
    }
}

struct SquaredNorms<'a> {
    runs: &'a Runs<'a>,
    out: &'a mut [f64],
}

impl Vectorised for SquaredNorms<'_> {
    #[inline(always)]
    fn run<S: Isa>(self, simd: S) {
        let Arrangement {
            lanes,
            length,
            replicas,
            blocks,
        } = self.runs.arrangement;
        let schedules = self.runs.job.schedules();
        let count = length * lanes / S::WIDTH;
        let mut tables = as_vectors::<S::f64s>(self.runs.iterates.thetas()).chunks_exact(count);
        for first in (0..schedules).step_by(lanes).take(blocks) {
            let mut outs = self.out.chunks_exact_mut(schedules);
            for table in tables.by_ref().take(replicas) {
                let Some(out) = outs.next() else { continue };
                let mut sum = simd.splat(0.0);
                for &entries in table {
                    sum = simd.add_product(entries, entries, sum);
                }
                if lanes == 1 {
                    out[first] = simd.sum(sum);
                } else {
                    simd.store_partial(&mut out[first..], sum);
                }
            }
        }
    }
}
