#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]

pub mod plot;

mod block;
mod charts;
mod column;
mod comparison;
mod csv;
mod html;
mod sections;
mod text;
mod words;

pub use self::charts::charts;
pub use self::csv::csv;
pub use self::html::html;
pub use self::text::{Verbosity, notes, paragraph, text};
