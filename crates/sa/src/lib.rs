#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]

pub mod check;
pub mod conditions;
pub mod decomposition;
pub mod model;
pub mod regularity;
pub mod rule;
pub mod source;

mod error;
mod estimate;
mod features;
mod fixed_point;
mod learner;
mod limits;
mod loss;
mod lsa;
mod lsa_of_sequence;
mod means;
mod model_of_lsa;
mod outer_sum;
mod product;
mod schedule;
mod span;
mod trace;
mod update;

pub use error::Error;
pub use estimate::Estimate;
pub use features::{FeatureLayout, FeatureTable, Row};
pub use fixed_point::{fixed_point, sparse_fixed_point};
pub use learner::Learner;
pub use limits::MAX_DENSE_DIMENSION;
pub use loss::{Curvature, QuadraticLoss};
pub use lsa::{Lsa, Stacked};
pub use model::EdgeModel;
pub use outer_sum::{OuterSum, UpdateSum};
pub use product::matrix_product;
pub use schedule::{Schedule, ScheduleShape};
pub use source::Source;
pub use span::Span;
pub use trace::{MAX_TRACE_LENGTH, Trace, TraceRule};
pub use update::{Observation, Update};
