//! Arrays of numbers. Every key that takes one reads it here: typed in the problem file, saved by
//! NumPy, or as a table that holds a bare matrix.

mod cause;
mod labelled;
mod matrix;
mod read;
mod sparse;

pub use self::matrix::Shape;
pub use self::read::{Array, ArrayOrTable};
pub use self::sparse::Sparse;
