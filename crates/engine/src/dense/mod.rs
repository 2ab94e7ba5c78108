//! The layouts that store every coordinate of every vector.

mod factor;
mod function;
mod memory;
mod pass;
mod plan;
mod remembered;
mod rule;
mod store;

pub(crate) use function::write_function;
pub(crate) use plan::plan;
pub(crate) use rule::DenseRule;
pub(crate) use store::DenseStore;
