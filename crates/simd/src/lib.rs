#![doc = include_str!("../README.md")]

mod aligned;
mod arithmetic;
mod dispatch;
mod elementary;
mod in_memory;
mod isa;
mod lane_rows;
mod lanes;
mod two_lanes;
#[cfg(target_arch = "x86_64")]
mod x86;

pub use aligned::{Aligned, LINE, as_vectors, vectors};
pub use arithmetic::{Arithmetic, Bits, Several};
pub use dispatch::{InstructionSet, Vectorised};
pub use elementary::{Logarithm, sin_cos_of_right_angles};
pub use in_memory::{InMemory, in_one_load};
pub use isa::{FourSums, Gather, Isa, Single};
pub use lane_rows::LaneRows;
pub use lanes::{Lanes, Pack, Real, vectorised};
