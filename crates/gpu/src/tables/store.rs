use std::sync::Arc;

use crate::{Arguments, Device, Error};

/// Buffers on a device, and the arguments that hold their addresses. Kernels know them by those alone,
/// so this must outlive their launches.
pub(crate) struct Tables<D: Device> {
    pub(crate) arguments: Arguments,
    buffers: Vec<D::Buffer>,
    pub(crate) device: Arc<D>,
}

impl<D: Device> Tables<D> {
    /// With no buffers yet. Other tables may hold those that the arguments already point to.
    pub(crate) fn new(device: &Arc<D>, arguments: Arguments) -> Self {
        Self {
            arguments,
            buffers: Vec::new(),
            device: device.clone(),
        }
    }

    /// The address of a copy of these items, or 0 if there are none.
    pub(crate) fn put<T: bytemuck::Pod>(&mut self, items: &[T]) -> Result<u64, Error> {
        match items {
            [] => Ok(0),
            _ => Ok(self.keep(self.device.upload(bytemuck::cast_slice(items))?)),
        }
    }

    /// The address of this many zeros of 64 bits, or 0 if there are none.
    pub(crate) fn zeros(&mut self, count: usize) -> Result<u64, Error> {
        match count {
            0 => Ok(0),
            _ => Ok(self.keep(self.device.zeros(8 * count)?)),
        }
    }

    fn keep(&mut self, buffer: D::Buffer) -> u64 {
        let address = self.device.address(&buffer);
        self.buffers.push(buffer);
        address
    }
}
