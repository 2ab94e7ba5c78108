//! Restarted GMRES (Saad and Schultz, 1986), preconditioned on the right.

use super::arnoldi::Basis;
use super::{KrylovOptions, Operator};
use crate::{Error, check_size, norm};

/// The residual is minimised nearly as well in a basis that is only roughly orthogonal.
const SLACK: f64 = 1e12;

/// How a converged solve went.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct KrylovReport {
    /// The Krylov steps taken.
    pub iterations: usize,
    /// `‖b − Ax‖/(‖A‖·‖x‖ + ‖b‖)`, with `‖A‖` estimated from below.
    pub backward_error: f64,
    /// `‖b − Ax‖`, computed from `x`.
    pub residual: f64,
}

/// Solves `A·x = rhs`, starting from the `x` given. The preconditioner is a linear map near `A⁻¹`.
///
/// It aims at the residual `tolerance·‖rhs‖`. Where rounding stops it short of that, it accepts a
/// backward error under the tolerance, so an ill-conditioned system converges too.
///
/// # Errors
/// [`Error::NoConvergence`], with `x` left at the last iterate.
pub fn gmres(
    operator: &mut Operator<'_>,
    preconditioner: &mut Operator<'_>,
    rhs: &[f64],
    x: &mut [f64],
    options: &KrylovOptions,
) -> Result<KrylovReport, Error> {
    let n = rhs.len();
    check_size(x.len(), n)?;
    if rhs.iter().all(|&entry| entry == 0.0) {
        x.fill(0.0);
        return Ok(KrylovReport {
            iterations: 0,
            backward_error: 0.0,
            residual: 0.0,
        });
    }
    let rhs_norm = norm(rhs);
    let goal = options.tolerance * rhs_norm;
    let mut image = vec![0.0; n];
    let mut direction = vec![0.0; n];
    let mut iterations = 0;
    let mut operator_norm = 0.0f64;
    let mut previous = f64::INFINITY;
    loop {
        image.fill(0.0);
        if x.iter().any(|&entry| entry != 0.0) {
            operator(x, &mut image);
        }
        image.iter_mut().zip(rhs).for_each(|(r, b)| *r = b - *r);
        let residual = norm(&image);
        let stuck = residual >= 0.999 * previous || iterations >= options.max_iterations;
        if residual > goal && iterations > 0 {
            // The preconditioned directions are those that A shrinks, so they understate its norm.
            operator(&image, &mut direction);
            operator_norm = operator_norm.max(norm(&direction) / residual);
        }
        let backward_error = residual / (operator_norm * norm(x) + rhs_norm);
        // On a singular system x grows without bound, and any residual has a small backward error.
        let solved = backward_error <= options.tolerance && residual < 0.01 * rhs_norm;
        let slow = stuck || residual > 0.5 * previous || backward_error < 4.0 * f64::EPSILON;
        if residual <= goal || (solved && slow) {
            return Ok(KrylovReport {
                iterations,
                backward_error,
                residual,
            });
        }
        if stuck || !residual.is_finite() {
            return Err(Error::NoConvergence {
                iterations,
                backward_error,
            });
        }
        previous = residual;

        let mut basis = Basis::new(n, SLACK);
        basis.push(&image, residual);
        let mut projected = LeastSquares::new(residual);
        for step in 0..options
            .restart
            .clamp(1, n)
            .min(options.max_iterations - iterations)
        {
            preconditioner(basis.vector(step), &mut direction);
            operator(&direction, &mut image);
            iterations += 1;
            operator_norm = operator_norm.max(norm(&image) / norm(&direction));
            let left = projected.push(basis.extend(&mut image));
            if left <= goal.max(f64::EPSILON * residual) || basis.len() == step + 1 {
                break;
            }
        }
        preconditioner(&basis.combine(&projected.solve()), &mut direction);
        x.iter_mut()
            .zip(&direction)
            .for_each(|(x, step)| *x += step);
    }
}

/// The Hessenberg least-squares problem, kept triangular by Givens rotations.
struct LeastSquares {
    columns: Vec<Vec<f64>>,
    rotations: Vec<(f64, f64)>,
    rhs: Vec<f64>,
}

impl LeastSquares {
    fn new(residual: f64) -> Self {
        Self {
            columns: Vec::new(),
            rotations: Vec::new(),
            rhs: vec![residual],
        }
    }

    /// Adds a column, unless it depends on the others, and returns the least residual.
    fn push(&mut self, mut column: Vec<f64>) -> f64 {
        for (i, &(cos, sin)) in self.rotations.iter().enumerate() {
            let upper = column[i];
            let lower = column[i + 1];
            column[i] = cos * upper + sin * lower;
            column[i + 1] = cos * lower - sin * upper;
        }
        let k = self.columns.len();
        let pivot = column[k].hypot(column[k + 1]);
        if pivot == 0.0 {
            return self.rhs[k].abs();
        }
        let cos = column[k] / pivot;
        let sin = column[k + 1] / pivot;
        column[k] = pivot;
        self.rhs.push(-sin * self.rhs[k]);
        self.rhs[k] *= cos;
        self.rotations.push((cos, sin));
        self.columns.push(column);
        self.rhs[k + 1].abs()
    }

    fn solve(mut self) -> Vec<f64> {
        self.rhs.pop();
        for (k, column) in self.columns.iter().enumerate().rev() {
            self.rhs[k] /= column[k];
            let weight = self.rhs[k];
            self.rhs[..k]
                .iter_mut()
                .zip(column)
                .for_each(|(y, r)| *y -= weight * r);
        }
        self.rhs
    }
}
