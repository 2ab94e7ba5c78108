//! Cuts any number of steps into the stretches that a kernel takes.

use std::ops::Range;

use crate::batch::{Batch, StepKernel};
use crate::step_sizes::StepSizes;

/// A batch, and how far it has come.
pub struct Driver<'a> {
    /// The replicas, to be read between two moves.
    pub batch: Box<dyn Batch + 'a>,
    sizes: &'a StepSizes<'a>,
    longest_stretch: u64,
    flush_every: u64,
    done: u64,
    scratch: Vec<f64>,
}

impl<'a> Driver<'a> {
    /// Starts the `replicas` with these indices, whose `θ` has this `dimension`.
    pub fn new(
        kernel: &'a dyn StepKernel,
        sizes: &'a StepSizes<'a>,
        dimension: usize,
        replicas: Range<usize>,
    ) -> Self {
        Self {
            batch: kernel.start(replicas),
            sizes,
            longest_stretch: kernel.longest_stretch() as u64,
            // A flush passes over all of θ, which a sparse step does not, so it is rarer for a long θ.
            flush_every: (64 * dimension as u64).next_power_of_two().max(2048),
            done: 0,
            scratch: Vec::new(),
        }
    }

    /// Takes this many more steps.
    pub fn advance(&mut self, steps: u64) {
        let end = self.done + steps;
        while self.done < end {
            // The sum of the iterates is kept two steps at a time, so a longer stretch starts at an even step.
            let len = match self.done % 2 {
                0 => (self.longest_stretch - self.done % self.longest_stretch).min(end - self.done),
                _ => 1,
            };
            let stretch = (self.sizes).stretch(self.done, len as usize, &mut self.scratch);
            self.batch.advance(stretch);
            self.done += len;
            if self.done.is_multiple_of(self.flush_every) {
                self.batch.flush_negligible();
            }
        }
    }
}
