//! The equation of the average over states: `(shift − 1)·X + α·B̄·X = R`, with `A` for every `A_e`.
//!
//! Its solutions are the slow modes of `L_α`, which a sweep along the chain hardly damps.

use surestep_linalg::{Lu, LyapunovSolver, MatMut, MatRef, Matrix, combine, identity};

use super::quartic::pair_derivation;
use super::{Layout, Moment};

#[derive(Clone, Debug)]
enum Factors {
    Linear(Lu),
    Lyapunov(LyapunovSolver),
}

#[derive(Clone, Debug)]
pub(super) struct Coarse {
    /// The mean of the network's matrices `N`.
    mean: Matrix,
    /// The `(shift − 1)/α` that `factors` belongs to.
    offset: Option<f64>,
    factors: Option<Factors>,
}

impl Coarse {
    pub fn new(mean: Matrix) -> Self {
        Self {
            mean,
            offset: None,
            factors: None,
        }
    }

    /// Factors the equation. If the mean is not stable there may be no correction.
    pub fn prepare(&mut self, layout: &Layout, step: f64, shift: f64) {
        // A shift under 1 is a decay rate that leaves most of the margin, so it matters little.
        let offset = (shift - 1.0).max(0.0) / step;
        if self
            .offset
            .is_some_and(|old| (old - offset).abs() <= 0.1 * offset)
        {
            return;
        }
        let shifted = |matrix: MatRef<'_, f64>, offset: f64| {
            combine(1.0, matrix, offset, identity(matrix.nrows()).as_ref())
        };
        let lyapunov = |matrix: MatRef<'_, f64>| {
            LyapunovSolver::new(shifted(matrix, offset / 2.0).as_ref()).map(Factors::Lyapunov)
        };
        let mean = self.mean.as_ref();
        let factors = match layout.moment {
            Moment::First { .. } => {
                Lu::new(shifted(mean.transpose(), offset).as_ref()).map(Factors::Linear)
            }
            Moment::Second => lyapunov(mean),
            // Fourth moments are the second moments of the products θ_kθ_l.
            Moment::Fourth => lyapunov(pair_derivation(mean.transpose()).transpose()),
        };
        (self.offset, self.factors) = (Some(offset), factors.ok());
    }

    /// Replaces the block `R` by `α·X`.
    pub fn solve(&self, layout: &Layout, block: &mut [f64]) {
        layout.truncate(block);
        match &self.factors {
            None => block.fill(0.0),
            Some(Factors::Lyapunov(solver)) => {
                let mut gram = Vec::new();
                let order = layout.gram(block, layout.recurrent, &mut gram);
                let mut matrix = MatMut::from_column_major_slice_mut(&mut gram, order, order);
                let solution = solver.solve(matrix.as_ref());
                matrix.copy_from(solution);
                layout.write_gram(&gram, block);
            }
            Some(Factors::Linear(factors)) => {
                let (rows, columns) = (layout.dimension, block.len() / layout.dimension);
                let vectors = MatMut::from_column_major_slice_mut(block, rows, columns);
                factors.solve_in_place(vectors.get_mut(..layout.recurrent, ..));
            }
        }
    }
}
