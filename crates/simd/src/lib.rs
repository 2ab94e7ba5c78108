#![doc = include_str!("../README.md")]

mod aligned;
mod arithmetic;
mod dispatch;
mod isa;
#[cfg(target_arch = "x86_64")]
mod x86;

pub use aligned::{Aligned, LINE, as_vectors, vectors};
pub use arithmetic::{Arithmetic, Bits, Several, Single};
pub use dispatch::{InstructionSet, Vectorised};
pub use isa::{Gather, Isa, halves};
