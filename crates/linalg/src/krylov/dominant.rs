//! The eigenvalue of largest modulus, by Arnoldi's method with thick restarts.
//!
//! faer's `partial_eigen` applies the operator 64 times before it first looks at its result. Here an
//! application can be a whole linear solve, and ten often suffice.

use super::arnoldi::Basis;
use super::{KrylovOptions, Operator};
use crate::spectrum::eigen;
use crate::{Complex, Error, MatRef, Matrix, apply, column_space, frobenius_norm, norm, product};

/// The Krylov steps between two looks at the Ritz values.
const CHECK_INTERVAL: usize = 10;

/// The eigenvalue of largest modulus and its eigenvector.
#[derive(Debug, Clone)]
pub struct DominantEigenpair {
    /// The eigenvalue. Of a conjugate pair, either.
    pub value: Complex,
    /// The real part of the eigenvector, of unit length. It is a good start for a nearby operator.
    pub vector: Vec<f64>,
    /// The Krylov steps taken.
    pub iterations: usize,
}

/// The eigenvalue of largest modulus among those whose eigenvectors have a share in `start`.
///
/// The result is an exact eigenvalue of an operator within a relative `tolerance` of the one given.
///
/// # Errors
/// [`Error::NoConvergence`], or [`Error::Empty`] if `start` is zero.
pub fn dominant_eigenvalue(
    operator: &mut Operator<'_>,
    start: &[f64],
    options: &KrylovOptions,
) -> Result<DominantEigenpair, Error> {
    let n = start.len();
    if start.iter().all(|&entry| entry == 0.0) {
        return Err(Error::Empty);
    }
    let capacity = options.restart.max(8).min(n);
    let mut basis = Basis::new(n, 1.0);
    basis.push(start, norm(start));
    // A·V = [V, v]·projection, where V is the first `size` vectors of the basis.
    let mut projection = Matrix::zeros(capacity + 1, capacity);
    let mut image = vec![0.0; n];
    let mut size = 0;
    let mut iterations = 0;
    loop {
        operator(basis.vector(size), &mut image);
        let coordinates = basis.extend(&mut image);
        projection.col_as_slice_mut(size)[..size + 2].copy_from_slice(&coordinates);
        size += 1;
        iterations += 1;
        let exhausted = basis.len() == size || size == n;
        let last = iterations >= options.max_iterations;
        if !(exhausted || last || size == capacity || size % CHECK_INTERVAL == 0) {
            continue;
        }
        let square = projection.submatrix(0, 0, size, size);
        let modes = ritz_modes(square)?;
        let (value, weights) = &modes[0];
        let spill = product(projection.submatrix(size, 0, 1, size), weights.as_ref());
        let scale = frobenius_norm(square) / (size as f64).sqrt();
        let backward_error = frobenius_norm(spill.as_ref()) / scale.max(value.re.hypot(value.im));
        if exhausted || backward_error <= options.tolerance {
            let mut vector = basis.combine(weights.col_as_slice(0));
            let length = norm(&vector).max(f64::MIN_POSITIVE);
            vector.iter_mut().for_each(|x| *x /= length);
            return Ok(DominantEigenpair {
                value: *value,
                vector,
                iterations,
            });
        }
        if last {
            return Err(Error::NoConvergence {
                iterations,
                backward_error,
            });
        }
        if size == capacity {
            size = restart(
                &mut basis,
                &mut projection,
                &modes[..capacity / 3],
                options.tolerance,
            )?;
        }
    }
}

/// Each real eigenvalue or conjugate pair, largest first, with the one or two columns of its vector.
fn ritz_modes(square: MatRef<'_, f64>) -> Result<Vec<(Complex, Matrix)>, Error> {
    let (values, vectors) = eigen(square)?;
    let mut modes = Vec::new();
    let mut j = 0;
    while j < values.len() {
        let width = if values[j].im == 0.0 { 1 } else { 2 };
        let columns = vectors.subcols(j, width);
        modes.push((
            values[j],
            crate::scaled(frobenius_norm(columns).recip(), columns),
        ));
        j += width;
    }
    modes.sort_by(|(a, _), (b, _)| b.re.hypot(b.im).total_cmp(&a.re.hypot(a.im)));
    Ok(modes)
}

/// Shrinks the basis to the span of `modes`, and returns its new size.
fn restart(
    basis: &mut Basis,
    projection: &mut Matrix,
    modes: &[(Complex, Matrix)],
    tolerance: f64,
) -> Result<usize, Error> {
    let size = projection.ncols();
    let square = projection.subrows(0, size);
    let mut count = modes.len();
    let (kept, small) = loop {
        let columns: Vec<_> = modes[..count]
            .iter()
            .flat_map(|(_, mode)| mode.col_iter())
            .collect();
        let vectors = Matrix::from_fn(size, columns.len(), |i, j| columns[j][i]);
        let kept = column_space(vectors.as_ref(), f64::EPSILON)?;
        let image = product(square, kept.as_ref());
        let small = product(kept.transpose(), image.as_ref());
        // Nearly parallel Ritz vectors span a space that is not quite invariant: keep fewer.
        let inside = product(kept.as_ref(), small.as_ref());
        let leak = crate::combine(1.0, image.as_ref(), -1.0, inside.as_ref());
        if count == 1 || frobenius_norm(leak.as_ref()) <= tolerance * frobenius_norm(square) {
            break (kept, small);
        }
        count /= 2;
    };
    let rank = kept.ncols();
    let last_row: Vec<f64> = projection.row(size).iter().copied().collect();
    let spill = apply(kept.transpose(), &last_row);
    let vectors = product(basis.first_columns(size), kept.as_ref());
    let next = basis.vector(size).to_vec();
    basis.clear();
    (0..rank).for_each(|j| basis.push(vectors.col_as_slice(j), 1.0));
    basis.push(&next, 1.0);
    *projection = Matrix::from_fn(size + 1, size, |i, j| match (j < rank, i.cmp(&rank)) {
        (true, std::cmp::Ordering::Less) => small[(i, j)],
        (true, std::cmp::Ordering::Equal) => spill[j],
        _ => 0.0,
    });
    Ok(rank)
}
