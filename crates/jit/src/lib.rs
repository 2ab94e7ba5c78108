#![doc = include_str!("../README.md")]

#[cfg(target_arch = "aarch64")]
mod aarch64;
mod allocate;
mod builder;
mod code;
mod function;
mod interpret;
mod moves;
mod simplify;
mod target;
#[cfg(target_arch = "x86_64")]
mod x86;

pub use builder::Builder;
pub use code::{Address, Value};
pub use function::{Frame, Function};
