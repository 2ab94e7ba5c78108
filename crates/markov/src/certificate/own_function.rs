//! The exact check of a user's own `V` on a finite chain.

use super::sampled::checked;
use crate::{Certificate, Distribution, Doeblin, Drift, Error, FiniteChain, LogNumber};

/// The relative rounding error allowed in `ln PV`.
const ROUNDING: f64 = 1e-13;

impl FiniteChain {
    /// `ln PV` at every state, for `V = exp(w)`.
    fn ln_next(&self, w: &[f64]) -> Result<Vec<f64>, Error> {
        self.check_length(w.len())?;
        w.iter().try_for_each(|&w| checked(w).map(drop))?;
        let ln_mean = |node, w: &[f64]| {
            let terms = || self.successors(node).map(|(next, p)| (w[next], p));
            let top = terms().fold(0.0, |top, (w, _)| w.max(top));
            top + terms().map(|(w, p)| p * (w - top).exp()).sum::<f64>().ln()
        };
        // A restart takes no step, so its node stands for the mean of `V` over its draws.
        let restarts = (self.states()..self.nodes()).map(|node| ln_mean(node, w));
        let by_node: Vec<f64> = w.iter().copied().chain(restarts).collect();
        Ok((0..self.states())
            .map(|state| ln_mean(state, &by_node))
            .collect())
    }

    /// The best constants of (4) for `V = exp(w)` and `δ = exponent`: the largest `c` and the least `b`.
    ///
    /// `R0` is `level`, or else the least level beyond which `PV < V`. Where no state lies beyond it,
    /// any `c` will do, and 0.9 is returned.
    ///
    /// # Errors
    /// [`Error::DriftFails`] at the worst state beyond `level` with `PV ≥ V`, or `w` is
    /// not at least 1 at every state.
    pub fn best_drift(&self, w: &[f64], exponent: f64, level: Option<f64>) -> Result<Drift, Error> {
        let next = self.ln_next(w)?;
        let descends = |state: usize| next[state] < w[state] * (1.0 - ROUNDING);
        let stalled = (0..self.states()).filter(|&state| !descends(state));
        let level = level.unwrap_or_else(|| stalled.map(|state| w[state]).fold(1.0, f64::max));
        let (inside, beyond): (Vec<usize>, Vec<usize>) =
            (0..self.states()).partition(|&state| w[state] <= level);
        let bound = inside.iter().map(|&state| next[state]).fold(1.0, f64::max);
        let rate_at = |&state: &usize| (state, (w[state] - next[state]) / w[state].powf(exponent));
        let rate = match beyond
            .iter()
            .map(rate_at)
            .min_by(|a, b| a.1.total_cmp(&b.1))
        {
            Some((state, least)) if descends(state) => least,
            Some((state, _)) => {
                return Err(Error::DriftFails {
                    state,
                    excess: (next[state] - w[state]).max(0.0),
                });
            }
            None => 0.9,
        };
        let bound = LogNumber::from_ln(bound);
        Ok(Drift::new(rate, bound, exponent, level)?)
    }

    /// Checks (4) for `V = exp(w)` at every state, and completes the certificate with [`Doeblin`]'s
    /// minorisation of the whole chain.
    ///
    /// # Errors
    /// [`Error::DriftFails`] at the worst state, or as [`Doeblin::new`].
    pub fn certify(&self, w: &[f64], drift: Drift) -> Result<Certificate<usize>, Error> {
        let next = self.ln_next(w)?;
        let excesses = next
            .iter()
            .zip(w)
            .map(|(next, &w)| next - drift.next_bound(w).ln())
            .enumerate();
        let failures =
            excesses.filter(|&(state, excess)| excess > ROUNDING * w[state].max(next[state]));
        if let Some((state, excess)) = failures.max_by(|a, b| a.1.total_cmp(&b.1)) {
            return Err(Error::DriftFails { state, excess });
        }
        let doeblin = Doeblin::new(self, &Distribution::uniform(self.states()))?;
        let (low, high) = w.iter().fold((f64::INFINITY, 1.0_f64), |(low, high), &w| {
            (low.min(w), high.max(w))
        });
        let w = w.to_vec();
        let ergodicity =
            doeblin.with_drift(drift, doeblin.best(), LogNumber::from_ln(high - low))?;
        Ok(Certificate::new(ergodicity, move |&state| w[state]))
    }
}
