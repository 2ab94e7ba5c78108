//! The public interface, against closed forms and dense references.

mod dense;
mod krylov;
mod lyapunov;
mod reducible;

use rand::SeedableRng;
use rand_distr::{Distribution, StandardNormal};
use rand_xoshiro::Xoshiro256PlusPlus;
use surestep_linalg::*;

fn matrix<const N: usize>(rows: &[[f64; N]]) -> Matrix {
    from_rows(&rows.iter().map(|row| row.to_vec()).collect::<Vec<_>>()).unwrap()
}

fn gaussian(rows: usize, columns: usize, seed: u64) -> Matrix {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
    Matrix::from_fn(rows, columns, |_, _| StandardNormal.sample(&mut rng))
}

/// A Gaussian matrix, shifted so that the least real part of its eigenvalues is `margin`.
fn stable(d: usize, margin: f64, seed: u64) -> Matrix {
    let a = scaled((d as f64).sqrt().recip(), gaussian(d, d, seed).as_ref());
    let shift = margin - least_real_part(a.as_ref()).unwrap();
    combine(1.0, a.as_ref(), shift, identity(d).as_ref())
}

/// `UᵀAU` for a random orthogonal `U`, which hides a triangular structure.
fn rotated(a: &Matrix, seed: u64) -> Matrix {
    let u = svd(gaussian(a.nrows(), a.nrows(), seed).as_ref())
        .unwrap()
        .left;
    product(u.transpose(), product(a.as_ref(), u.as_ref()).as_ref())
}

fn diagonal(values: &[f64]) -> Matrix {
    Matrix::from_fn(values.len(), values.len(), |i, j| {
        if i == j { values[i] } else { 0.0 }
    })
}

#[track_caller]
fn assert_close(found: &Matrix, expected: &Matrix, tolerance: f64) {
    let gap = combine(1.0, found.as_ref(), -1.0, expected.as_ref());
    let error = frobenius_norm(gap.as_ref()) / frobenius_norm(expected.as_ref());
    assert!(error <= tolerance, "relative error {error:e}");
}
