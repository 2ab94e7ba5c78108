//! A chain seen as a graph in which each restart is one more node, after the states.

use crate::elimination::Arc;
use crate::{FiniteChain, Target};

impl FiniteChain {
    pub(crate) fn nodes(&self) -> usize {
        self.states() + self.restarts().len()
    }

    #[inline]
    pub(crate) fn node(&self, target: Target) -> usize {
        match target {
            Target::State(state) => state,
            Target::Restart(restart) => self.states() + restart,
        }
    }

    /// The nodes that can follow `node`, with their positive probabilities.
    pub(crate) fn successors(&self, node: usize) -> impl Iterator<Item = (usize, f64)> {
        let (edges, draws) = match node.checked_sub(self.states()) {
            None => (self.edges_from(node), None),
            Some(restart) => (&[][..], Some(self.restarts()[restart].iter())),
        };
        let edges = edges.iter().map(|&index| &self.edges()[index as usize]);
        edges
            .filter(|edge| edge.probability > 0.0)
            .map(|edge| (self.node(edge.to), edge.probability))
            .chain(draws.into_iter().flatten())
    }

    /// The arcs between distinct nodes of a closed set of `members`, each node numbered by its place there.
    pub(crate) fn arcs(&self, members: &[usize]) -> Vec<Arc> {
        let mut place = vec![0; self.nodes()];
        for (index, &node) in members.iter().enumerate() {
            place[node] = index as u32;
        }
        let mut arcs = Vec::with_capacity(self.edges().len());
        for &node in members {
            for (next, rate) in self.successors(node).filter(|next| next.0 != node) {
                arcs.push(Arc {
                    from: place[node],
                    to: place[next],
                    rate,
                });
            }
        }
        arcs
    }
}
