//! Sparse chains on finitely many states.

mod chain;
mod network;
mod poisson;
mod powers;
mod stationary;
mod structure;
mod sweeps;

pub use chain::{Edge, FiniteChain, Target};
pub use poisson::PoissonSolver;
pub use stationary::stationary_distribution;
pub use structure::Structure;

pub(crate) use chain::check_states;
pub(crate) use powers::Power;
