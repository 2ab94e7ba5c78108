#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]

pub mod examples;

mod algorithm;
mod changes;
mod limits;
mod lms;
mod lsa;
mod model;
mod model_error;
mod problem;
mod rounding;
mod run;
mod square;
mod start;
mod td;

pub use self::problem::Problem;
pub use surestep_formats::{Error, FILE_NAME, Place};
