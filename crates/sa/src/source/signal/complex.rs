//! An equaliser of complex symbols, such as those of QPSK or 16-QAM.

use surestep_linalg::Complex;

use super::channel::check_channel;
use super::model::MOST_MEMORY;
use crate::check::{check_count, check_finite, check_limit, check_not_negative};
use crate::{Error, MAX_DENSE_DIMENSION};

/// The input `x_n = Σ response[k]·s_{n−k} + noise`, from which a filter is to recover the symbols `s`.
///
/// The symbols are independent, and each entry of the list is as likely as any other. The noise is
/// white and Gaussian, with half of its variance in each part. A window lists the real and the
/// imaginary part of each sample, newest first.
///
/// Complex LMS has an update of rank two, so only a [rule](crate::rule) can learn from these data.
#[derive(Clone, Debug)]
pub struct ComplexEqualiser {
    symbols: Vec<Complex>,
    response: Vec<Complex>,
    noise_variance: f64,
    taps: usize,
    window_delay: usize,
    desired_delay: usize,
    epsilon: Option<f64>,
}

impl ComplexEqualiser {
    /// A filter of this many complex `taps` on a channel without noise, whose impulse `response` lists
    /// the newest symbol first.
    pub fn new(symbols: Vec<Complex>, response: Vec<Complex>, taps: usize) -> Result<Self, Error> {
        check_count("the number of taps", taps)?;
        check_limit("the number of complex taps", taps, MAX_DENSE_DIMENSION / 2)?;
        let gain = response.iter().map(Complex::norm_sqr).sum();
        check_channel(&symbols, response.len(), gain)?;
        let equaliser = Self {
            symbols,
            response,
            noise_variance: 0.0,
            taps,
            window_delay: 0,
            desired_delay: 0,
            epsilon: None,
        };
        check_finite("the power of the input", [&equaliser.window_power()])?;
        Ok(equaliser)
    }

    /// Adds noise with this `E|noise|²` to the output of the channel.
    pub fn with_noise_variance(mut self, variance: f64) -> Result<Self, Error> {
        self.noise_variance = check_not_negative("the noise variance", variance)?;
        Ok(self)
    }

    /// Makes the window that ends at `x[n − input]` give the symbol `s[n − desired]`.
    pub fn with_delays(self, input: usize, desired: usize) -> Result<Self, Error> {
        check_limit("the delay", input.max(desired), MOST_MEMORY)?;
        // The signals are stationary, so only the difference of the delays matters.
        Ok(Self {
            window_delay: input.saturating_sub(desired),
            desired_delay: desired.saturating_sub(input),
            ..self
        })
    }

    /// With an `epsilon`, a datum has the weight `1/(epsilon + ‖u‖²)` of NLMS.
    pub fn with_epsilon(self, epsilon: Option<f64>) -> Result<Self, Error> {
        check_not_negative("epsilon", epsilon.unwrap_or(0.0))?;
        Ok(Self { epsilon, ..self })
    }

    /// The symbols.
    pub fn symbols(&self) -> &[Complex] {
        &self.symbols
    }

    /// The impulse response of the channel, newest symbol first.
    pub fn response(&self) -> &[Complex] {
        &self.response
    }

    /// `E|noise|²`.
    pub fn noise_variance(&self) -> f64 {
        self.noise_variance
    }

    /// The number of complex weights.
    pub fn taps(&self) -> usize {
        self.taps
    }

    /// The age of the window's newest sample. Either it or the desired symbol's is 0.
    pub fn window_delay(&self) -> usize {
        self.window_delay
    }

    /// The age of the desired symbol.
    pub fn desired_delay(&self) -> usize {
        self.desired_delay
    }

    /// The regulariser of NLMS, or `None` for LMS.
    pub fn epsilon(&self) -> Option<f64> {
        self.epsilon
    }

    /// `E[s]`.
    pub fn mean_symbol(&self) -> Complex {
        self.symbols.iter().sum::<Complex>() / self.symbols.len() as f64
    }

    /// `E|s|²`.
    pub fn symbol_power(&self) -> f64 {
        self.symbols.iter().map(Complex::norm_sqr).sum::<f64>() / self.symbols.len() as f64
    }

    /// `E‖u‖²` of a window `u`.
    pub fn window_power(&self) -> f64 {
        let mean = self.mean_symbol();
        let gain: f64 = self.response.iter().map(Complex::norm_sqr).sum();
        let level = mean * self.response.iter().sum::<Complex>();
        let varying = gain * (self.symbol_power() - mean.norm_sqr());
        self.taps as f64 * (varying + level.norm_sqr() + self.noise_variance)
    }
}
