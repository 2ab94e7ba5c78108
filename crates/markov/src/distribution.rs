//! Sparse distributions over the states of a finite chain.

use crate::alias::{self, AliasSlot};
use crate::chain_error::MAX_SIZE;
use crate::{ChainError, Rng};

/// A distribution over finitely many states, sampled in O(1).
///
/// Probabilities are drawn at their rate to within about `2⁻⁶⁴`.
#[derive(Clone, Debug, PartialEq)]
pub struct Distribution {
    states: Vec<usize>,
    probabilities: Vec<f64>,
    slots: Vec<AliasSlot>,
}

impl Distribution {
    /// Normalises the `(state, weight)` pairs. Repeated states add up, and zeros are dropped.
    ///
    /// # Errors
    /// A weight is negative or not finite, or none is positive.
    pub fn new(weights: impl IntoIterator<Item = (usize, f64)>) -> Result<Self, ChainError> {
        let mut pairs = Vec::new();
        for (state, weight) in weights {
            if !(weight >= 0.0 && weight.is_finite()) {
                return Err(ChainError::InvalidWeight { state, weight });
            }
            if weight > 0.0 {
                pairs.push((state, weight));
            }
        }
        if pairs.len() > MAX_SIZE {
            return Err(ChainError::TooManyItems(pairs.len()));
        }
        let largest = pairs
            .iter()
            .map(|pair| pair.1)
            .reduce(f64::max)
            .ok_or(ChainError::NoWeight)?;
        pairs.sort_by_key(|pair| pair.0);
        // Weights near the largest f64 would overflow their sum.
        let scale = if largest > 1e290 { 2f64.powi(-64) } else { 1.0 };
        let (states, weights): (Vec<usize>, Vec<f64>) = pairs
            .chunk_by(|a, b| a.0 == b.0)
            .map(|run| (run[0].0, run.iter().map(|pair| pair.1 * scale).sum::<f64>()))
            .unzip();
        Ok(Self::from_sorted(states, weights))
    }

    /// The distribution with weight `weights[x]` on state `x`.
    ///
    /// # Errors
    /// As [`Distribution::new`].
    pub fn from_dense(weights: &[f64]) -> Result<Self, ChainError> {
        Self::new(weights.iter().copied().enumerate())
    }

    /// All mass on `state`.
    pub fn point(state: usize) -> Self {
        Self::from_sorted(vec![state], vec![1.0])
    }

    /// Equal mass on `0..states`, or on state 0 if that range is empty.
    pub fn uniform(states: usize) -> Self {
        let states = states.max(1);
        Self::from_sorted((0..states).collect(), vec![1.0; states])
    }

    fn from_sorted(states: Vec<usize>, mut probabilities: Vec<f64>) -> Self {
        let total: f64 = probabilities.iter().sum();
        probabilities.iter_mut().for_each(|weight| *weight /= total);
        let mut slots = Vec::with_capacity(states.len());
        let outcomes = (0..states.len() as u32).zip(probabilities.iter().copied());
        alias::Builder::default().append(outcomes, &mut slots);
        Self {
            states,
            probabilities,
            slots,
        }
    }

    /// The states of positive probability, in increasing order.
    pub fn states(&self) -> &[usize] {
        &self.states
    }

    /// The probabilities of [`Distribution::states`].
    pub fn probabilities(&self) -> &[f64] {
        &self.probabilities
    }

    /// The pairs `(state, probability)`.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (usize, f64)> + Clone + '_ {
        self.states
            .iter()
            .copied()
            .zip(self.probabilities.iter().copied())
    }

    /// The probability of `state`.
    #[inline]
    pub fn probability(&self, state: usize) -> f64 {
        // Where no earlier state is missing, there is nothing to search.
        if self.states.get(state) == Some(&state) {
            return self.probabilities[state];
        }
        self.states
            .binary_search(&state)
            .map_or(0.0, |index| self.probabilities[index])
    }

    /// The probabilities of the states `0..states`.
    pub fn to_dense(&self, states: usize) -> Vec<f64> {
        let mut dense = vec![0.0; states];
        for (state, probability) in self.iter().take_while(|pair| pair.0 < states) {
            dense[state] = probability;
        }
        dense
    }

    /// The alias table from which [`Distribution::sample`] draws. Its outcomes index [`Distribution::states`].
    pub fn alias_slots(&self) -> &[AliasSlot] {
        &self.slots
    }

    /// Draws a state.
    #[inline]
    pub fn sample(&self, rng: &mut Rng) -> usize {
        self.states[alias::sample(&self.slots, rng)]
    }
}
