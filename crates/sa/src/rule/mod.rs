//! Any linear algorithm on the data of TD or of a filter.
//!
//! [`RuleSource::apply`] puts a [`Rule`](surestep_rule::Rule) on data, which is all that a simulation
//! needs. The crate `surestep-stacked` finds its means and `θ*`.

mod datum;
mod source;

pub use self::datum::Datum;
pub use self::source::observed;
pub use crate::error::Unsupported;
pub use crate::source::sampler::RuleSource;
