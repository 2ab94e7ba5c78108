//! The recommended step, for a budget.

mod alternative;
mod caps;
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
mod ties;
mod tuning;

pub use self::alternative::best_alternative;
pub use self::compared::{best_step, fresh_replicas};
pub use self::tuning::{Depth, add_tuning};
