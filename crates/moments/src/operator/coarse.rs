//! The equation of the average over states: `(shift − 1)·X + α·B̄·X = R`, with `A` for every `A_e`.
//!
//! Its solutions are the slow modes of `L_α`, which a sweep along the chain hardly damps.

use surestep_linalg::{Lu, LyapunovSolver, MatMut, MatRef, Matrix, combine, identity};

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
        let linear = |matrix: MatRef<'_, f64>| {
            Lu::new(shifted(matrix, offset).as_ref()).map(Factors::Linear)
        };
        let mean = self.mean.as_ref();
        let factors = match layout.moment {
            Moment::First { .. } => linear(mean.transpose()),
            Moment::Second => {
                LyapunovSolver::new(shifted(mean, offset / 2.0).as_ref()).map(Factors::Lyapunov)
            }
            Moment::Fourth => linear(layout.monomials.derivation(mean).as_ref()),
        };
        (self.offset, self.factors) = (Some(offset), factors.ok());
    }

    /// Replaces the block `R` by `α·X`.
    pub fn solve(&self, layout: &Layout, block: &mut [f64]) {
        let (d, leading) = (layout.dimension, layout.recurrent);
        layout.truncate(block);
        match &self.factors {
            None => block.fill(0.0),
            Some(Factors::Lyapunov(solver)) => {
                let mut corner =
                    MatMut::from_column_major_slice_mut(block, d, d).get_mut(..leading, ..leading);
                let solution = solver.solve(corner.as_ref());
                corner.copy_from(solution);
            }
            Some(Factors::Linear(factors)) => {
                let (rows, kept) = match layout.moment {
                    Moment::Fourth => (block.len(), super::quartic::count(leading, 4)),
                    _ => (d, leading),
                };
                let columns = block.len() / rows;
                factors.solve_in_place(
                    MatMut::from_column_major_slice_mut(block, rows, columns).get_mut(..kept, ..),
                );
            }
        }
    }
}
