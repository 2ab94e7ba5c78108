//! NVIDIA's run-time compiler, which is loaded when it is first asked for.

use std::ffi::{CString, c_char};

use cudarc::nvrtc::result::{self, NvrtcError};
use cudarc::nvrtc::sys;

use crate::Error;

/// NVRTC, known to be there. It needs neither a driver nor a device.
#[derive(Clone, Debug)]
pub struct Nvrtc {
    /// The compute capabilities that it knows, such as 90.
    architectures: Vec<i32>,
}

/// Kernels that a driver can load.
#[derive(Clone, Debug)]
pub struct Compiled {
    /// Machine code, or PTX with a zero after it.
    pub image: Vec<u8>,
    /// What the compiler said, with the registers and the spills of each kernel.
    pub log: String,
}

impl Nvrtc {
    /// Looks for the library where the system looks for libraries.
    pub fn load() -> Result<Self, Error> {
        // SAFETY: this loads NVIDIA's library, whose initialisers need nothing of the caller.
        if !unsafe { sys::is_culib_present() } {
            return Err(Error::NoCompiler);
        }
        // cudarc panics on a function that is missing, so the version comes first.
        let mut major = 0;
        // SAFETY: both pointers are to live integers.
        unsafe { sys::nvrtcVersion(&mut major, &mut 0) }.result()?;
        if major < 12 {
            return Err(Error::NoCompiler);
        }
        let mut count = 0;
        // SAFETY: the pointer is to a live integer.
        unsafe { sys::nvrtcGetNumSupportedArchs(&mut count) }.result()?;
        let mut architectures = vec![0; count as usize];
        // SAFETY: it writes as many integers as it has just counted.
        unsafe { sys::nvrtcGetSupportedArchs(architectures.as_mut_ptr()) }.result()?;
        Ok(Self { architectures })
    }

    /// Compiles for a compute capability, such as 90 for an H100.
    ///
    /// The result is machine code, which even a driver older than the compiler can load. For a device
    /// newer than the compiler it is PTX, which the driver then compiles on.
    pub fn compile(&self, source: &str, capability: i32) -> Result<Compiled, Error> {
        let known = self
            .architectures
            .iter()
            .filter(|&&known| known <= capability);
        let target = known.max().copied().unwrap_or(capability);
        let is_exact = target == capability;
        let kind = if is_exact { "sm" } else { "compute" };
        let options = [
            format!("--gpu-architecture={kind}_{target}"),
            "--std=c++17".to_owned(),
            // Not every number that the generated code names is read.
            "--diag-suppress=177,550".to_owned(),
            "--ptxas-options=--verbose".to_owned(),
        ];
        let source = CString::new(source).map_err(|error| Error::Compilation(error.to_string()))?;
        let program = Program(result::create_program(&source, None)?);
        // SAFETY: the program and its source are alive.
        let outcome = unsafe { result::compile_program(program.0, &options) };
        // SAFETY: as above.
        let log = unsafe { result::get_program_log(program.0) }?;
        let log = String::from_utf8_lossy(bytemuck::cast_slice(&log));
        let log = log.trim_end_matches('\0').to_owned();
        if let Err(error) = outcome {
            return Err(Error::Compilation(format!("{:?}\n{log}", error.0)));
        }
        let image = match is_exact {
            true => program.machine_code()?,
            // SAFETY: the program is alive, and has been compiled.
            false => unsafe { result::get_ptx(program.0) }?,
        };
        Ok(Compiled {
            image: bytemuck::cast_slice(&image).to_vec(),
            log,
        })
    }
}

struct Program(sys::nvrtcProgram);

impl Program {
    fn machine_code(&self) -> Result<Vec<c_char>, NvrtcError> {
        let mut size = 0;
        // SAFETY: the program is alive, and the pointer is to a live integer.
        unsafe { sys::nvrtcGetCUBINSize(self.0, &mut size) }.result()?;
        let mut code = vec![0; size];
        // SAFETY: it writes as many bytes as it has just counted.
        unsafe { sys::nvrtcGetCUBIN(self.0, code.as_mut_ptr()) }.result()?;
        Ok(code)
    }
}

impl Drop for Program {
    fn drop(&mut self) {
        // SAFETY: nothing else destroys it. A failure could only leak its memory.
        let _ = unsafe { result::destroy_program(self.0) };
    }
}

impl From<NvrtcError> for Error {
    fn from(error: NvrtcError) -> Self {
        Self::Compilation(format!("{:?}", error.0))
    }
}
