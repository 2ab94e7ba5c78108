//! The kernels for rules and for episodes, and the choice between them and the tuned ones.

mod choice;
mod episodes;
#[cfg(test)]
mod reference;
mod rule;
#[cfg(test)]
mod tests;

pub use self::episodes::episode_length;
pub(crate) use choice::Choice;
