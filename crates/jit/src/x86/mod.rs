//! Machine code for x86-64.

mod avx;
mod sse2;

use iced_x86::Register::{EAX, RAX, RBP, RBX, RCX, RDI, RDX, RSI};
use iced_x86::Register::{R8, R9, R10, R11, R12, R13, R14, R15};
use iced_x86::{Code, Encoder, IcedError, Instruction as Native, MemoryOperand, Register as Named};

use crate::code::{Address, Class, Instruction, Line, Operation, Register};
use crate::target::Target;

/// The registers for values, the one for scratch, and the one that brings the frame.
const INTEGERS: [Named; 15] = [
    RAX, RCX, RDX, RSI, RBX, RBP, R8, R9, R10, R11, R12, R13, R14, R15, RDI,
];

/// The registers that a function must leave as it found them.
const SAVED: [Named; 6] = [RBX, RBP, R12, R13, R14, R15];

/// # Safety
/// As for [`Frame::call`](crate::Frame::call). The code is executable and comes from [`encode`], and
/// `frame` is its function's.
#[inline]
pub(crate) unsafe fn call(code: &[u8], frame: *mut f64) {
    // SAFETY: as the caller vouches, and the code keeps this calling convention.
    unsafe { std::mem::transmute::<*const u8, extern "sysv64" fn(*mut f64)>(code.as_ptr())(frame) }
}

pub(crate) fn encode(lines: &[Line], target: Target) -> Vec<u8> {
    let mut writer = Writer {
        target,
        is_wide: target.0.width() == 8,
        encoder: Encoder::new(64),
        len: 0,
    };
    let skips = writer
        .function(lines)
        .expect("each instruction has the operands of its code");
    let mut bytes = writer.encoder.take_buffer();
    for [from, to] in skips {
        bytes[from - 4..from].copy_from_slice(&((to - from) as u32).to_le_bytes());
    }
    bytes
}

struct Writer {
    target: Target,
    /// Whether the vectors are those of AVX-512.
    is_wide: bool,
    encoder: Encoder,
    len: usize,
}

/// The last operand of an instruction.
#[derive(Clone, Copy)]
enum Source {
    Register(Named),
    Memory(MemoryOperand),
}

impl Writer {
    /// Returns where each jump past a loop ends, and where it is to lead.
    fn function(&mut self, lines: &[Line]) -> Result<Vec<[usize; 2]>, IcedError> {
        for register in SAVED {
            self.push(Native::with1(Code::Push_r64, register)?)?;
        }
        if self.is_wide {
            self.set_lane_masks()?;
        }
        let mut beginnings = Vec::new();
        let mut skips = Vec::new();
        for line in lines {
            match line {
                Line::Do(instruction) => self.instruction(instruction)?,
                Line::Begin(test) => {
                    self.jump(Code::Je_rel32_64, test, 0)?;
                    beginnings.push(self.len);
                }
                Line::End(test) => {
                    let beginning = beginnings.pop().unwrap_or_default();
                    self.jump(Code::Jne_rel32_64, test, beginning)?;
                    skips.push([beginning, self.len]);
                }
            }
        }
        if !self.target.0.is_portable() {
            self.push(Native::with(Code::VEX_Vzeroupper))?;
        }
        for register in SAVED.into_iter().rev() {
            self.push(Native::with1(Code::Pop_r64, register)?)?;
        }
        self.push(Native::with(Code::Retnq))?;
        Ok(skips)
    }

    fn push(&mut self, instruction: Native) -> Result<(), IcedError> {
        self.len += self.encoder.encode(&instruction, self.len as u64)?;
        Ok(())
    }

    fn jump(&mut self, code: Code, test: &[Register; 2], to: usize) -> Result<(), IcedError> {
        let [a, b] = test.map(|own| self.named(own));
        self.push(Native::with2(Code::Cmp_r64_rm64, a, b)?)?;
        self.push(Native::with_branch(code, to as u64)?)
    }

    fn named(&self, Register(class, number): Register) -> Named {
        match class {
            Class::Integer => INTEGERS[usize::from(number)],
            Class::Vector if self.is_wide => Named::ZMM0 + u32::from(number),
            Class::Vector if self.target.0.is_portable() => Named::XMM0 + u32::from(number),
            Class::Vector => Named::YMM0 + u32::from(number),
        }
    }

    fn memory(&self, address: Address<Register>, is_broadcast: bool) -> MemoryOperand {
        let (index, shift) = address
            .index
            .map_or((Named::None, 0), |own| (self.named(own.0), own.1));
        let offset_size = u32::from(address.offset != 0);
        let base = self.named(address.base);
        MemoryOperand::new(
            base,
            index,
            1 << shift,
            address.offset.into(),
            offset_size,
            is_broadcast,
            Named::None,
        )
    }

    fn instruction(&mut self, instruction: &Instruction<Register>) -> Result<(), IcedError> {
        let folds = instruction.is_broadcast && instruction.operation != Operation::Copy;
        let memory = instruction.address.map(|own| self.memory(own, folds));
        let input = |place: usize| {
            instruction
                .inputs
                .get(place)
                .map_or(Named::None, |&own| self.named(own))
        };
        let inputs = [0, 1, 2, 3].map(input);
        let last = input(instruction.inputs.len().wrapping_sub(1));
        let source = memory.map_or(Source::Register(last), Source::Memory);
        match (instruction.out, memory) {
            (Some(out @ Register(Class::Integer, _)), _) => {
                self.integer(instruction.operation, self.named(out), source)
            }
            (Some(out), _) if self.target.0.is_portable() => {
                self.sse2(instruction, self.named(out), inputs, source)
            }
            (Some(out), _) => self.avx(instruction, self.named(out), inputs, source),
            (None, Some(memory)) => self.push(match instruction.inputs.first() {
                None => Native::with1(Code::Prefetcht0_m8, memory)?,
                Some(Register(Class::Integer, _)) => {
                    Native::with2(Code::Mov_rm64_r64, memory, last)?
                }
                Some(_) => {
                    let code = match self.target.0.width() {
                        2 => Code::Movupd_xmmm128_xmm,
                        4 => Code::VEX_Vmovupd_ymmm256_ymm,
                        _ => Code::EVEX_Vmovupd_zmmm512_k1z_zmm,
                    };
                    Native::with2(code, memory, last)?
                }
            }),
            (None, None) => Ok(()),
        }
    }

    fn integer(
        &mut self,
        operation: Operation,
        out: Named,
        source: Source,
    ) -> Result<(), IcedError> {
        let instruction = match (operation, source) {
            (Operation::LoadIndex, _) => {
                unary(Code::Mov_r32_rm32, EAX + (out as u32 - RAX as u32), source)?
            }
            (Operation::Locate, _) => unary(Code::Lea_r64_m, out, source)?,
            (Operation::Scale(factor), Source::Register(a)) if factor.is_power_of_two() => {
                if a != out {
                    self.push(Native::with2(Code::Mov_r64_rm64, out, a)?)?;
                }
                Native::with2(Code::Shl_rm64_imm8, out, factor.ilog2())?
            }
            (Operation::Scale(factor), Source::Register(a)) => {
                Native::with3(Code::Imul_r64_rm64_imm32, out, a, factor as i32)?
            }
            (Operation::Wrap(modulus), Source::Register(a)) => {
                let scratch = self.named(self.target.scratch(Class::Integer));
                self.push(Native::with2(Code::Mov_r64_rm64, scratch, a)?)?;
                self.push(Native::with2(Code::Mov_r64_rm64, out, a)?)?;
                self.push(Native::with2(
                    Code::Sub_rm64_imm32,
                    scratch,
                    modulus as i32,
                )?)?;
                Native::with2(Code::Cmovae_r64_rm64, out, scratch)?
            }
            _ => unary(Code::Mov_r64_rm64, out, source)?,
        };
        self.push(instruction)
    }
}

fn unary(code: Code, out: Named, source: Source) -> Result<Native, IcedError> {
    match source {
        Source::Register(source) => Native::with2(code, out, source),
        Source::Memory(source) => Native::with2(code, out, source),
    }
}
