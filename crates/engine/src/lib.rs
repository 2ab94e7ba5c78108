#![doc = include_str!("../README.md")]

mod algebra;
mod arguments;
mod catalogue;
mod compiled;
mod data;
mod dense;
mod joiner;
mod lower;
mod record;
mod row_sum;
mod runs;
mod source;
mod sparse;
mod table;
mod tape;
mod team;
mod variant;
mod workload;

pub use catalogue::{Catalogue, Listed};
pub use compiled::CompiledRule;
pub use data::{Jump, Paths, Sizes};
pub use record::Record;
pub use runs::Runs;
pub use source::ChainData;
pub use table::{DenseTable, NO_ROW, Table};
pub use workload::{Tally, VectorLayout, Workload};
