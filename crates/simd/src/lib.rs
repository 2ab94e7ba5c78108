#![doc = include_str!("../README.md")]

mod aligned;
mod arithmetic;
mod dispatch;
mod in_memory;
mod isa;
#[cfg(target_arch = "x86_64")]
mod x86;

pub use aligned::{Aligned, LINE, as_vectors, vectors};
pub use arithmetic::{Arithmetic, Bits, Several, Single};
pub use dispatch::{InstructionSet, Vectorised};
pub use in_memory::InMemory;
pub use isa::{FourSums, Gather, Isa};
