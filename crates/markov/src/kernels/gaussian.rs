//! The Gaussian vector autoregression.

use std::sync::{Arc, OnceLock};

use surestep_linalg::{
    MatRef, Matrix, apply_into, check_square, product, spectral_radius, to_rows,
};
use surestep_simd::Lanes;

use super::covariance::{Covariance, Trimmed, replace_with};
use super::geometry::Geometry;
use super::transition::Transition;
use crate::parameter::{count_within, positive};
use crate::{Error, Kernel, OutOfRange, Rng};

/// A spectral radius this close to 1 cannot be told from it.
const UNIT_ROOT: f64 = 1.0 - 1e-12;

/// The chain `X′ = F·X + ξ` with `ξ ~ N(0, Σ)`, where `F` has spectral radius below 1.
///
/// `Σ` may be singular. A state must have [`dimension`](Self::dimension) entries.
/// As a [`DriftFamily`](crate::DriftFamily), its shares choose `c` and `s`.
///
/// ```
/// use surestep_markov::{GaussianAutoregression, Kernel, stream};
///
/// let kernel = GaussianAutoregression::scalar(0.5, 1.0)?;
/// assert!((kernel.stationary_covariance()[(0, 0)] - 4.0 / 3.0).abs() < 1e-15);
/// let mut rng = stream(7, 0);
/// let mut state = kernel.sample_stationary(&mut rng);
/// kernel.step(&mut state, &mut rng);
/// # Ok::<(), surestep_markov::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct GaussianAutoregression {
    pub(crate) transition: Transition,
    /// The rows of `F`.
    rows: Vec<Trimmed>,
    /// Whether a dense product is faster for one state.
    is_dense: bool,
    pub(super) noise: Covariance,
    stationary: Covariance,
    spectral_radius: f64,
    /// Found on the first certificate, since simulation does not need it.
    pub(super) geometry: OnceLock<Result<Arc<Geometry>, Error>>,
}

impl GaussianAutoregression {
    /// The largest dimension.
    pub const MAX_DIMENSION: usize = 2048;

    /// The autoregression with `F = transition` and `Σ = covariance`.
    ///
    /// # Errors
    /// The spectral radius is 1 or more, `Σ` is no covariance, or the shapes differ.
    pub fn new(transition: MatRef<'_, f64>, covariance: MatRef<'_, f64>) -> Result<Self, Error> {
        let dimension = check_dimension(transition.nrows())?;
        check_square(transition)?;
        let noise = Covariance::checked(covariance, dimension)?;
        let radius = spectral_radius(transition)?;
        let rows: Vec<Trimmed> = to_rows(transition)
            .iter()
            .map(|row| Trimmed::new(row))
            .collect();
        let entries: usize = rows.iter().map(Trimmed::width).sum();
        let is_dense = entries > dimension * (8 + dimension / 8);
        let transition = Transition {
            matrix: transition.to_owned(),
            covariance: noise.matrix.clone(),
        };
        let limit = (radius < UNIT_ROOT).then(|| transition.limit()).flatten();
        let stationary = Covariance::new(limit.ok_or(Error::SpectralRadius(radius))?.as_ref())?;
        Ok(Self {
            transition,
            rows,
            is_dense,
            noise,
            stationary,
            spectral_radius: radius,
            geometry: OnceLock::new(),
        })
    }

    /// The chain `x′ = coefficient·x + ξ` in one dimension, where `ξ` has this variance.
    ///
    /// # Errors
    /// As [`companion`](Self::companion).
    pub fn scalar(coefficient: f64, variance: f64) -> Result<Self, Error> {
        Self::companion(&[coefficient], variance)
    }

    /// The AR(k) series `x_n = Σ coefficients[j]·x_(n−1−j) + ξ_n`, on its last `k` values, newest first.
    ///
    /// Trailing zero coefficients keep a longer history. A step costs O(k).
    ///
    /// # Errors
    /// The series is not stationary, there is no coefficient, or the variance is not positive.
    pub fn companion(coefficients: &[f64], variance: f64) -> Result<Self, Error> {
        let order = check_dimension(coefficients.len())?;
        let mut covariance = Matrix::zeros(order, order);
        covariance[(0, 0)] = positive("the variance of the noise", variance)?;
        let entry = |row, column| {
            if row == 0 {
                coefficients[column]
            } else {
                f64::from(row == column + 1)
            }
        };
        Self::new(
            Matrix::from_fn(order, order, entry).as_ref(),
            covariance.as_ref(),
        )
    }

    /// The number of entries of a state.
    pub fn dimension(&self) -> usize {
        self.transition.matrix.nrows()
    }

    /// The matrix `F`.
    pub fn transition(&self) -> MatRef<'_, f64> {
        self.transition.matrix.as_ref()
    }

    /// The covariance `Σ` of the noise.
    pub fn noise_covariance(&self) -> MatRef<'_, f64> {
        self.noise.matrix.as_ref()
    }

    /// The spectral radius of `F`.
    pub fn spectral_radius(&self) -> f64 {
        self.spectral_radius
    }

    /// The covariance `C = F·C·Fᵀ + Σ` of the stationary law `N(0, C)`.
    pub fn stationary_covariance(&self) -> MatRef<'_, f64> {
        self.stationary.matrix.as_ref()
    }

    /// `E[X_(n+lag)·X_nᵀ] = F^lag·C` under the stationary law.
    pub fn autocovariance(&self, lag: u64) -> Matrix {
        product(
            self.transition.power(lag).matrix.as_ref(),
            self.stationary_covariance(),
        )
    }

    /// The pair `(F^m, Σ_m)` for `m = steps`: from `x`, the law is then `N(F^m·x, Σ_m)`.
    pub fn after(&self, steps: u64) -> (Matrix, Matrix) {
        let Transition { matrix, covariance } = self.transition.power(steps);
        (matrix, covariance)
    }

    /// Draws from the stationary law.
    pub fn sample_stationary(&self, rng: &mut Rng) -> Vec<f64> {
        let mut state = vec![0.0; self.dimension()];
        self.stationary.add_noise(&mut state, rng);
        state
    }

    /// Writes to `next` a draw from `P(state, ·)`.
    ///
    /// # Panics
    /// It may if either has other than [`dimension`](Self::dimension) entries, as may [`Kernel::step`].
    #[inline]
    pub fn step_into(&self, state: &[f64], next: &mut [f64], rng: &mut Rng) {
        if self.is_dense {
            apply_into(next, self.transition(), state);
        } else {
            next.iter_mut()
                .zip(&self.rows)
                .for_each(|(next, row)| *next = row.dot(state));
        }
        self.noise.add_noise(next, rng);
    }

    /// The standard normals that a step draws: the rank of `Σ`.
    #[inline]
    pub fn normals_per_step(&self) -> usize {
        self.noise.root.len()
    }

    /// Moves sixteen states side by side, as [`step_into`](Self::step_into) does when it draws the
    /// first of these `normals`.
    ///
    /// # Panics
    /// As [`step_into`](Self::step_into).
    #[inline(always)]
    pub fn step_lanes(&self, states: &[Lanes], normals: &[Lanes], next: &mut [Lanes]) {
        for (next, row) in next.iter_mut().zip(&self.rows) {
            *next = row.dot_lanes(states);
        }
        for (column, &normal) in self.noise.root.iter().zip(normals) {
            column.add_to_lanes(normal, next);
        }
    }
}

impl Kernel for GaussianAutoregression {
    type State = Vec<f64>;

    #[inline]
    fn step(&self, state: &mut Vec<f64>, rng: &mut Rng) {
        if let [x] = &mut state[..] {
            return self.step_into(&[*x], std::slice::from_mut(x), rng);
        }
        replace_with(state, |old, next| self.step_into(old, next, rng));
    }
}

fn check_dimension(dimension: usize) -> Result<usize, OutOfRange> {
    let name = "the dimension of the autoregression";
    count_within(name, dimension, 1..=GaussianAutoregression::MAX_DIMENSION)
}
