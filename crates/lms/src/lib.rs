//! LMS and NLMS filters: `θ += α·u·(desired − θᵀu)`, with the newest sample first in `u`.
//!
//! A [`Filter`] is fed by a [`Recording`] or by a [`GaussianSignal`]. It holds the
//! [`Lsa`](surestep_sa::Lsa), the Wiener solution and the [`TextbookRules`].
//!
//! ```
//! use surestep_sa::source::{GaussianSignal};
//! use surestep_lms::{Filter, Normalization};
//!
//! let signal = GaussianSignal::new(vec![0.5], 0.75, 1, None, None)?;
//! let filter = Filter::on_signal(signal, Normalization::None, None)?;
//! assert!((filter.wiener()[0] - 0.5).abs() < 1e-12);
//! assert!((filter.rules().trace - 2.0).abs() < 1e-12);
//! # Ok::<(), surestep_sa::Error>(())
//! ```

mod filter;
mod growth;
mod recording;
mod statistics;

pub use filter::{Filter, Normalization, Replay, TextbookRules};
pub use recording::Recording;
