//! A filter's input and desired output, as a law.

use surestep_linalg::dot;
use surestep_markov::Rng;

use super::autoregression::Autoregression;
use super::channel::Channel;
use crate::check::{check_count, check_finite, check_limit, check_not_negative, check_range};
use crate::{Error, MAX_DENSE_DIMENSION};

/// The most past samples that one step may depend on.
pub(super) const MOST_MEMORY: usize = 4 * MAX_DENSE_DIMENSION;

/// The law of a filter's input `x`.
#[derive(Clone, Debug)]
pub enum SignalInput {
    /// A Gaussian autoregression. The desired output is made from `x`.
    Autoregression(Autoregression),
    /// Symbols through a channel. The desired output is one of the symbols.
    Channel(Channel),
}

/// The desired output at the step `n`: `Σ response[k]·s_{n−delay−k}` plus noise, where `s` is the
/// input, or the symbols of a channel.
#[derive(Clone, Debug, PartialEq)]
pub struct DesiredOutput {
    /// The impulse response, newest sample first. It is `[1]` for a predictor or an equaliser.
    pub response: Vec<f64>,
    /// The age of the first sample that the response reads.
    pub delay: usize,
    /// The variance of the white Gaussian noise.
    pub noise_variance: f64,
    /// The variance of the Gaussian step that each entry of the response takes after each sample.
    pub drift_variance: f64,
}

/// Consecutive samples from the stationary law, newest first.
#[derive(Clone, Debug)]
pub struct SignalPast {
    /// The input.
    pub samples: Vec<f64>,
    /// A channel's symbols, and otherwise none.
    pub symbols: Vec<f64>,
}

/// An LMS or NLMS filter on a model of its signals.
///
/// The step `n` draws the sample `x_n`. The filter's window then starts from `x_{n−window_delay}`, and
/// is to give the [desired output](DesiredOutput).
///
/// ```
/// use surestep_sa::source::{Autoregression, SignalModel};
///
/// let input = Autoregression::new(vec![0.5], 0.75)?;
/// let signal = SignalModel::identifier(input, vec![2.0]).noise_variance(0.1).build(2)?;
/// assert_eq!(signal.cross_correlation(), [2.0, 1.0]);
/// # Ok::<(), surestep_sa::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct SignalModel {
    input: SignalInput,
    desired: DesiredOutput,
    taps: usize,
    window_delay: usize,
    epsilon: Option<f64>,
    autocorrelation: Vec<f64>,
}

/// The settings of a [`SignalModel`].
#[derive(Clone, Debug)]
#[must_use]
pub struct SignalBuilder {
    input: SignalInput,
    desired: DesiredOutput,
    /// 1 for a predictor, whose window ends before the sample that is desired.
    lead: usize,
    input_delay: usize,
    epsilon: Option<f64>,
}

impl SignalBuilder {
    fn new(input: SignalInput, response: Vec<f64>, lead: usize) -> Self {
        let desired = DesiredOutput {
            response,
            delay: 0,
            noise_variance: 0.0,
            drift_variance: 0.0,
        };
        Self {
            input,
            desired,
            lead,
            input_delay: 0,
            epsilon: None,
        }
    }

    /// Adds white Gaussian noise of this variance to the desired output.
    pub fn noise_variance(mut self, variance: f64) -> Self {
        self.desired.noise_variance = variance;
        self
    }

    /// Lets each entry of an identifier's response take a Gaussian step of this variance after each
    /// sample. The window must reach all of the response.
    pub fn drift_variance(mut self, variance: f64) -> Self {
        self.desired.drift_variance = variance;
        self
    }

    /// Delays the input by this many samples.
    pub fn input_delay(self, input_delay: usize) -> Self {
        Self {
            input_delay,
            ..self
        }
    }

    /// Delays the desired output by this many samples.
    pub fn desired_delay(mut self, delay: usize) -> Self {
        self.desired.delay = delay;
        self
    }

    /// With an `epsilon` the filter is NLMS, and divides its step by `epsilon + ‖u‖²`.
    pub fn epsilon(self, epsilon: Option<f64>) -> Self {
        Self { epsilon, ..self }
    }

    /// The model for a filter with this many taps.
    pub fn build(self, taps: usize) -> Result<SignalModel, Error> {
        let Self {
            input,
            mut desired,
            lead,
            input_delay,
            epsilon,
        } = self;
        check_count("the number of taps", taps)?;
        check_limit("the number of taps", taps, MAX_DENSE_DIMENSION)?;
        check_finite("an entry of the response", &desired.response)?;
        check_not_negative("the noise variance", desired.noise_variance)?;
        check_not_negative("the drift variance", desired.drift_variance)?;
        check_not_negative("epsilon", epsilon.unwrap_or(0.0))?;
        check_limit("the delay", input_delay.max(desired.delay), MOST_MEMORY)?;
        // The signals are stationary, so only the difference of the delays matters.
        let common = desired.delay.min(input_delay + lead);
        desired.delay -= common;
        let window_delay = input_delay + lead - common;
        let mut signal = SignalModel {
            input,
            desired,
            taps,
            window_delay,
            epsilon,
            autocorrelation: Vec::new(),
        };
        let memory = signal.memory();
        check_limit(
            "the number of past samples that a step reads",
            memory,
            MOST_MEMORY,
        )?;
        let drift = signal.desired.drift_variance;
        let expected = "0 unless the filter's taps reach all of the response";
        check_range(
            "the drift variance",
            drift,
            expected,
            drift == 0.0 || signal.exact_weights().is_some(),
        )?;
        signal.autocorrelation = match &signal.input {
            SignalInput::Autoregression(input) => input.autocovariance(memory),
            SignalInput::Channel(channel) => channel.autocorrelation(memory),
        };
        check_finite(
            "the power of the input",
            [&(taps as f64 * signal.autocorrelation[0])],
        )?;
        check_finite(
            "the power of the desired output",
            [&signal.output_error(&[])],
        )?;
        Ok(signal)
    }
}

impl SignalModel {
    /// A filter that predicts the next sample of its input.
    pub fn predictor(input: Autoregression) -> SignalBuilder {
        SignalBuilder::new(SignalInput::Autoregression(input), vec![1.0], 1)
    }

    /// A filter that learns the output of a system with this impulse response, newest sample first.
    pub fn identifier(input: Autoregression, response: Vec<f64>) -> SignalBuilder {
        SignalBuilder::new(SignalInput::Autoregression(input), response, 0)
    }

    /// A filter that recovers the symbols from the output of their channel.
    pub fn equaliser(channel: Channel) -> SignalBuilder {
        SignalBuilder::new(SignalInput::Channel(channel), vec![1.0], 0)
    }

    /// The law of the input.
    pub fn input(&self) -> &SignalInput {
        &self.input
    }

    /// The input, if it is Gaussian.
    pub fn autoregression(&self) -> Option<&Autoregression> {
        match &self.input {
            SignalInput::Autoregression(input) => Some(input),
            SignalInput::Channel(_) => None,
        }
    }

    /// The input, if the filter is an equaliser.
    pub fn channel(&self) -> Option<&Channel> {
        match &self.input {
            SignalInput::Channel(channel) => Some(channel),
            SignalInput::Autoregression(_) => None,
        }
    }

    /// How the desired output is made.
    pub fn desired(&self) -> &DesiredOutput {
        &self.desired
    }

    /// The length of the filter.
    pub fn taps(&self) -> usize {
        self.taps
    }

    /// The age of the window's newest sample. Either it or the desired output's delay is 0.
    #[inline]
    pub fn window_delay(&self) -> usize {
        self.window_delay
    }

    /// The regulariser of NLMS, or `None` for LMS.
    pub fn epsilon(&self) -> Option<f64> {
        self.epsilon
    }

    /// The same signals for LMS, or for NLMS with this regulariser.
    pub fn with_epsilon(self, epsilon: Option<f64>) -> Result<Self, Error> {
        check_not_negative("epsilon", epsilon.unwrap_or(0.0))?;
        Ok(Self { epsilon, ..self })
    }

    /// The number of samples that a step can read, with the one that it draws.
    pub fn memory(&self) -> usize {
        let order = match &self.input {
            SignalInput::Autoregression(input) => input.coefficients().len() + 1,
            SignalInput::Channel(channel) => channel.response().len(),
        };
        let desired = self.desired.delay + self.desired.response.len();
        order.max(desired).max(self.window_delay + self.taps)
    }

    /// `E[x_n·x_{n−k}]` for each lag `k` below the [`memory`](Self::memory).
    pub fn autocorrelation(&self) -> &[f64] {
        &self.autocorrelation
    }

    /// Draws the [`memory`](Self::memory) before the first step.
    pub fn draw_past(&self, rng: &mut Rng) -> SignalPast {
        let memory = self.memory();
        match &self.input {
            SignalInput::Autoregression(input) => SignalPast {
                samples: input.draw(memory, rng),
                symbols: Vec::new(),
            },
            SignalInput::Channel(channel) => {
                let count = memory + channel.response().len();
                let mut symbols: Vec<f64> = (0..count).map(|_| channel.draw_symbol(rng)).collect();
                let samples = (0..memory)
                    .map(|age| channel.draw_sample(&symbols[age..], rng))
                    .collect();
                symbols.truncate(memory);
                SignalPast { samples, symbols }
            }
        }
    }

    /// The weights that give the desired output but for its noise, if the window reaches all of the
    /// response. Entries of 0 that do not drift need not be reached.
    pub fn exact_weights(&self) -> Option<Vec<f64>> {
        self.autoregression()?;
        let mut weights = vec![0.0; self.taps];
        for (age, &entry) in (self.desired.delay..).zip(&self.desired.response) {
            if entry != 0.0 || self.desired.drift_variance > 0.0 {
                *weights.get_mut(age.checked_sub(self.window_delay)?)? = entry;
            }
        }
        Some(weights)
    }

    /// `E[desired·u]`, before any drift.
    pub fn cross_correlation(&self) -> Vec<f64> {
        let DesiredOutput {
            response, delay, ..
        } = &self.desired;
        let with_sample = |age: usize| match &self.input {
            SignalInput::Autoregression(_) => self.correlation_with(response, *delay, age),
            SignalInput::Channel(channel) => channel.cross_correlation(*delay, age),
        };
        (self.window_delay..self.window_delay + self.taps)
            .map(with_sample)
            .collect()
    }

    /// The mean squared output error of fixed weights, before any drift. Missing weights count as 0.
    pub fn output_error(&self, weights: &[f64]) -> f64 {
        let weights = &weights[..weights.len().min(self.taps)];
        let mut miss = vec![0.0; self.memory()];
        miss[self.window_delay..][..weights.len()].copy_from_slice(weights);
        let rest = match &self.input {
            // Taking the difference first keeps the digits of a small error.
            SignalInput::Autoregression(_) => {
                for (miss, entry) in miss[self.desired.delay..]
                    .iter_mut()
                    .zip(&self.desired.response)
                {
                    *miss -= entry;
                }
                0.0
            }
            SignalInput::Channel(channel) => {
                channel.symbol_power()
                    - 2.0 * dot(weights, &self.cross_correlation()[..weights.len()])
            }
        };
        let missed = miss.iter().enumerate().filter(|(_, entry)| **entry != 0.0);
        let power: f64 = missed
            .map(|(age, entry)| entry * self.correlation_with(&miss, 0, age))
            .sum();
        self.desired.noise_variance + (power + rest).max(0.0)
    }

    /// `E[x_{n−age}·Σ response[k]·x_{n−delay−k}]`.
    fn correlation_with(&self, response: &[f64], delay: usize, age: usize) -> f64 {
        (delay..)
            .zip(response)
            .map(|(other, entry)| entry * self.autocorrelation[other.abs_diff(age)])
            .sum()
    }
}
