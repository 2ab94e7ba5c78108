//! The stationary distribution.

use super::iteration::Iteration;
use crate::elimination::{Arc, Factors, Failure};
use crate::{ChainError, Distribution, FiniteChain};

/// Up to this many nodes, elimination is quick even if it fills in completely.
const ALWAYS_ELIMINATE: usize = 1000;
/// The sweeps that iteration may take before elimination is tried.
const QUICK_SWEEPS: usize = 320;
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
        members
            .iter()
            .zip(weights)
            .for_each(|(&node, weight)| law[node] = weight);
        law.truncate(self.states());
        let total: f64 = law.iter().sum();
        law.iter_mut().for_each(|weight| *weight /= total);
        Ok(law)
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

/// Weights proportional to the stationary distribution of an irreducible graph.
fn weights(nodes: usize, arcs: &[Arc]) -> Result<Vec<f64>, Failure> {
    // Even ordering a well-connected graph for elimination takes longer than iterating on it.
    let mut iteration = (nodes > ALWAYS_ELIMINATE).then(|| Iteration::new(nodes, arcs));
    if let Some(weights) = iteration
        .as_mut()
        .and_then(|iteration| iteration.run(QUICK_SWEEPS))
    {
        return Ok(weights);
    }
    let eliminate = |root| Factors::new(nodes, arcs, root).map(|factors| factors.stationary());
    match eliminate(nodes - 1) {
        // A node that the chain all but never leaves has no pivot, but the root needs none.
        Err(Failure::Underflow(node)) => eliminate(node),
        Err(Failure::TooLarge) => {
            let sweeps = MAX_ARC_VISITS / arcs.len();
            iteration
                .and_then(|mut iteration| iteration.run(sweeps))
                .ok_or(Failure::TooLarge)
        }
        result => result,
    }
}
