//! Checks of arguments, for the crates that build or run an LSA.

use surestep_linalg::Matrix;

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

/// Passes `value` on if it is finite and above 0.
pub fn check_positive(name: &'static str, value: f64) -> Result<f64, Error> {
    check_range(name, value, "positive", value > 0.0)
}

/// Passes `value` on if it is finite and at least 0.
pub fn check_not_negative(name: &'static str, value: f64) -> Result<f64, Error> {
    check_range(name, value, "zero or more", value >= 0.0)
}

/// Passes `value` on if it lies in `[0, 1]`.
pub fn check_share(name: &'static str, value: f64) -> Result<f64, Error> {
    check_range(name, value, "between 0 and 1", (0.0..=1.0).contains(&value))
}

/// Refuses a `count` of 0.
pub fn check_count(name: &'static str, count: usize) -> Result<(), Error> {
    check_positive(name, count as f64).map(drop)
}

/// The start `θ_0`, which is zeros unless it is given.
pub fn checked_start(theta0: Option<Vec<f64>>, dimension: usize) -> Result<Vec<f64>, Error> {
    let theta0 = theta0.unwrap_or_else(|| vec![0.0; dimension]);
    check_size("the length of theta0", theta0.len(), dimension)?;
    check_finite("an entry of theta0", &theta0)?;
    Ok(theta0)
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

/// Refuses a matrix and a vector that are not finite, or not of this dimension.
pub fn check_coefficients(matrix: &Matrix, vector: &[f64], dimension: usize) -> Result<(), Error> {
    check_size("the number of rows of a matrix", matrix.nrows(), dimension)?;
    check_size(
        "the number of columns of a matrix",
        matrix.ncols(),
        dimension,
    )?;
    check_size("the length of a vector", vector.len(), dimension)?;
    check_finite(
        "an entry of a matrix",
        (0..dimension).flat_map(|j| matrix.col_as_slice(j)),
    )?;
    check_finite("an entry of a vector", vector)
}
