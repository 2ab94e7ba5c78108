#![doc = include_str!("../README.md")]

mod branch;
pub mod certificate;
pub mod limits;
pub mod operator;
pub mod predict;

mod cone;
mod error;
mod stability;

pub use error::{Error, check_positive};
