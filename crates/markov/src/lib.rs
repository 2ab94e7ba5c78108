#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]

mod alias;
mod certificate;
mod chain_error;
mod distribution;
mod elimination;
mod error;
mod finite;
mod groups;
mod kernel;
mod kernels;
mod log_number;
mod mixing;
mod parameter;

pub use alias::AliasSlot;
pub use certificate::{
    Basis, Certificate, Doeblin, Drift, DriftEstimate, DriftEvidence, DriftFamily, DriftVerdict,
    Ergodicity, GeometricRate, GrowthConstants, NormBound, Reading, SmallSet, TraceGrowth,
    WindowWeights,
};
pub use chain_error::ChainError;
pub use distribution::Distribution;
pub use error::Error;
pub use finite::{Edge, FiniteChain, PoissonSolver, Structure, Target, stationary_distribution};
pub use kernel::{Kernel, Rng, stream};
pub use kernels::{
    Contraction, ForwardRecurrence, GaussianAutoregression, IndependentDraws,
    NonlinearAutoregression, SublinearWalk, WindowChain,
};
pub use log_number::LogNumber;
pub use mixing::{
    BerbeeCoupling, FiniteBerbee, GaussianBerbee, MaximalCoupling, MixingTime, couple_maximally,
    total_variation, v_distance,
};
pub use parameter::OutOfRange;
