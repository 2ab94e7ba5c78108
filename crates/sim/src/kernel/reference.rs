//! For tests, any source as a custom one whose paths make the draws that the kernels make.

use std::sync::Arc;

use pulp::Scalar128b;
use surestep_linalg::dot;
use surestep_markov::Rng;
use surestep_simd::Arithmetic;

use crate::InstructionSet;
use surestep_draws::{Generators, Transitions, Walker, fill_normals};
use surestep_kernels::DRAWN;
use surestep_sa::source::SignalModel;
use surestep_sa::source::{DenseChain, Path, RankOneChain, Sampler, StartedChain};
use surestep_sa::{Observation, Row, Source, Trace, Update};

/// With the steps of each path.
#[derive(Debug)]
pub(super) struct Replay(pub(super) Source, pub(super) u64);

impl Sampler for Replay {
    fn dimension(&self) -> usize {
        self.0.dimension()
    }

    fn path(self: Arc<Self>, rng: &mut Rng) -> Box<dyn Path> {
        let walk = |chain: &StartedChain, arrivals: bool| {
            let label = |edge: usize| {
                if arrivals {
                    chain.kernel().edges()[edge].from
                } else {
                    edge
                }
            };
            let transitions = Transitions::new(chain);
            let labels = transitions.by_outcome(label);
            let mut walker =
                Walker::from_streams(&transitions, InstructionSet::PORTABLE, vec![rng.clone()]);
            let len = self.1 as usize + 1;
            walker.walk(len);
            let path = walker.look_up(&labels, 0, 1);
            (usize::from(arrivals)..len)
                .rev()
                .map(|step| *path.get(step, 0))
                .collect()
        };
        match &self.0 {
            Source::Dense(chain) => Box::new(DenseReplay(chain.clone(), walk(chain.chain(), true))),
            Source::RankOne(chain) => {
                let trace = Trace::new(chain.trace(), self.dimension());
                Box::new(RankOneReplay(
                    chain.clone(),
                    walk(chain.chain(), false),
                    trace,
                ))
            }
            Source::Signal(signal) => {
                let mut generators = Generators::default();
                generators.seed(0, rng);
                Box::new(SignalReplay {
                    signal: signal.clone(),
                    generators,
                    samples: signal.draw_past(rng).samples,
                    noises: Vec::new(),
                })
            }
            Source::Custom(_) => unreachable!(),
        }
    }
}

struct DenseReplay(Arc<DenseChain>, Vec<usize>);

impl Path for DenseReplay {
    fn advance(&mut self, _: &mut Rng) -> Update<'_> {
        self.0.update(self.1.pop().unwrap())
    }

    fn duplicate(&self) -> Box<dyn Path> {
        unimplemented!()
    }
}

struct RankOneReplay(Arc<RankOneChain>, Vec<usize>, Trace);

impl Path for RankOneReplay {
    fn advance(&mut self, _: &mut Rng) -> Update<'_> {
        self.2.observe(self.0.observation(self.1.pop().unwrap()))
    }

    fn duplicate(&self) -> Box<dyn Path> {
        unimplemented!()
    }
}

struct SignalReplay {
    signal: Arc<SignalModel>,
    generators: Generators,
    samples: Vec<f64>,
    noises: Vec<(f64, f64)>,
}

impl Path for SignalReplay {
    fn advance(&mut self, _: &mut Rng) -> Update<'_> {
        let signal = &self.signal;
        if self.noises.is_empty() {
            let mut draws = [[Scalar128b.splat(0.0); DRAWN]; 2];
            for draws in &mut draws[..1 + usize::from(signal.desired().noise_variance > 0.0)] {
                fill_normals(
                    Scalar128b,
                    &mut self.generators,
                    1.0,
                    (draws, DRAWN),
                    |x, _, _| x,
                );
            }
            self.noises = (0..DRAWN).map(|k| (draws[0][k].0, draws[1][k].0)).collect();
        }
        let (innovation, noise) = self.noises.pop().unwrap();
        let filter = |taps: &[f64], samples: &[f64]| dot(taps, &samples[..taps.len()]);
        let law = signal.autoregression().unwrap();
        let newest = filter(law.coefficients(), &self.samples) + law.variance().sqrt() * innovation;
        self.samples.insert(0, newest);
        let input = &self.samples[signal.window_delay()..][..signal.taps()];
        let output = signal.desired();
        let desired = filter(&output.response, &self.samples[output.delay..])
            + output.noise_variance.sqrt() * noise;
        let mut observation = Observation::regression(Row::Dense(input), desired);
        observation.weight = signal
            .epsilon()
            .map_or(1.0, |epsilon| 1.0 / (epsilon + dot(input, input)));
        Update::RankOne {
            direction: observation.features,
            observation,
        }
    }

    fn duplicate(&self) -> Box<dyn Path> {
        unimplemented!()
    }
}
