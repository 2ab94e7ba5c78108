//! Where the coefficients of (1) come from.

mod bundle;
mod chain_paths;
mod dense;
mod finite;
mod gather;
mod gaussian;
mod kernel;
mod rank_one;
mod rank_one_edge;
mod resampling;
pub(crate) mod sampler;
mod sequence;
mod signal;

pub use bundle::{Bundle, BundledUpdate};
pub use dense::DenseChain;
pub use finite::StartedChain;
pub(crate) use gather::UpdateLanes;
pub use gaussian::{FeatureMap, GaussianTd};
pub use rank_one::RankOneChain;
pub use rank_one_edge::RankOneEdge;
pub use resampling::Resampling;
pub use sampler::{Path, Sampler, Source};
pub use sequence::{Sequence, suggested_block};
pub use signal::{
    Autoregression, Channel, ComplexEqualiser, DesiredOutput, SignalBuilder, SignalInput,
    SignalModel, SignalPast, normaliser,
};
