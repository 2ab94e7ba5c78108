//! Machine code for NEON.

use dynasmrt::aarch64::Aarch64Relocation;
use dynasmrt::{DynasmApi, DynasmLabelApi, VecAssembler, dynasm};

use crate::code::{Address, Class, Instruction, Line, Operation, Register};
use crate::target::{FRAME, Target};

type Assembler = VecAssembler<Aarch64Relocation>;

/// For constants and addresses that an instruction cannot hold. No value is ever in it.
const TEMPORARY: u8 = 16;

/// An immediate operand is below this.
const IMMEDIATES: u32 = 1 << 12;

macro_rules! assemble {
    ($code:ident $($line:tt)*) => { dynasm!($code ; .arch aarch64 $($line)*) };
}

/// # Safety
/// As for [`Frame::call`](crate::Frame::call). The code is executable and comes from [`encode`], and
/// `frame` is its function's.
#[inline]
pub(crate) unsafe fn call(code: &[u8], frame: *mut f64) {
    dynasmrt::cache_control::prepare_for_execution(code);
    // SAFETY: as the caller vouches, and the code keeps this calling convention.
    unsafe { std::mem::transmute::<*const u8, extern "C" fn(*mut f64)>(code.as_ptr())(frame) }
}

pub(crate) fn encode(lines: &[Line], target: Target) -> Vec<u8> {
    let mut code = Assembler::new(0);
    assemble!(code
        ; stp d8, d9, [sp, -64]!
        ; stp d10, d11, [sp, 16]
        ; stp d12, d13, [sp, 32]
        ; stp d14, d15, [sp, 48]
        ; mov X(FRAME.1), x0
    );
    let mut labels = Vec::new();
    for line in lines {
        // A conditional branch reaches only 1 MiB, so it skips a plain one.
        match *line {
            Line::Do(ref instruction) => write_instruction(&mut code, instruction, target),
            Line::Begin([a, b]) => {
                let [turn, exit] = [(); 2].map(|()| code.new_dynamic_label());
                assemble!(code ; cmp X(a.1), X(b.1) ; b.ne =>turn ; b =>exit ; =>turn);
                labels.push([turn, exit]);
            }
            Line::End([a, b]) => {
                let [turn, exit] = labels.pop().expect("a loop has begun");
                assemble!(code ; cmp X(a.1), X(b.1) ; b.eq =>exit ; b =>turn ; =>exit);
            }
        }
    }
    assemble!(code
        ; ldp d14, d15, [sp, 48]
        ; ldp d12, d13, [sp, 32]
        ; ldp d10, d11, [sp, 16]
        ; ldp d8, d9, [sp], 64
        ; ret
    );
    code.finalize().expect("every label is set")
}

fn write_instruction(code: &mut Assembler, instruction: &Instruction<Register>, target: Target) {
    if let Some(address) = instruction.address {
        return write_access(code, instruction, address);
    }
    let input = |place: usize| instruction.inputs.get(place).map_or(0, |own| own.1);
    let [a, b, c, d] = [0, 1, 2, 3].map(input);
    let Register(class, out) = instruction.out.unwrap_or(FRAME);
    let scratch = target.scratch(Class::Vector).1;
    match instruction.operation {
        Operation::Scale(factor) => {
            write_constant(code, factor);
            assemble!(code ; mul X(out), X(a), X(TEMPORARY));
        }
        Operation::Wrap(modulus) => {
            write_constant(code, modulus);
            assemble!(code ; subs X(TEMPORARY), X(a), X(TEMPORARY) ; csel X(out), X(TEMPORARY), X(a), hs);
        }
        Operation::Add => assemble!(code ; fadd V(out).D2, V(a).D2, V(b).D2),
        Operation::Sub => assemble!(code ; fsub V(out).D2, V(a).D2, V(b).D2),
        Operation::Mul => assemble!(code ; fmul V(out).D2, V(a).D2, V(b).D2),
        Operation::Div => assemble!(code ; fdiv V(out).D2, V(a).D2, V(b).D2),
        Operation::And => assemble!(code ; and V(out).B16, V(a).B16, V(b).B16),
        Operation::Sqrt => assemble!(code ; fsqrt V(out).D2, V(a).D2),
        Operation::AddProduct | Operation::SubProduct => {
            let sum = if out != a && (out == b || out == c) {
                scratch
            } else {
                out
            };
            write_copy(code, sum, a);
            match instruction.operation {
                Operation::AddProduct => assemble!(code ; fmla V(sum).D2, V(b).D2, V(c).D2),
                _ => assemble!(code ; fmls V(sum).D2, V(b).D2, V(c).D2),
            }
            write_copy(code, out, sum);
        }
        Operation::SelectLess | Operation::SelectEqual => {
            match instruction.operation {
                Operation::SelectLess => assemble!(code ; fcmgt V(scratch).D2, V(b).D2, V(a).D2),
                _ => assemble!(code ; fcmeq V(scratch).D2, V(a).D2, V(b).D2),
            }
            assemble!(code ; bsl V(scratch).B16, V(c).B16, V(d).B16);
            write_copy(code, out, scratch);
        }
        Operation::Blend(_) if out == b => assemble!(code ; mov V(out).D[0], V(a).D[0]),
        Operation::Blend(_) => {
            write_copy(code, out, a);
            assemble!(code ; mov V(out).D[1], V(b).D[1]);
        }
        Operation::Cross(_) => assemble!(code ; ext V(out).B16, V(a).B16, V(b).B16, 8),
        Operation::Spread(_, false) => assemble!(code ; dup V(out).D2, V(a).D[0]),
        Operation::Spread(_, true) => assemble!(code ; dup V(out).D2, V(a).D[1]),
        _ if class == Class::Integer => assemble!(code ; mov X(out), X(a)),
        _ => write_copy(code, out, a),
    }
}

/// Only a `Locate` has an index here.
fn write_access(
    code: &mut Assembler,
    instruction: &Instruction<Register>,
    address: Address<Register>,
) {
    let Register(class, own) = instruction
        .out
        .or(instruction.inputs.first().copied())
        .unwrap_or(FRAME);
    let base = address.base.1;
    let offset = address.offset as u32;
    // The bytes of the access, in units of which the instruction holds an offset.
    let size = match (instruction.operation, class) {
        (Operation::Locate, _) => {
            let Some((index, shift)) = address.index else {
                return write_sum(code, own, base, offset);
            };
            assemble!(code ; add X(own), X(base), X(index.1), lsl u32::from(shift));
            return write_sum(code, own, own, offset);
        }
        _ if instruction.is_broadcast => 0,
        (Operation::LoadIndex, _) => 4,
        (_, Class::Integer) => 8,
        (_, Class::Vector) => 16,
    };
    let (base, offset) = if offset.is_multiple_of(size) && offset <= size * (IMMEDIATES - 1) {
        (base, offset)
    } else {
        write_sum(code, TEMPORARY, base, offset);
        (TEMPORARY, 0)
    };
    match (instruction.operation, class) {
        // The assembler has no form of `prfm pldl1keep` with a plain offset.
        (Operation::Prefetch, _) => {
            code.push_u32(0xf980_0000 | (offset / 8) << 10 | u32::from(base) << 5)
        }
        (Operation::LoadIndex, _) => assemble!(code ; ldr W(own), [XSP(base), offset]),
        (Operation::Store, Class::Integer) => assemble!(code ; str X(own), [XSP(base), offset]),
        (Operation::Store, Class::Vector) => assemble!(code ; str Q(own), [XSP(base), offset]),
        (_, Class::Integer) => assemble!(code ; ldr X(own), [XSP(base), offset]),
        _ if instruction.is_broadcast => assemble!(code ; ld1r {V(own).D2 * 1}, [XSP(base)]),
        _ => assemble!(code ; ldr Q(own), [XSP(base), offset]),
    }
}

fn write_copy(code: &mut Assembler, out: u8, vector: u8) {
    if out != vector {
        assemble!(code ; mov V(out).B16, V(vector).B16);
    }
}

fn write_constant(code: &mut Assembler, value: u32) {
    assemble!(code ; movz X(TEMPORARY), value & 0xffff);
    if value > 0xffff {
        assemble!(code ; movk X(TEMPORARY), value >> 16, lsl 16);
    }
}

fn write_sum(code: &mut Assembler, out: u8, base: u8, offset: u32) {
    if offset >= IMMEDIATES {
        write_constant(code, offset);
        assemble!(code ; add X(out), X(base), X(TEMPORARY));
    } else if offset > 0 || out != base {
        assemble!(code ; add XSP(out), XSP(base), offset);
    }
}
