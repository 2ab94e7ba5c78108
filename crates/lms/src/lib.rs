#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]

mod correlations;
mod filter;
mod growth;
mod labels;
mod nlms_means;
mod normal_equations;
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
