#![doc = include_str!("../README.md")]

mod continuous;
mod error;
mod finite;
mod log;
mod method;
mod note;
mod process;

pub use continuous::{
    Function, MAX_CONTINUOUS_FEATURES, MAX_DEGREE, Reward, SampledProblem, Sampling, Task,
};
pub use error::Error;
pub use log::{EmpiricalProcess, Episodes, FeatureLog, NextFeatures, StateLog};
pub use method::{Td, TdProblem};
pub use note::{Labels, Note};
pub use process::{Next, RewardProcess, Transition};
pub use surestep_markov::Distribution;
pub use surestep_sa::FeatureTable;
