//! The mean-square limit if the same coefficients were drawn independently.
//!
//! There `L_α = I − α·B + α²·C`, and `B⁻¹C` preserves the cone, so the limit is `1/ρ(B⁻¹C)`.

use surestep_linalg::{
    KrylovOptions, LyapunovSolver, MatMut, MatRef, Matrix, dominant_eigenvalue, identity,
    symmetric_eigenvalues, symmetric_part,
};
use surestep_sa::EdgeModel;

use super::crossing::TOLERANCE;
use crate::Error;
use crate::operator::{Cost, Direction, Moment, Operator, Weights};

/// The Krylov steps that the eigenvalue usually takes.
const ITERATIONS: f64 = 40.0;

/// The work for this many coefficients of rank one.
pub fn work(dimension: usize, draws: f64) -> f64 {
    let d = dimension as f64;
    ITERATIONS * d * d * (5.0 * d + draws)
}

/// The work of [`independent`](super::independent()).
pub fn work_of(model: &EdgeModel) -> f64 {
    work(model.dimension(), 0.0) + ITERATIONS * Cost::of(model, Moment::Second).apply
}

/// `1/ρ(B⁻¹C)`, given the mean `A` and the map `C: X ↦ E[ĀᵀXĀ]` on symmetric matrices.
pub fn of_moments(
    mean: MatRef<'_, f64>,
    mut second: impl FnMut(&Matrix) -> Matrix,
) -> Result<f64, Error> {
    let d = mean.nrows();
    let lyapunov = LyapunovSolver::new(mean)?;
    // C·B⁻¹ has the same eigenvalues, and its vectors are not blown up along the slow modes.
    let mut operator = |x: &[f64], out: &mut [f64]| {
        let solution = lyapunov.solve(MatRef::from_column_major_slice(x, d, d));
        MatMut::from_column_major_slice_mut(out, d, d)
            .copy_from(second(&symmetric_part(solution.as_ref())));
    };
    let mut start = vec![0.0; d * d];
    MatMut::from_column_major_slice_mut(&mut start, d, d).copy_from(identity(d));
    let options = KrylovOptions {
        tolerance: 0.1 * TOLERANCE,
        max_iterations: 300,
        restart: 40,
    };
    let value = dominant_eigenvalue(&mut operator, &start, &options)?.value;
    Ok(value.re.hypot(value.im).recip())
}

pub(super) fn of_model(model: &EdgeModel) -> Result<f64, Error> {
    let d = model.dimension();
    let leading = model.recurrent_dimension();
    let operator = Operator::new(&model.independent()?, Moment::Second, Direction::Adjoint);
    let quadratic = operator.map.kernel(1.0, Weights::new(0.0, 0.0, 1.0));
    let mut x = vec![0.0; d * d];
    let mut image = vec![0.0; d * d];
    of_moments(model.mean(), |matrix| {
        MatMut::from_column_major_slice_mut(&mut x, d, d)
            .get_mut(..leading, ..leading)
            .copy_from(matrix);
        quadratic.apply(&x, &mut image);
        MatRef::from_column_major_slice(&image, d, d)
            .get(..leading, ..leading)
            .to_owned()
    })
}

/// For LMS on Gaussian windows of covariance `A`: the root of `Σ αλ/(1 − αλ) = 2` (Isserlis's formula).
pub fn of_gaussian(mean: MatRef<'_, f64>) -> Result<f64, Error> {
    let values = symmetric_eigenvalues(mean)?;
    let mut lower = 0.0;
    let mut upper = values.iter().copied().fold(0.0, f64::max).recip();
    while upper - lower > 1e-14 * upper {
        let step = 0.5 * (lower + upper);
        let term = |value: &f64| step * value / (1.0 - step * value);
        let load: f64 = values.iter().map(term).sum();
        *(if load < 2.0 { &mut lower } else { &mut upper }) = step;
    }
    Ok(lower)
}
