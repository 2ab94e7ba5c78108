//! TD's means, values and fitted models against closed forms and direct enumeration.

mod bundles;
mod classics;
mod families;
mod feature_logs;
mod fixtures;
mod folds;
mod gaussian;
mod means;
mod processes;
mod state_logs;
