//! The ways to take a step. A run is one replica under one schedule.
//!
//! | kernel | problem | what fills a vector |
//! |---|---|---|
//! | `dense` | rank one, dense features | features |
//! | `chained` | TD(0) on many dense features, with one inner product a step | features |
//! | `short_trace` | TD(λ) on up to four vectors of features | features |
//! | `sweep` | rank one, a dozen features at most, several schedules | schedules |
//! | `sparse` | tabular or sparse features | schedules, or nothing |
//! | `matrices` | a matrix at each state | coordinates |
//! | `signal` | LMS on a model of its signals | replicas |
//! | `rule` | any algorithm other than (1) | runs |
//! | `general` | any source | replicas, or nothing |
//!
//! On a finite chain a kernel moves the error `θ − θ*`, and not `θ`.

mod arrangement;
mod batch;
mod chained;
mod choice;
mod dense;
mod dense_edges;
mod dense_trace;
mod edges;
mod episodes;
mod general;
mod lazy_trace;
mod matrices;
mod output;
mod pass;
#[cfg(test)]
mod reference;
mod resident;
mod rule;
mod short_trace;
mod signal;
mod sparse;
mod sparse_rows;
mod sweep;
mod tabular;
mod terms;
#[cfg(test)]
mod tests;

pub use self::episodes::episode_length;
pub(crate) use batch::{Batch, StepKernel};
pub(crate) use choice::Choice;
