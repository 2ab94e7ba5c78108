#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]

mod backend;
mod checked;
mod checkpoints;
mod choice;
mod episodes;
mod measure;
mod rule;
mod run;
mod samples;
mod simulation;
mod summary;

pub use backend::{Backend, Obstacle};
pub use checked::{Checked, MAX_RECORDED_VALUES, MAX_STEPS};
pub use checkpoints::{even_checkpoints, geometric_checkpoints};
pub use episodes::episode_length;
pub use run::Processor;
pub use samples::{MergeError, Quantity, Samples};
pub use simulation::{Loss, Simulation};
pub use summary::{CurvePoint, Quantiles, Statistics, Summary};
pub use surestep_kernels::{DRAWN, Job, Plan, Smoothing};
pub use surestep_simd::InstructionSet;
