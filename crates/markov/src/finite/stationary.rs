//! The stationary distribution.

use crate::elimination::{Factors, Failure};
use crate::{ChainError, Distribution, FiniteChain};

impl FiniteChain {
    /// The stationary distribution `π` that the chain reaches from `start`. It is exactly 0 outside
    /// the closed class.
    ///
    /// It is found by elimination without subtraction (Grassmann, Taksar and Heyman, 1985), so every
    /// entry has a small relative error, however nearly the chain decomposes.
    ///
    /// # Errors
    /// Several closed classes are within reach, or the chain is [too large](ChainError::TooLarge).
    pub fn stationary(&self, start: &Distribution) -> Result<Vec<f64>, ChainError> {
        let members = self.closed_class(start)?;
        let factor = |root| Factors::new(members.len(), self.arcs(&members), root);
        // A node that the chain all but never leaves has no pivot, but the root needs none.
        let factors = match factor(members.len() - 1) {
            Err(Failure::Underflow(node)) => factor(node),
            result => result,
        };
        let weights = factors
            .map_err(|failure| self.explain(failure, &members))?
            .stationary();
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
