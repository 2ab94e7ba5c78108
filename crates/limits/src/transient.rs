//! How long a stable step can magnify the error before it decays.
//!
//! In a corridor each weight learns from the next, so an error travels back by about one state in
//! each pass, and can be magnified at every one. Runs that end sooner take that for instability.

use surestep_markov::{FiniteChain, Target};
use surestep_sa::{FeatureLayout, Source};

/// On a line with fewer states than this, the magnification is over before the particles have
/// settled.
const SHORTEST_LINE: usize = 10;
/// The passes along a line, for each of its states, after which the error has left it.
const PASSES: f64 = 3.0;
/// The states, evenly spaced, from which lines are followed.
const ROOTS: usize = 9;
/// A move is part of a line if it has this share of the chance of its state's likeliest.
const LIKELY: f64 = 0.2;

/// About the steps for which the error can grow at a stable step. It is 0 without a long line of weights.
pub(crate) fn duration(source: &Source) -> f64 {
    let Source::RankOne(data) = source.data() else {
        return 0.0;
    };
    let chain = data.chain();
    let kernel = chain.kernel();
    let d = data.features().dimension();
    let is_dense = matches!(data.features().layout(), FeatureLayout::Dense { .. });
    // A few dense features are all changed by every update, and so form no line.
    if data.discount() == 0.0 || (is_dense && 2 * d < chain.visited_states()) {
        return 0.0;
    }
    let roots = (0..ROOTS).map(|k| k * (kernel.states() - 1) / (ROOTS - 1));
    let length = roots.map(|root| depth(kernel, root, d)).max().unwrap_or(0);
    if length < SHORTEST_LINE {
        return 0.0;
    }
    let moving: f64 = (kernel.edges().iter())
        .filter(|edge| edge.to != Target::State(edge.from))
        .map(|edge| chain.stationary()[edge.from] * edge.probability)
        .sum();
    PASSES * (length as f64).powi(2) / if moving > 0.0 { moving } else { 1.0 }
}

/// The likely moves from `root` to the farthest state, up to `most`.
fn depth(kernel: &FiniteChain, root: usize, most: usize) -> usize {
    let mut is_seen = vec![false; kernel.states()];
    is_seen[root] = true;
    let mut level = vec![root];
    for depth in 0..most {
        let mut next = Vec::new();
        for state in level {
            let edges = kernel.edges_from(state).iter();
            let moves = edges.filter_map(|&edge| {
                let edge = &kernel.edges()[edge as usize];
                match edge.to {
                    Target::State(to) if to != state => Some((to, edge.probability)),
                    _ => None,
                }
            });
            let likeliest = moves.clone().map(|(_, chance)| chance).fold(0.0, f64::max);
            for (to, chance) in moves {
                if chance >= LIKELY * likeliest && !std::mem::replace(&mut is_seen[to], true) {
                    next.push(to);
                }
            }
        }
        if next.is_empty() {
            return depth;
        }
        level = next;
    }
    most
}
