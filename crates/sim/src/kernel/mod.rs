//! The kernels for rules and for episodes, and the choice between them and the tuned ones.

mod choice;
mod episodes;
mod rule;

pub use self::episodes::episode_length;
pub(crate) use choice::Choice;
