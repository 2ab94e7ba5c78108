//! The data of one particle.

use surestep_markov::{FiniteChain, Rng};
use surestep_sa::Source;
use surestep_sa::source::Path;

use crate::factors::Steps;
use crate::guided::GuidedPath;

/// Finite chains are walked directly, as copying a state costs far less than copying a path.
pub(crate) enum Walker<'a> {
    Chain(&'a FiniteChain, usize),
    Guided(GuidedPath<'a>),
    Path(Box<dyn Path>),
}

impl Clone for Walker<'_> {
    fn clone(&self) -> Self {
        match self {
            Self::Chain(kernel, state) => Self::Chain(kernel, *state),
            Self::Guided(path) => Self::Guided(path.clone()),
            Self::Path(path) => Self::Path(path.duplicate()),
        }
    }

    fn clone_from(&mut self, source: &Self) {
        match (self, source) {
            (Self::Guided(own), Self::Guided(path)) => own.copy_from(path),
            (own, _) => *own = source.clone(),
        }
    }
}

impl<'a> Walker<'a> {
    /// Starts on stationary data.
    pub fn start(data: &'a Source, rng: &mut Rng) -> Self {
        match data.finite_chain() {
            Some(chain) => Self::Chain(chain.kernel(), chain.stationary_law().sample(rng)),
            None => Self::Path(data.path(rng)),
        }
    }

    /// Takes the next `count` steps, and returns the logarithm of the weight that undoes a change of law.
    #[inline]
    pub fn advance(&mut self, count: u64, steps: &mut Steps<'_, '_>, rng: &mut Rng) -> f64 {
        match self {
            Self::Chain(kernel, state) => {
                for _ in 0..count {
                    let edge = kernel.sample_edge(*state, rng);
                    *state = kernel.follow(edge, rng);
                    steps.along(edge);
                }
            }
            Self::Guided(path) => return (0..count).map(|_| path.advance(steps, rng)).sum(),
            Self::Path(path) => (0..count).for_each(|_| steps.follow(&mut **path, rng)),
        }
        0.0
    }
}
