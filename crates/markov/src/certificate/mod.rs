//! Certificates of the paper's assumptions UE1 and M1, and of the rate (6).

mod doeblin;
mod drift;
mod ergodicity;
mod family;
mod own_function;
mod rate;
mod sampled;
mod small_set;
mod window;

pub use doeblin::Doeblin;
pub use drift::Drift;
pub use ergodicity::{Basis, Certificate, Ergodicity, NormBound};
pub use family::DriftFamily;
pub use rate::GeometricRate;
pub use sampled::{DriftEstimate, DriftEvidence, DriftVerdict};
pub use small_set::SmallSet;
pub use window::{GrowthConstants, Reading, TraceGrowth, WindowWeights};

pub(crate) use ergodicity::OneStep;
pub(crate) use family::unpack_shares;
