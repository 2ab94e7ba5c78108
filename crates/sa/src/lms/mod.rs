//! LMS and NLMS filters: `θ += α·u·(desired − θᵀu)`, with the newest sample first in `u`.
//!
//! A [`Filter`] is fed by a [`Recording`] or by a [`GaussianSignal`]. It holds the
//! [`Lsa`](crate::Lsa), the Wiener solution and the [`TextbookRules`].
//!
//! ```
//! use surestep_sa::lms::{Filter, GaussianSignal, Normalization};
//!
//! let signal = GaussianSignal::new(vec![0.5], 0.75, 1, None, None)?;
//! let filter = Filter::on_signal(signal, Normalization::None, None)?;
//! assert!((filter.wiener()[0] - 0.5).abs() < 1e-12);
//! assert!((filter.rules().trace - 2.0).abs() < 1e-12);
//! # Ok::<(), surestep_sa::Error>(())
//! ```

mod filter;
mod gaussian;
mod growth;
mod recording;
mod sequence;
mod statistics;

pub use filter::{Filter, Normalization, Replay, TextbookRules};
pub use gaussian::{GaussianSignal, NoisySystem};
pub use recording::Recording;
pub use sequence::Sequence;
