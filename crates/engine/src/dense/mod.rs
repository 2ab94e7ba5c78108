//! The layouts that store every coordinate of every vector.

mod code;
mod compile;
mod order;
mod passes;
mod remembered;
mod rows;
mod steps;
mod store;

pub(crate) use code::{Cost, DenseRule};
pub(crate) use compile::compile;
pub(crate) use steps::Steps;
pub(crate) use store::DenseStore;
