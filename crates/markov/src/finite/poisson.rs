//! The Poisson equation.

use surestep_linalg::strong_components;

use super::sweeps::{PoissonSweeps, may_fill_in};
use crate::elimination::{Factors, add_scaled};
use crate::groups::Groups;
use crate::{ChainError, FiniteChain};

/// Up to this many nodes, elimination is preferred even where iteration would do.
const PREFER_ELIMINATION: usize = 12_000;

#[derive(Clone, Debug)]
enum Backend {
    Elimination(Factors),
    Iteration(PoissonSweeps),
}

/// Solves the Poisson equation `(I − P)h = f − π(f)` and its transpose, for many right-hand sides
/// at once, from one sparse elimination. A large chain that mixes quickly would fill in, and is
/// iterated instead. The chain may be periodic.
///
/// Several right-hand sides lie state by state: `values[state * count + j]` belongs to side `j`.
/// Transient states are solved for too. States from which the chain may miss the class of `π` get 0.
#[derive(Clone, Debug)]
pub struct PoissonSolver {
    stationary: Vec<f64>,
    method: Backend,
    /// The state at each place of the method's order; none for a restart.
    states: Vec<Option<usize>>,
}

impl PoissonSolver {
    /// Factors `I − P`, given the result of [`FiniteChain::stationary`].
    ///
    /// # Errors
    /// `stationary` does not belong to the chain, or the chain is [too large](ChainError::TooLarge).
    pub fn new(chain: &FiniteChain, stationary: &[f64]) -> Result<Self, ChainError> {
        chain.check_length(stationary.len())?;
        // Solutions are pinned at the root, and the heaviest state is the quickest to return to.
        let heaviest = (0..chain.states()).max_by(|&x, &y| stationary[x].total_cmp(&stationary[y]));
        let root = heaviest
            .filter(|&state| stationary[state] > 0.0)
            .ok_or(ChainError::NoWeight)?;
        let members = sure_to_reach(chain, root);
        let root = members
            .binary_search(&root)
            .map_err(|_| ChainError::InvalidWeight {
                state: root,
                weight: stationary[root],
            })?;
        let nodes = members.len();
        let arcs = chain.arcs(&members);
        let iterate = || PoissonSweeps::new(nodes, &arcs).map(Backend::Iteration);
        let eliminate = || Factors::new(nodes, &arcs, root).map(Backend::Elimination);
        let method = if nodes > PREFER_ELIMINATION && may_fill_in(nodes, &arcs) {
            iterate().map_or_else(eliminate, Ok)
        } else {
            eliminate().or_else(|failure| iterate().ok_or(failure))
        };
        let method = method.map_err(|failure| chain.explain(failure, &members))?;
        let state = |index: usize| Some(members[index]).filter(|&node| node < chain.states());
        let states = match &method {
            Backend::Elimination(factors) => factors
                .order()
                .iter()
                .map(|&index| state(index as usize))
                .collect(),
            Backend::Iteration(_) => (0..nodes).map(state).collect(),
        };
        Ok(Self {
            stationary: stationary.to_vec(),
            method,
            states,
        })
    }

    /// The solution `h` with `π(h) = 0`, which is `Σ Pⁿ(f − π(f))` on an aperiodic chain.
    pub fn solve(&self, f: &[f64]) -> Vec<f64> {
        let mut values = f.to_vec();
        self.solve_many(&mut values);
        values
    }

    /// [`PoissonSolver::solve`] in place, for `values.len() / states` right-hand sides.
    pub fn solve_many(&self, values: &mut [f64]) {
        self.solve_centred(values, false);
    }

    /// Replaces each right-hand side `g` with the solution of `x(I − P) = g − (Σg)·π` that has `Σx = 0`.
    pub fn solve_many_transposed(&self, values: &mut [f64]) {
        self.solve_centred(values, true);
    }

    fn solve_centred(&self, values: &mut [f64], transposed: bool) {
        let count = values.len() / self.stationary.len();
        if count == 0 {
            return;
        }
        let mut work = vec![0.0; self.states.len() * count];
        for (row, state) in work.chunks_exact_mut(count).zip(&self.states) {
            if let Some(state) = state {
                row.copy_from_slice(&values[state * count..][..count]);
            }
        }
        self.centre(&mut work, count, transposed);
        match &self.method {
            Backend::Elimination(factors) => factors.solve(&mut work, count, transposed),
            Backend::Iteration(sweeps) => sweeps.solve(&mut work, count, transposed),
        }
        self.centre(&mut work, count, transposed);
        values.fill(0.0);
        for (row, state) in work.chunks_exact(count).zip(&self.states) {
            if let Some(state) = state {
                values[state * count..][..count].copy_from_slice(row);
            }
        }
    }

    /// Multiplies by `I − 1π`, or by its transpose.
    fn centre(&self, work: &mut [f64], count: usize, transposed: bool) {
        let weight = |state: &Option<usize>, by_law: bool| {
            state.map_or(
                0.0,
                |state| if by_law { self.stationary[state] } else { 1.0 },
            )
        };
        let mut mean = vec![0.0; count];
        for (row, state) in work.chunks_exact(count).zip(&self.states) {
            add_scaled(&mut mean, weight(state, !transposed), row);
        }
        for (row, state) in work.chunks_exact_mut(count).zip(&self.states) {
            add_scaled(row, -weight(state, transposed), &mean);
        }
    }
}

/// The nodes from which the chain reaches `root` with probability 1, in increasing order.
fn sure_to_reach(chain: &FiniteChain, root: usize) -> Vec<usize> {
    let nodes = chain.nodes();
    let arcs = chain.arcs(&(0..nodes).collect::<Vec<_>>());
    let incoming = Groups::new(nodes, arcs.iter().map(|arc| (arc.to, arc.from)));
    let predecessors = |node| incoming.get(node).iter().map(|&from| from as usize);
    let never_reach = |targets: Vec<usize>| {
        let found = strong_components(nodes, targets, predecessors);
        Vec::from_iter((0..nodes).filter(|&node| found[node].is_none()))
    };
    let lost = never_reach(vec![root]);
    never_reach(lost)
}
