//! Gauss–Seidel sweeps, for large, well-connected chains. These fill in under elimination, but mix quickly.

use rand::RngExt;

use crate::elimination::{Arc, add_scaled};
use crate::groups::Groups;
use crate::stream;

/// The sweeps that iteration may take before elimination is tried.
pub(super) const QUICK_SWEEPS: usize = 320;
const SWEEPS_PER_CHECK: usize = 8;
/// The share of the old value that a sweep keeps, so that sweeps cannot cycle.
const DAMPING: f64 = 0.1;
/// How closely two runs towards the stationary distribution must agree, in relative terms.
const AGREEMENT: f64 = 1e-13;
/// The factor by which the sweeps of a Poisson equation must shrink a random error.
const REDUCTION: f64 = 1e-16;
/// Up to this many nodes, or shortcuts on a path, elimination is quick even if it fills in completely.
const ALWAYS_ELIMINATE: usize = 1000;

/// Whether the graph is far enough from a small one, and from a path with one hub, to fill in badly.
pub(super) fn may_fill_in(nodes: usize, arcs: &[Arc]) -> bool {
    let shortcut =
        |arc: &&Arc| arc.from.abs_diff(arc.to) > 1 && arc.from.max(arc.to) as usize + 1 < nodes;
    nodes > ALWAYS_ELIMINATE && arcs.iter().filter(shortcut).nth(ALWAYS_ELIMINATE).is_some()
}

/// The matrix `I − P`, or its transpose.
#[derive(Clone, Debug)]
struct System {
    /// The diagonal: each node's total rate of leaving.
    leaving: Vec<f64>,
    /// For each row, the other columns and their rates.
    rates: Groups<(u32, f64)>,
    transposed: bool,
}

impl System {
    fn new(nodes: usize, arcs: &[Arc], transposed: bool) -> Self {
        let mut leaving = vec![0.0; nodes];
        for arc in arcs {
            leaving[arc.from as usize] += arc.rate;
        }
        let entry = |arc: &Arc| match transposed {
            true => (arc.to, (arc.from, arc.rate)),
            false => (arc.from, (arc.to, arc.rate)),
        };
        Self {
            leaving,
            rates: Groups::new(nodes, arcs.iter().map(entry)),
            transposed,
        }
    }

    /// Improves the `values` that solve the system for the right-hand `sides`. Both have a row for each
    /// node, as long as the scratch space `sum`.
    ///
    /// A system and its transpose run in opposite orders, which makes them adjoint and equally fast.
    #[inline(always)]
    fn sweep(&self, values: &mut [f64], sides: &[f64], sum: &mut [f64]) {
        let nodes = self.leaving.len();
        let count = sum.len();
        for step in 0..nodes {
            let node = if self.transposed {
                step
            } else {
                nodes - 1 - step
            };
            sum.copy_from_slice(&sides[node * count..][..count]);
            for &(other, rate) in self.rates.get(node) {
                add_scaled(sum, rate, &values[other as usize * count..][..count]);
            }
            let scale = (1.0 - DAMPING) / self.leaving[node];
            for (value, sum) in values[node * count..][..count].iter_mut().zip(&*sum) {
                *value = DAMPING * *value + scale * sum;
            }
        }
    }

    /// Sweeps `N` vectors towards the null space until their `distance` is below `target`, and counts the
    /// sweeps. It gives up once progress so far shows that they would be more than `limit`.
    fn converge<const N: usize>(
        &self,
        values: &mut [[f64; N]],
        limit: usize,
        target: f64,
        distance: impl Fn(&mut [[f64; N]]) -> Option<f64>,
    ) -> Option<usize> {
        let zero = vec![0.0; values.len() * N];
        let mut history = Vec::new();
        let checks = limit / SWEEPS_PER_CHECK;
        for check in 0..checks {
            for _ in 0..SWEEPS_PER_CHECK {
                self.sweep(values.as_flattened_mut(), &zero, &mut [0.0; N]);
            }
            let distance = distance(values)?;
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
}

/// Weights proportional to the stationary distribution of an irreducible graph of at least two nodes,
/// unless they would take more than `limit` sweeps.
///
/// A small change per sweep would prove nothing, since a nearly decomposable chain shows one too. So two
/// runs start from unrelated vectors, and are accepted only once they agree at every node: parts that
/// exchange no mass keep their different starting weights, and never agree.
pub(super) fn stationary(nodes: usize, arcs: &[Arc], limit: usize) -> Option<Vec<f64>> {
    let mut rng = stream(0, 0);
    let mut runs = Vec::from_iter((0..nodes).map(|_| [1.0, rng.random::<f64>().powi(4) + 1e-3]));
    System::new(nodes, arcs, true)
        .converge(&mut runs, limit, AGREEMENT, |runs| disagreement(runs))?;
    Some(runs.iter().map(|pair| pair[0]).collect())
}

/// Hilbert's projective distance between two runs, unless a weight left the range of `f64`.
fn disagreement(runs: &[[f64; 2]]) -> Option<f64> {
    let mut low = f64::INFINITY;
    let mut high = 0.0_f64;
    for pair in runs {
        if !pair.iter().all(|weight| (1e-290..1e290).contains(weight)) {
            return None;
        }
        let ratio = pair[0] / pair[1];
        low = low.min(ratio);
        high = high.max(ratio);
    }
    Some((high / low).ln())
}

/// Solves the Poisson equation and its transpose.
#[derive(Clone, Debug)]
pub(super) struct PoissonSweeps {
    plain: System,
    transposed: System,
    /// Fixed in advance, so that the solution is linear in the right-hand side.
    sweeps: usize,
}

impl PoissonSweeps {
    /// Counts the sweeps that flatten a random function. None if they are too many.
    pub fn new(nodes: usize, arcs: &[Arc]) -> Option<Self> {
        let plain = System::new(nodes, arcs, false);
        // The sweeps divide by these, which an absorbing state does not allow.
        plain
            .leaving
            .iter()
            .all(|&rate| rate > 1e-6)
            .then_some(())?;
        let mut rng = stream(0, 0);
        let mut error = Vec::from_iter((0..nodes).map(|_| [rng.random::<f64>()]));
        let sweeps = plain.converge(&mut error, QUICK_SWEEPS, REDUCTION, |error| {
            let [first] = error[0];
            error.iter_mut().for_each(|[value]| *value -= first);
            error.iter().map(|[value]| value.abs()).reduce(f64::max)
        })?;
        Some(Self {
            plain,
            transposed: System::new(nodes, arcs, true),
            sweeps,
        })
    }

    /// Replaces `B`, a row of `count` entries for each node, with a solution of `(I − P)X = B` or its transpose.
    pub fn solve(&self, values: &mut [f64], count: usize, transposed: bool) {
        let system = if transposed {
            &self.transposed
        } else {
            &self.plain
        };
        let sides = values.to_vec();
        let mut sum = vec![0.0; count];
        values.fill(0.0);
        (0..self.sweeps).for_each(|_| system.sweep(values, &sides, &mut sum));
    }
}
