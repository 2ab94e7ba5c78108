#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]

mod correlations;
mod filter;
mod fourier;
mod growth;
mod labels;
mod normal_equations;
mod normalised;
mod normalization;
mod recording;
mod rules;
mod toeplitz;
mod wiener;

pub use filter::Filter;
pub use normalization::Normalization;
pub use recording::{Recording, RecordingBuilder, Stretch};
pub use rules::TextbookRules;
pub use wiener::Wiener;
