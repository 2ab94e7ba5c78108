//! Checks of arguments, for the crates that build or run an LSA.

use crate::Error;

/// Passes `value` on if it is finite and `valid`.
pub fn check_range(
    name: &'static str,
    value: f64,
    expected: &'static str,
    valid: bool,
) -> Result<f64, Error> {
    if valid && value.is_finite() {
        Ok(value)
    } else {
        Err(Error::OutOfRange {
            name,
            expected,
            value,
        })
    }
}

/// Refuses an infinity or a NaN among the `values`.
pub fn check_finite<'a>(
    name: &'static str,
    values: impl IntoIterator<Item = &'a f64>,
) -> Result<(), Error> {
    values
        .into_iter()
        .try_for_each(|&value| check_range(name, value, "finite", true).map(drop))
}

/// Refuses a size other than the `expected` one.
pub fn check_size(name: &'static str, found: usize, expected: usize) -> Result<(), Error> {
    if found == expected {
        Ok(())
    } else {
        Err(Error::SizeMismatch {
            name,
            expected,
            found,
        })
    }
}

/// Refuses an index past the end of a table of this `count`.
pub fn check_index(name: &'static str, index: usize, count: usize) -> Result<(), Error> {
    if index < count {
        Ok(())
    } else {
        Err(Error::NoSuchIndex { name, index, count })
    }
}

/// Refuses a size past its `limit`.
pub fn check_limit(name: &'static str, size: usize, limit: usize) -> Result<(), Error> {
    if size <= limit {
        Ok(())
    } else {
        Err(Error::TooLarge { name, size, limit })
    }
}
