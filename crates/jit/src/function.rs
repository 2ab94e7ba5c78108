//! Compiled functions, and calls to them.

use std::sync::Arc;

use memmap2::{Mmap, MmapMut};
use surestep_simd::Aligned;

#[cfg(target_arch = "aarch64")]
use crate::aarch64 as native;
use crate::code::Line;
use crate::interpret::interpret;
use crate::target::Target;
#[cfg(target_arch = "x86_64")]
use crate::x86 as native;

/// What [`Builder::finish`](crate::Builder::finish) makes. Threads can share it, each with a [`Frame`].
#[derive(Debug)]
pub struct Function {
    target: Target,
    lines: Vec<Line>,
    /// Nothing where the lines are interpreted.
    machine_code: Option<Mmap>,
    frame: Vec<f64>,
    /// The index of each argument in the frame.
    arguments: Vec<usize>,
}

impl Function {
    pub(crate) fn new(
        target: Target,
        lines: Vec<Line>,
        frame: Vec<f64>,
        slots: Vec<usize>,
    ) -> Self {
        let has_encoder = cfg!(target_arch = "x86_64") || !target.0.is_portable();
        let bytes = has_encoder.then(|| native::encode(&lines, target));
        Self {
            target,
            machine_code: bytes.and_then(|bytes| executable(&bytes).ok()),
            lines,
            frame,
            arguments: slots.iter().map(|slot| slot * target.0.width()).collect(),
        }
    }

    /// The same function for the interpreter.
    #[must_use]
    pub fn interpreted(self) -> Self {
        Self {
            machine_code: None,
            ..self
        }
    }
}

/// The memory is never writable and executable at once.
fn executable(bytes: &[u8]) -> std::io::Result<Mmap> {
    // Valgrind reads past the last instruction, which could otherwise end a page.
    let mut memory = MmapMut::map_anon(bytes.len() + 32)?;
    memory[..bytes.len()].copy_from_slice(bytes);
    let memory = memory.make_exec()?;
    #[cfg(target_arch = "aarch64")]
    dynasmrt::cache_control::synchronize_icache(&memory);
    Ok(memory)
}

/// A function, with room for its arguments, its constants and the values that have no register.
#[derive(Clone, Debug)]
pub struct Frame {
    function: Arc<Function>,
    slots: Aligned,
}

impl Frame {
    /// A frame for calls to this function.
    pub fn new(function: Arc<Function>) -> Self {
        Self {
            slots: Aligned::from_slice(&function.frame),
            function,
        }
    }

    /// Runs the function.
    ///
    /// # Safety
    /// With these arguments, each load reads memory that may be read, and each store writes memory
    /// that may be written.
    ///
    /// # Panics
    /// If the function has another number of arguments.
    #[inline]
    pub unsafe fn call(&mut self, arguments: &[usize]) {
        let function = &*self.function;
        assert_eq!(arguments.len(), function.arguments.len());
        for (&index, &argument) in function.arguments.iter().zip(arguments) {
            self.slots[index] = f64::from_bits(argument as u64);
        }
        let frame = self.slots.as_mut_ptr();
        // SAFETY: the frame has every slot that the lines name, and the caller vouches for all other
        // addresses. An `InstructionSet` exists only where the processor has it.
        unsafe {
            match &function.machine_code {
                Some(code) => native::call(code, frame),
                None => interpret(&function.lines, function.target, frame),
            }
        }
    }
}

/// Other processors have only the portable instructions.
#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
mod native {
    pub(super) fn encode(_: &[super::Line], _: super::Target) -> Vec<u8> {
        unreachable!("portable functions are interpreted")
    }

    pub(super) unsafe fn call(_: &[u8], _: *mut f64) {
        unreachable!("portable functions are interpreted")
    }
}
