//! Any linear algorithm on the data of TD or of a filter.
//!
//! [`RuleSource::apply`] puts a [`Rule`](surestep_rule::Rule) on data, which is all that a simulation
//! needs. [`Lsa::with_rule`](crate::Lsa::with_rule) also finds its means and `θ*`. Errors, losses and
//! the span are those of `θ` alone, and limits those of all that the rule learns.

mod along_chain;
mod along_stream;
mod datum;
mod factor;
mod lanes;
mod means;
mod model;
mod probe;
mod source;
mod spans;
mod streams;
mod unfold;

pub use self::lanes::InVectors;
pub use self::means::{BestWeights, RuleMeans};
pub(crate) use self::model::edge_model;
pub use self::source::Feed;
pub use crate::error::Unsupported;
pub use crate::source::sampler::RuleSource;
