//! Maximal couplings: two draws with given laws that are equal as often as possible.

use rand::RngExt;

use crate::{Distribution, Rng};

/// A maximal coupling of two distributions over finitely many states, sampled in O(log states).
#[derive(Clone, Debug)]
pub struct MaximalCoupling {
    first: Distribution,
    second: Distribution,
    /// Where the second exceeds the first; none if they are equal.
    surplus: Option<Distribution>,
    mismatch: f64,
}

impl MaximalCoupling {
    /// Couples the two.
    pub fn new(first: Distribution, second: Distribution) -> Self {
        let surplus = second
            .iter()
            .map(|(state, mass)| (state, (mass - first.probability(state)).max(0.0)));
        let mismatch = surplus.clone().map(|pair| pair.1).sum();
        Self {
            surplus: Distribution::new(surplus).ok(),
            mismatch,
            first,
            second,
        }
    }

    /// The probability that the two draws differ, which is the total variation distance.
    pub fn mismatch(&self) -> f64 {
        self.mismatch
    }

    /// Draws from the first distribution and from the second.
    #[inline]
    pub fn sample(&self, rng: &mut Rng) -> (usize, usize) {
        let state = self.first.sample(rng);
        let differs =
            rng.random::<f64>() * self.first.probability(state) >= self.second.probability(state);
        (
            state,
            self.surplus
                .as_ref()
                .filter(|_| differs)
                .map_or(state, |surplus| surplus.sample(rng)),
        )
    }
}

/// Given a `draw` from a law `p` on any space, returns a draw from `q` that is maximally coupled with it.
///
/// `ratio` is the density of `p` with respect to `q`, and `sample` draws from `q`. The method is
/// rejection, with at most one call of `sample` on average.
pub fn couple_maximally<S>(
    draw: S,
    ratio: impl Fn(&S) -> f64,
    mut sample: impl FnMut(&mut Rng) -> S,
    rng: &mut Rng,
) -> S {
    let differs = ratio(&draw) * rng.random::<f64>() > 1.0;
    if !differs {
        return draw;
    }
    loop {
        let candidate = sample(rng);
        let shared = ratio(&candidate) > rng.random::<f64>();
        if !shared {
            return candidate;
        }
    }
}
