//! The layouts that store every coordinate of every vector.

mod code;
mod compile;
mod passes;
mod remembered;
mod store;

pub(crate) use code::DensePlan;
pub(crate) use compile::compile;
pub(crate) use store::DenseStore;
