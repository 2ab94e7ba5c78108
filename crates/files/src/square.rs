//! Square matrices in a problem file.

use surestep_formats::{Array, Domain, Error, Key, Shape, Value};
use surestep_linalg::Matrix;

/// The matrix whose rows are the first of these `entries`.
pub(crate) fn square(entries: &[f64], size: usize) -> Matrix {
    Matrix::from_fn(size, size, |i, j| entries[i * size + j])
}

/// A matrix, or a number that multiplies the identity.
pub(crate) fn read_square(key: &Key<Value>, domain: Domain, size: usize) -> Result<Matrix, Error> {
    let array = Array::read(key, domain, Shape::Square)?;
    let diagonal = |i, j| if i == j { array.entries[0] } else { 0.0 };
    match array.shape[..] {
        [] => Ok(Matrix::from_fn(size, size, diagonal)),
        _ if array.shape == [size, size] => Ok(square(&array.entries, size)),
        _ => Err(array.wrong_shape(format!("[{size}, {size}], or be one number"))),
    }
}
