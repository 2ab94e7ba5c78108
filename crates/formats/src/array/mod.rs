//! Arrays of numbers. Every key that takes one reads it here: typed in the problem file, saved by
//! NumPy, or as a table that holds a bare matrix.

mod cause;
mod labelled;
mod matrix;
pub mod npy;
pub mod npz;
mod read;
pub mod sparse;

pub use self::cause::Cause;
pub use self::matrix::Shape;
pub use self::read::{Array, ArrayOrTable};
