//! TD on logged transitions: of named states, of features, or of observations that become features.

mod bounds;
mod end_states;
mod episodes;
mod families;
mod features;
mod folds;
mod outcomes;
mod replay;
mod returns;
mod rows;
mod states;
mod tiles;

pub use bounds::Bounds;
pub use end_states::EndStates;
pub use episodes::{Episodes, MeanStability};
pub use families::Family;
pub use features::{FeatureLog, NextFeatures};
pub use folds::{Fold, Folds};
pub use rows::MAX_LOG_FEATURES;
pub use states::{EmpiricalProcess, StateLog};
