//! The stationary distribution.

use surestep_linalg::{MatMut, MatRef, dot};

use super::chain::ROW_TOLERANCE;
use super::sweeps::{self, QUICK_SWEEPS, may_fill_in};
use crate::elimination::{Arc, Factors, Failure};
use crate::{ChainError, Distribution, FiniteChain};

/// The work that iteration may take where elimination is out of reach.
const MAX_ARC_VISITS: usize = 4_000_000_000;

impl FiniteChain {
    /// The stationary distribution `π` that the chain reaches from `start`. It is exactly 0 outside
    /// the closed class.
    ///
    /// Every entry has a small relative error, however nearly the chain decomposes. The method is
    /// sparse elimination without subtraction (Grassmann, Taksar and Heyman, 1985), or, for a large
    /// chain that mixes quickly, iteration until runs from unrelated starts agree to 13 digits.
    ///
    /// # Errors
    /// Several closed classes are within reach, or the chain is [too large](ChainError::TooLarge).
    pub fn stationary(&self, start: &Distribution) -> Result<Vec<f64>, ChainError> {
        let members = self.closed_class(start)?;
        let weights = weights(members.len(), &self.arcs(&members))
            .map_err(|failure| self.explain(failure, &members))?;
        let mut law = vec![0.0; self.nodes()];
        for (&node, weight) in members.iter().zip(weights) {
            law[node] = weight;
        }
        law.truncate(self.states());
        Ok(normalised(law))
    }

    pub(super) fn explain(&self, failure: Failure, members: &[usize]) -> ChainError {
        match failure {
            Failure::TooLarge => ChainError::TooLarge {
                states: members.partition_point(|&node| node < self.states()),
            },
            Failure::Underflow(index) => {
                let node = members[index];
                let restart = node.checked_sub(self.states());
                let state = restart.map_or(node, |restart| self.restarts()[restart].states()[0]);
                ChainError::Underflow { state }
            }
        }
    }
}

/// The stationary distribution of a dense transition matrix. It is several times as fast as building
/// the [`FiniteChain`] first.
///
/// # Errors
/// As [`FiniteChain::from_matrix`], and as [`FiniteChain::stationary`] from a start that can be anywhere.
pub fn stationary_distribution(transition: MatRef<'_, f64>) -> Result<Vec<f64>, ChainError> {
    let states = transition.nrows();
    if states > 0 && states == transition.ncols() {
        let mut rates = vec![0.0; states * states];
        MatMut::from_row_major_slice_mut(&mut rates, states, states).copy_from(transition);
        let ones = vec![1.0; states];
        let is_law = |row| (dot(row, &ones) - 1.0).abs() <= ROW_TOLERANCE;
        let valid = rates.iter().all(|&rate| rate >= 0.0) && rates.chunks(states).all(is_law);
        if let Some(factors) = valid.then(|| Factors::of_dense(states, rates)).flatten() {
            return Ok(normalised(factors.stationary()));
        }
    }
    // The chain says what is wrong with the matrix, or finds its closed class.
    FiniteChain::from_matrix(transition)?.stationary(&Distribution::uniform(states))
}

fn normalised(weights: Vec<f64>) -> Vec<f64> {
    let total: f64 = weights.iter().sum();
    weights.into_iter().map(|weight| weight / total).collect()
}

/// Weights proportional to the stationary distribution of an irreducible graph.
fn weights(nodes: usize, arcs: &[Arc]) -> Result<Vec<f64>, Failure> {
    // Even ordering a well-connected graph for elimination takes longer than iterating on it.
    let may_iterate = may_fill_in(nodes, arcs);
    let iterate = |limit| may_iterate.then(|| sweeps::stationary(nodes, arcs, limit))?;
    if let Some(weights) = iterate(QUICK_SWEEPS) {
        return Ok(weights);
    }
    let eliminate = |root| Factors::new(nodes, arcs, root).map(|factors| factors.stationary());
    match eliminate(nodes - 1) {
        // A node that the chain all but never leaves has no pivot, but the root needs none.
        Err(Failure::Underflow(node)) => eliminate(node),
        Err(Failure::TooLarge) => iterate(MAX_ARC_VISITS / arcs.len()).ok_or(Failure::TooLarge),
        result => result,
    }
}
