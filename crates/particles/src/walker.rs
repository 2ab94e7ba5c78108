//! The data of one particle.

use surestep_markov::{Kernel, Rng};
use surestep_sa::source::{DenseChain, Path, RankOneChain};
use surestep_sa::{Source, Trace, Update};

use crate::guided::GuidedPath;
use crate::rule::RuleWalker;

/// Finite chains are walked directly, as copying a state costs far less than copying a path.
pub(crate) enum Walker<'a> {
    Dense(&'a DenseChain, usize),
    RankOne(&'a RankOneChain, usize, Option<Box<Trace>>),
    Guided(Box<GuidedPath<'a>>),
    Rule(Box<RuleWalker<'a>>),
    Path(Box<dyn Path>),
}

impl Clone for Walker<'_> {
    fn clone(&self) -> Self {
        match self {
            Self::Dense(source, state) => Self::Dense(source, *state),
            Self::RankOne(source, state, trace) => Self::RankOne(source, *state, trace.clone()),
            Self::Guided(path) => Self::Guided(path.clone()),
            Self::Rule(walker) => Self::Rule(walker.clone()),
            Self::Path(path) => Self::Path(path.duplicate()),
        }
    }
}

impl<'a> Walker<'a> {
    /// Starts on stationary data.
    pub fn start(source: &'a Source, rng: &mut Rng) -> Self {
        if let Some(rule) = source.rule() {
            return Self::Rule(Box::new(RuleWalker::start(rule, rng)));
        }
        match source {
            Source::Dense(source) => {
                Self::Dense(source, source.chain().stationary_law().sample(rng))
            }
            Source::RankOne(source) => {
                let state = source.chain().stationary_law().sample(rng);
                let trace = || Box::new(Trace::new(source.trace(), source.features().dimension()));
                Self::RankOne(source, state, (!source.trace().is_none()).then(trace))
            }
            _ => Self::Path(source.path(rng)),
        }
    }

    /// Applies the next `count` factors of `Γ` to `vector`, and returns the logarithm of the weight
    /// that undoes a change of law.
    #[inline]
    pub fn advance(
        &mut self,
        step: f64,
        count: u64,
        vector: &mut [f64],
        scratch: &mut [f64],
        rng: &mut Rng,
    ) -> f64 {
        match self {
            Self::Dense(source, state) => {
                for _ in 0..count {
                    source.chain().kernel().step(state, rng);
                    source.update(*state).contract(step, vector, scratch);
                }
            }
            Self::RankOne(source, state, trace) => {
                let kernel = source.chain().kernel();
                for _ in 0..count {
                    let edge = kernel.sample_edge(*state, rng);
                    *state = kernel.follow(edge, rng);
                    let observation = source.observation(edge);
                    let update = match trace {
                        Some(trace) => trace.observe(observation),
                        None => Update::RankOne {
                            direction: observation.features,
                            observation,
                        },
                    };
                    update.contract(step, vector, scratch);
                }
            }
            Self::Guided(path) => return (0..count).map(|_| path.advance(step, vector, rng)).sum(),
            Self::Rule(walker) => walker.advance(step, count, vector, rng),
            Self::Path(path) => {
                for _ in 0..count {
                    path.advance(rng).contract(step, vector, scratch);
                }
            }
        }
        0.0
    }
}
