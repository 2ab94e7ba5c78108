#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]

mod affine;
mod along_chain;
mod along_stream;
mod factor;
mod linear_signal;
mod lsa;
mod means;
mod model;
mod outer_products;
mod probe;
mod spans;
mod stored;
mod streams;
mod sweeps;
mod unfold;

pub use self::lsa::{of_rule, with_rule};
pub use self::means::{BestWeights, RuleMeans};
