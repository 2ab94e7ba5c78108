//! Machine code for AVX2 and AVX-512.

use iced_x86::Register::{EAX, RAX, RBP, RBX, RCX, RDI, RDX, RSI};
use iced_x86::Register::{K1, K2, K3, K4, R8, R9, R10, R11, R12, R13, R14, R15};
use iced_x86::{Code, Encoder, IcedError, Instruction as Native, MemoryOperand, Register as Named};

use crate::code::{Address, Class, Instruction, Line, Operation, Register};
use crate::target::Target;

/// The registers for values, the one for scratch, and the one that brings the frame.
const INTEGERS: [Named; 15] = [
    RAX, RCX, RDX, RSI, RBX, RBP, R8, R9, R10, R11, R12, R13, R14, R15, RDI,
];

/// Those that the caller expects back.
const SAVED: [Named; 6] = [RBX, RBP, R12, R13, R14, R15];

/// With AVX-512, these hold the lanes whose index has the bit 1, 2 or 4.
const LANE_MASKS: [(Named, u32); 3] = [(K1, 0xaa), (K2, 0xcc), (K3, 0xf0)];

// The predicates of a comparison. Both are false where either number is NaN.
const EQUAL: u32 = 0x00;
const LESS: u32 = 0x11;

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
            for (mask, lanes) in LANE_MASKS {
                self.push(Native::with2(Code::Mov_r32_imm32, EAX, lanes)?)?;
                self.push(Native::with2(Code::VEX_Kmovw_kr_r32, mask, EAX)?)?;
            }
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
        self.push(Native::with(Code::VEX_Vzeroupper))?;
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

    /// The code for AVX2 or that for AVX-512.
    fn pick(&self, narrow: Code, wide: Code) -> Code {
        if self.is_wide { wide } else { narrow }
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
            (Some(out), _) => self.vector(instruction, self.named(out), inputs, source),
            (None, Some(memory)) => self.push(match instruction.inputs.first() {
                None => Native::with1(Code::Prefetcht0_m8, memory)?,
                Some(Register(Class::Integer, _)) => {
                    Native::with2(Code::Mov_rm64_r64, memory, last)?
                }
                Some(_) => {
                    let code = self.pick(
                        Code::VEX_Vmovupd_ymmm256_ymm,
                        Code::EVEX_Vmovupd_zmmm512_k1z_zmm,
                    );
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

    fn vector(
        &mut self,
        instruction: &Instruction<Register>,
        out: Named,
        [a, b, yes, no]: [Named; 4],
        source: Source,
    ) -> Result<(), IcedError> {
        let scratch = self.named(self.target.scratch(Class::Vector));
        let arithmetic = |narrow: Code, wide: Code| binary(self.pick(narrow, wide), out, a, source);
        let last = match instruction.operation {
            Operation::Add => arithmetic(
                Code::VEX_Vaddpd_ymm_ymm_ymmm256,
                Code::EVEX_Vaddpd_zmm_k1z_zmm_zmmm512b64_er,
            )?,
            Operation::Sub => arithmetic(
                Code::VEX_Vsubpd_ymm_ymm_ymmm256,
                Code::EVEX_Vsubpd_zmm_k1z_zmm_zmmm512b64_er,
            )?,
            Operation::Mul => arithmetic(
                Code::VEX_Vmulpd_ymm_ymm_ymmm256,
                Code::EVEX_Vmulpd_zmm_k1z_zmm_zmmm512b64_er,
            )?,
            Operation::Div => arithmetic(
                Code::VEX_Vdivpd_ymm_ymm_ymmm256,
                Code::EVEX_Vdivpd_zmm_k1z_zmm_zmmm512b64_er,
            )?,
            Operation::And => arithmetic(
                Code::VEX_Vandpd_ymm_ymm_ymmm256,
                Code::EVEX_Vpandq_zmm_k1z_zmm_zmmm512b64,
            )?,
            Operation::Sqrt => {
                let code = self.pick(
                    Code::VEX_Vsqrtpd_ymm_ymmm256,
                    Code::EVEX_Vsqrtpd_zmm_k1z_zmmm512b64_er,
                );
                unary(code, out, source)?
            }
            Operation::AddProduct | Operation::SubProduct => {
                let [onto_sum, onto_factor] = self.multiply_adds(instruction.operation);
                match source {
                    _ if out == a => binary(onto_sum, out, b, source)?,
                    _ if out == b => binary(onto_factor, out, a, source)?,
                    Source::Register(c) if out == c => {
                        binary(onto_factor, out, a, Source::Register(b))?
                    }
                    _ => {
                        self.push(self.copy(out, Source::Register(a))?)?;
                        binary(onto_sum, out, b, source)?
                    }
                }
            }
            Operation::SelectLess | Operation::SelectEqual => {
                let predicate = if instruction.operation == Operation::SelectLess {
                    LESS
                } else {
                    EQUAL
                };
                if self.is_wide {
                    let code = Code::EVEX_Vcmppd_kr_k1_zmm_zmmm512b64_imm8_sae;
                    self.push(Native::with4(code, K4, a, b, predicate)?)?;
                    masked_blend(K4, out, no, Source::Register(yes))?
                } else {
                    let code = Code::VEX_Vcmppd_ymm_ymm_ymmm256_imm8;
                    self.push(Native::with4(code, scratch, a, b, predicate)?)?;
                    Native::with4(
                        Code::VEX_Vblendvpd_ymm_ymm_ymmm256_ymm,
                        out,
                        no,
                        yes,
                        scratch,
                    )?
                }
            }
            Operation::Blend(bit) => self.blend(bit, out, a, source)?,
            Operation::Cross(1) => self.shuffle_within_pairs(out, a, b, 0x55)?,
            Operation::Cross(2) if self.is_wide && a == b => self.permute_fours(out, a, 0x4e)?,
            Operation::Cross(2) if self.is_wide => {
                self.push(self.blend(2, scratch, b, Source::Register(a))?)?;
                self.permute_fours(out, scratch, 0x4e)?
            }
            Operation::Cross(2) => {
                Native::with4(Code::VEX_Vperm2f128_ymm_ymm_ymmm256_imm8, out, a, b, 0x21)?
            }
            Operation::Cross(_) => shuffle_pairs(out, a, b, 0x4e)?,
            Operation::Spread(1, is_set) => {
                self.shuffle_within_pairs(out, a, a, if is_set { 0xff } else { 0 })?
            }
            Operation::Spread(2, is_set) => {
                self.permute_fours(out, a, if is_set { 0xee } else { 0x44 })?
            }
            Operation::Spread(_, is_set) => {
                shuffle_pairs(out, a, a, if is_set { 0xee } else { 0x44 })?
            }
            _ if instruction.is_broadcast => {
                let code = self.pick(
                    Code::VEX_Vbroadcastsd_ymm_m64,
                    Code::EVEX_Vbroadcastsd_zmm_k1z_xmmm64,
                );
                unary(code, out, source)?
            }
            _ => self.copy(out, source)?,
        };
        self.push(last)
    }

    /// The code that overwrites the sum, and the one that overwrites the first factor.
    fn multiply_adds(&self, operation: Operation) -> [Code; 2] {
        match operation {
            Operation::AddProduct => [
                self.pick(
                    Code::VEX_Vfmadd231pd_ymm_ymm_ymmm256,
                    Code::EVEX_Vfmadd231pd_zmm_k1z_zmm_zmmm512b64_er,
                ),
                self.pick(
                    Code::VEX_Vfmadd132pd_ymm_ymm_ymmm256,
                    Code::EVEX_Vfmadd132pd_zmm_k1z_zmm_zmmm512b64_er,
                ),
            ],
            _ => [
                self.pick(
                    Code::VEX_Vfnmadd231pd_ymm_ymm_ymmm256,
                    Code::EVEX_Vfnmadd231pd_zmm_k1z_zmm_zmmm512b64_er,
                ),
                self.pick(
                    Code::VEX_Vfnmadd132pd_ymm_ymm_ymmm256,
                    Code::EVEX_Vfnmadd132pd_zmm_k1z_zmm_zmmm512b64_er,
                ),
            ],
        }
    }

    fn copy(&self, out: Named, source: Source) -> Result<Native, IcedError> {
        unary(
            self.pick(
                Code::VEX_Vmovupd_ymm_ymmm256,
                Code::EVEX_Vmovupd_zmm_k1z_zmmm512,
            ),
            out,
            source,
        )
    }

    fn blend(&self, bit: u8, out: Named, a: Named, b: Source) -> Result<Native, IcedError> {
        let (mask, lanes) = LANE_MASKS[bit.ilog2() as usize];
        let code = Code::VEX_Vblendpd_ymm_ymm_ymmm256_imm8;
        match b {
            _ if self.is_wide => masked_blend(mask, out, a, b),
            Source::Register(b) => Native::with4(code, out, a, b, lanes & 0xf),
            Source::Memory(b) => Native::with4(code, out, a, b, lanes & 0xf),
        }
    }

    /// Even lanes come from `a` and odd ones from `b`. Each bit of `odd` picks within a pair.
    fn shuffle_within_pairs(
        &self,
        out: Named,
        a: Named,
        b: Named,
        odd: u32,
    ) -> Result<Native, IcedError> {
        let code = self.pick(
            Code::VEX_Vshufpd_ymm_ymm_ymmm256_imm8,
            Code::EVEX_Vshufpd_zmm_k1z_zmm_zmmm512b64_imm8,
        );
        Native::with4(code, out, a, b, odd)
    }

    /// Each two bits of `order` pick a lane within the same four.
    fn permute_fours(&self, out: Named, a: Named, order: u32) -> Result<Native, IcedError> {
        let code = self.pick(
            Code::VEX_Vpermpd_ymm_ymmm256_imm8,
            Code::EVEX_Vpermpd_zmm_k1z_zmmm512b64_imm8,
        );
        Native::with3(code, out, a, order)
    }
}

/// Each two bits of `order` pick a pair of lanes: two of `a`, and then two of `b`.
fn shuffle_pairs(out: Named, a: Named, b: Named, order: u32) -> Result<Native, IcedError> {
    Native::with4(
        Code::EVEX_Vshuff64x2_zmm_k1z_zmm_zmmm512b64_imm8,
        out,
        a,
        b,
        order,
    )
}

fn masked_blend(mask: Named, out: Named, clear: Named, set: Source) -> Result<Native, IcedError> {
    let mut blend = binary(Code::EVEX_Vblendmpd_zmm_k1z_zmm_zmmm512b64, out, clear, set)?;
    blend.set_op_mask(mask);
    Ok(blend)
}

fn unary(code: Code, out: Named, source: Source) -> Result<Native, IcedError> {
    match source {
        Source::Register(source) => Native::with2(code, out, source),
        Source::Memory(source) => Native::with2(code, out, source),
    }
}

fn binary(code: Code, out: Named, first: Named, source: Source) -> Result<Native, IcedError> {
    match source {
        Source::Register(source) => Native::with3(code, out, first, source),
        Source::Memory(source) => Native::with3(code, out, first, source),
    }
}
