//! Markov kernels, drift and small-set certificates, mixing and couplings.

mod alias;
mod distribution;
mod elimination;
mod ergodicity;
mod finite;
mod kernel;
mod log_number;

pub use distribution::Distribution;
pub use ergodicity::Ergodicity;
pub use finite::{ChainError, Edge, FiniteChain, PoissonSolver, Structure, Target};
pub use kernel::{Kernel, Rng, stream};
pub use log_number::LogNumber;
