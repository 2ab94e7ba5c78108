//! Solvers that need only the action of an operator.

mod arnoldi;
mod dominant;
mod gmres;

pub use dominant::{DominantEigenpair, dominant_eigenvalue};
pub use gmres::{KrylovReport, gmres};

/// A linear map: it reads its first argument and overwrites all of its second.
pub type Operator<'a> = dyn FnMut(&[f64], &mut [f64]) + 'a;

/// When a Krylov solver stops, and how much memory it may use.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct KrylovOptions {
    /// The backward error at which to stop.
    pub tolerance: f64,
    /// The most Krylov steps, each one application of the operator.
    pub max_iterations: usize,
    /// The most basis vectors kept before a restart. Memory is taken only as they are needed.
    pub restart: usize,
}

impl Default for KrylovOptions {
    fn default() -> Self {
        Self {
            tolerance: 1e-12,
            max_iterations: 2000,
            restart: 100,
        }
    }
}
