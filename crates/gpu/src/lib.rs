#![doc = include_str!("../README.md")]

mod agenda;
mod arguments;
mod backend;
mod batch;
mod code;
mod cuda;
mod device;
mod error;
mod layout;
mod nvrtc;
mod subject;
mod tables;

pub use arguments::Arguments;
pub use backend::Gpu;
pub use cuda::Cuda;
pub use device::{BLOCK, Device};
pub use error::{Error, NotCovered};
pub use nvrtc::{Compiled, Nvrtc};
