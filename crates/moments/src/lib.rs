#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]

mod branch;
pub mod certificate;
pub mod limits;
pub mod operator;

mod cone;
mod error;
mod obstacle;
mod stability;

pub use error::{Error, check_proportional};
