//! NVIDIA's run-time compiler, which is loaded when it is first asked for.

use std::ffi::{CString, c_char, c_int, c_void};
use std::ptr::{null, null_mut};

use libloading::Library;

use crate::Error;

/// The library's names in the order of preference. NVRTC 12 knows older cards than 13 does, and the
/// name without a version may belong to any toolkit.
const NAMES: &[&str] = match cfg!(windows) {
    true => &["nvrtc64_120_0.dll", "nvrtc64_130_0.dll"],
    false => &["libnvrtc.so.12", "libnvrtc.so.13", "libnvrtc.so"],
};

/// Calls a function of the library with arguments of these types, and turns its status into a result.
macro_rules! call {
    ($library:expr, $name:expr, $($argument:expr => $kind:ty),+) => {{
        let name: &str = $name;
        match $library.get::<unsafe extern "C" fn($($kind),+) -> c_int>(name) {
            Ok(function) => match function($($argument),+) {
                0 => Ok(()),
                status => Err(Error::Compilation(format!("{name} gave the status {status}"))),
            },
            Err(_) => Err(Error::Compilation(format!("NVRTC lacks {name}"))),
        }
    }};
}

/// NVRTC, known to be there. It needs neither a driver nor a device.
#[derive(Clone, Debug)]
pub struct Nvrtc {
    library: &'static Library,
    version: (i32, i32),
    /// The compute capabilities that it knows, such as 90.
    architectures: Vec<i32>,
    may_cache: bool,
}

/// Kernels that a driver can load.
#[derive(Clone, Debug)]
pub struct Compiled {
    /// Machine code, or PTX with a zero after it.
    pub image: Vec<u8>,
    /// What the compiler said, with the registers and the spills of each kernel. Kernels that come
    /// from [its cache](Nvrtc::without_cache) lack those.
    pub log: String,
}

impl Nvrtc {
    /// Looks for the library where the system looks for libraries.
    pub fn load() -> Result<Self, Error> {
        // SAFETY: this loads NVIDIA's library, whose initialisers need nothing of the caller.
        let open = |name: &&str| unsafe { Library::new(*name) }.ok();
        let library = NAMES.iter().find_map(open).ok_or(Error::NoCompiler)?;
        // It stays loaded, since it keeps state for the whole process.
        let library: &Library = Box::leak(Box::new(library));
        let mut version = (0, 0);
        // SAFETY: the types here and below are those of nvrtc.h. Both pointers are to live integers.
        unsafe {
            call!(library, "nvrtcVersion", &mut version.0 => *mut c_int, &mut version.1 => *mut c_int)
        }?;
        if version.0 < 12 {
            return Err(Error::OldCompiler { version });
        }
        let mut count = 0;
        // SAFETY: the pointer is to a live integer.
        unsafe { call!(library, "nvrtcGetNumSupportedArchs", &mut count => *mut c_int) }?;
        let mut architectures = vec![0; count as usize];
        // SAFETY: it writes as many integers as it has just counted.
        unsafe {
            call!(library, "nvrtcGetSupportedArchs", architectures.as_mut_ptr() => *mut c_int)
        }?;
        Ok(Self {
            library,
            version,
            architectures,
            may_cache: true,
        })
    }

    /// Always compiles anew. From 12.9 on NVRTC otherwise keeps kernels on disk, if there is a driver.
    #[must_use]
    pub fn without_cache(self) -> Self {
        Self {
            may_cache: false,
            ..self
        }
    }

    /// Compiles for a compute capability, such as 90 for an H100.
    ///
    /// The result is machine code, which even a driver older than the compiler can load. For a device
    /// newer than the compiler it is PTX, which the driver then compiles on.
    pub fn compile(&self, source: &str, capability: i32) -> Result<Compiled, Error> {
        let Self {
            library, version, ..
        } = *self;
        let known = self
            .architectures
            .iter()
            .filter(|&&known| known <= capability);
        let target = *known.max().ok_or(Error::OldDevice {
            capability,
            version,
        })?;
        let (kind, image) = match target == capability {
            true => ("sm", "CUBIN"),
            false => ("compute", "PTX"),
        };
        let architecture = c_string(&format!("--gpu-architecture={kind}_{target}"))?;
        let mut options = vec![
            architecture.as_ptr(),
            c"--std=c++17".as_ptr(),
            // Not every number that the generated code names is read.
            c"--diag-suppress=177,550".as_ptr(),
            c"--ptxas-options=--verbose".as_ptr(),
        ];
        if !self.may_cache && version >= (12, 9) {
            options.push(c"--no-cache".as_ptr());
        }
        let source = c_string(source)?;
        let mut program = Program {
            library,
            handle: null_mut(),
        };
        // SAFETY: the source outlives the program, which has no name and no headers.
        unsafe {
            call!(library, "nvrtcCreateProgram",
                &mut program.handle => *mut *mut c_void,
                source.as_ptr() => *const c_char,
                null() => *const c_char,
                0 => c_int,
                null() => *const *const c_char,
                null() => *const *const c_char)
        }?;
        // SAFETY: the program and the options are alive.
        let outcome = unsafe {
            call!(library, "nvrtcCompileProgram",
                program.handle => *mut c_void,
                options.len() as c_int => c_int,
                options.as_ptr() => *const *const c_char)
        };
        let log = program.output("ProgramLog")?;
        let log = String::from_utf8_lossy(&log)
            .trim_end_matches('\0')
            .to_owned();
        if let Err(Error::Compilation(cause)) = outcome {
            let (major, minor) = version;
            return Err(Error::Compilation(format!(
                "in NVRTC {major}.{minor}, {cause}\n{log}"
            )));
        }
        Ok(Compiled {
            image: program.output(image)?,
            log,
        })
    }
}

fn c_string(text: &str) -> Result<CString, Error> {
    CString::new(text).map_err(|error| Error::Compilation(error.to_string()))
}

struct Program {
    library: &'static Library,
    handle: *mut c_void,
}

impl Program {
    /// `ProgramLog`, `CUBIN` or `PTX`, whose functions have the same types.
    fn output(&self, kind: &str) -> Result<Vec<u8>, Error> {
        let Self { library, handle } = *self;
        let mut size = 0;
        // SAFETY: the program is alive, and the pointer is to a live integer.
        unsafe {
            call!(library, &format!("nvrtcGet{kind}Size"), handle => *mut c_void, &mut size => *mut usize)
        }?;
        let mut bytes = vec![0; size];
        // SAFETY: it writes as many bytes as it has just counted.
        unsafe {
            call!(library, &format!("nvrtcGet{kind}"), handle => *mut c_void, bytes.as_mut_ptr() => *mut u8)
        }?;
        Ok(bytes)
    }
}

impl Drop for Program {
    fn drop(&mut self) {
        // SAFETY: nothing else destroys it, and NVRTC refuses a null. A failure could only leak memory.
        let _ = unsafe {
            call!(self.library, "nvrtcDestroyProgram", &mut self.handle => *mut *mut c_void)
        };
    }
}
