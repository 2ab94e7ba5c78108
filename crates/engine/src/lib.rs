#![doc = include_str!("../README.md")]

mod builder;
mod compiled;
mod data;
mod dense;
mod lower;
mod members;
mod numbers;
mod row_sum;
mod runs;
mod source;
mod sparse;
mod table;
mod tape;

pub use compiled::{CompiledRule, Tally, VectorLayout};
pub use data::{Paths, Record, Sizes};
pub use runs::Runs;
pub use source::ChainData;
pub use table::{DenseTable, NO_ROW, Table};
