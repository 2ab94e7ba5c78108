//! Arrays of numbers. Every key that takes one reads it here: typed in the problem file, saved by
//! NumPy, or as a table that holds a bare matrix.

mod cause;
mod labelled;
mod matrix;
pub(crate) mod npy;
pub(crate) mod npz;
mod read;
pub(crate) mod sparse;

pub(crate) use self::cause::Cause;
pub(crate) use self::matrix::Shape;
pub(crate) use self::read::Array;
