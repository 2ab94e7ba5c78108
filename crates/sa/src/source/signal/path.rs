//! One realisation of a signal model, a sample at a time.

use std::sync::Arc;

use rand::RngExt;
use rand_distr::StandardNormal;
use surestep_linalg::dot;
use surestep_markov::Rng;
use surestep_rule::normaliser;

use super::model::{SignalInput, SignalModel, SignalPast};
use crate::source::{Path, Sampler};
use crate::{Observation, Row, Update};

/// The update of LMS on a window, or that of NLMS with this regulariser.
#[inline]
pub(super) fn filter_update(window: &[f64], desired: f64, epsilon: Option<f64>) -> Update<'_> {
    let direction = Row::Dense(window);
    let observation = Observation {
        weight: epsilon.map_or(1.0, |epsilon| normaliser(epsilon, dot(window, window))),
        ..Observation::regression(direction, desired)
    };
    Update::RankOne {
        direction,
        observation,
    }
}

impl Sampler for SignalModel {
    fn dimension(&self) -> usize {
        self.taps()
    }

    fn path(self: Arc<Self>, rng: &mut Rng) -> Box<dyn Path> {
        let drifts = self.desired().drift_variance > 0.0;
        Box::new(SignalPath {
            past: self.draw_past(rng),
            drift: vec![0.0; if drifts { self.taps() } else { 0 }],
            noise: 0.0,
            signal: self,
        })
    }
}

#[derive(Clone)]
struct SignalPath {
    signal: Arc<SignalModel>,
    past: SignalPast,
    /// How far the response has moved, as weights of the filter.
    drift: Vec<f64>,
    /// The part of the last desired output that is independent of its window and of the past.
    noise: f64,
}

impl Path for SignalPath {
    fn advance(&mut self, rng: &mut Rng) -> Update<'_> {
        let signal = &self.signal;
        let desired = signal.desired();
        let SignalPast { samples, symbols } = &mut self.past;
        let normal = |variance: f64, rng: &mut Rng| match variance {
            0.0 => 0.0,
            _ => variance.sqrt() * rng.sample::<f64, _>(StandardNormal),
        };
        let output_noise = normal(desired.noise_variance, rng);
        self.noise = output_noise;
        samples.rotate_right(1);
        let made_from = match signal.input() {
            SignalInput::Autoregression(input) => {
                let innovation = input.draw_innovation(rng);
                samples[0] = input.prediction(&samples[1..]) + innovation;
                if signal.window_delay() > 0 {
                    self.noise += desired.response.first().unwrap_or(&0.0) * innovation;
                }
                &*samples
            }
            SignalInput::Channel(channel) => {
                symbols.rotate_right(1);
                symbols[0] = channel.draw_symbol(rng);
                samples[0] = channel.draw_sample(symbols, rng);
                &*symbols
            }
        };
        let window = &samples[signal.window_delay()..][..signal.taps()];
        let response = &desired.response;
        let mut output =
            dot(response, &made_from[desired.delay..][..response.len()]) + output_noise;
        if !self.drift.is_empty() {
            output += dot(&self.drift, window);
            for entry in &mut self.drift[desired.delay..][..response.len()] {
                *entry += normal(desired.drift_variance, rng);
            }
        }
        filter_update(window, output, signal.epsilon())
    }

    fn drift(&self) -> &[f64] {
        &self.drift
    }

    fn independent_noise(&self) -> f64 {
        self.noise
    }

    fn duplicate(&self) -> Box<dyn Path> {
        Box::new(self.clone())
    }
}
