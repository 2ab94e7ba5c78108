#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]

mod absorbing;
mod continuous;
mod decision;
mod error;
mod evaluation;
mod finite;
mod log;
mod method;
mod note;
mod process;
mod state_weights;

pub use absorbing::Absorbing;
pub use continuous::{Function, MAX_CONTINUOUS_FEATURES, Reward, SampledProblem, Sampling, Task};
pub use decision::{DecisionError, DecisionProcess, Policy};
pub use error::Error;
pub use evaluation::{Evaluation, EvaluationBuilder, Subject, Values};
pub use log::{
    Bounds, EmpiricalProcess, EndStates, Episodes, Family, FeatureLog, Fold, Folds,
    MAX_LOG_FEATURES, MeanStability, NextFeatures, StateLog,
};
pub use method::{ErrorTarget, Td, TdProblem};
pub use note::{Labels, Note};
pub use process::{Next, RewardProcess, Transition};
pub use state_weights::StateWeights;
pub use surestep_markov::Distribution;
pub use surestep_sa::{FeatureTable, Row};
