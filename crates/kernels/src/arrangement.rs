//! Where the runs of a batch lie in one array.

use surestep_simd::{Arithmetic, InstructionSet, Isa, Vectorised, as_vectors};

use crate::memory::{Iterates, Place};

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

    /// Iterates that all hold `start`.
    pub(crate) fn iterates(self, start: &[f64]) -> Iterates {
        let schedules = 0..self.blocks * self.lanes;
        let places = (0..self.replicas).flat_map(|replica| {
            schedules
                .clone()
                .map(move |schedule| self.place(replica, schedule))
        });
        Iterates::new(
            self.blocks * self.replicas * self.length * self.lanes,
            start,
            places,
        )
    }

    /// Writes the squared norm of each run that `out` has room for, by replica and then by schedule.
    pub(crate) fn squared_norms(
        self,
        instructions: InstructionSet,
        values: &[f64],
        schedules: usize,
        out: &mut [f64],
    ) {
        instructions.run(SquaredNorms {
            arrangement: self,
            values,
            schedules,
            out,
        });
    }
}

struct SquaredNorms<'a> {
    arrangement: Arrangement,
    values: &'a [f64],
    schedules: usize,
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
        } = self.arrangement;
        let count = length * lanes / S::WIDTH;
        let mut tables = as_vectors::<S::f64s>(self.values).chunks_exact(count);
        for first in (0..self.schedules).step_by(lanes).take(blocks) {
            let mut outs = self.out.chunks_exact_mut(self.schedules);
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
