//! Kernels on general state spaces, each with its certificate or the reason that it has none.

mod covariance;
mod gaussian;
mod gaussian_certificate;
mod geometry;
mod independent;
mod nonlinear;
mod overlap;
mod quadratic;
mod recurrence;
mod transition;
mod walk;
mod window;

pub use gaussian::GaussianAutoregression;
pub use independent::IndependentDraws;
pub use nonlinear::{Contraction, NonlinearAutoregression};
pub use recurrence::ForwardRecurrence;
pub use walk::SublinearWalk;
pub use window::WindowChain;

pub(crate) use covariance::Covariance;
pub(crate) use transition::Transition;
