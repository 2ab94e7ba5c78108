//! What the noise `ε` adds up to over many steps.

use surestep_linalg::{Matrix, multiply_into};
use surestep_markov::{PoissonSolver, Target};
use surestep_moments::{Error, check_proportional};
use surestep_sa::{EdgeModel, Row};

/// The edges that go into one matrix product.
const BATCH: usize = 256;

/// The effect of the noise at small steps, on the recurrent coordinates.
pub struct LongRunNoise {
    /// `Σ`, the sum of the autocovariances of `ε` over all lags.
    pub covariance: Matrix,
    /// The mean moves by `α²·drift` at each step, because past noise is correlated with the next
    /// `A_e`.
    pub drift: Vec<f64>,
}

impl LongRunNoise {
    /// Solves the chain's Poisson equation for the noise.
    ///
    /// # Errors
    /// [`Error::NotProportional`], or the chain is too large to solve.
    pub fn new(model: &EdgeModel) -> Result<Self, Error> {
        check_proportional(model)?;
        let chain = model.chain();
        let coefficients = model.coefficients();
        let d = model.dimension();
        let size = model.recurrent_dimension();
        let past = past_noise(model)?;
        let mut covariance = Matrix::zeros(size, size);
        let mut drift = vec![0.0; d];
        for (batch, edges) in chain.kernel().edges().chunks(BATCH).enumerate() {
            let mut now = Matrix::zeros(d, edges.len());
            let mut before = now.clone();
            for (column, edge) in edges.iter().enumerate() {
                let index = batch * BATCH + column;
                let past = &past[edge.from * d..][..d];
                coefficients.add_offset(index, 1.0, 1.0, now.col_as_slice_mut(column));
                let before = before.col_as_slice_mut(column);
                coefficients.add_offset(index, 1.0, 0.5 * chain.edge_share(index), before);
                Row::Dense(past).add_to(edge.probability, before);
                coefficients.add_product(index, -edge.probability, past, &mut drift);
            }
            let [now, before] = [&now, &before].map(|matrix| matrix.get(..size, ..));
            multiply_into(covariance.as_mut(), true, now, before.transpose(), 1.0);
            multiply_into(covariance.as_mut(), true, before, now.transpose(), 1.0);
        }
        drift.truncate(size);
        Ok(Self { covariance, drift })
    }
}

/// `E[ε_n + ε_{n−1} + …; X_n = x]` for each state, from the Poisson equation.
fn past_noise(model: &EdgeModel) -> Result<Vec<f64>, Error> {
    let chain = model.chain();
    let kernel = chain.kernel();
    let d = model.dimension();
    let mut arrivals = vec![0.0; kernel.states() * d];
    let mut restarts = vec![0.0; kernel.restarts().len() * d];
    for (index, edge) in kernel.edges().iter().enumerate() {
        let out = match edge.to {
            Target::State(state) => &mut arrivals[state * d..][..d],
            Target::Restart(restart) => &mut restarts[restart * d..][..d],
        };
        model
            .coefficients()
            .add_offset(index, 1.0, chain.edge_share(index), out);
    }
    for (law, noise) in kernel.restarts().iter().zip(restarts.chunks_exact(d)) {
        law.iter().for_each(|(state, share)| {
            Row::Dense(noise).add_to(share, &mut arrivals[state * d..][..d])
        });
    }
    PoissonSolver::new(kernel, chain.stationary())?.solve_many_transposed(&mut arrivals);
    Ok(arrivals)
}
