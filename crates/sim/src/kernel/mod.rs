//! The ways to take a step.
//!
//! | kernel | problem | what fills a vector |
//! |---|---|---|
//! | `quads` | rank one, one or two vectors of features, no trace | features |
//! | `chained` | TD(0), several vectors of features | features |
//! | `narrow` | rank one, up to four vectors of features | features |
//! | `wide` | rank one, any features | features |
//! | `short_sweep` | rank one, a dozen features at most, several schedules | schedules |
//! | `sweep` | rank one, any features, several schedules | schedules |
//! | `sparse` | tabular or sparse features | schedules, or nothing |
//! | `matrices` | a matrix at each state | coordinates |
//! | `signal` | LMS on a Gaussian autoregression | replicas |
//! | `general` | any source | nothing |
//!
//! On a finite chain a kernel moves the error `θ − θ*`, and not `θ`.

mod by_lane;
mod chained;
mod edges;
mod feed;
mod general;
mod lags;
mod lazy_trace;
mod matrices;
mod method;
mod narrow;
mod output;
mod pass;
mod quads;
#[cfg(test)]
mod replay;
mod resident;
mod short_sweep;
mod signal;
mod sparse;
mod sparse_rows;
mod sweep;
mod tabular;
mod tails;
mod terms;
#[cfg(test)]
mod tests;
mod wide;

use std::ops::Range;

pub(super) use self::method::Method;
pub(crate) use self::output::{OutputError, Scorer};
use super::memory::Column;
use super::random::LANES;
use super::step_sizes::Stretch;

/// The `f64` that a batch's iterates may fill before it takes fewer replicas.
const BATCH_ROOM: usize = 1 << 17;

/// The least width of a vector for which kernels are compiled size by size. Narrower ones would gain
/// too little for the time that it takes.
const LEAST_WIDTH: usize = 4;

/// A problem's tables, laid out for one way of taking steps.
pub(super) trait Kernel: Sync {
    /// The most replicas in a batch.
    fn batch_size(&self) -> usize;

    /// A power of two up to 2,048. No stretch straddles a multiple of it.
    fn longest_stretch(&self) -> usize {
        128
    }

    fn start(&self, replicas: Range<usize>) -> Box<dyn Batch + '_>;
}

/// Replicas that move together, each under every schedule.
pub(super) trait Batch {
    /// A stretch of several steps follows an even number of them.
    fn advance(&mut self, stretch: Stretch<'_>);

    /// Follows the last step, and comes before any average is read.
    fn finish(&mut self) {}

    /// Writes `θ − θ*`, or its average over the steps taken, for a replica counted within the batch.
    fn read(&self, replica: usize, schedule: usize, average_over: Option<u64>, out: Column<'_>);

    /// Writes `‖θ − θ*‖²` of every run, by replica and then by schedule, if that is quicker than to
    /// [`read`](Self::read) each. Returns whether it did.
    fn squared_errors(&self, _out: &mut [f64]) -> bool {
        false
    }

    /// What scores a filter on each replica's next datum, if the data have an output. It leaves
    /// the paths as they are.
    fn output_error(&self) -> Option<Scorer<'_>> {
        None
    }

    /// Zeroes what is on its way to becoming subnormal.
    fn flush_negligible(&mut self);
}

/// The size of a batch with one walker, where a replica holds this many numbers.
fn walker_batch_size(numbers: usize) -> usize {
    match BATCH_ROOM / numbers.max(1) {
        // Half the lanes walk nearly as fast, and leave the cache to the problem's tables.
        fit if fit < 4 * LANES => fit.next_multiple_of(4).clamp(4, LANES / 2),
        _ => LANES,
    }
}
