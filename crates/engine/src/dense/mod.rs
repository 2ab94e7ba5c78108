//! The layouts that store every coordinate of every vector.

mod code;
mod compile;
mod passes;
mod remembered;
mod rows;
mod steps;
mod store;

pub(crate) use code::{DensePlan, Work};
pub(crate) use compile::compile;
pub(crate) use steps::Steps;
pub(crate) use store::DenseStore;
