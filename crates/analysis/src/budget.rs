//! The most work that each stage may start on, in seconds of one core.
//!
//! Work is counted from sizes and never read off a clock, so the choice between an exact answer and
//! an estimate is the same on every machine.

use surestep_moments::predict::WORK_PER_SECOND;

/// The limits, where they are all that is asked for.
pub const LIMITS_ALONE: f64 = 60.0;
/// The limits, where other stages follow.
pub const LIMITS: f64 = 20.0;
/// The limits, where they only decide on a warning.
pub const LIMITS_FOR_WARNING: f64 = 1.0;
/// The mean-square limit over all bootstrap resamples, and as much again for the other limits.
pub const BOOTSTRAP: f64 = 10.0;
/// An exact prediction, where it is all that is asked for.
pub const PREDICTION_ALONE: f64 = 30.0;
/// An exact prediction among other stages.
pub const PREDICTION: f64 = 8.0;
/// An exact prediction that only adds a remark.
pub const PREDICTION_FOR_REMARK: f64 = 1.0;
/// One search for a step or a schedule.
pub const TUNING: f64 = 15.0;
/// A simulation that gives the answer.
pub const SIMULATION: f64 = 10.0;
/// The fewest runs of a simulation that the user did not ask for.
pub const LONGEST_FALLBACK: f64 = 300.0;
/// A simulation that checks an exact answer.
pub const CHECK: f64 = 0.3;
/// Each curve against the step.
pub const CURVE: f64 = 6.0;

/// Seconds as multiply-adds.
pub fn work(seconds: f64) -> f64 {
    seconds * WORK_PER_SECOND
}
