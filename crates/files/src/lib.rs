#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]

pub mod examples;

mod algorithm;
mod chain;
mod changes;
mod limits;
mod lms;
mod lsa;
mod model_error;
mod problem;
mod rounding;
mod run;
mod square;
mod start;
mod td;

pub use self::problem::Problem;
pub use surestep_formats::error::{Error, Place};
pub use surestep_formats::input::FILE_NAME;
