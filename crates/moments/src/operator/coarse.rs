//! The equation of the average over states: `(shift − 1)·X + α·B̄·X = R`, with the mean `A` for every
//! `A_e`, on the slow coordinates.
//!
//! Its solutions are the slow modes of `L_α`, which a sweep along the chain hardly damps.

use surestep_linalg::{Lu, LyapunovSolver, MatMut, MatRef, Matrix, combine, identity};

use super::moment::Moment;
use super::packing::Packing;
use super::quartic::pair_derivation;

#[derive(Clone, Debug)]
enum Factors {
    /// The reciprocal of the offset.
    Scalar(f64),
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
    pub fn prepare(&mut self, moment: Moment, step: f64, shift: f64) {
        // A shift under 1 is a decay rate that leaves most of the margin, so it matters little.
        let offset = (shift - 1.0).max(0.0) / step;
        let is_close = |old: f64| (old - offset).abs() <= 0.1 * offset;
        if self.offset.is_some_and(is_close) {
            return;
        }
        let shifted = |matrix: MatRef<'_, f64>, offset: f64| {
            combine(1.0, matrix, offset, identity(matrix.nrows()).as_ref())
        };
        let lyapunov = |matrix: MatRef<'_, f64>| {
            LyapunovSolver::new(shifted(matrix, offset / 2.0).as_ref())
                .ok()
                .map(Factors::Lyapunov)
        };
        let mean = self.mean.as_ref();
        self.offset = Some(offset);
        self.factors = match moment {
            Moment::Zeroth { .. } => (offset > 0.0).then(|| Factors::Scalar(offset.recip())),
            Moment::First { .. } => Lu::new(shifted(mean.transpose(), offset).as_ref())
                .ok()
                .map(Factors::Linear),
            Moment::Second => lyapunov(mean),
            // Fourth moments are the second moments of the products θ_kθ_l.
            Moment::Fourth => lyapunov(pair_derivation(mean.transpose()).transpose()),
        };
    }

    /// Replaces the block `R` by `α·X`.
    pub fn solve(&self, packing: &Packing, block: &mut [f64]) {
        let slow = self.mean.nrows();
        match &self.factors {
            None => block.fill(0.0),
            Some(Factors::Scalar(factor)) => block.iter_mut().for_each(|entry| *entry *= factor),
            Some(Factors::Linear(factors)) => {
                let columns = block.len() / packing.dimension;
                let (rows, rest) = block.split_at_mut(slow * columns);
                rest.fill(0.0);
                let mut rows = MatMut::from_row_major_slice_mut(rows, slow, columns);
                rows.copy_from(factors.solve_matrix(rows.as_ref()));
            }
            Some(Factors::Lyapunov(solver)) => {
                let mut gram = Vec::new();
                let order = packing.gram(block, slow, &mut gram);
                let mut matrix = MatMut::from_column_major_slice_mut(&mut gram, order, order);
                matrix.copy_from(solver.solve(matrix.as_ref()));
                packing.write_gram(&gram, slow, block);
            }
        }
    }
}
