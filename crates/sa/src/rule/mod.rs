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
pub use self::source::{Feed, RuleSource};
use self::spans::Spans;

/// Why a valid rule cannot be analysed.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Unsupported {
    /// The data are matrices, and not features with a reward or a desired output.
    #[error(
        "a rule needs features and rewards, or a filter's signals, and these data are matrices"
    )]
    NoObservations,
    /// `θ` moves even where the step is 0, so small steps have no rest point of their own.
    #[error(
        "every change of `theta` must be a multiple of `alpha`, or of a kept vector that is one; \
         write a leak as `theta -= alpha*leakage*theta`, and momentum with a kept velocity"
    )]
    ThetaNotSlow,
    /// Memory moves by a multiple of the step, so that its rest point is not that of a linear map.
    #[error(
        "`{0}` moves by a multiple of `alpha` although `theta` does not feed it; give it a rate of its own"
    )]
    SlowMemory(String),
    /// A filter's output error reads a learned variable other than `θ`.
    #[error(
        "a filter's `error` may read `theta` but not `{0}`, which is learned too; \
         give this error another name, and the output of `theta` is judged"
    )]
    ErrorReadsLearned(String),
    /// With `θ` held fixed, another variable has no stationary mean that could be found.
    #[error("with `theta` held fixed, the rule's other variables do not settle, so it has no θ*")]
    Unsettled,
    /// Some directions are learned only in states that the chain leaves for ever.
    #[error(
        "some weights are learned only in states that are left for ever, which only plain TD supports"
    )]
    FrozenDirections,
    /// The means would take too long.
    #[error(
        "the means of this rule take about {0:.0} seconds on these data, past the limit of 120"
    )]
    TooCostly(f64),
    /// An exact model needs a step that is a polynomial in `α`, and memory that is free of it.
    #[error("the rule's memory depends on the step, or its update is no polynomial in the step")]
    NotPolynomial,
    /// The method is about the recursion (1) alone.
    #[error(
        "this is defined for the recursion θ += α·(b − Aθ) alone, and the algorithm is another rule"
    )]
    NotPlain,
}
