//! Operations on vectors of two, which every x86-64 processor has.
//!
//! An instruction overwrites its first operand, and reads memory only where that is aligned. So the last
//! operand goes through the scratch register.

use iced_x86::{Code, IcedError, Instruction as Native, Register as Named};

use super::{Source, Writer, unary};
use crate::code::{Class, Instruction, Operation, Register};

// The predicates of a comparison. Both are false where either number is NaN.
const EQUAL: u32 = 0;
const LESS: u32 = 1;

const COPY: Code = Code::Movupd_xmm_xmmm128;
const XOR: Code = Code::Xorpd_xmm_xmmm128;

impl Writer {
    pub(super) fn sse2(
        &mut self,
        instruction: &Instruction<Register>,
        out: Named,
        [a, b, yes, no]: [Named; 4],
        source: Source,
    ) -> Result<(), IcedError> {
        let scratch = self.named(self.target.scratch(Class::Vector));
        let combine = |code: Code| Native::with2(code, out, scratch);
        // The first bit picks a lane of `a`, and the second one of the last operand.
        let shuffle =
            |lanes: u32| Native::with3(Code::Shufpd_xmm_xmmm128_imm8, out, scratch, lanes);
        let last = match instruction.operation {
            Operation::Add | Operation::AddProduct => combine(Code::Addpd_xmm_xmmm128)?,
            Operation::Sub | Operation::SubProduct => combine(Code::Subpd_xmm_xmmm128)?,
            Operation::Mul => combine(Code::Mulpd_xmm_xmmm128)?,
            Operation::Div => combine(Code::Divpd_xmm_xmmm128)?,
            Operation::And => combine(Code::Andpd_xmm_xmmm128)?,
            Operation::Sqrt => combine(Code::Sqrtpd_xmm_xmmm128)?,
            Operation::Blend(_) => shuffle(0b10)?,
            Operation::Cross(_) => shuffle(0b01)?,
            Operation::Spread(_, is_set) => shuffle(if is_set { 0b11 } else { 0 })?,
            Operation::SelectLess => return self.select(LESS, out, [a, b, yes, no]),
            Operation::SelectEqual => return self.select(EQUAL, out, [a, b, yes, no]),
            _ if instruction.is_broadcast => {
                self.push(unary(Code::Movsd_xmm_xmmm64, out, source)?)?;
                return self.push(Native::with2(Code::Unpcklpd_xmm_xmmm128, out, out)?);
            }
            _ => return self.push(unary(COPY, out, source)?),
        };
        self.push(unary(COPY, scratch, source)?)?;
        if matches!(
            instruction.operation,
            Operation::AddProduct | Operation::SubProduct
        ) {
            self.push(Native::with2(Code::Mulpd_xmm_xmmm128, scratch, b)?)?;
        }
        if out != a && instruction.operation != Operation::Sqrt {
            self.push(Native::with2(COPY, out, a)?)?;
        }
        self.push(last)
    }

    /// `no ^ (mask & (yes ^ no))`. For want of a register, `yes` holds the difference for a moment.
    fn select(
        &mut self,
        predicate: u32,
        out: Named,
        [a, b, yes, no]: [Named; 4],
    ) -> Result<(), IcedError> {
        if yes == no {
            return self.push(Native::with2(COPY, out, yes)?);
        }
        let mask = self.named(self.target.scratch(Class::Vector));
        self.push(Native::with2(COPY, mask, a)?)?;
        self.push(Native::with3(
            Code::Cmppd_xmm_xmmm128_imm8,
            mask,
            b,
            predicate,
        )?)?;
        for (code, to, from) in [
            (XOR, yes, no),
            (Code::Andpd_xmm_xmmm128, mask, yes),
            (XOR, yes, no),
            (XOR, mask, no),
            (COPY, out, mask),
        ] {
            self.push(Native::with2(code, to, from)?)?;
        }
        Ok(())
    }
}
