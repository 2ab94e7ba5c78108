//! Range checks of scalar parameters.

use std::ops::RangeInclusive;

/// A parameter lies outside its range, or is NaN.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{name} must lie in {range}, but is {value}")]
pub struct OutOfRange {
    /// What the parameter is.
    pub name: &'static str,
    /// Its range, such as `(0, 1]`.
    pub range: String,
    /// The value given.
    pub value: f64,
}

/// Accepts a finite `value` between `low` and `high`. `ends` is one of `()`, `(]`, `[)` and `[]`.
pub(crate) fn within(
    name: &'static str,
    value: f64,
    low: f64,
    high: f64,
    ends: &str,
) -> Result<f64, OutOfRange> {
    let (left, right) = ends.split_at(1);
    let above = value > low || (left == "[" && value == low);
    let below = value < high || (right == "]" && value == high);
    if above && below && value.is_finite() {
        return Ok(value);
    }
    Err(OutOfRange {
        name,
        range: format!("{left}{low}, {high}{right}"),
        value,
    })
}

/// Accepts a `count` in the `range`.
pub(crate) fn count_within(
    name: &'static str,
    count: usize,
    range: RangeInclusive<usize>,
) -> Result<usize, OutOfRange> {
    let (low, high) = range.into_inner();
    within(name, count as f64, low as f64, high as f64, "[]").map(|_| count)
}

/// Accepts a finite, positive `value`.
pub(crate) fn positive(name: &'static str, value: f64) -> Result<f64, OutOfRange> {
    within(name, value, 0.0, f64::INFINITY, "()")
}

/// Accepts a finite `value` that is not below `low`.
pub(crate) fn at_least(name: &'static str, value: f64, low: f64) -> Result<f64, OutOfRange> {
    within(name, value, low, f64::INFINITY, "[)")
}
