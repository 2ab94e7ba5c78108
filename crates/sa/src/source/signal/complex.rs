//! An equaliser of complex symbols, such as those of QPSK or 16-QAM.

use std::sync::Arc;

use rand::RngExt;
use rand_distr::StandardNormal;
use surestep_linalg::{Complex, dot};
use surestep_markov::Rng;

use super::model::MOST_MEMORY;
use super::path::normaliser;
use crate::check::{check_finite, check_limit, check_range};
use crate::source::{Path, Sampler};
use crate::{Error, MAX_DENSE_DIMENSION, Observation, Row, Update};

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
        check_range("the number of taps", taps as f64, "positive", taps > 0)?;
        check_limit("the number of complex taps", taps, MAX_DENSE_DIMENSION / 2)?;
        check_limit(
            "the length of the channel",
            response.len(),
            MAX_DENSE_DIMENSION,
        )?;
        let differ = symbols.iter().any(|&symbol| symbol != symbols[0]);
        let count = symbols.len().min(1) as f64;
        check_range(
            "the number of different symbols",
            count,
            "two or more",
            differ,
        )?;
        let gain: f64 = response.iter().map(Complex::norm_sqr).sum();
        check_range("the gain of the channel", gain, "positive", gain > 0.0)?;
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
    pub fn with_noise_variance(self, variance: f64) -> Result<Self, Error> {
        check_range(
            "the noise variance",
            variance,
            "zero or more",
            variance >= 0.0,
        )?;
        Ok(Self {
            noise_variance: variance,
            ..self
        })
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
        let value = epsilon.unwrap_or(0.0);
        check_range("epsilon", value, "zero or more", value >= 0.0)?;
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

impl Sampler for ComplexEqualiser {
    fn dimension(&self) -> usize {
        2 * self.taps
    }

    fn path(self: Arc<Self>, rng: &mut Rng) -> Box<dyn Path> {
        let samples = self.window_delay + self.taps;
        let symbols = self.response.len().max(self.desired_delay + 1);
        let mut path = EqualiserPath {
            symbols: vec![Complex::ZERO; symbols],
            samples: vec![0.0; 2 * samples],
            model: self,
        };
        (0..symbols).for_each(|_| path.draw_symbol(rng));
        (0..samples).for_each(|_| path.draw_sample(rng));
        Box::new(path)
    }

    fn complex_equaliser(&self) -> Option<&ComplexEqualiser> {
        Some(self)
    }
}

/// The last symbols, and the parts of the last samples, newest first.
#[derive(Clone)]
struct EqualiserPath {
    model: Arc<ComplexEqualiser>,
    symbols: Vec<Complex>,
    samples: Vec<f64>,
}

impl EqualiserPath {
    fn draw_symbol(&mut self, rng: &mut Rng) {
        let older = self.symbols.len() - 1;
        self.symbols.copy_within(..older, 1);
        self.symbols[0] = self.model.symbols[rng.random_range(0..self.model.symbols.len())];
    }

    fn draw_sample(&mut self, rng: &mut Rng) {
        self.draw_symbol(rng);
        let terms = self.model.response.iter().zip(&self.symbols);
        let sample: Complex = terms.map(|(tap, symbol)| tap * symbol).sum();
        let deviation = (0.5 * self.model.noise_variance).sqrt();
        let older = self.samples.len() - 2;
        self.samples.copy_within(..older, 2);
        for (entry, part) in self.samples.iter_mut().zip([sample.re, sample.im]) {
            *entry = part + deviation * rng.sample::<f64, _>(StandardNormal);
        }
    }
}

impl Path for EqualiserPath {
    fn advance(&mut self, rng: &mut Rng) -> Update<'_> {
        self.advance_complex(rng).0
    }

    fn advance_complex(&mut self, rng: &mut Rng) -> (Update<'_>, f64) {
        self.draw_sample(rng);
        let window = &self.samples[2 * self.model.window_delay..];
        let desired = self.symbols[self.model.desired_delay];
        let mut observation = Observation::regression(Row::Dense(window), desired.re);
        if let Some(epsilon) = self.model.epsilon {
            observation.weight = normaliser(epsilon, dot(window, window));
        }
        let update = Update::RankOne {
            direction: observation.features,
            observation,
        };
        (update, desired.im)
    }

    fn duplicate(&self) -> Box<dyn Path> {
        Box::new(self.clone())
    }
}
