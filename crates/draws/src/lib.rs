#![doc = include_str!("../README.md")]

mod bootstrap;
mod generators;
mod normal;
#[cfg(test)]
mod tests;
mod transitions;
mod walk;

pub use bootstrap::{Bootstrap, BootstrapPath};
pub use generators::Generators;
pub use normal::fill_normals;
pub use transitions::{Transitions, WIDEST_ROW, addressable};
pub use walk::{LANES, LOOKAHEAD, Lookup, Walker};
