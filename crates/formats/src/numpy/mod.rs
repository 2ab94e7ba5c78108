//! NumPy's files, which hold both arrays and tables.

mod cause;
mod npy;
mod npz;

pub(crate) use self::npy::check_entries;
pub use self::npy::{Npy, WrongEntry};
pub use self::npz::Npz;
