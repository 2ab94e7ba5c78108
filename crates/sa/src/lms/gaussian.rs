use std::sync::Arc;

use rand::RngExt;
use rand_distr::StandardNormal;
use surestep_linalg::{Cholesky, Lu, Matrix, apply, dot};
use surestep_markov::Rng;

use crate::error::{Error, check_finite, check_limit, check_range};
use crate::source::{Path, Sampler};
use crate::{MAX_DENSE_DIMENSION, Observation, Row, Update};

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
            observation.weight = (epsilon + dot(input, input)).recip();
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
