//! Operations on vectors of four with AVX2, and of eight with AVX-512.

use iced_x86::Register::{EAX, K1, K2, K3, K4};
use iced_x86::{Code, IcedError, Instruction as Native, Register as Named};

use super::{Source, Writer, unary};
use crate::code::{Class, Instruction, Operation, Register};

/// With AVX-512, these hold the lanes whose index has the bit 1, 2 or 4.
const LANE_MASKS: [(Named, u32); 3] = [(K1, 0xaa), (K2, 0xcc), (K3, 0xf0)];

// The predicates of a comparison. Both are false where either number is NaN.
const EQUAL: u32 = 0x00;
const LESS: u32 = 0x11;

impl Writer {
    pub(super) fn set_lane_masks(&mut self) -> Result<(), IcedError> {
        for (mask, lanes) in LANE_MASKS {
            self.push(Native::with2(Code::Mov_r32_imm32, EAX, lanes)?)?;
            self.push(Native::with2(Code::VEX_Kmovw_kr_r32, mask, EAX)?)?;
        }
        Ok(())
    }

    /// The code for AVX2 or that for AVX-512.
    fn pick(&self, narrow: Code, wide: Code) -> Code {
        if self.is_wide { wide } else { narrow }
    }

    pub(super) fn avx(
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

fn binary(code: Code, out: Named, first: Named, source: Source) -> Result<Native, IcedError> {
    match source {
        Source::Register(source) => Native::with3(code, out, first, source),
        Source::Memory(source) => Native::with3(code, out, first, source),
    }
}
