#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]

pub mod command;
pub mod output;

pub use surestep_analysis as analysis;
pub use surestep_answer as answer;
pub use surestep_compare as compare;
pub use surestep_files as problem;
pub use surestep_report as render;
