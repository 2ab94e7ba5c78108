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
    pub(crate) fn successors(&self, node: usize) -> Successors<'_> {
        let (edges, draws) = match node.checked_sub(self.states()) {
            None => (self.edges_from(node), (&[][..], &[][..])),
            Some(restart) => {
                let restart = &self.restarts()[restart];
                (&[][..], (restart.states(), restart.probabilities()))
            }
        };
        Successors {
            chain: self,
            edges: edges.iter(),
            draws: draws.0.iter().zip(draws.1),
        }
    }

    /// The arcs between distinct `members`, which no arc leaves, numbered by their place in that list.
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

pub(crate) struct Successors<'a> {
    chain: &'a FiniteChain,
    edges: std::slice::Iter<'a, u32>,
    draws: std::iter::Zip<std::slice::Iter<'a, usize>, std::slice::Iter<'a, f64>>,
}

impl Iterator for Successors<'_> {
    type Item = (usize, f64);

    #[inline]
    fn next(&mut self) -> Option<(usize, f64)> {
        for &index in &mut self.edges {
            let edge = &self.chain.edges()[index as usize];
            if edge.probability > 0.0 {
                return Some((self.chain.node(edge.to), edge.probability));
            }
        }
        self.draws
            .next()
            .map(|(&state, &probability)| (state, probability))
    }
}

/// Marks the nodes that `neighbours` leads to from `sources`, those included.
pub(crate) fn flood<I: Iterator<Item = usize>>(
    nodes: usize,
    sources: &[usize],
    neighbours: impl Fn(usize) -> I,
) -> Vec<bool> {
    let mut seen = vec![false; nodes];
    let mut pending = sources.to_vec();
    sources.iter().for_each(|&node| seen[node] = true);
    while let Some(node) = pending.pop() {
        pending.extend(neighbours(node).filter(|&next| !std::mem::replace(&mut seen[next], true)));
    }
    seen
}
