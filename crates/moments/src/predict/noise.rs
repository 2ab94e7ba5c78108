//! What the noise `ε` adds up to over many steps.

use surestep_linalg::{Matrix, apply, multiply_into};
use surestep_markov::{PoissonSolver, Target};
use surestep_sa::model::Coefficients;
use surestep_sa::{EdgeModel, Row};

use crate::Error;

/// The edges that go into one matrix product.
const BATCH: usize = 256;

/// The effect of the noise at small steps, on the recurrent coordinates.
pub struct LongRunNoise {
    /// `Σ`, the sum of the autocovariances of `ε` over all lags.
    pub covariance: Matrix,
    /// The push `α²·drift` on the mean at each step, as past noise foretells the next `A_e`.
    pub drift: Vec<f64>,
}

impl LongRunNoise {
    pub fn new(model: &EdgeModel) -> Result<Self, Error> {
        let (chain, d, size) = (
            model.chain(),
            model.dimension(),
            model.recurrent_dimension(),
        );
        let (edges, past) = (chain.kernel().edges(), past_noise(model)?);
        let (mut covariance, mut drift) = (Matrix::zeros(size, size), vec![0.0; d]);
        for first in (0..edges.len()).step_by(BATCH) {
            let (mut now, mut before) = (Matrix::zeros(d, BATCH), Matrix::zeros(d, BATCH));
            for (column, (index, edge)) in
                edges.iter().enumerate().skip(first).take(BATCH).enumerate()
            {
                let past = &past[edge.from * d..][..d];
                add_noise(model, index, 1.0, now.col_as_slice_mut(column));
                add_noise(
                    model,
                    index,
                    0.5 * chain.edge_share(index),
                    before.col_as_slice_mut(column),
                );
                Row::Dense(past).add_to(edge.probability, before.col_as_slice_mut(column));
                add_product(model, index, -edge.probability, past, &mut drift);
            }
            let (now, before) = (now.get(..size, ..), before.get(..size, ..));
            multiply_into(covariance.as_mut(), true, now, before.transpose(), 1.0);
            multiply_into(covariance.as_mut(), true, before, now.transpose(), 1.0);
        }
        drift.truncate(size);
        Ok(Self { covariance, drift })
    }
}

/// `E[ε_n + ε_{n−1} + …; X_n = x]` for each state, from the Poisson equation.
fn past_noise(model: &EdgeModel) -> Result<Vec<f64>, Error> {
    let (chain, kernel, d) = (model.chain(), model.chain().kernel(), model.dimension());
    let (mut arrivals, mut restarts) = (
        vec![0.0; kernel.states() * d],
        vec![0.0; kernel.restarts().len() * d],
    );
    for (index, edge) in kernel.edges().iter().enumerate() {
        let out = match edge.to {
            Target::State(state) => &mut arrivals[state * d..][..d],
            Target::Restart(restart) => &mut restarts[restart * d..][..d],
        };
        add_noise(model, index, chain.edge_share(index), out);
    }
    for (law, noise) in kernel.restarts().iter().zip(restarts.chunks_exact(d)) {
        law.iter().for_each(|(state, share)| {
            Row::Dense(noise).add_to(share, &mut arrivals[state * d..][..d])
        });
    }
    PoissonSolver::new(kernel, chain.stationary())?.solve_many_transposed(&mut arrivals);
    Ok(arrivals)
}

/// Adds `scale·ε_e`.
fn add_noise(model: &EdgeModel, edge: usize, scale: f64, out: &mut [f64]) {
    match model.coefficients() {
        Coefficients::Dense {
            noises, of_edge, ..
        } => Row::Dense(&noises[of_edge[edge]]).add_to(scale, out),
        Coefficients::RankOne {
            directions, terms, ..
        } => {
            let term = terms[edge];
            directions
                .row(term.direction)
                .add_to(scale * term.weight * term.residual, out);
        }
    }
}

/// Adds `scale·A_e·x`.
fn add_product(model: &EdgeModel, edge: usize, scale: f64, x: &[f64], out: &mut [f64]) {
    match model.coefficients() {
        Coefficients::Dense {
            matrices, of_edge, ..
        } => {
            Row::Dense(&apply(matrices[of_edge[edge]].as_ref(), x)).add_to(scale, out);
        }
        Coefficients::RankOne {
            directions,
            regressors,
            terms,
        } => {
            let term = terms[edge];
            let gain = scale * term.weight * regressors.row(term.regressor).dot(x);
            directions.row(term.direction).add_to(gain, out);
        }
    }
}
