//! The stationary distribution of a large, well-connected chain, by Gauss–Seidel sweeps.
//!
//! Such chains fill in under elimination, but mix quickly. A small change per sweep would prove
//! nothing, since a nearly decomposable chain shows one too. So two runs start from unrelated
//! vectors, and are accepted only once they agree at every node: parts that exchange no mass keep
//! their different starting weights, and never agree.

use rand::RngExt;

use crate::elimination::{Arc, Groups};
use crate::stream;

/// How closely the two runs must agree, in relative terms.
const AGREEMENT: f64 = 1e-13;
/// The share of the old value that a sweep keeps, so that sweeps cannot cycle.
pub(super) const DAMPING: f64 = 0.1;
pub(super) const SWEEPS_PER_CHECK: usize = 8;
/// The sweeps that iteration may take before elimination is tried.
pub(super) const QUICK_SWEEPS: usize = 320;
/// Up to this many nodes, or shortcuts on a path, elimination is quick even if it fills in completely.
const ALWAYS_ELIMINATE: usize = 1000;

/// Whether the graph is far enough from a small one, and from a path with one hub, to fill in badly.
pub(super) fn may_fill_in(nodes: usize, arcs: &[Arc]) -> bool {
    let shortcut =
        |arc: &&Arc| arc.from.abs_diff(arc.to) > 1 && arc.from.max(arc.to) as usize + 1 < nodes;
    nodes > ALWAYS_ELIMINATE && arcs.iter().filter(shortcut).nth(ALWAYS_ELIMINATE).is_some()
}

/// The sweeps until the distance that `round` returns after every few of them is below `target`,
/// unless progress so far shows that they would be more than `limit`.
pub(super) fn converge(
    limit: usize,
    target: f64,
    mut round: impl FnMut() -> Option<f64>,
) -> Option<usize> {
    let mut history = Vec::new();
    let checks = limit / SWEEPS_PER_CHECK;
    for check in 0..checks {
        let distance = round()?;
        if distance < target {
            return Some((check + 1) * SWEEPS_PER_CHECK);
        }
        history.push(distance);
        let rate = (history[check / 2] / distance).ln() / check.div_ceil(2) as f64;
        if check > checks / 16 && rate * ((checks - check) as f64) < (distance / target).ln() {
            break;
        }
    }
    None
}

pub(super) struct Iteration {
    /// For each node, its predecessors, and their rates over the node's total rate of leaving.
    incoming: Groups<(u32, f64)>,
    weights: Vec<[f64; 2]>,
}

impl Iteration {
    /// Prepares the runs on an irreducible graph of at least two nodes.
    pub fn new(nodes: usize, arcs: &[Arc]) -> Self {
        let mut leaving = vec![0.0; nodes];
        arcs.iter()
            .for_each(|arc| leaving[arc.from as usize] += arc.rate);
        let scaled = |arc: &Arc| {
            (
                arc.to,
                (
                    arc.from,
                    (1.0 - DAMPING) * arc.rate / leaving[arc.to as usize],
                ),
            )
        };
        let mut rng = stream(0, 0);
        let weights = (0..nodes)
            .map(|_| [1.0, rng.random::<f64>().powi(4) + 1e-3])
            .collect();
        Self {
            incoming: Groups::new(nodes, arcs.iter().map(scaled)),
            weights,
        }
    }

    /// Weights proportional to the stationary distribution, unless progress so far shows that they
    /// would take more than `sweeps`.
    pub fn run(&mut self, sweeps: usize) -> Option<Vec<f64>> {
        converge(sweeps, AGREEMENT, || {
            (0..SWEEPS_PER_CHECK).for_each(|_| self.sweep());
            self.disagreement()
        })?;
        Some(self.weights.iter().map(|pair| pair[0]).collect())
    }

    fn sweep(&mut self) {
        for node in 0..self.weights.len() {
            let mut sums = self.weights[node].map(|weight| DAMPING * weight);
            for &(from, rate) in self.incoming.get(node) {
                let [first, second] = self.weights[from as usize];
                sums = [sums[0] + rate * first, sums[1] + rate * second];
            }
            self.weights[node] = sums;
        }
    }

    /// Hilbert's projective distance between the runs, unless a weight left the range of `f64`.
    fn disagreement(&self) -> Option<f64> {
        let mut low = f64::INFINITY;
        let mut high = 0.0_f64;
        for pair in &self.weights {
            if !pair.iter().all(|weight| (1e-290..1e290).contains(weight)) {
                return None;
            }
            let ratio = pair[0] / pair[1];
            low = low.min(ratio);
            high = high.max(ratio);
        }
        Some((high / low).ln())
    }
}
