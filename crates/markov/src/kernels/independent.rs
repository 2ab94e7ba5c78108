//! Independent draws, as a kernel.

use std::fmt;

use crate::certificate::unpack_shares;
use crate::{Drift, DriftFamily, Ergodicity, Error, Kernel, LogNumber, Rng, SmallSet};

/// The chain whose next state is a fresh draw from the sampler that it holds.
///
/// As a [`DriftFamily`] it has `V ≡ e` and `(m, ε) = (1, 1)`, and its one share is `c`. For Gaussian
/// draws with an unbounded `V`, use a [`GaussianAutoregression`](crate::GaussianAutoregression) with `F = 0`.
#[derive(Clone, Copy)]
pub struct IndependentDraws<F>(F);

impl<S, F: Fn(&mut Rng) -> S> IndependentDraws<F> {
    /// The chain of draws from `sampler`.
    pub fn new(sampler: F) -> Self {
        Self(sampler)
    }
}

impl<S: Clone + Send + Sync, F: Fn(&mut Rng) -> S + Send + Sync> Kernel for IndependentDraws<F> {
    type State = S;

    #[inline]
    fn step(&self, state: &mut S, rng: &mut Rng) {
        *state = (self.0)(rng);
    }
}

impl<F: Send + Sync> DriftFamily for IndependentDraws<F> {
    fn default_shares(&self) -> Vec<f64> {
        vec![0.9]
    }

    fn ergodicity(&self, shares: &[f64]) -> Result<Ergodicity, Error> {
        let [rate] = unpack_shares(shares)?;
        let space = SmallSet::new(1.0, 1.0);
        Ergodicity::by_doeblin(Drift::constant(rate)?, space, 1.0, LogNumber::ONE)
    }
}

impl<F> fmt::Debug for IndependentDraws<F> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_tuple("IndependentDraws")
            .finish_non_exhaustive()
    }
}
