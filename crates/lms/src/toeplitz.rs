//! Symmetric Toeplitz matrices, which a stationary input gives, from their first column.

use surestep_linalg::{Matrix, dot, symmetric_eigenvalues};
use surestep_sa::Error;

use crate::rules::ritz_values;

/// The largest order for which every eigenvalue is found, in a few hundredths of a second.
const MOST_DECOMPOSED: usize = 512;

pub(crate) fn matrix(lags: &[f64]) -> Matrix {
    Matrix::from_fn(lags.len(), lags.len(), |i, j| lags[i.abs_diff(j)])
}

/// The map that multiplies by the matrix.
pub(crate) fn product(lags: &[f64]) -> impl Fn(&[f64]) -> Vec<f64> {
    // Each row of the matrix is a run of the lags set out on both sides of 0.
    let both_sides: Vec<f64> = lags[1..].iter().rev().chain(lags).copied().collect();
    move |vector| {
        both_sides
            .windows(vector.len())
            .rev()
            .map(|row| dot(row, vector))
            .collect()
    }
}

/// Solves a positive definite system in `O(d²)` steps, by the recursion of Levinson (1947).
pub(crate) fn solve(lags: &[f64], vector: &[f64]) -> Result<Vec<f64>, Error> {
    // The filter whose output is the error of predicting a sample from the newer ones, and its power.
    let mut backward = vec![1.0];
    let mut power = lags[0];
    let mut solution: Vec<f64> = Vec::new();
    let reversed: Vec<f64> = lags.iter().rev().copied().collect();
    for (order, target) in vector.iter().enumerate() {
        if order > 0 {
            let reflection = dot(&backward, &lags[1..=order]) / power;
            power *= 1.0 - reflection * reflection;
            backward.insert(0, 0.0);
            let pairs = backward.iter().zip(backward.iter().rev());
            backward = pairs
                .map(|(entry, mirrored)| entry - reflection * mirrored)
                .collect();
        }
        if !(power > 0.0 && power.is_finite()) {
            return Err(Error::NoFixedPoint);
        }
        let row = &reversed[lags.len() - 1 - order..][..order];
        let gain = (target - dot(row, &solution)) / power;
        solution.push(0.0);
        solution
            .iter_mut()
            .zip(&backward)
            .for_each(|(entry, step)| *entry += gain * step);
    }
    Ok(solution)
}

/// The eigenvalues of a positive definite matrix.
///
/// Of a large one, only those above the mean are told apart, as far as Lanczos's method finds them.
/// The others share the rest of the trace equally.
pub(crate) fn eigenvalues(lags: &[f64]) -> Result<Vec<f64>, Error> {
    let size = lags.len();
    if size <= MOST_DECOMPOSED {
        return Ok(symmetric_eigenvalues(matrix(lags).as_ref())?);
    }
    let mut values = ritz_values(size, product(lags))?;
    values.retain(|&value| value > lags[0]);
    let rest = size as f64 * lags[0] - values.iter().sum::<f64>();
    values.resize(size, rest / (size - values.len()) as f64);
    Ok(values)
}
