//! A ceiling on the mean-square limit of replayed data, from passes over all of it.
//!
//! One loud passage of a long recording can set the limit, and particles meet it too seldom to
//! notice. But a replay is a straight line with restarts, so the second moment that enters by the
//! restarts comes back to them within one pass. A vector with random signs stands in for that moment,
//! which makes a pass cost `O(d)` an observation. It is too noisy to find a gentle crossing, but a
//! burst grows so steeply with the step that the noise hardly matters.

use std::ops::Range;

use rand::RngExt;
use surestep_linalg::{dot, norm};
use surestep_markov::{Rng, Target, stream};
use surestep_sa::source::RankOneChain;
use surestep_sa::{Estimate, Lsa, Row, Source, Update};

/// A replay restarts at the beginning of an episode, or anywhere.
const RESTARTS: usize = 2;
/// Restarts are gathered over at most this many observations, while they are this unlikely.
const LONGEST: usize = 16;
const LEAST_SURVIVAL: f64 = 0.98;
/// A growth from restart to restart that noise does not explain.
const EVIDENT: f64 = 2.0;
/// The step at which it is reached is found to this factor.
const RESOLUTION: f64 = 1.03;

/// Consecutive observations, whose restarts count as happening at their two ends.
#[derive(Default)]
struct Stretch {
    states: Range<usize>,
    /// The probability that each restart leads here.
    entering: [f64; RESTARTS],
    /// The probability of taking each restart from here.
    leaving: [f64; RESTARTS],
    survival: f64,
}

struct Replay<'a> {
    lsa: &'a Lsa,
    source: &'a RankOneChain,
    stretches: Vec<Stretch>,
}

/// Lowers an estimate of the mean-square limit that a pass over the data contradicts.
pub(super) fn cap(lsa: &Lsa, found: Estimate, seed: u64) -> Estimate {
    let Some(replay) = Replay::of(lsa) else {
        return found;
    };
    let grows = |step: f64| replay.grows(step, &mut stream(seed, u64::MAX - 2));
    if !grows(found.value) {
        return found;
    }
    let mut steps = std::iter::successors(Some(found.value / 2.0), |step| Some(step / 2.0));
    let mut stable = steps
        .find(|&step| !step.is_normal() || !grows(step))
        .unwrap_or(0.0);
    let mut unstable = 2.0 * stable;
    while stable.is_normal() && unstable > RESOLUTION * stable {
        let step = stable * (unstable / stable).sqrt();
        *(if grows(step) {
            &mut unstable
        } else {
            &mut stable
        }) = step;
    }
    // The least steep burst is a single update, whose growth is the square of the step.
    Estimate {
        value: stable,
        lower: found.lower.min(stable / EVIDENT.sqrt()),
        upper: found.upper.min(RESOLUTION * unstable),
    }
}

impl<'a> Replay<'a> {
    /// `None` unless each state has one observation, and leads only to the next or to a restart.
    fn of(lsa: &'a Lsa) -> Option<Self> {
        let Source::RankOne(source) = lsa.source() else {
            return None;
        };
        let (kernel, data) = (source.chain().kernel(), source.edges());
        let all_recur = source.chain().recurrent().iter().all(|&recurs| recurs);
        if !source.trace().is_none() || kernel.restarts().len() > RESTARTS || !all_recur {
            return None;
        }
        let mut stretches: Vec<Stretch> = Vec::new();
        for state in 0..kernel.states() {
            let is_full =
                |last: &Stretch| last.states.len() == LONGEST || last.survival < LEAST_SURVIVAL;
            if stretches.last().is_none_or(is_full) {
                stretches.push(Stretch {
                    states: state..state,
                    survival: 1.0,
                    ..Stretch::default()
                });
            }
            let (stretch, edges) = (stretches.last_mut()?, kernel.edges_from(state));
            let mut onward = 0.0;
            for &index in edges {
                let edge = kernel.edges()[index as usize];
                match edge.to {
                    _ if data[index as usize] != data[edges[0] as usize] => return None,
                    Target::State(next) if next == state + 1 => onward += edge.probability,
                    Target::State(_) => return None,
                    Target::Restart(restart) => {
                        stretch.leaving[restart] += stretch.survival * edge.probability;
                    }
                }
            }
            stretch.survival *= onward;
            stretch.states.end += 1;
        }
        for (restart, law) in kernel.restarts().iter().enumerate() {
            let mut at = 0;
            for (state, probability) in law.iter() {
                at += stretches[at..].iter().position(|s| s.states.end > state)?;
                stretches[at].entering[restart] += probability;
            }
        }
        Some(Self {
            lsa,
            source,
            stretches,
        })
    }

    /// Whether the second moment evidently grows. The first pass only finds its direction.
    fn grows(&self, step: f64, rng: &mut Rng) -> bool {
        let span = self.lsa.span();
        let mut vectors = [(); RESTARTS].map(|()| {
            let signs: Vec<f64> = (0..span.recurrent()).map(|_| sign(rng)).collect();
            span.lift(&signs)
        });
        for pass in 0..3 {
            let growth = self.pass(step, &mut vectors, rng);
            if !growth.is_finite() {
                return true;
            }
            if growth == 0.0 || pass > 0 && growth < EVIDENT {
                return false;
            }
        }
        true
    }

    /// Replaces what enters by each restart with what returns to it, and gives the ratio of the two.
    fn pass(&self, step: f64, vectors: &mut [Vec<f64>; RESTARTS], rng: &mut Rng) -> f64 {
        let (d, kernel) = (self.lsa.dimension(), self.source.chain().kernel());
        let mut returning = [(); RESTARTS].map(|()| vec![0.0; d]);
        let (mut carried, mut masses) = (vec![0.0; d], [0.0; RESTARTS]);
        for stretch in &self.stretches {
            for (vector, probability) in vectors.iter().zip(stretch.entering) {
                Row::Dense(vector).add_to(sign(rng) * probability.sqrt(), &mut carried);
            }
            for state in stretch.states.clone() {
                let observation = self
                    .source
                    .observation(kernel.edges_from(state)[0] as usize);
                let update = Update::RankOne {
                    direction: observation.features,
                    observation,
                };
                update.contract(step, &mut carried, &mut []);
            }
            let size = dot(&carried, &carried);
            for (restart, probability) in stretch.leaving.into_iter().enumerate() {
                masses[restart] += probability * size;
                let scale = sign(rng) * probability.sqrt();
                Row::Dense(&carried).add_to(scale, &mut returning[restart]);
            }
            // What has all but died out would turn subnormal, which is slow.
            let kept = f64::from(size > 1e-200) * stretch.survival.sqrt();
            carried.iter_mut().for_each(|entry| *entry *= kept);
        }
        let entered: f64 = vectors.iter().map(|vector| dot(vector, vector)).sum();
        let returned: f64 = masses.iter().sum();
        for (vector, mass) in returning.iter_mut().zip(masses) {
            let scale = (mass / returned).sqrt() / norm(vector).max(f64::MIN_POSITIVE);
            vector.iter_mut().for_each(|entry| *entry *= scale);
        }
        *vectors = returning;
        returned / entered
    }
}

fn sign(rng: &mut Rng) -> f64 {
    if rng.random() { 1.0 } else { -1.0 }
}
