//! Sparse chains on finitely many states.

mod chain;
mod error;
mod network;
mod poisson;
mod stationary;
mod structure;

pub use chain::{Edge, FiniteChain, Target};
pub use error::ChainError;
pub use poisson::PoissonSolver;
pub use structure::Structure;
