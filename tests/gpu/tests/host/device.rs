//! A device on the processor. The system's C++ compiler compiles the very text that a GPU would get.

use std::ffi::c_void;
use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use libloading::Library;
use surestep_gpu::{Arguments, BLOCK, Device, Error};

#[derive(Debug)]
pub struct Host {
    capacity: usize,
    has_compiler: bool,
    used: Arc<AtomicUsize>,
    pub launches: AtomicUsize,
    /// The bytes of all buffers so far.
    pub allocated: AtomicUsize,
    /// Every text that it was given to compile.
    pub sources: Mutex<Vec<String>>,
}

impl Host {
    pub fn with_memory(capacity: usize) -> Self {
        Self {
            capacity,
            has_compiler: true,
            used: Arc::default(),
            launches: AtomicUsize::new(0),
            allocated: AtomicUsize::new(0),
            sources: Mutex::default(),
        }
    }

    pub fn new() -> Self {
        Self::with_memory(1 << 30)
    }

    /// One that only keeps the text of the kernels.
    pub fn without_compiler() -> Self {
        Self {
            has_compiler: false,
            ..Self::new()
        }
    }
}

/// It has its own allocation of just the size asked for, so that valgrind sees any access past its end.
pub struct Buffer {
    bytes: *mut [u8],
    used: Arc<AtomicUsize>,
}

// SAFETY: it owns its bytes, as the box did.
unsafe impl Send for Buffer {}

impl Drop for Buffer {
    fn drop(&mut self) {
        self.used.fetch_sub(self.bytes.len(), Ordering::Relaxed);
        // SAFETY: `upload` made the pointer from a box, and launches end before they return.
        drop(unsafe { Box::from_raw(self.bytes) });
    }
}

type Launch = unsafe extern "C" fn(*mut c_void, u32, u32, *const Arguments) -> bool;

fn failed(error: impl ToString) -> Error {
    Error::Driver(error.to_string())
}

// SAFETY: `upload` checks the alignment, and a buffer's bytes stay where they are until it is dropped.
unsafe impl Device for Host {
    type Buffer = Buffer;
    type Module = Mutex<Library>;

    fn free_bytes(&self) -> Result<usize, Error> {
        Ok(self.capacity - self.used.load(Ordering::Relaxed))
    }

    fn compile(&self, source: &str) -> Result<Self::Module, Error> {
        self.sources.lock().unwrap().push(source.to_owned());
        if !self.has_compiler {
            return Err(Error::NoCompiler);
        }
        let folder = tempfile::tempdir().map_err(failed)?;
        let text = folder.path().join("kernels.cpp");
        let library = folder.path().join("kernels.so");
        let warp = include_str!("../../emulator/warp.h");
        std::fs::write(&text, [warp, source, "EMULATED_LAUNCH\n"].concat()).map_err(failed)?;
        let output = Command::new("c++")
            .args(["-std=c++17", "-shared", "-fPIC", "-fno-gnu-unique", "-w"])
            .args([
                "-fsanitize=undefined",
                "-fno-sanitize=null",
                "-fsanitize-undefined-trap-on-error",
            ])
            .arg(&text)
            .arg("-o")
            .arg(&library)
            .output()
            .map_err(failed)?;
        if !output.status.success() {
            return Err(Error::Compilation(
                String::from_utf8_lossy(&output.stderr).into_owned(),
            ));
        }
        // SAFETY: the library was compiled just now, and has no initialisers.
        unsafe { Library::new(library) }
            .map(Mutex::new)
            .map_err(failed)
    }

    fn zeros(&self, bytes: usize) -> Result<Buffer, Error> {
        self.upload(&vec![0; bytes])
    }

    fn upload(&self, bytes: &[u8]) -> Result<Buffer, Error> {
        assert!(!bytes.is_empty());
        if bytes.len() > self.free_bytes()? {
            return Err(failed("out of memory"));
        }
        self.used.fetch_add(bytes.len(), Ordering::Relaxed);
        self.allocated.fetch_add(bytes.len(), Ordering::Relaxed);
        let bytes: *mut [u8] = Box::into_raw(bytes.into());
        assert!(bytes.addr().is_multiple_of(16));
        let used = self.used.clone();
        Ok(Buffer { bytes, used })
    }

    fn address(&self, buffer: &Buffer) -> u64 {
        buffer.bytes.expose_provenance() as u64
    }

    fn copy(&self, from: &Buffer, to: &mut Buffer) -> Result<(), Error> {
        assert_eq!(from.bytes.len(), to.bytes.len());
        // SAFETY: the buffer is alive and borrowed, and no kernel is running.
        self.download(from, unsafe { &mut *to.bytes })
    }

    fn download(&self, buffer: &Buffer, out: &mut [u8]) -> Result<(), Error> {
        // SAFETY: as above.
        out.copy_from_slice(&unsafe { &*buffer.bytes }[..out.len()]);
        Ok(())
    }

    unsafe fn launch(
        &self,
        module: &Self::Module,
        kernel: &str,
        blocks: u32,
        arguments: &Arguments,
    ) -> Result<(), Error> {
        assert!(blocks > 0);
        self.launches.fetch_add(1, Ordering::Relaxed);
        let library = module.lock().unwrap();
        // SAFETY: `warp.h` declares the launch so, and the caller vouches for the kernel.
        let kept_together = unsafe {
            let launch = library.get::<Launch>("emulated_launch").map_err(failed)?;
            let kernel = library.get::<*mut c_void>(kernel).map_err(failed)?;
            launch(*kernel, blocks, BLOCK as u32, arguments)
        };
        kept_together
            .then_some(())
            .ok_or_else(|| failed("the threads of a warp did not meet"))
    }

    fn wait(&self) -> Result<(), Error> {
        Ok(())
    }
}
