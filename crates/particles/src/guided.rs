//! One path under the law of a [`Guide`].

use std::collections::VecDeque;

use rand::RngExt;
use rand_distr::StandardNormal;
use surestep_linalg::dot;
use surestep_markov::{Kernel, Rng};
use surestep_sa::source::normaliser;
use surestep_sa::{Observation, Row};

use crate::factors::Steps;
use crate::guide::{Guide, Law, Reader};

#[derive(Clone)]
pub(crate) struct GuidedPath<'a> {
    guide: &'a Guide,
    time: usize,
    /// The state without the guide's mean, and with it.
    deviation: Vec<f64>,
    state: Vec<f64>,
    /// A filter's window, or TD's features of the newest state.
    features: Vec<f64>,
    /// TD's features of the state before.
    earlier: Vec<f64>,
    /// A sample acts for as long as it is in the window, so its pull is spread over that time.
    /// Otherwise resampling would drop a loud sample before it paid off.
    pulls: VecDeque<f64>,
    pull_sum: f64,
}

impl<'a> GuidedPath<'a> {
    pub fn start(guide: &'a Guide, rng: &mut Rng) -> Self {
        let d = guide.source.dimension();
        let (deviation, lag) = match &guide.law {
            Law::Shifted { kernel, .. } => (kernel.sample_stationary(rng), 0),
            Law::Tilted { kernel, lag, .. } => (kernel.sample_stationary(rng), *lag),
            Law::Periodic { parts, .. } => (vec![0.0; *parts], 0),
        };
        let (memory, earlier) = match &guide.reader {
            Reader::Filter { taps, .. } => (*taps, 0),
            Reader::Td(_) => (1, d),
        };
        let mut path = Self {
            guide,
            time: 0,
            state: deviation.clone(),
            deviation,
            features: vec![0.0; d],
            earlier: vec![0.0; earlier],
            pulls: vec![0.0; memory - lag].into(),
            pull_sum: 0.0,
        };
        for _ in 0..memory {
            path.draw(rng);
            path.read();
        }
        path
    }

    /// Moves the state, and returns the logarithm of the step's weight.
    fn draw(&mut self, rng: &mut Rng) -> f64 {
        self.time += 1;
        let pull = match &self.guide.law {
            Law::Shifted {
                kernel,
                frequency,
                mean,
                coordinate,
                strength,
            } => {
                kernel.step(&mut self.deviation, rng);
                let (sin, cos) = (frequency * self.time as f64).sin_cos();
                for (i, entry) in self.state.iter_mut().enumerate() {
                    *entry = self.deviation[i] + mean[0][i] * cos + mean[1][i] * sin;
                }
                strength * cos * self.deviation[*coordinate]
            }
            Law::Tilted {
                kernel,
                lag,
                strength,
            } => {
                kernel.step(&mut self.state, rng);
                strength * self.state[0] * self.state[*lag]
            }
            Law::Periodic {
                levels, deviation, ..
            } => {
                let level = levels[self.time % levels.len()];
                for (entry, part) in self.state.iter_mut().zip([level.re, level.im]) {
                    *entry = part + deviation * rng.sample::<f64, _>(StandardNormal);
                }
                0.0
            }
        };
        self.pull_sum += pull - self.pulls.pop_front().unwrap_or(0.0);
        self.pulls.push_back(pull);
        self.guide.ln_weight - self.pull_sum / self.pulls.len() as f64
    }

    /// Takes the new state into the features.
    fn read(&mut self) {
        match &self.guide.reader {
            Reader::Filter { taps, .. } => {
                let parts = self.features.len() / taps;
                self.features.copy_within(..(taps - 1) * parts, parts);
                self.features[..parts].copy_from_slice(&self.state[..parts]);
            }
            Reader::Td(td) => {
                std::mem::swap(&mut self.features, &mut self.earlier);
                (td.features)(&self.state, &mut self.features);
            }
        }
    }

    /// Takes the next step, and returns the logarithm of its weight.
    pub fn advance(&mut self, steps: &mut Steps<'_, '_>, rng: &mut Rng) -> f64 {
        let ln_weight = self.draw(rng);
        self.read();
        let newest = &self.features;
        steps.observe(match &self.guide.reader {
            Reader::Filter { epsilon, .. } => Observation {
                weight: epsilon.map_or(1.0, |epsilon| normaliser(epsilon, dot(newest, newest))),
                ..Observation::regression(Row::Dense(newest), 0.0)
            },
            Reader::Td(td) => {
                let next = Some(Row::Dense(newest));
                Observation::transition(Row::Dense(&self.earlier), 0.0, next, td.discount)
            }
        });
        ln_weight
    }
}
