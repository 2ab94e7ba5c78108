//! Dense products, sums and norms.

use faer::{Accum, Par};

use crate::error::check_finite;
use crate::{Error, MatMut, MatRef, Matrix};

/// Products with more multiplications than this are split between threads.
const PARALLEL_WORK: usize = 1 << 26;

/// The matrix with the given rows.
///
/// # Errors
/// [`Error::Ragged`] or [`Error::NotFinite`].
pub fn from_rows(rows: &[Vec<f64>]) -> Result<Matrix, Error> {
    let expected = rows.first().map_or(0, Vec::len);
    if let Some(row) = rows.iter().position(|row| row.len() != expected) {
        let found = rows[row].len();
        return Err(Error::Ragged {
            row,
            found,
            expected,
        });
    }
    let matrix = Matrix::from_fn(rows.len(), expected, |i, j| rows[i][j]);
    check_finite(matrix.as_ref())?;
    Ok(matrix)
}

/// The rows of a matrix.
pub fn to_rows(a: MatRef<'_, f64>) -> Vec<Vec<f64>> {
    a.row_iter()
        .map(|row| row.iter().copied().collect())
        .collect()
}

/// The identity matrix.
pub fn identity(dimension: usize) -> Matrix {
    Matrix::identity(dimension, dimension)
}

/// `out ← scale·a·b`, or `out ← out + scale·a·b` if `add`. Transposed views cost nothing.
///
/// # Panics
/// Unless `a` has as many columns as `b` has rows, and `out` has the size of the product.
pub fn multiply_into(
    out: MatMut<'_, f64>,
    add: bool,
    a: MatRef<'_, f64>,
    b: MatRef<'_, f64>,
    scale: f64,
) {
    let columns = b.ncols();
    if columns >= 256 && a.nrows() * a.ncols() * columns > PARALLEL_WORK {
        // The split depends on the sizes alone, so rounding does not depend on the threads.
        let (out_left, out_right) = out.split_at_col_mut(columns / 2);
        let (left, right) = b.split_at_col(columns / 2);
        rayon::join(
            || multiply_into(out_left, add, a, left, scale),
            || multiply_into(out_right, add, a, right, scale),
        );
    } else {
        let accumulate = if add { Accum::Add } else { Accum::Replace };
        faer::linalg::matmul::matmul(out, accumulate, a, b, scale, Par::Seq);
    }
}

/// The product `a·b`.
///
/// # Panics
/// Unless `a` has as many columns as `b` has rows.
pub fn product(a: MatRef<'_, f64>, b: MatRef<'_, f64>) -> Matrix {
    let mut out = Matrix::zeros(a.nrows(), b.ncols());
    multiply_into(out.as_mut(), false, a, b, 1.0);
    out
}

/// `out ← a·x`.
///
/// # Panics
/// Unless `x` has an entry for each column of `a`, and `out` one for each row.
pub fn apply_into(out: &mut [f64], a: MatRef<'_, f64>, x: &[f64]) {
    multiply_into(column_mut(out), false, a, column(x), 1.0);
}

/// The vector `a·x`.
///
/// # Panics
/// Unless `x` has an entry for each column of `a`.
pub fn apply(a: MatRef<'_, f64>, x: &[f64]) -> Vec<f64> {
    let mut out = vec![0.0; a.nrows()];
    apply_into(&mut out, a, x);
    out
}

/// The inner product `xᵀy`.
///
/// # Panics
/// If the lengths differ.
#[inline]
pub fn dot(x: &[f64], y: &[f64]) -> f64 {
    assert_eq!(x.len(), y.len());
    let (x, x_rest) = x.as_chunks::<8>();
    let (y, y_rest) = y.as_chunks::<8>();
    let mut lanes = [0.0; 8];
    for (x, y) in x.iter().zip(y) {
        for lane in 0..8 {
            lanes[lane] += x[lane] * y[lane];
        }
    }
    let [a, b, c, d, e, f, g, h] = lanes;
    let mut sum = ((a + e) + (c + g)) + ((b + f) + (d + h));
    for (x, y) in x_rest.iter().zip(y_rest) {
        sum += x * y;
    }
    sum
}

/// The vector `x − y`, as long as the shorter of the two.
pub fn difference(x: &[f64], y: &[f64]) -> Vec<f64> {
    x.iter().zip(y).map(|(x, y)| x - y).collect()
}

/// The Euclidean norm of a vector, without overflow or underflow in the squares.
pub fn norm(x: &[f64]) -> f64 {
    frobenius_norm(column(x))
}

/// The Frobenius norm, without overflow or underflow in the squares.
pub fn frobenius_norm(a: MatRef<'_, f64>) -> f64 {
    a.norm_l2()
}

/// The sum of the diagonal.
pub fn trace(a: MatRef<'_, f64>) -> f64 {
    a.diagonal().column_vector().iter().sum()
}

/// `out ← out + scale·a`.
///
/// # Panics
/// If the sizes differ.
pub fn add_scaled(out: MatMut<'_, f64>, scale: f64, a: MatRef<'_, f64>) {
    faer::zip!(out, a).for_each(|faer::unzip!(out, a)| *out += scale * *a);
}

/// The multiple `scale·a`.
pub fn scaled(scale: f64, a: MatRef<'_, f64>) -> Matrix {
    let mut out = Matrix::zeros(a.nrows(), a.ncols());
    add_scaled(out.as_mut(), scale, a);
    out
}

/// The linear combination `s·a + t·b`.
///
/// # Panics
/// If the sizes differ.
pub fn combine(s: f64, a: MatRef<'_, f64>, t: f64, b: MatRef<'_, f64>) -> Matrix {
    let mut out = scaled(s, a);
    add_scaled(out.as_mut(), t, b);
    out
}

/// `(a + aᵀ)/2`.
///
/// # Panics
/// If `a` is not square.
pub fn symmetric_part(a: MatRef<'_, f64>) -> Matrix {
    combine(0.5, a, 0.5, a.transpose())
}

/// The Kronecker product `a ⊗ b`.
pub fn kronecker(a: MatRef<'_, f64>, b: MatRef<'_, f64>) -> Matrix {
    let (rows, columns) = b.shape();
    Matrix::from_fn(a.nrows() * rows, a.ncols() * columns, |i, j| {
        a[(i / rows, j / columns)] * b[(i % rows, j % columns)]
    })
}

/// `a + shift·I`.
pub(crate) fn shifted(a: MatRef<'_, f64>, shift: f64) -> Matrix {
    let mut out = a.to_owned();
    for i in 0..a.nrows() {
        out[(i, i)] += shift;
    }
    out
}

/// A vector as a matrix of one column.
pub fn column(x: &[f64]) -> MatRef<'_, f64> {
    MatRef::from_column_major_slice(x, x.len(), 1)
}

/// The same, for writing.
pub fn column_mut(x: &mut [f64]) -> MatMut<'_, f64> {
    let rows = x.len();
    MatMut::from_column_major_slice_mut(x, rows, 1)
}
