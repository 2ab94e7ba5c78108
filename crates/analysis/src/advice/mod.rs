//! The recommended step, for a budget.

mod compared;
mod constant;
mod exact;
mod judge;
mod replayed;
mod schedule;
mod simulated;
mod spread;
mod sweep;
mod target;
mod tuning;

pub use self::compared::{best_step, fresh_replicas};
pub use self::tuning::{Depth, add_tuning};
