#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]

mod averager;
mod factor;
mod linear_signal;
mod lsa;
mod means;
mod model;
mod outer_products;
mod probe;
mod probes_on_chain;
mod probes_on_stream;
mod products_on_chain;
mod products_on_stream;
mod spans;
mod stored;
mod streams;
mod sweeps;
mod unfold;

pub use self::lsa::{of_rule, with_rule};
pub use self::means::{BestWeights, RuleMeans};
