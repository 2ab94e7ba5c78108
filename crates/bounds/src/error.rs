use surestep_markov::LogNumber;
use surestep_sa::conditions::{ScheduleFault, StepCondition};

use crate::StepLimit;

/// Why a constant or a bound has no value.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A number lies outside the range that the paper allows.
    #[error("{name} must be {expected}, but is {value}")]
    OutOfRange {
        /// What the number is.
        name: &'static str,
        /// The range, in words.
        expected: &'static str,
        /// The number given.
        value: f64,
    },
    /// The first step is not below the theorem's limit.
    #[error("the first step must be below {symbol} = {limit}, but is {step:e}")]
    StepTooLarge {
        /// The paper's symbol for the limit.
        symbol: &'static str,
        /// The limit.
        limit: StepLimit,
        /// The first step.
        step: f64,
    },
    /// The steps increase somewhere.
    #[error("the steps must never increase")]
    IncreasingSteps,
    /// The schedule fails A4 or A5 with the `c_α` of the constants.
    #[error("{0:?} fails: {1}")]
    Schedule(StepCondition, ScheduleFault),
    /// The printed (55) raises a negative number to a power.
    #[error("the printed (55) has no value at c = {0}, as the base of its power is not positive")]
    NoPrintedValue(f64),
    /// The logarithm of this constant is past the range of `f64`.
    #[error("even the logarithm of {0} overflows")]
    Overflow(&'static str),
    /// The Lyapunov equation (7) has no solution.
    #[error(transparent)]
    Linalg(#[from] surestep_linalg::Error),
}

/// Passes `value` on if it is finite and `valid`.
pub(crate) fn check(
    name: &'static str,
    value: f64,
    expected: &'static str,
    valid: bool,
) -> Result<f64, Error> {
    (valid && value.is_finite())
        .then_some(value)
        .ok_or(Error::OutOfRange {
            name,
            expected,
            value,
        })
}

pub(crate) fn check_at_least_one(name: &'static str, value: f64) -> Result<f64, Error> {
    check(name, value, "at least 1", value >= 1.0)
}

pub(crate) fn check_not_negative(name: &'static str, value: f64) -> Result<f64, Error> {
    check(name, value, "zero or more", value >= 0.0)
}

/// Passes `value` on unless its logarithm has overflowed.
pub(crate) fn representable(symbol: &'static str, value: LogNumber) -> Result<LogNumber, Error> {
    value
        .ln()
        .is_finite()
        .then_some(value)
        .ok_or(Error::Overflow(symbol))
}

/// `V(z)` from `W(z) = ln V(z)`.
pub(crate) fn start_height(level: f64) -> Result<LogNumber, Error> {
    check_at_least_one("W at the start", level).map(LogNumber::from_ln)
}
