//! A stationary Gaussian autoregression, as a filter's input.

use rand::RngExt;
use rand_distr::StandardNormal;
use surestep_linalg::{Cholesky, Lu, Matrix, apply, spectral_radius};
use surestep_markov::Rng;

use crate::check::{check_finite, check_limit, check_positive, check_range};
use crate::{Error, MAX_DENSE_DIMENSION};

/// Rounding cannot tell a pole this close to the unit circle from one on it.
const POLE_MARGIN: f64 = 1e-9;

/// The stationary series `x_n = Σ coefficients[k]·x_{n−1−k} + ξ_n`, where `ξ` is white and Gaussian.
#[derive(Clone, Debug)]
pub struct Autoregression {
    coefficients: Vec<f64>,
    variance: f64,
    /// `E[x_n·x_{n−k}]` for `k` from 0 to the order.
    first_lags: Vec<f64>,
    /// Cholesky's factor of the covariance of one sample more than the order.
    start_factor: Matrix,
}

impl Autoregression {
    /// Takes the coefficients, newest sample first, and the variance of `ξ`. White noise has no coefficients.
    pub fn new(coefficients: Vec<f64>, variance: f64) -> Result<Self, Error> {
        check_finite("an autoregressive coefficient", &coefficients)?;
        check_limit(
            "the order of the autoregression",
            coefficients.len(),
            MAX_DENSE_DIMENSION,
        )?;
        check_positive("the variance", variance)?;
        check_stationary(&coefficients)?;
        let first_lags = yule_walker(&coefficients, variance)?;
        check_finite("the power of the input", &first_lags)?;
        let size = first_lags.len();
        let covariance = Matrix::from_fn(size, size, |i, j| first_lags[i.abs_diff(j)]);
        let start_factor = Cholesky::new(covariance.as_ref())?.factor().to_owned();
        Ok(Self {
            coefficients,
            variance,
            first_lags,
            start_factor,
        })
    }

    /// The coefficients, newest sample first.
    pub fn coefficients(&self) -> &[f64] {
        &self.coefficients
    }

    /// The variance of the innovation `ξ`.
    pub fn variance(&self) -> f64 {
        self.variance
    }

    /// `E[x_n·x_{n−k}]` for the first `count` lags `k`.
    pub fn autocovariance(&self, count: usize) -> Vec<f64> {
        let mut lags = self.first_lags.clone();
        while lags.len() < count {
            // Left to decay, the lags would turn subnormal, which is slow.
            let next = self.prediction(lags.iter().rev());
            lags.push(if next.abs() < 1e-100 * lags[0] {
                0.0
            } else {
                next
            });
        }
        lags.truncate(count);
        lags
    }

    /// The next sample less its innovation, given the samples before it, newest first.
    pub(super) fn prediction<'a>(&self, past: impl IntoIterator<Item = &'a f64>) -> f64 {
        self.coefficients.iter().zip(past).map(|(a, x)| a * x).sum()
    }

    pub(super) fn draw_innovation(&self, rng: &mut Rng) -> f64 {
        self.variance.sqrt() * rng.sample::<f64, _>(StandardNormal)
    }

    /// Draws `count` consecutive samples from the stationary law, newest first.
    pub(super) fn draw(&self, count: usize, rng: &mut Rng) -> Vec<f64> {
        let noise: Vec<f64> = self
            .first_lags
            .iter()
            .map(|_| rng.sample(StandardNormal))
            .collect();
        let mut samples = apply(self.start_factor.as_ref(), &noise);
        while samples.len() < count {
            samples.push(self.prediction(samples.iter().rev()) + self.draw_innovation(rng));
        }
        samples.reverse();
        samples.truncate(count);
        samples
    }
}

fn check_stationary(ar: &[f64]) -> Result<(), Error> {
    if ar.is_empty() {
        return Ok(());
    }
    let companion = Matrix::from_fn(ar.len(), ar.len(), |i, j| {
        if i == 0 { ar[j] } else { f64::from(i == j + 1) }
    });
    let radius =
        (spectral_radius(companion.as_ref())? / POLE_MARGIN).round() / POLE_MARGIN.recip().round();
    let name = "the autoregression is not stationary: the size of its largest pole";
    check_range(name, radius, "below 1", radius < 1.0).map(drop)
}

/// The autocovariance up to the lag of the order.
fn yule_walker(ar: &[f64], variance: f64) -> Result<Vec<f64>, Error> {
    let size = ar.len() + 1;
    let mut equations = Matrix::identity(size, size);
    for lag in 0..size {
        for (k, coefficient) in ar.iter().enumerate() {
            equations[(lag, lag.abs_diff(k + 1))] -= coefficient;
        }
    }
    let mut innovation = vec![0.0; size];
    innovation[0] = variance;
    Ok(Lu::new(equations.as_ref())?.solve(&innovation))
}
