//! The recommended step, for a budget.

mod constant;
mod exact;
mod judge;
mod replayed;
mod schedule;
mod simulated;
mod spread;
mod target;
mod tuning;

pub use self::tuning::{Depth, add_tuning};
