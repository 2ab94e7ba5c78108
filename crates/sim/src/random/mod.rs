//! Random numbers for many replicas side by side. Each lane is one replica's own stream, so what a
//! replica draws does not depend on its neighbours or on the width of a vector.

mod generators;
mod normal;
#[cfg(test)]
mod tests;
mod transitions;
mod walk;

pub(crate) use generators::Generators;
pub(crate) use normal::fill_normals;
pub(crate) use transitions::{Transitions, addressable};
pub(crate) use walk::{LANES, LOOKAHEAD, Lookup, Walker};
