//! The step limits of the textbooks.

use surestep_linalg::{Matrix, dot, norm, symmetric_eigenvalues};
use surestep_sa::{Error, Row};

/// The most steps of Lanczos's method. They leave an error of about 1e-3 on the densest spectrum.
const LANCZOS_STEPS: usize = 48;

/// Lanczos's method stops once a step raises its estimate by less than this share.
const SETTLED: f64 = 1e-9;

/// The step limits of the textbooks, from `R = E[u·uᵀ]`. For NLMS, `u` is the normalised input.
///
/// The first three take the windows to be independent, and can be unsafe on a real signal.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct TextbookRules {
    /// `2/λ_max(R)`, for the mean of the weights. On a long filter it has two or three digits.
    pub eigenvalue: f64,
    /// `2/tr R`.
    pub trace: f64,
    /// `2/(3·tr R)`, for the mean square with Gaussian input.
    pub third_of_trace: f64,
    /// `2/max‖u‖²`, below which no step expands the error, whatever the order of the windows.
    /// Gaussian input has none, unless it is normalised.
    pub any_order: Option<f64>,
}

impl TextbookRules {
    pub(crate) fn new(largest_eigenvalue: f64, trace: f64, largest_power: Option<f64>) -> Self {
        Self {
            eigenvalue: 2.0 / largest_eigenvalue,
            trace: 2.0 / trace,
            third_of_trace: 2.0 / trace / 3.0,
            any_order: largest_power.map(|power| 2.0 / power),
        }
    }
}

/// The largest eigenvalue of a positive semidefinite matrix, from its products alone.
pub(crate) fn largest_eigenvalue(
    dimension: usize,
    multiply: impl Fn(&[f64]) -> Vec<f64>,
) -> Result<f64, Error> {
    Ok(largest(&ritz_values(dimension, multiply)?))
}

fn largest(values: &[f64]) -> f64 {
    values.iter().copied().fold(0.0, f64::max)
}

/// Estimates of the outer eigenvalues, by the method of Lanczos (1950), once the largest has settled.
pub(crate) fn ritz_values(
    dimension: usize,
    multiply: impl Fn(&[f64]) -> Vec<f64>,
) -> Result<Vec<f64>, Error> {
    // A chirp has a share of every frequency.
    let mut next: Vec<f64> = (0..dimension)
        .map(|i| (1.0 + (i * i) as f64).sin())
        .collect();
    let mut length = norm(&next);
    let mut basis: Vec<Vec<f64>> = Vec::new();
    let mut projected = Matrix::zeros(LANCZOS_STEPS, LANCZOS_STEPS);
    let mut values = Vec::new();
    for step in 0..LANCZOS_STEPS.min(dimension) {
        basis.push(next.iter().map(|entry| entry / length).collect());
        next = multiply(&basis[step]);
        // A second sweep removes what rounding left of the earlier vectors.
        for (index, vector) in basis.iter().enumerate().chain(basis.iter().enumerate()) {
            let share = dot(vector, &next);
            projected[(step, index)] += share;
            projected[(index, step)] = projected[(step, index)];
            Row::Dense(vector).add_to(-share, &mut next);
        }
        let before = largest(&values);
        values = symmetric_eigenvalues(projected.submatrix(0, 0, step + 1, step + 1))?;
        length = norm(&next);
        let tolerance = SETTLED * largest(&values);
        if largest(&values) - before <= tolerance || length <= tolerance {
            break;
        }
    }
    Ok(values)
}
