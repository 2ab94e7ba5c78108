//! Random symbols sent through a noisy channel, as an equaliser's input.

use rand::RngExt;
use rand_distr::StandardNormal;
use surestep_linalg::dot;
use surestep_markov::Rng;

use crate::check::{check_finite, check_limit, check_not_negative, check_positive, check_range};
use crate::{Error, MAX_DENSE_DIMENSION};

/// The series `x_n = Σ response[k]·s_{n−k} + noise`. The symbols `s` are independent, and each entry
/// of the list is as likely as any other. The noise is white and Gaussian.
#[derive(Clone, Debug)]
pub struct Channel {
    symbols: Vec<f64>,
    response: Vec<f64>,
    noise_variance: f64,
}

/// Refuses a channel that is too long or passes nothing, and symbols that are all the same.
pub(super) fn check_channel<T: Copy + PartialEq>(
    symbols: &[T],
    length: usize,
    gain: f64,
) -> Result<(), Error> {
    check_limit("the length of the channel", length, MAX_DENSE_DIMENSION)?;
    let differ = symbols.iter().any(|&symbol| symbol != symbols[0]);
    let count = symbols.len().min(1) as f64;
    check_range(
        "the number of different symbols",
        count,
        "two or more",
        differ,
    )?;
    check_positive("the gain of the channel", gain)?;
    Ok(())
}

impl Channel {
    /// A channel without noise. Its impulse `response` lists the newest symbol first.
    pub fn new(symbols: Vec<f64>, response: Vec<f64>) -> Result<Self, Error> {
        check_finite("a symbol", &symbols)?;
        check_finite("a tap of the channel", &response)?;
        check_channel(&symbols, response.len(), dot(&response, &response))?;
        Ok(Self {
            symbols,
            response,
            noise_variance: 0.0,
        })
    }

    /// The same channel with noise of this variance on its output.
    pub fn with_noise_variance(mut self, variance: f64) -> Result<Self, Error> {
        self.noise_variance = check_not_negative("the noise variance", variance)?;
        Ok(self)
    }

    /// The symbols.
    pub fn symbols(&self) -> &[f64] {
        &self.symbols
    }

    /// The impulse response, newest symbol first.
    pub fn response(&self) -> &[f64] {
        &self.response
    }

    /// The variance of the noise.
    pub fn noise_variance(&self) -> f64 {
        self.noise_variance
    }

    /// `E[x_n·x_{n−k}]` for the first `count` lags `k`.
    pub fn autocorrelation(&self, count: usize) -> Vec<f64> {
        let (mean, variance) = self.symbol_moments();
        let level = mean * self.response.iter().sum::<f64>();
        let lag = |k: usize| {
            let later = self.response.get(k..).unwrap_or(&[]);
            let noise = if k == 0 { self.noise_variance } else { 0.0 };
            variance * dot(later, &self.response[..later.len()]) + level * level + noise
        };
        (0..count).map(lag).collect()
    }

    /// `E[s²]`.
    pub(super) fn symbol_power(&self) -> f64 {
        dot(&self.symbols, &self.symbols) / self.symbols.len() as f64
    }

    /// `E[s_{n−symbol_age}·x_{n−sample_age}]`.
    pub(super) fn cross_correlation(&self, symbol_age: usize, sample_age: usize) -> f64 {
        let (mean, variance) = self.symbol_moments();
        let tap = symbol_age
            .checked_sub(sample_age)
            .and_then(|k| self.response.get(k));
        variance * tap.unwrap_or(&0.0) + mean * mean * self.response.iter().sum::<f64>()
    }

    /// The mean and the variance of a symbol.
    fn symbol_moments(&self) -> (f64, f64) {
        let count = self.symbols.len() as f64;
        let mean = self.symbols.iter().sum::<f64>() / count;
        let squares: f64 = self.symbols.iter().map(|s| (s - mean).powi(2)).sum();
        (mean, squares / count)
    }

    /// Draws one symbol.
    #[inline]
    pub fn draw_symbol(&self, rng: &mut Rng) -> f64 {
        self.symbols[rng.random_range(0..self.symbols.len())]
    }

    /// Draws the sample that follows from these symbols, newest first.
    pub(super) fn draw_sample(&self, symbols: &[f64], rng: &mut Rng) -> f64 {
        let noise = self.noise_variance.sqrt() * rng.sample::<f64, _>(StandardNormal);
        dot(&self.response, &symbols[..self.response.len()]) + noise
    }
}
