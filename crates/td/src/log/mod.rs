//! Reward processes fitted to logged transitions.

mod features;
mod outcomes;
mod states;

pub use features::{Episodes, FeatureLog, NextFeatures};
pub use states::{EmpiricalProcess, StateLog};
