//! The one search over steps and schedules, whichever way their errors are found.

mod line;
mod space;
mod surrogate;
mod walk;

pub use self::space::{Position, Space, spaced};
pub use self::surrogate::Surrogate;
pub use self::walk::{Objective, Search, Trial};
