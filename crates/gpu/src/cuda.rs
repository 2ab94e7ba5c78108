//! An NVIDIA GPU, through a driver that is loaded when it is first asked for.

use std::sync::Arc;

use cudarc::driver::{
    CudaContext, CudaModule, CudaSlice, CudaStream, DevicePtr, DeviceRepr, DriverError,
    LaunchConfig, PushKernelArg, sys,
};
use cudarc::nvrtc::Ptx;

use crate::{Arguments, BLOCK, Device, Error, Nvrtc};

/// The first GPU that the driver shows. `CUDA_VISIBLE_DEVICES` picks another.
#[derive(Debug)]
pub struct Cuda {
    stream: Arc<CudaStream>,
    compiler: Nvrtc,
    capability: i32,
    name: String,
}

impl Cuda {
    /// Loads the driver and the compiler, and opens the device.
    pub fn open() -> Result<Self, Error> {
        // SAFETY: this loads NVIDIA's library, whose initialisers need nothing of the caller.
        if !unsafe { sys::is_culib_present() } {
            return Err(Error::NoDriver);
        }
        // cudarc panics on a function that is missing, so the version comes first.
        let no_device = |error| Error::NoDevice(describe(error));
        let mut version = 0;
        // SAFETY: the pointer is to a live integer.
        let asked = unsafe { sys::cuDriverGetVersion(&mut version) };
        asked.result().map_err(no_device)?;
        if version < 12_000 {
            return Err(Error::OldDriver(version));
        }
        let context = CudaContext::new(0).map_err(no_device)?;
        // SAFETY: events order the work of several streams, and all of this is on one.
        unsafe { context.disable_event_tracking() };
        let (major, minor) = context.compute_capability()?;
        Ok(Self {
            stream: context.default_stream(),
            compiler: Nvrtc::load()?,
            capability: 10 * major + minor,
            name: context.name()?,
        })
    }

    /// The name of the model.
    pub fn name(&self) -> &str {
        &self.name
    }
}

// SAFETY: it is `repr(C)`, and holds nothing but integers and numbers.
unsafe impl DeviceRepr for Arguments {}

// SAFETY: the driver aligns buffers to 256 bytes, and cudarc frees them in the order of the stream.
unsafe impl Device for Cuda {
    type Buffer = CudaSlice<u8>;
    type Module = Arc<CudaModule>;

    fn free_bytes(&self) -> Result<usize, Error> {
        // Buffers that were dropped count as free only after this.
        self.wait()?;
        Ok(self.stream.context().mem_get_info()?.0)
    }

    fn compile(&self, source: &str) -> Result<Self::Module, Error> {
        let image = self.compiler.compile(source, self.capability)?.image;
        Ok(self.stream.context().load_module(Ptx::from_binary(image))?)
    }

    fn zeros(&self, bytes: usize) -> Result<Self::Buffer, Error> {
        Ok(self.stream.alloc_zeros(bytes)?)
    }

    fn upload(&self, bytes: &[u8]) -> Result<Self::Buffer, Error> {
        Ok(self.stream.clone_htod(bytes)?)
    }

    fn address(&self, buffer: &Self::Buffer) -> u64 {
        buffer.device_ptr(&self.stream).0
    }

    fn copy(&self, from: &Self::Buffer, to: &mut Self::Buffer) -> Result<(), Error> {
        Ok(self.stream.memcpy_dtod(from, to)?)
    }

    fn download(&self, buffer: &Self::Buffer, out: &mut [u8]) -> Result<(), Error> {
        self.stream.memcpy_dtoh(&buffer.slice(..out.len()), out)?;
        self.wait()
    }

    unsafe fn launch(
        &self,
        module: &Self::Module,
        kernel: &str,
        blocks: u32,
        arguments: &Arguments,
    ) -> Result<(), Error> {
        self.stream.context().bind_to_thread()?;
        let function = module.load_function(kernel)?;
        let shape = LaunchConfig {
            grid_dim: (blocks, 1, 1),
            block_dim: (BLOCK as u32, 1, 1),
            shared_mem_bytes: 0,
        };
        let mut launch = self.stream.launch_builder(&function);
        // SAFETY: the caller vouches for the kernel's parameter and for its buffers.
        unsafe { launch.arg(arguments).launch(shape) }?;
        Ok(())
    }

    fn wait(&self) -> Result<(), Error> {
        Ok(self.stream.synchronize()?)
    }
}

fn describe(error: DriverError) -> String {
    match error.error_string() {
        Ok(text) => text.to_string_lossy().into_owned(),
        Err(_) => format!("{:?}", error.0),
    }
}

impl From<DriverError> for Error {
    fn from(error: DriverError) -> Self {
        Self::Driver(describe(error))
    }
}
