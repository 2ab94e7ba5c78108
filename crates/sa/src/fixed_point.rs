//! The solution `θ*` of `Aθ = b` that the iteration reaches from `θ_0`.

use surestep_linalg::{KrylovOptions, Lu, Matrix, SparseLu, gmres, norm};

use crate::limits::ALWAYS_FACTORED;
use crate::means::MeanMatrix;
use crate::{Row, Span};

/// A scaled matrix whose inverse stretches a vector this much is singular but for rounding.
const SINGULAR_STRETCH: f64 = 1e14;
/// The sweeps in each Krylov step of a sparse solve.
const SWEEPS: usize = 4;

/// The solution of `matrix·θ = vector`, unless the matrix is singular but for rounding.
pub fn fixed_point(matrix: &Matrix, vector: &[f64]) -> Option<Vec<f64>> {
    solve_dense(matrix, vector).filter(|theta| theta.iter().all(|entry| entry.is_finite()))
}

/// `θ_0` plus a vector of the recurrent span, or `None` if `A` is singular there.
pub(crate) fn solve(
    matrix: &MeanMatrix,
    vector: &[f64],
    theta0: &[f64],
    span: &Span,
) -> Option<Vec<f64>> {
    let size = span.recurrent();
    // Only the part of θ_0 outside the span enters, so a far start costs no digits.
    let mut theta = span.outside(theta0);
    let mut residual = vector.to_vec();
    matrix.add_product(-1.0, &theta, &mut residual);
    let mut residual = span.project(&residual);
    residual.truncate(size);
    let inside = match matrix {
        MeanMatrix::Dense(matrix) => solve_dense(&span.project_matrix(matrix.as_ref()), &residual),
        MeanMatrix::Sparse(entries) => sparse_fixed_point(in_span(entries, span), &residual),
    }?;
    Row::Dense(&span.lift(&inside)).add_to(1.0, &mut theta);
    theta.iter().all(|entry| entry.is_finite()).then_some(theta)
}

// Both solvers scale the rows first: that of a rarely visited state is tiny, but no less exact.

fn solve_dense(matrix: &Matrix, rhs: &[f64]) -> Option<Vec<f64>> {
    let size = rhs.len();
    let largest = |entry: &dyn Fn(usize, usize) -> f64| -> Vec<f64> {
        let sizes = |line| (0..size).map(move |k| entry(line, k).abs());
        (0..size)
            .map(|line| sizes(line).fold(f64::MIN_POSITIVE, f64::max))
            .collect()
    };
    let scales = largest(&|i, j| matrix[(i, j)]);
    let units = largest(&|j, i| matrix[(i, j)] / scales[i]);
    let scaled = Matrix::from_fn(size, size, |i, j| matrix[(i, j)] / scales[i] / units[j]);
    let factors = Lu::new(scaled.as_ref()).ok()?;
    let solution = unless_singular(|rhs| factors.solve(rhs), &divided(rhs, &scales))?;
    Some(divided(&solution, &units))
}

fn divided(x: &[f64], scales: &[f64]) -> Vec<f64> {
    x.iter().zip(scales).map(|(x, scale)| x / scale).collect()
}

fn unless_singular(solve: impl Fn(&[f64]) -> Vec<f64>, rhs: &[f64]) -> Option<Vec<f64>> {
    let probe: Vec<f64> = (0..rhs.len()).map(|i| 2.0 + (i as f64).sin()).collect();
    is_moderate(&solve(&probe), &probe).then(|| solve(rhs))
}

fn is_moderate(solution: &[f64], rhs: &[f64]) -> bool {
    norm(solution) <= SINGULAR_STRETCH * norm(rhs)
}

/// The entries in the recurrent part of a span of unit vectors.
fn in_span(entries: &[(usize, usize, f64)], span: &Span) -> Vec<(usize, usize, f64)> {
    let mut position = vec![None; span.ambient()];
    (0..span.recurrent()).for_each(|j| span.vector(j).for_each(|i, _| position[i] = Some(j)));
    (entries.iter())
        .filter_map(|&(i, j, value)| Some((position[i]?, position[j]?, value)))
        .collect()
}

/// [`fixed_point`] for the matrix of tabular TD(0), from `(row, column, value)` entries that add up.
///
/// # Panics
/// If an index is not below the length of `rhs`.
pub fn sparse_fixed_point(mut entries: Vec<(usize, usize, f64)>, rhs: &[f64]) -> Option<Vec<f64>> {
    let size = rhs.len();
    let mut scales = vec![f64::MIN_POSITIVE; size];
    for &(i, _, value) in &entries {
        scales[i] += value.max(0.0);
    }
    for (i, _, value) in &mut entries {
        *value /= scales[*i];
    }
    let rhs = divided(rhs, &scales);
    // The graphs on which a factorisation fills in mix fast, and there iteration is quick.
    if size > ALWAYS_FACTORED {
        let mut solution = vec![0.0; size];
        let multiply = |x: &[f64], out: &mut [f64]| {
            out.fill(0.0);
            entries
                .iter()
                .for_each(|&(i, j, value)| out[i] += value * x[j]);
        };
        // Jacobi's sweeps do most of the work, which keeps the Krylov basis small.
        let mut image = vec![0.0; size];
        let mut sweeps = |x: &[f64], out: &mut [f64]| {
            out.copy_from_slice(x);
            for _ in 0..SWEEPS {
                multiply(out, &mut image);
                Row::Dense(x).add_to(1.0, out);
                Row::Dense(&image).add_to(-1.0, out);
            }
        };
        let mut converges = |tolerance, max_iterations| {
            let options = KrylovOptions {
                tolerance,
                max_iterations,
                ..KrylovOptions::default()
            };
            gmres(&mut &multiply, &mut sweeps, &rhs, &mut solution, &options).is_ok()
        };
        // A short first round shows at little cost whether the graph mixes slowly. It then factors well.
        if converges(1e-5, 16) && converges(1e-15, 150) && is_moderate(&solution, &rhs) {
            return Some(solution);
        }
    }
    let factors = SparseLu::new(size, &entries).ok()?;
    unless_singular(|rhs| factors.solve(rhs), &rhs)
}
