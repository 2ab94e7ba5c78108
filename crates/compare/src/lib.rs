#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]

mod candidate;
mod error;
mod grid;
mod ranking;
mod study;
mod workers;

pub use self::candidate::Candidate;
pub use self::error::Error;
pub use self::grid::Grid;
pub use self::ranking::merge;
pub use self::study::Study;
