use std::sync::Arc;

use rand::RngExt;
use rand_distr::StandardNormal;
use surestep_linalg::{Cholesky, Lu, Matrix, apply, dot, spectral_radius};
use surestep_markov::Rng;

use crate::Error;
use crate::check::{check_finite, check_limit, check_range};
use crate::source::{Path, Sampler};
use crate::{MAX_DENSE_DIMENSION, Observation, Row, Update};

/// Rounding cannot tell a pole this close to the unit circle from one on it.
const POLE_MARGIN: f64 = 1e-9;

/// An unknown system to identify: `desired = responseᵀ·(newest inputs) + noise`.
#[derive(Clone, Debug, PartialEq)]
pub struct NoisySystem {
    /// The impulse response, newest sample first.
    pub response: Vec<f64>,
    /// The variance of the white Gaussian noise on the output.
    pub noise_variance: f64,
}

/// A filter fed by the stationary Gaussian autoregression `x_n = Σ ar[k]·x_{n−1−k} + ξ_n`.
///
/// Each step draws one more sample. A predictor then learns it from the samples before it, and an
/// identifier learns the system's output from the newest samples.
#[derive(Clone, Debug)]
pub struct GaussianSignal {
    ar: Vec<f64>,
    variance: f64,
    taps: usize,
    system: Option<NoisySystem>,
    epsilon: Option<f64>,
    autocovariance: Vec<f64>,
    start_factor: Matrix,
}

impl GaussianSignal {
    /// `variance` is that of `ξ`. Without a `system` the filter predicts the next input. With an
    /// `epsilon` it is NLMS, and divides the step by `epsilon + ‖u‖²`.
    pub fn new(
        ar: Vec<f64>,
        variance: f64,
        taps: usize,
        system: Option<NoisySystem>,
        epsilon: Option<f64>,
    ) -> Result<Self, Error> {
        check_finite("an autoregressive coefficient", &ar)?;
        check_range("the variance", variance, "positive", variance > 0.0)?;
        check_range("the number of taps", taps as f64, "positive", taps > 0)?;
        if let Some(epsilon) = epsilon {
            check_range("epsilon", epsilon, "zero or more", epsilon >= 0.0)?;
        }
        if let Some(NoisySystem {
            response,
            noise_variance: noise,
        }) = &system
        {
            check_finite("an entry of the response", response)?;
            check_range("the noise variance", *noise, "zero or more", *noise >= 0.0)?;
        }
        let memory = taps
            .max(ar.len())
            .max(system.as_ref().map_or(0, |s| s.response.len()));
        check_limit("the number of taps", memory, MAX_DENSE_DIMENSION)?;
        check_stationary(&ar)?;
        let autocovariance = yule_walker(&ar, variance, memory)?;
        let covariance = Matrix::from_fn(memory, memory, |i, j| autocovariance[i.abs_diff(j)]);
        let start_factor = Cholesky::new(covariance.as_ref())?.factor().to_owned();
        Ok(Self {
            ar,
            variance,
            taps,
            system,
            epsilon,
            autocovariance,
            start_factor,
        })
    }

    /// The coefficients of the autoregression, newest sample first.
    pub fn ar(&self) -> &[f64] {
        &self.ar
    }

    /// The variance of the innovation `ξ`.
    pub fn variance(&self) -> f64 {
        self.variance
    }

    /// The length of the filter.
    pub fn taps(&self) -> usize {
        self.taps
    }

    /// The system to identify, or `None` for prediction.
    pub fn system(&self) -> Option<&NoisySystem> {
        self.system.as_ref()
    }

    /// The regulariser of NLMS, or `None` for LMS.
    pub fn epsilon(&self) -> Option<f64> {
        self.epsilon
    }

    /// `E[x_n·x_{n−k}]` for `k` from 0 to [`memory`](Self::memory).
    pub fn autocovariance(&self) -> &[f64] {
        &self.autocovariance
    }

    /// The number of past samples that a step can depend on.
    pub fn memory(&self) -> usize {
        self.start_factor.nrows()
    }

    /// Draws [`memory`](Self::memory) consecutive samples from the stationary law.
    pub fn draw_past(&self, rng: &mut Rng) -> Vec<f64> {
        let noise: Vec<f64> = (0..self.memory())
            .map(|_| rng.sample(StandardNormal))
            .collect();
        apply(self.start_factor.as_ref(), &noise)
    }

    /// The same filter with this regulariser of NLMS.
    #[must_use]
    pub fn with_epsilon(self, epsilon: Option<f64>) -> Self {
        Self { epsilon, ..self }
    }

    /// `E[desired·u]`.
    pub fn cross_correlation(&self) -> Vec<f64> {
        (0..self.taps)
            .map(|lag| self.covariance_with(self.truth().0, lag))
            .collect()
    }

    /// The mean squared output error of a filter with these weights.
    pub fn output_error(&self, weights: &[f64]) -> f64 {
        let (response, noise) = self.truth();
        let entry = |values: &[f64], lag: usize| values.get(lag).copied().unwrap_or(0.0);
        let miss: Vec<f64> = (0..self.memory())
            .map(|lag| entry(response, lag) - entry(weights, lag))
            .collect();
        let missed: f64 = miss
            .iter()
            .enumerate()
            .map(|(lag, x)| x * self.covariance_with(&miss, lag))
            .sum();
        noise + missed.max(0.0)
    }

    /// The desired output is this response to the filter's input, plus noise of this variance.
    fn truth(&self) -> (&[f64], f64) {
        match &self.system {
            Some(system) => (&system.response, system.noise_variance),
            None => (&self.ar, self.variance),
        }
    }

    /// The covariance of the output of `response` with the input `lag` samples back.
    fn covariance_with(&self, response: &[f64], lag: usize) -> f64 {
        response
            .iter()
            .enumerate()
            .map(|(k, x)| x * self.autocovariance[k.abs_diff(lag)])
            .sum()
    }
}

/// The factor of NLMS on a window of this `‖u‖²`. A silent window makes no update.
#[inline]
pub fn normaliser(epsilon: f64, power: f64) -> f64 {
    let weight = (epsilon + power).recip();
    if power > 0.0 && weight.is_finite() {
        weight
    } else {
        0.0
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

/// The autocovariance up to the lag `last`, which is at least the order.
fn yule_walker(ar: &[f64], variance: f64, last: usize) -> Result<Vec<f64>, Error> {
    let size = ar.len() + 1;
    let mut equations = Matrix::identity(size, size);
    for lag in 0..size {
        for (k, coefficient) in ar.iter().enumerate() {
            equations[(lag, lag.abs_diff(k + 1))] -= coefficient;
        }
    }
    let mut innovation = vec![0.0; size];
    innovation[0] = variance;
    let mut values = Lu::new(equations.as_ref())?.solve(&innovation);
    while values.len() <= last {
        values.push(ar.iter().zip(values.iter().rev()).map(|(a, r)| a * r).sum());
    }
    Ok(values)
}

impl Sampler for GaussianSignal {
    fn dimension(&self) -> usize {
        self.taps
    }

    fn path(self: Arc<Self>, rng: &mut Rng) -> Box<dyn Path> {
        let mut samples = self.draw_past(rng);
        samples.push(0.0);
        Box::new(SignalPath {
            signal: self,
            samples,
        })
    }
}

#[derive(Clone)]
struct SignalPath {
    signal: Arc<GaussianSignal>,
    /// Newest first.
    samples: Vec<f64>,
}

impl Path for SignalPath {
    fn advance(&mut self, rng: &mut Rng) -> Update<'_> {
        let (signal, samples) = (&self.signal, &mut self.samples);
        let mut noise = |variance: f64| variance.sqrt() * rng.sample::<f64, _>(StandardNormal);
        let newest = dot(&signal.ar, &samples[..signal.ar.len()]) + noise(signal.variance);
        samples.copy_within(..signal.memory(), 1);
        samples[0] = newest;
        let (input, desired) = match &signal.system {
            None => (&samples[1..=signal.taps], newest),
            Some(NoisySystem {
                response,
                noise_variance,
            }) => (
                &samples[..signal.taps],
                dot(response, &samples[..response.len()]) + noise(*noise_variance),
            ),
        };
        let mut observation = Observation::regression(Row::Dense(input), desired);
        if let Some(epsilon) = signal.epsilon {
            observation.weight = normaliser(epsilon, dot(input, input));
        }
        Update::RankOne {
            direction: observation.features,
            observation,
        }
    }

    fn duplicate(&self) -> Box<dyn Path> {
        Box::new(self.clone())
    }
}
