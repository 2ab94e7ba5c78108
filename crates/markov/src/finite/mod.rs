//! Sparse chains on finitely many states.

mod chain;
mod error;
mod network;
mod poisson;
mod powers;
mod stationary;
mod structure;
mod sweeps;

pub use chain::{Edge, FiniteChain, Target};
pub use error::ChainError;
pub use poisson::PoissonSolver;
pub use stationary::stationary_distribution;
pub use structure::Structure;

pub(crate) use chain::check_states;
pub(crate) use powers::Power;

pub(crate) use error::MAX_SIZE;
