//! The mean on a log of whole episodes, from one restart to the next.
//!
//! Episode `e` has the chance `p_e`, the length `n_e` and the product `Γ_e`, so the mean that reaches
//! the restart obeys `u_t = Σ p_e·Γ_e·u_{t − n_e}`. That has the eigenvalues of the whole operator,
//! zeros aside, and a step costs one small matrix for each length, however long the log.

use surestep_linalg::{Matrix, add_scaled, apply_into, identity};
use surestep_markov::Target;
use surestep_sa::EdgeModel;

struct Episode {
    chance: f64,
    edges: Vec<usize>,
}

/// The map of the last values of `u`, oldest first, one step on.
pub(super) struct Renewal<'m> {
    model: &'m EdgeModel,
    episodes: Vec<Episode>,
    /// The distinct lengths, increasing.
    lengths: Vec<usize>,
    /// `Σ p_e·Γ_e` for each length, side by side, at the `step`.
    sums: Matrix,
    step: Option<f64>,
}

impl<'m> Renewal<'m> {
    /// `None` unless each state has one edge, and lies on one path from the only restart back to it.
    pub fn of(model: &'m EdgeModel) -> Option<Self> {
        let chain = model.chain().kernel();
        let ([law], true) = (chain.restarts(), model.coefficients().is_rank_one()) else {
            return None;
        };
        let mut episodes = Vec::new();
        let mut seen = vec![false; chain.states()];
        for (start, chance) in law.iter() {
            let mut edges = Vec::new();
            let mut next = Target::State(start);
            while let Target::State(state) = next {
                let (&[edge], false) = (chain.edges_from(state), seen[state]) else {
                    return None;
                };
                edges.push(edge as usize);
                seen[state] = true;
                next = chain.edges()[edge as usize].to;
            }
            episodes.push(Episode { chance, edges });
        }
        let mut lengths: Vec<usize> = episodes.iter().map(|episode| episode.edges.len()).collect();
        lengths.sort_unstable();
        lengths.dedup();
        let whole = !seen.contains(&false) && model.recurrent_dimension() == model.dimension();
        whole.then(|| Self {
            model,
            episodes,
            lengths,
            sums: Matrix::zeros(0, 0),
            step: None,
        })
    }

    /// The numbers that the map acts on.
    pub fn size(&self) -> usize {
        self.lengths[self.lengths.len() - 1] * self.model.dimension()
    }

    /// The work of one step.
    pub fn work(&self) -> f64 {
        (self.lengths.len() * self.model.dimension().pow(2)) as f64 + 200.0
    }

    /// Multiplies out the episodes at this step, and returns the work that it took.
    pub fn prepare(&mut self, step: f64) -> f64 {
        let d = self.model.dimension();
        let coefficients = self.model.coefficients();
        if self.step.replace(step) == Some(step) {
            return 0.0;
        }
        self.sums = Matrix::zeros(d, d * self.lengths.len());
        for Episode { chance, edges } in &self.episodes {
            let mut product = identity(d);
            for term in edges.iter().flat_map(|&edge| coefficients.terms(edge)) {
                for column in 0..d {
                    let column = product.col_as_slice_mut(column);
                    let miss = term.weight * coefficients.regressor(term).dot(column);
                    coefficients.direction(term).add_to(-step * miss, column);
                }
            }
            let place = self.lengths.partition_point(|&length| length < edges.len());
            let sum = self.sums.as_mut().subcols_mut(d * place, d);
            add_scaled(sum, *chance, product.as_ref());
        }
        (coefficients.edges().len() * d * (2 * d + 40)) as f64
    }

    /// Takes `count` steps from `x`, at the step last prepared.
    pub fn advance(&self, count: usize, x: &[f64], out: &mut [f64]) {
        let d = self.model.dimension();
        let mut values = x.to_vec();
        values.resize(x.len() + count * d, 0.0);
        let mut lagged = vec![0.0; self.sums.ncols()];
        for now in (x.len()..values.len()).step_by(d) {
            for (lagged, length) in lagged.chunks_exact_mut(d).zip(&self.lengths) {
                lagged.copy_from_slice(&values[now - length * d..][..d]);
            }
            apply_into(&mut values[now..][..d], self.sums.as_ref(), &lagged);
        }
        out.copy_from_slice(&values[count * d..]);
    }
}
