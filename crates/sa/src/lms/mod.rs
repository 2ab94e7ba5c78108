//! LMS and NLMS filters: `θ += α·u·(desired − θᵀu)`, with the newest sample first in `u`.

mod gaussian;

pub use gaussian::{GaussianSignal, NoisySystem};
