//! Eigenvalues and singular values.

use faer::diag::DiagMut;
use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::evd::{self, ComputeEigenvectors, EvdParams};
use faer::linalg::svd::{self as faer_svd, ComputeSvdVectors};
use faer::reborrow::ReborrowMut;
use faer::{Par, Spec};

use crate::components::components;
use crate::error::{check_finite, check_square};
use crate::{Complex, Error, MatMut, MatRef, Matrix, frobenius_norm, scaled, trace};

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

/// The QR iteration on the whole matrix.
fn general(a: MatRef<'_, f64>, vectors: Option<MatMut<'_, f64>>) -> Result<Vec<Complex>, Error> {
    let n = check_square(a)?;
    let (a, scale) = normalised(a);
    // faer's blocked Schur form has a loop that some matrices never leave. The plain one is bounded.
    let mut params = Spec::<EvdParams, f64>::default();
    params.schur.blocking_threshold = usize::MAX;
    // faer drops the status of the iteration, but one that fails leaves some values unwritten.
    let mut re = vec![f64::NAN; n];
    let mut im = vec![f64::NAN; n];
    let right = wanted(vectors.is_some());
    let scratch = evd::evd_scratch::<f64>(n, wanted(false), right, Par::Seq, params);
    evd::evd_real(
        a.as_ref(),
        DiagMut::from_slice_mut(&mut re),
        DiagMut::from_slice_mut(&mut im),
        None,
        vectors,
        Par::Seq,
        MemStack::new(&mut MemBuffer::new(scratch)),
        params,
    )
    .map_err(|_| Error::DecompositionFailed)?;
    let miss = (re.iter().sum::<f64>() - trace(a.as_ref())).hypot(im.iter().sum());
    let sums_to_trace = miss <= 1e-10 * n as f64 * frobenius_norm(a.as_ref());
    let values = re
        .iter()
        .zip(im)
        .map(|(&re, im)| Complex::new(re, im) * scale);
    sums_to_trace
        .then(|| values.collect())
        .ok_or(Error::DecompositionFailed)
}

/// The eigenvalues of a square matrix, in no order but that conjugates are neighbours.
///
/// Each irreducible block is solved apart. The eigenvalues of a matrix that is triangular in some
/// order, such as TD's on a corridor, are therefore exact, however defective it is.
pub fn eigenvalues(a: MatRef<'_, f64>) -> Result<Vec<Complex>, Error> {
    let mut values = Vec::with_capacity(check_square(a)?);
    for members in components(a) {
        let size = members.len();
        let block = Matrix::from_fn(size, size, |i, j| a[(members[i], members[j])]);
        if block.as_ref() == block.transpose() {
            let real = symmetric_eigenvalues(block.as_ref())?;
            values.extend(real.into_iter().map(|value| Complex::new(value, 0.0)));
        } else {
            values.extend(general(block.as_ref(), None)?);
        }
    }
    Ok(values)
}

/// The eigenvalues and right eigenvectors, which are not normalised.
///
/// A conjugate pair at `j` and `j + 1` has in those columns the real and the imaginary part of
/// the eigenvector of its first member.
pub(crate) fn eigen(a: MatRef<'_, f64>) -> Result<(Vec<Complex>, Matrix), Error> {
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
    mut left: Option<MatMut<'_, f64>>,
    mut right: Option<MatMut<'_, f64>>,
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
        left.rb_mut(),
        right.rb_mut(),
        Par::Seq,
        MemStack::new(&mut MemBuffer::new(scratch)),
        Default::default(),
    )
    .map_err(|_| Error::DecompositionFailed)?;
    let size = frobenius_norm(a.as_ref());
    let keeps_norm = (crate::norm(&values) - size).abs() <= 1e-8 * size;
    if !keeps_norm {
        return Err(Error::DecompositionFailed);
    }
    // From order 128 on, faer can leave the values out of order.
    let mut order: Vec<usize> = (0..values.len()).collect();
    order.sort_by(|&i, &j| values[j].total_cmp(&values[i]));
    for mut vectors in [left.rb_mut(), right.rb_mut()].into_iter().flatten() {
        let sorted = Matrix::from_fn(vectors.nrows(), order.len(), |i, j| vectors[(i, order[j])]);
        vectors.copy_from(sorted);
    }
    Ok(order.into_iter().map(|i| values[i] * scale).collect())
}

/// The singular values, in descending order.
pub fn singular_values(a: MatRef<'_, f64>) -> Result<Vec<f64>, Error> {
    singular(a, None, None)
}

/// The operator norm `‖A‖`, the largest singular value.
pub fn spectral_norm(a: MatRef<'_, f64>) -> Result<f64, Error> {
    Ok(singular_values(a)?.first().copied().unwrap_or(0.0))
}

/// The operator norm, or the Frobenius norm above it if the decomposition fails. It is NaN if an entry
/// is not finite.
pub(crate) fn norm_bound(a: MatRef<'_, f64>) -> f64 {
    match spectral_norm(a) {
        Ok(norm) => norm,
        Err(Error::DecompositionFailed) => frobenius_norm(a),
        Err(_) => f64::NAN,
    }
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
    let mut left = Matrix::zeros(a.nrows(), size);
    let mut right = Matrix::zeros(a.ncols(), size);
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

/// A matrix `W` with `‖Wx‖² = xᵀC⁺x` on the range of the positive semidefinite `C`.
///
/// The rank is judged once the diagonal is scaled to 1, so that units do not decide it. An eigenvalue of
/// at most `tolerance` times the largest then counts as 0.
pub fn whitening(c: MatRef<'_, f64>, tolerance: f64) -> Result<Matrix, Error> {
    let order = check_square(c)?;
    let inverse_root = |value: f64, least: f64| {
        if value > least {
            value.sqrt().recip()
        } else {
            0.0
        }
    };
    let scales: Vec<f64> = (0..order).map(|i| inverse_root(c[(i, i)], 0.0)).collect();
    let balanced = Matrix::from_fn(order, order, |i, j| scales[i] * c[(i, j)] * scales[j]);
    let (values, vectors) = symmetric_eigen(balanced.as_ref())?;
    let least = tolerance * values.iter().copied().fold(0.0, f64::max);
    let entry = |k, j| vectors[(j, k)] * scales[j] * inverse_root(values[k], least);
    Ok(Matrix::from_fn(order, order, entry))
}
