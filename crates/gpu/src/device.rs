//! The little that the back end asks of its hardware.

use std::fmt::Debug;

use crate::{Arguments, Error};

/// The threads of a block. Two warps spread even a small launch over many multiprocessors.
pub const BLOCK: usize = 64;

/// Memory, a compiler of CUDA C++, and launches. Calls take effect in the order in which they are made.
///
/// # Safety
/// Kernels follow the [addresses](Self::address) of buffers. Each must be a multiple of 16, and hold
/// for all of the buffer's bytes until every launch made before its drop has ended.
pub unsafe trait Device: Debug + Send + Sync {
    /// Bytes on the device, which are freed when it is dropped.
    type Buffer: Send;
    /// Compiled kernels.
    type Module: Send + Sync;

    /// The bytes that can still be allocated.
    fn free_bytes(&self) -> Result<usize, Error>;

    /// Compiles the text of some kernels.
    fn compile(&self, source: &str) -> Result<Self::Module, Error>;

    /// A buffer of one or more zero bytes.
    fn zeros(&self, bytes: usize) -> Result<Self::Buffer, Error>;

    /// A buffer with one or more given bytes.
    fn upload(&self, bytes: &[u8]) -> Result<Self::Buffer, Error>;

    /// Where kernels find a buffer.
    fn address(&self, buffer: &Self::Buffer) -> u64;

    /// Copies a buffer to another of its size.
    fn copy(&self, from: &Self::Buffer, to: &mut Self::Buffer) -> Result<(), Error>;

    /// Fills `out` with the first bytes of a buffer, which is at least as long.
    fn download(&self, buffer: &Self::Buffer, out: &mut [u8]) -> Result<(), Error>;

    /// Starts a kernel on this many blocks of [`BLOCK`] threads.
    ///
    /// # Safety
    /// The kernel must take `arguments` as its one parameter, and stay within live buffers.
    unsafe fn launch(
        &self,
        module: &Self::Module,
        kernel: &str,
        blocks: u32,
        arguments: &Arguments,
    ) -> Result<(), Error>;

    /// Waits until every launch has ended.
    fn wait(&self) -> Result<(), Error>;
}
