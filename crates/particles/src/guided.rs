//! One path under the law of a [`Guide`].

use rand::RngExt;
use rand_distr::StandardNormal;
use surestep_linalg::dot;
use surestep_markov::Rng;
use surestep_sa::source::normaliser;
use surestep_sa::{Observation, Row};

use crate::factors::Steps;
use crate::guide::{Guide, Law, Reader};

#[derive(Clone)]
pub(crate) struct GuidedPath<'a> {
    guide: &'a Guide,
    time: usize,
    /// One after another, so that a path is copied in one piece:
    /// - the state without the guide's mean, and with it;
    /// - a filter's window, or TD's features of the last even and odd step;
    /// - the last pulls. A sample acts for as long as it is in the window, so its pull is spread over
    ///   that time. Otherwise resampling would drop a loud sample before it paid off.
    values: Vec<f64>,
    /// The coordinates of the state, and the numbers in the features.
    order: usize,
    features: usize,
    /// The place of the oldest pull.
    oldest: usize,
    pull_sum: f64,
}

impl<'a> GuidedPath<'a> {
    pub fn start(guide: &'a Guide, rng: &mut Rng) -> Self {
        let (mut values, lag) = match &guide.law {
            Law::Shifted { kernel, .. } => (kernel.sample_stationary(rng), 0),
            Law::Tilted { kernel, lag, .. } => (kernel.sample_stationary(rng), *lag),
            Law::Periodic { parts, .. } => (vec![0.0; *parts], 0),
        };
        let d = guide.source.dimension();
        let (memory, features) = match &guide.reader {
            Reader::Filter { taps, .. } => (*taps, d),
            Reader::Td(_) => (1, 2 * d),
        };
        let order = values.len();
        values.resize(2 * order + features + memory - lag, 0.0);
        let mut path = Self {
            guide,
            time: 0,
            values,
            order,
            features,
            oldest: 0,
            pull_sum: 0.0,
        };
        for _ in 0..memory {
            path.draw(rng);
        }
        path
    }

    /// Becomes a copy of another path of the same guide.
    pub fn copy_from(&mut self, other: &Self) {
        self.values.copy_from_slice(&other.values);
        self.time = other.time;
        self.oldest = other.oldest;
        self.pull_sum = other.pull_sum;
    }

    /// Moves the state and takes it into the features. Returns the logarithm of the step's weight.
    #[inline(always)]
    fn draw(&mut self, rng: &mut Rng) -> f64 {
        self.time += 1;
        let (deviation, rest) = self.values.split_at_mut(self.order);
        let (state, rest) = rest.split_at_mut(self.order);
        let (features, pulls) = rest.split_at_mut(self.features);
        let pull = match &self.guide.law {
            Law::Shifted {
                kernel,
                frequency,
                mean,
                coordinate,
                strength,
            } => {
                kernel.step_into(deviation, state, rng);
                let (sin, cos) = (frequency * self.time as f64).sin_cos();
                for (i, entry) in state.iter_mut().enumerate() {
                    deviation[i] = *entry;
                    *entry += mean[0][i] * cos + mean[1][i] * sin;
                }
                strength * cos * deviation[*coordinate]
            }
            Law::Tilted {
                kernel,
                lag,
                strength,
            } => {
                kernel.step_into(deviation, state, rng);
                deviation.copy_from_slice(state);
                strength * state[0] * state[*lag]
            }
            Law::Periodic {
                levels, deviation, ..
            } => {
                let level = levels[self.time % levels.len()];
                for (entry, part) in state.iter_mut().zip([level.re, level.im]) {
                    *entry = part + deviation * rng.sample::<f64, _>(StandardNormal);
                }
                0.0
            }
        };
        match &self.guide.reader {
            Reader::Filter { taps, .. } => {
                let parts = features.len() / taps;
                features.copy_within(..(taps - 1) * parts, parts);
                features[..parts].copy_from_slice(&state[..parts]);
            }
            Reader::Td(td) => {
                let half = features.len() / 2;
                (td.features)(state, &mut features[self.time % 2 * half..][..half]);
            }
        }
        self.pull_sum += pull - std::mem::replace(&mut pulls[self.oldest], pull);
        self.oldest = (self.oldest + 1) * usize::from(self.oldest + 1 < pulls.len());
        self.guide.ln_weight - self.pull_sum / pulls.len() as f64
    }

    /// Takes the next step, and returns the logarithm of its weight.
    pub fn advance(&mut self, steps: &mut Steps<'_, '_>, rng: &mut Rng) -> f64 {
        let ln_weight = self.draw(rng);
        let features = &self.values[2 * self.order..][..self.features];
        steps.observe(match &self.guide.reader {
            Reader::Filter { epsilon, .. } => Observation {
                weight: epsilon.map_or(1.0, |epsilon| normaliser(epsilon, dot(features, features))),
                ..Observation::regression(Row::Dense(features), 0.0)
            },
            Reader::Td(td) => {
                let half = features.len() / 2;
                let at = |time: usize| Row::Dense(&features[time % 2 * half..][..half]);
                Observation::transition(at(self.time - 1), 0.0, Some(at(self.time)), td.discount)
            }
        });
        ln_weight
    }
}
