//! A guard for dense coefficients, against states that are too rare for a simulation to meet.

use surestep_linalg::{combine, identity, spectral_norm};
use surestep_markov::{PoissonSolver, Target};
use surestep_sa::source::{DenseChain, StartedChain};

use surestep_moments::Error;

/// The share of the steps that enter the least visited state of the closed class.
pub(super) fn least_share(source: &DenseChain) -> f64 {
    let chain = source.chain();
    let shares = entries(chain).into_iter().zip(chain.recurrent());
    shares.fold(
        1.0,
        |least, (share, &recurs)| if recurs { share.min(least) } else { least },
    )
}

/// The stationary rate of entering each state from another. A long stay counts as one visit.
fn entries(chain: &StartedChain) -> Vec<f64> {
    let kernel = chain.kernel();
    // A state is left as often as it is entered.
    let mut rates = vec![0.0; kernel.states()];
    for (index, edge) in kernel.edges().iter().enumerate() {
        if edge.to != Target::State(edge.from) {
            rates[edge.from] += chain.edge_share(index);
        }
    }
    if chain.recurrent().iter().filter(|&&recurs| recurs).count() == 1 {
        rates.fill(1.0);
    }
    rates
}

/// A step at which no update overshoots, and at which a stay among the states with a smaller share
/// of visits than `rarest` at most doubles the moment of this `power`. That is no proof of stability.
///
/// `‖I − αĀ‖` is convex in `α`, so its excess over 1 is at most linear up to the first step. If the
/// excesses of a stay add up to at most 1/2 on average, from every state, then the mean of their
/// product is at most 2 (Khas'minskii's lemma). The Poisson equation gives those sums.
pub(super) fn cautious_step(source: &DenseChain, power: f64, rarest: f64) -> Result<f64, Error> {
    let (chain, matrices) = (source.chain(), source.matrices());
    let visited = || (0..matrices.len()).filter(|&state| chain.reachable()[state]);
    let mut step = f64::MAX;
    for state in visited() {
        step = step.min(spectral_norm(matrices[state].as_ref())?.recip());
    }
    let (one, entries) = (identity(matrices[0].nrows()), entries(chain));
    let mut excesses = vec![0.0; matrices.len()];
    for state in visited().filter(|&state| entries[state] < rarest) {
        let factor = combine(1.0, one.as_ref(), -step, matrices[state].as_ref());
        excesses[state] = (spectral_norm(factor.as_ref())?.powf(power.max(1.0)) - 1.0).max(0.0);
    }
    let sums = PoissonSolver::new(chain.kernel(), chain.stationary())?.solve(&excesses);
    let [least, most] = [f64::min, f64::max].map(|pick| sums.iter().copied().fold(0.0, pick));
    Ok(step / (2.0 * (most - least)).max(1.0))
}
