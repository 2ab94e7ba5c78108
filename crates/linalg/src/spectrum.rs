//! Eigenvalues and singular values.

use faer::Par;
use faer::diag::DiagMut;
use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::evd::{self, ComputeEigenvectors};
use faer::linalg::svd::{self as faer_svd, ComputeSvdVectors};

use crate::error::{check_finite, check_square};
use crate::{Complex, Error, MatMut, MatRef, Matrix, frobenius_norm, scaled};

/// `a` divided by a power of two that brings its largest entry near 1, and that power.
///
/// The QR iterations square entries, which would overflow or vanish far from 1.
pub(crate) fn normalised(a: MatRef<'_, f64>) -> (Matrix, f64) {
    const EXPONENT_BITS: u64 = 0x7ff << 52;
    let largest = a.norm_max().max(f64::MIN_POSITIVE);
    let scale = f64::from_bits(largest.to_bits() & EXPONENT_BITS);
    (scaled(scale.recip(), a), scale)
}

fn wanted(vectors: bool) -> ComputeEigenvectors {
    if vectors {
        ComputeEigenvectors::Yes
    } else {
        ComputeEigenvectors::No
    }
}

fn general(a: MatRef<'_, f64>, vectors: Option<MatMut<'_, f64>>) -> Result<Vec<Complex>, Error> {
    let n = check_square(a)?;
    let (a, scale) = normalised(a);
    let (mut re, mut im) = (vec![0.0; n], vec![0.0; n]);
    let (left, right) = (wanted(false), wanted(vectors.is_some()));
    let scratch = evd::evd_scratch::<f64>(n, left, right, Par::Seq, Default::default());
    evd::evd_real(
        a.as_ref(),
        DiagMut::from_slice_mut(&mut re),
        DiagMut::from_slice_mut(&mut im),
        None,
        vectors,
        Par::Seq,
        MemStack::new(&mut MemBuffer::new(scratch)),
        Default::default(),
    )
    .map_err(|_| Error::DecompositionFailed)?;
    Ok(re
        .iter()
        .zip(im)
        .map(|(&re, im)| Complex::new(re, im) * scale)
        .collect())
}

/// The eigenvalues of a square matrix, in no order but that conjugates are neighbours.
pub fn eigenvalues(a: MatRef<'_, f64>) -> Result<Vec<Complex>, Error> {
    general(a, None)
}

/// The eigenvalues and right eigenvectors, which are not normalised.
///
/// A conjugate pair at `j` and `j + 1` has in those columns the real and the imaginary part of
/// the eigenvector of its first member.
pub fn eigen(a: MatRef<'_, f64>) -> Result<(Vec<Complex>, Matrix), Error> {
    let mut vectors = Matrix::zeros(a.nrows(), a.ncols());
    Ok((general(a, Some(vectors.as_mut()))?, vectors))
}

/// The largest modulus of an eigenvalue.
pub fn spectral_radius(a: MatRef<'_, f64>) -> Result<f64, Error> {
    Ok(eigenvalues(a)?
        .iter()
        .map(|z| z.re.hypot(z.im))
        .fold(0.0, f64::max))
}

/// The least real part of an eigenvalue; infinite for an empty matrix.
pub fn least_real_part(a: MatRef<'_, f64>) -> Result<f64, Error> {
    Ok(eigenvalues(a)?
        .iter()
        .map(|z| z.re)
        .fold(f64::INFINITY, f64::min))
}

/// Whether `−A` is Hurwitz: every eigenvalue of `A` has a real part above the level of rounding.
#[doc(alias = "hurwitz")]
pub fn is_positive_stable(a: MatRef<'_, f64>) -> Result<bool, Error> {
    Ok(least_real_part(a)? > 4.0 * f64::EPSILON * frobenius_norm(a))
}

fn symmetric(a: MatRef<'_, f64>, vectors: Option<MatMut<'_, f64>>) -> Result<Vec<f64>, Error> {
    let n = check_square(a)?;
    let mut values = vec![0.0; n];
    if n == 0 {
        return Ok(values);
    }
    let (a, scale) = normalised(a);
    let compute = wanted(vectors.is_some());
    let scratch = evd::self_adjoint_evd_scratch::<f64>(n, compute, Par::Seq, Default::default());
    evd::self_adjoint_evd(
        a.as_ref(),
        DiagMut::from_slice_mut(&mut values),
        vectors,
        Par::Seq,
        MemStack::new(&mut MemBuffer::new(scratch)),
        Default::default(),
    )
    .map_err(|_| Error::DecompositionFailed)?;
    Ok(values.into_iter().map(|value| value * scale).collect())
}

/// The ascending eigenvalues of the symmetric matrix whose lower triangle is that of `a`.
pub fn symmetric_eigenvalues(a: MatRef<'_, f64>) -> Result<Vec<f64>, Error> {
    symmetric(a, None)
}

/// As [`symmetric_eigenvalues`], with orthonormal eigenvectors as columns.
pub fn symmetric_eigen(a: MatRef<'_, f64>) -> Result<(Vec<f64>, Matrix), Error> {
    let mut vectors = Matrix::zeros(a.nrows(), a.ncols());
    Ok((symmetric(a, Some(vectors.as_mut()))?, vectors))
}

fn singular(
    a: MatRef<'_, f64>,
    left: Option<MatMut<'_, f64>>,
    right: Option<MatMut<'_, f64>>,
) -> Result<Vec<f64>, Error> {
    check_finite(a)?;
    let (rows, columns) = a.shape();
    let mut values = vec![0.0; rows.min(columns)];
    if values.is_empty() {
        return Ok(values);
    }
    let (a, scale) = normalised(a);
    let [u, v] = [left.is_some(), right.is_some()].map(|wanted| {
        if wanted {
            ComputeSvdVectors::Thin
        } else {
            ComputeSvdVectors::No
        }
    });
    let scratch = faer_svd::svd_scratch::<f64>(rows, columns, u, v, Par::Seq, Default::default());
    faer_svd::svd(
        a.as_ref(),
        DiagMut::from_slice_mut(&mut values),
        left,
        right,
        Par::Seq,
        MemStack::new(&mut MemBuffer::new(scratch)),
        Default::default(),
    )
    .map_err(|_| Error::DecompositionFailed)?;
    Ok(values.into_iter().map(|value| value * scale).collect())
}

/// The singular values, in descending order.
pub fn singular_values(a: MatRef<'_, f64>) -> Result<Vec<f64>, Error> {
    singular(a, None, None)
}

/// The operator norm `‖A‖`, the largest singular value.
pub fn spectral_norm(a: MatRef<'_, f64>) -> Result<f64, Error> {
    Ok(singular_values(a)?.first().copied().unwrap_or(0.0))
}

/// The thin singular value decomposition `A = left·diag(values)·rightᵀ`.
#[derive(Debug, Clone)]
pub struct Svd {
    /// The left singular vectors, as columns.
    pub left: Matrix,
    /// The singular values, in descending order.
    pub values: Vec<f64>,
    /// The right singular vectors, as columns.
    pub right: Matrix,
}

/// The thin singular value decomposition.
pub fn svd(a: MatRef<'_, f64>) -> Result<Svd, Error> {
    let size = a.nrows().min(a.ncols());
    let (mut left, mut right) = (
        Matrix::zeros(a.nrows(), size),
        Matrix::zeros(a.ncols(), size),
    );
    let values = singular(a, Some(left.as_mut()), Some(right.as_mut()))?;
    Ok(Svd {
        left,
        values,
        right,
    })
}

/// An orthonormal basis of the span of the columns.
///
/// Directions whose singular value is at most `tolerance` times the largest are dropped.
pub fn column_space(a: MatRef<'_, f64>, tolerance: f64) -> Result<Matrix, Error> {
    let mut left = Matrix::zeros(a.nrows(), a.nrows().min(a.ncols()));
    let values = singular(a, Some(left.as_mut()), None)?;
    let rank = values
        .iter()
        .filter(|&&value| value > tolerance * values[0])
        .count();
    Ok(left.subcols(0, rank).to_owned())
}
