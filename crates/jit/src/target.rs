//! What an instruction set offers to generated code.

use surestep_simd::InstructionSet;

use crate::code::{Class, Register};

/// The integer registers that hold values.
const INTEGER_REGISTERS: u8 = 13;

/// The register that points at the frame. The one before it is for scratch.
pub(crate) const FRAME: Register = Register(Class::Integer, INTEGER_REGISTERS + 1);

#[derive(Clone, Copy, Debug)]
pub(crate) struct Target(pub(crate) InstructionSet);

impl Target {
    /// The bytes of a vector, and so of a slot in the frame.
    pub(crate) fn bytes(self) -> usize {
        self.0.width() * size_of::<f64>()
    }

    /// The number of registers that hold values.
    pub(crate) fn registers(self, class: Class) -> usize {
        match class {
            Class::Integer => INTEGER_REGISTERS.into(),
            Class::Vector => self.0.registers() - 1,
        }
    }

    /// The register that any instruction may overwrite.
    pub(crate) fn scratch(self, class: Class) -> Register {
        Register(class, self.registers(class) as u8)
    }

    /// Whether arithmetic can take an operand from memory, and an address can have an index.
    pub(crate) fn has_memory_operands(self) -> bool {
        cfg!(target_arch = "x86_64")
    }

    /// Whether such an operand can be one number for all lanes.
    pub(crate) fn has_broadcast_operands(self) -> bool {
        self.has_memory_operands() && self.0.width() == 8
    }
}
