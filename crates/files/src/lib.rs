#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]

pub mod examples;

mod algorithm;
mod array;
mod chain;
mod domain;
mod error;
mod input;
mod keys;
mod labels;
mod limits;
mod lms;
mod lsa;
mod problem;
mod quote;
mod rounding;
mod run;
mod start;
mod table;
mod td;

pub use self::error::{Error, Place};
pub use self::input::FILE_NAME;
pub use self::problem::Problem;
