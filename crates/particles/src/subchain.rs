//! Some states of a finite chain, as a graph.

use surestep_markov::Target;
use surestep_sa::source::StartedChain;

/// A move between two nodes of a [`Subchain`].
#[derive(Clone, Copy, Debug)]
pub struct Link {
    /// The node that it leaves.
    pub from: usize,
    /// The node that it enters.
    pub to: usize,
    /// The chain's edge, or `None` for a draw from a restart, which takes no step.
    pub edge: Option<usize>,
    /// The logarithm of its probability.
    pub ln_probability: f64,
}

/// The moves among some states. The first nodes are those states, and the others are the restarts.
///
/// A path that leaves the states is dropped. That only lowers an even moment, so whatever grows
/// here grows on the whole chain.
#[derive(Clone, Debug)]
pub struct Subchain {
    states: Vec<usize>,
    links: Vec<Link>,
    /// Where the links of each node start, and where the last end.
    starts: Vec<usize>,
}

impl Subchain {
    /// Keeps the states of `chain` that are within reach and for which `keep` holds.
    pub fn new(chain: &StartedChain, keep: impl Fn(usize) -> bool) -> Self {
        let kernel = chain.kernel();
        let all = 0..kernel.states();
        let states: Vec<usize> = all.filter(|&x| chain.reachable()[x] && keep(x)).collect();
        let mut nodes = vec![None; kernel.states()];
        for (node, &state) in states.iter().enumerate() {
            nodes[state] = Some(node);
        }
        let mut links = Vec::new();
        let mut add = |from: usize, to: Option<usize>, edge: Option<usize>, probability: f64| {
            links.extend(to.filter(|_| probability > 0.0).map(|to| Link {
                from,
                to,
                edge,
                ln_probability: probability.ln(),
            }));
        };
        for (from, &state) in states.iter().enumerate() {
            for &index in kernel.edges_from(state) {
                let edge = kernel.edges()[index as usize];
                let to = match edge.to {
                    Target::State(state) => nodes[state],
                    Target::Restart(restart) => Some(states.len() + restart),
                };
                add(from, to, Some(index as usize), edge.probability);
            }
        }
        for (restart, law) in kernel.restarts().iter().enumerate() {
            for (state, probability) in law.iter() {
                add(states.len() + restart, nodes[state], None, probability);
            }
        }
        let starts = (0..=states.len() + kernel.restarts().len())
            .map(|node| links.partition_point(|link| link.from < node))
            .collect();
        Self {
            states,
            links,
            starts,
        }
    }

    /// The chain's state at each of the first nodes.
    pub fn states(&self) -> &[usize] {
        &self.states
    }

    /// The number of states and restarts.
    pub fn nodes(&self) -> usize {
        self.starts.len() - 1
    }

    /// Every link, in the order of the nodes that they leave.
    pub fn links(&self) -> &[Link] {
        &self.links
    }

    /// The links that leave `node`.
    pub(crate) fn links_from(&self, node: usize) -> &[Link] {
        &self.links[self.starts[node]..self.starts[node + 1]]
    }
}
