#![doc = include_str!("../README.md")]

mod batch;
mod chained;
mod choice;
mod dense_edges;
mod dense_trace;
mod driver;
mod edges;
mod general;
mod job;
mod lags;
mod lazy_trace;
mod matrices;
mod memory;
mod narrow;
mod output;
mod pass;
mod recording;
#[cfg(test)]
mod reference;
mod resident;
mod runs;
mod signal;
mod smoothing;
mod sparse;
mod sparse_rows;
mod step_sizes;
mod sweep;
mod tabular;
mod terms;
#[cfg(test)]
mod tests;
mod truncated;
mod walked;

pub use batch::{Batch, StepKernel};
pub use choice::{Choice, is_addressable, walk_nanoseconds};
pub use driver::Driver;
pub use edges::{TraceKind, can_subtract, residuals};
pub use job::{Job, Plan, entries_per_row};
pub use memory::Column;
pub use output::{OutputError, before_edges};
pub use signal::{DRAWN, SignalPaths};
pub use smoothing::Smoothing;
pub use step_sizes::{StepSizes, Stretch};
