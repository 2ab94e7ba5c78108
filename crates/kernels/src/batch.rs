//! What a kernel offers.

use std::ops::Range;

use crate::memory::Column;
use crate::output::OutputError;
use crate::step_sizes::Stretch;
use surestep_draws::LANES;

/// The `f64` that a batch's iterates may fill before it takes fewer replicas.
pub(crate) const BATCH_ROOM: usize = 1 << 17;

/// The least width of a vector for which kernels are compiled size by size. Every x86 processor of
/// note has wider vectors than two, so there that width would only lengthen the build.
pub(crate) const LEAST_WIDTH: usize = if cfg!(all(target_arch = "x86_64", not(test))) {
    4
} else {
    2
};

/// A problem's tables, laid out for one way of taking steps.
pub trait StepKernel: Sync {
    /// The most replicas in a batch.
    fn batch_size(&self) -> usize;

    /// The most steps that a batch takes at a time: a power of two up to 2,048.
    fn longest_stretch(&self) -> usize;

    /// Starts the replicas with these indices from `θ_0`.
    fn start(&self, replicas: Range<usize>) -> Box<dyn Batch + '_>;
}

/// Replicas that move together, each under every schedule.
pub trait Batch {
    /// Takes a stretch of steps, which does not straddle a multiple of the longest. If it has
    /// several steps, the number of steps before it is even.
    fn advance(&mut self, stretch: Stretch<'_>);

    /// Brings the averages up to date. It comes before any of them is read.
    fn complete_averages(&mut self) {}

    /// Writes `θ − θ*`, or its average over the steps taken, for a replica counted within the batch.
    fn read(&self, replica: usize, schedule: usize, average_over: Option<u64>, out: Column<'_>);

    /// How far a coordinate of a replica's `θ*` has drifted. All that is read is measured from there.
    fn drift(&self, _replica: usize, _coordinate: usize) -> f64 {
        0.0
    }

    /// Writes `‖θ − θ*‖²` of every run, by replica and then by schedule, if that is quicker than to
    /// [`read`](Self::read) each. Returns whether it did.
    fn squared_errors(&self, _out: &mut [f64]) -> bool {
        false
    }

    /// A filter's output error on the next datum, for every run, if the data have an output. `errors` holds
    /// each run's `θ − θ*`, or its average if they are `averaged`, by replica and then by schedule. It leaves
    /// the paths as they are.
    fn output_errors(&self, _errors: &[f64], _averaged: bool) -> Option<Vec<OutputError>> {
        None
    }

    /// Zeroes what is on its way to becoming subnormal.
    fn flush_negligible(&mut self);
}

/// The size of a batch with one walker, where a replica holds this many numbers.
pub(crate) fn walker_batch_size(numbers: usize) -> usize {
    match BATCH_ROOM / numbers.max(1) {
        // Half the lanes walk nearly as fast, and leave the cache to the problem's tables.
        fit if fit < 4 * LANES => fit.next_multiple_of(4).clamp(4, LANES / 2),
        _ => LANES,
    }
}
