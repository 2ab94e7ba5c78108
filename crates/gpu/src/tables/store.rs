use bytemuck::Pod;

use crate::{Device, Error};

/// Keeps buffers alive for the kernels, which know them by their addresses alone.
pub(crate) struct Store<'a, D: Device> {
    device: &'a D,
    buffers: Vec<D::Buffer>,
}

impl<'a, D: Device> Store<'a, D> {
    pub(crate) fn new(device: &'a D) -> Self {
        Self {
            device,
            buffers: Vec::new(),
        }
    }

    /// The address of a copy of these items, or 0 if there are none.
    pub(crate) fn put<T: Pod>(&mut self, items: &[T]) -> Result<u64, Error> {
        if items.is_empty() {
            return Ok(0);
        }
        let buffer = self.device.upload(bytemuck::cast_slice(items))?;
        Ok(self.keep(buffer))
    }

    /// The address of this many zeros of 64 bits, or 0 if there are none.
    pub(crate) fn zeros(&mut self, count: usize) -> Result<u64, Error> {
        if count == 0 {
            return Ok(0);
        }
        let buffer = self.device.zeros(8 * count)?;
        Ok(self.keep(buffer))
    }

    /// The buffers, to keep for longer than the device is borrowed.
    pub(crate) fn into_buffers(self) -> Vec<D::Buffer> {
        self.buffers
    }

    fn keep(&mut self, buffer: D::Buffer) -> u64 {
        let address = self.device.address(&buffer);
        self.buffers.push(buffer);
        address
    }
}
