//! Runs the lines of a function in plain Rust.

use std::array::from_fn;

use crate::code::{Address, Class, Instruction, Line, Operation, Register};
use crate::target::{FRAME, Target};

/// # Safety
/// As for [`Frame::call`](crate::Frame::call), and `frame` is the function's.
pub(crate) unsafe fn interpret(lines: &[Line], target: Target, frame: *mut f64) {
    let is_fused = !target.0.is_portable();
    // SAFETY: as the caller vouches.
    unsafe {
        match target.0.width() {
            2 => Processor::<2>::new(frame, is_fused).run(lines),
            4 => Processor::<4>::new(frame, is_fused).run(lines),
            _ => Processor::<8>::new(frame, is_fused).run(lines),
        }
    }
}

/// Its vectors have `W` lanes.
struct Processor<const W: usize> {
    integers: [usize; 32],
    vectors: [[f64; W]; 32],
    is_fused: bool,
}

/// The mask spares a test of the range.
fn number(register: Register) -> usize {
    usize::from(register.1 & 31)
}

impl<const W: usize> Processor<W> {
    fn new(frame: *mut f64, is_fused: bool) -> Self {
        let mut integers = [0; 32];
        integers[number(FRAME)] = frame as usize;
        Self {
            integers,
            vectors: [[0.0; W]; 32],
            is_fused,
        }
    }

    /// # Safety
    /// As for [`interpret`].
    unsafe fn run(mut self, lines: &[Line]) {
        let mut beginnings = Vec::new();
        let mut position = 0;
        while let Some(line) = lines.get(position) {
            position += 1;
            match line {
                // SAFETY: as the caller vouches.
                Line::Do(instruction) => unsafe { self.execute(instruction) },
                Line::Begin(test) if self.are_equal(test) => position = after_loop(lines, position),
                Line::Begin(_) => beginnings.push(position),
                Line::End(test) if self.are_equal(test) => _ = beginnings.pop(),
                Line::End(_) => position = beginnings[beginnings.len() - 1],
            }
        }
    }

    fn are_equal(&self, &[a, b]: &[Register; 2]) -> bool {
        self.integers[number(a)] == self.integers[number(b)]
    }

    fn locate(&self, address: Address<Register>) -> usize {
        let index = address
            .index
            .map_or(0, |(index, shift)| self.integers[number(index)] << shift);
        let base = self.integers[number(address.base)];
        base.wrapping_add(index)
            .wrapping_add(address.offset as usize)
    }

    /// # Safety
    /// The instruction's address, if it loads or stores, is valid for that.
    #[inline(always)]
    unsafe fn execute(&mut self, instruction: &Instruction<Register>) {
        let address = instruction.address.map_or(0, |own| self.locate(own));
        let first = instruction.inputs.first().copied();
        // SAFETY: as the caller vouches. An integer has a slot of its own, of at least eight bytes.
        unsafe {
            match (instruction.out, first) {
                (None, None) => {}
                (None, Some(own @ Register(Class::Integer, _))) => {
                    (address as *mut u64).write(self.integers[number(own)] as u64);
                }
                (None, Some(own)) => (address as *mut [f64; W]).write(self.vectors[number(own)]),
                (Some(out @ Register(Class::Integer, _)), _) => {
                    let input = first.map(|own| self.integers[number(own)]);
                    self.integers[number(out)] = match (instruction.operation, input) {
                        (Operation::Locate, _) => address,
                        (Operation::LoadIndex, _) => (address as *const u32).read() as usize,
                        (_, None) => (address as *const u64).read() as usize,
                        (Operation::Scale(factor), Some(a)) => a.wrapping_mul(factor as usize),
                        (Operation::Wrap(modulus), Some(a)) => {
                            a.checked_sub(modulus as usize).unwrap_or(a)
                        }
                        (_, Some(a)) => a,
                    };
                }
                (Some(out), _) => {
                    let input = |place: usize| match instruction.inputs.get(place) {
                        Some(&own) => self.vectors[number(own)],
                        None if instruction.is_broadcast => [(address as *const f64).read(); W],
                        None => (address as *const [f64; W]).read(),
                    };
                    self.vectors[number(out)] = self.vector(instruction.operation, input);
                }
            }
        }
    }

    #[inline(always)]
    fn vector(&self, operation: Operation, input: impl Fn(usize) -> [f64; W]) -> [f64; W] {
        let a = input(0);
        let by_lane = |combine: fn(f64, f64) -> f64| {
            let b = input(1);
            from_fn(|lane| combine(a[lane], b[lane]))
        };
        let add_product = |sign: f64| {
            let [b, c] = [input(1), input(2)];
            from_fn(|lane| match self.is_fused {
                true => (sign * b[lane]).mul_add(c[lane], a[lane]),
                false => a[lane] + sign * b[lane] * c[lane],
            })
        };
        let select = |holds: fn(&f64, &f64) -> bool| {
            let [b, yes, no] = [input(1), input(2), input(3)];
            from_fn(|lane| {
                if holds(&a[lane], &b[lane]) {
                    yes[lane]
                } else {
                    no[lane]
                }
            })
        };
        let shuffle = |bit: u8, flips: u8| {
            let both = [a, input(1)];
            from_fn(|lane| both[usize::from(lane as u8 & bit != 0)][lane ^ usize::from(flips)])
        };
        match operation {
            Operation::Add => by_lane(|a, b| a + b),
            Operation::Sub => by_lane(|a, b| a - b),
            Operation::Mul => by_lane(|a, b| a * b),
            Operation::Div => by_lane(|a, b| a / b),
            Operation::And => by_lane(|a, b| f64::from_bits(a.to_bits() & b.to_bits())),
            Operation::Sqrt => a.map(f64::sqrt),
            Operation::AddProduct => add_product(1.0),
            Operation::SubProduct => add_product(-1.0),
            Operation::SelectLess => select(f64::lt),
            Operation::SelectEqual => select(f64::eq),
            Operation::Blend(bit) => shuffle(bit, 0),
            Operation::Cross(bit) => shuffle(bit, bit),
            Operation::Spread(bit, true) => from_fn(|lane| a[lane | usize::from(bit)]),
            Operation::Spread(bit, false) => from_fn(|lane| a[lane & !usize::from(bit)]),
            _ => a,
        }
    }
}

/// The position after the end of the loop whose body begins at this one.
fn after_loop(lines: &[Line], mut position: usize) -> usize {
    let mut depth = 1;
    while depth > 0 {
        depth += match lines[position] {
            Line::Do(_) => 0,
            Line::Begin(_) => 1,
            Line::End(_) => -1,
        };
        position += 1;
    }
    position
}
