//! The order of a Gauss–Seidel sweep, and the nodes that it reads before it writes them.
//!
//! Those *feedback* nodes determine all others in one sweep. A log or a recording is a set of paths
//! joined by a restart, so it has one or two, however long it is.

use surestep_markov::PoissonSolver;
use surestep_sa::Row;

use super::moment::Direction;
use super::network::Network;

/// A link that reads a feedback node's old block.
#[derive(Clone, Copy, Debug)]
struct BackLink {
    node: usize,
    slot: usize,
    probability: f64,
}

#[derive(Clone, Debug)]
pub(super) struct Sweep {
    pub order: Vec<usize>,
    pub feedback: Vec<usize>,
    back_links: Vec<BackLink>,
    direction: Direction,
    /// For each feedback node, its weight in the average of a residual.
    pub inflow: Vec<f64>,
    /// For each feedback node, its share of a correction that is even over the states.
    pub share: Vec<f64>,
}

impl Sweep {
    pub fn new(network: &Network, stationary: &[f64], direction: Direction) -> Self {
        let states = network.states();
        let nodes = network.nodes();
        let order = sources_first(network);
        let rank = ranks(&order);

        // The left and right fixed vectors of the mixing, carried on to the junctions.
        let mut left = stationary.to_vec();
        let mut right = vec![1.0; states];
        if direction == Direction::Forward {
            std::mem::swap(&mut left, &mut right);
        }
        left.resize(nodes, 0.0);
        for node in 0..nodes {
            let links = network.links(node).iter();
            if node < states {
                for link in links.filter(|link| link.source >= states) {
                    left[link.source] += left[node] * link.probability;
                }
            } else {
                right.push(
                    links
                        .map(|link| link.probability * right[link.source])
                        .sum(),
                );
            }
        }

        let mut feedback = Vec::new();
        let mut back_links = Vec::new();
        let mut inflow = Vec::new();
        let mut slots = vec![None; nodes];
        for node in 0..nodes {
            for link in network
                .links(node)
                .iter()
                .filter(|link| rank[link.source] >= rank[node])
            {
                let slot = *slots[link.source].get_or_insert_with(|| {
                    feedback.push(link.source);
                    inflow.push(0.0);
                    feedback.len() - 1
                });
                inflow[slot] += left[node] * link.probability;
                back_links.push(BackLink {
                    node,
                    slot,
                    probability: link.probability,
                });
            }
        }
        let share = feedback.iter().map(|&node| right[node]).collect();
        Self {
            order,
            feedback,
            back_links,
            direction,
            inflow,
            share,
        }
    }

    /// Adds to `out` this `share` of what the chain alone makes of a residual on the feedback nodes:
    /// the solution of its Poisson equation, entry by entry.
    pub fn add_poisson(
        &self,
        network: &Network,
        poisson: &PoissonSolver,
        share: f64,
        residual: &[f64],
        out: &mut [f64],
    ) {
        let states = network.states();
        let width = residual.len() / self.feedback.len();
        let at = |index: usize| index * width..(index + 1) * width;
        let mut values = vec![0.0; network.nodes() * width];
        for link in &self.back_links {
            Row::Dense(&residual[at(link.slot)])
                .add_to(share * link.probability, &mut values[at(link.node)]);
        }
        let (own, junctions) = values.split_at_mut(states * width);
        for state in 0..states {
            for link in network
                .links(state)
                .iter()
                .filter(|link| link.source >= states)
            {
                Row::Dense(&junctions[at(link.source - states)])
                    .add_to(link.probability, &mut own[at(state)]);
            }
        }
        match self.direction {
            Direction::Adjoint => poisson.solve_many(own),
            Direction::Forward => poisson.solve_many_transposed(own),
        }
        for (&node, out) in self.feedback.iter().zip(out.chunks_exact_mut(width)) {
            Row::Dense(&values[at(node)]).add_to(1.0, out);
            for link in network.links(node).iter().filter(|_| node >= states) {
                Row::Dense(&values[at(link.source)]).add_to(link.probability, out);
            }
        }
    }
}

impl Network {
    /// The number of nodes that close the cycles of the chain. An equation reduces to their blocks.
    pub fn feedback_nodes(&self) -> usize {
        let rank = ranks(&sources_first(self));
        let mut is_feedback = vec![false; self.nodes()];
        for node in 0..self.nodes() {
            for link in self.links(node) {
                is_feedback[link.source] |= rank[link.source] >= rank[node];
            }
        }
        is_feedback.into_iter().filter(|&is| is).count()
    }
}

/// The place of each node in the order.
fn ranks(order: &[usize]) -> Vec<usize> {
    let mut rank = vec![0; order.len()];
    for (place, &node) in order.iter().enumerate() {
        rank[node] = place;
    }
    rank
}

/// A depth-first order that puts each node after its sources, where cycles allow. It starts at
/// the junctions, and follows the likeliest links first, so that the rarer ones point back.
fn sources_first(network: &Network) -> Vec<usize> {
    let nodes = network.nodes();
    let mut order = Vec::with_capacity(nodes);
    let mut seen = vec![false; nodes];
    let mut pending: Vec<(usize, bool)> = (0..nodes).map(|node| (node, false)).collect();
    while let Some((node, finished)) = pending.pop() {
        if finished {
            order.push(node);
        } else if !std::mem::replace(&mut seen[node], true) {
            pending.push((node, true));
            let mut links: Vec<_> = network
                .links(node)
                .iter()
                .filter(|link| !seen[link.source])
                .collect();
            links.sort_by(|a, b| a.probability.total_cmp(&b.probability));
            pending.extend(links.iter().map(|link| (link.source, false)));
        }
    }
    order
}
