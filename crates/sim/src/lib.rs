#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]

mod checked;
mod checkpoints;
mod kernel;
mod measure;
mod run;
mod samples;
mod simulation;
mod summary;

pub use checked::{MAX_RECORDED_VALUES, MAX_STEPS};
pub use checkpoints::{even_checkpoints, geometric_checkpoints};
pub use kernel::episode_length;
pub use samples::{MergeError, Quantity, Samples};
pub use simulation::Simulation;
pub use summary::{CurvePoint, Quantiles, Statistics, Summary};
pub use surestep_simd::InstructionSet;
