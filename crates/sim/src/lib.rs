#![doc = include_str!("../README.md")]

mod checkpoints;
mod job;
mod kernel;
mod measure;
mod memory;
mod run;
mod samples;
mod simulation;
mod step_sizes;
mod summary;

pub use checkpoints::{even_checkpoints, geometric_checkpoints};
pub use job::{MAX_RECORDED_VALUES, MAX_STEPS};
pub use kernel::episode_length;
pub use samples::{MergeError, Quantity, Samples};
pub use simulation::Simulation;
pub use summary::{CurvePoint, Quantiles, Statistics, Summary};
pub use surestep_simd::InstructionSet;
