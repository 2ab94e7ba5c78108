#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]

pub mod limits;

mod array;
mod domain;
mod error;
mod input;
mod keys;
mod labels;
mod numpy;
mod quote;
mod table;

pub use self::array::*;
pub use self::domain::{Domain, TOLERANCE};
pub use self::error::{Error, Place};
pub use self::input::{FILE_NAME, Folder, Format, Input};
pub use self::keys::*;
pub use self::labels::Labels;
pub use self::numpy::{Npy, Npz, WrongEntry};
pub use self::quote::{Hint, Quoted, list};
pub use self::table::*;
