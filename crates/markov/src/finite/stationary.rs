//! The stationary distribution.

use surestep_linalg::{MatMut, MatRef, dot};

use super::chain::{ROW_TOLERANCE, check_states};
use super::iteration::{Iteration, QUICK_SWEEPS, may_fill_in};
use crate::elimination::{Arc, Factors, Failure};
use crate::{ChainError, Distribution, FiniteChain};

/// The rows of a dense matrix that are copied together.
const BAND: usize = 16;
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
        check_states(start.states(), self.states())?;
        let states = self.states();
        let edges = self.edges();
        // If this succeeds, there is one closed class in all, and no need to look for it.
        let fill = |rates: &mut [f64]| {
            edges.iter().for_each(|edge| {
                rates[edge.from * states + self.node(edge.to)] += edge.probability
            });
            true
        };
        let dense = self.restarts().is_empty() && edges.len() >= states * states / 8;
        if let Some(weights) = dense
            .then(|| Factors::dense_stationary(states, fill))
            .flatten()
        {
            return Ok(normalised(weights));
        }
        let members = self.closed_class(start)?;
        let weights = weights(members.len(), &self.arcs(&members))
            .map_err(|failure| self.explain(failure, &members))?;
        let mut law = vec![0.0; self.nodes()];
        members
            .iter()
            .zip(weights)
            .for_each(|(&node, weight)| law[node] = weight);
        law.truncate(states);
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

/// The stationary distribution of a dense transition matrix, without building its [`FiniteChain`].
///
/// # Errors
/// As [`FiniteChain::from_matrix`], and as [`FiniteChain::stationary`] from a start that can be anywhere.
pub fn stationary_distribution(transition: MatRef<'_, f64>) -> Result<Vec<f64>, ChainError> {
    let states = transition.nrows();
    let square = states > 0 && states == transition.ncols();
    let ones = vec![1.0; states];
    let is_law = |row: &[f64]| {
        let signs = row.iter().fold(true, |valid, &rate| valid & (rate >= 0.0));
        signs && (dot(row, &ones) - 1.0).abs() <= ROW_TOLERANCE
    };
    // A band of rows at a time, so that the transposition stays in the cache.
    let fill = |rates: &mut [f64]| {
        rates
            .chunks_mut(BAND * states)
            .enumerate()
            .all(|(band, rows)| {
                let source = transition.subrows(band * BAND, rows.len() / states);
                MatMut::from_row_major_slice_mut(rows, source.nrows(), states).copy_from(source);
                rows.chunks_exact(states).all(is_law)
            })
    };
    match square
        .then(|| Factors::dense_stationary(states, fill))
        .flatten()
    {
        Some(weights) => Ok(normalised(weights)),
        None => FiniteChain::from_matrix(transition)?.stationary(&Distribution::uniform(states)),
    }
}

fn normalised(mut weights: Vec<f64>) -> Vec<f64> {
    let total: f64 = weights.iter().sum();
    weights.iter_mut().for_each(|weight| *weight /= total);
    weights
}

/// Weights proportional to the stationary distribution of an irreducible graph.
fn weights(nodes: usize, arcs: &[Arc]) -> Result<Vec<f64>, Failure> {
    // Even ordering a well-connected graph for elimination takes longer than iterating on it.
    let mut iteration = may_fill_in(nodes, arcs).then(|| Iteration::new(nodes, arcs));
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
