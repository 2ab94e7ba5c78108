//! The numbers of a group of runs, each with a run in every lane.

use std::marker::PhantomData;

use surestep_simd::{Aligned, Arithmetic, Isa};

use crate::builder::{Builder, Formula, Instruction, Provenance, Register};
use crate::members::Members;
use crate::tape::Tape;

/// A number with its last few values, in neighbouring registers.
#[derive(Clone, Copy, Debug)]
pub(crate) struct DelayLine {
    newest: Register,
    pub(crate) depth: usize,
}

impl DelayLine {
    /// A spare register follows, so that the newest can be written in whole vectors from any lane.
    pub(crate) fn new(builder: &mut Builder, depth: usize, provenance: Provenance) -> Self {
        let registers: Vec<Register> = (0..depth + 2).map(|_| builder.allot(provenance)).collect();
        Self {
            newest: registers[depth],
            depth,
        }
    }

    pub(crate) fn at(self, lag: usize) -> Register {
        Register(self.newest.0 - lag)
    }
}

/// What a code does with numbers before and after its passes.
#[derive(Clone, Debug)]
pub(crate) struct NumberCode {
    alpha: Register,
    /// By slot.
    pub(crate) inputs: Vec<Register>,
    /// Each is 1 once the run has taken this many steps.
    starts: Vec<(u64, Register)>,
    last_start: u64,
    aging: Vec<DelayLine>,
    /// After the lines have aged, each first register is copied to the second.
    pub(crate) results: Vec<(Register, Register)>,
}

impl NumberCode {
    pub(crate) fn new(alpha: Register) -> Self {
        Self {
            alpha,
            inputs: Vec::new(),
            starts: Vec::new(),
            last_start: 0,
            aging: Vec::new(),
            results: Vec::new(),
        }
    }

    pub(crate) fn start(&mut self, lag: u64, register: Register) {
        self.starts.push((lag, register));
        self.last_start = self.last_start.max(lag);
    }

    pub(crate) fn age(&mut self, line: DelayLine) {
        self.aging.extend((line.depth > 0).then_some(line));
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Numbers {
    /// The registers, and a spare one.
    values: Aligned,
    lanes: usize,
    /// The steps so far, which `every` and `past` go by.
    pub(crate) steps: u64,
}

impl Numbers {
    pub(crate) fn new(registers: usize, initial: &[(Register, f64)], lanes: usize) -> Self {
        let mut numbers = Self {
            values: Aligned::zeros((registers + 1) * lanes),
            lanes,
            steps: 0,
        };
        for &(register, value) in initial {
            numbers.get_mut(register).fill(value);
        }
        numbers
    }

    pub(crate) fn get(&self, register: Register) -> &[f64] {
        &self.values[register.0 * self.lanes..][..self.lanes]
    }

    pub(crate) fn get_mut(&mut self, register: Register) -> &mut [f64] {
        &mut self.values[register.0 * self.lanes..][..self.lanes]
    }

    pub(crate) fn flush_negligible(&mut self, code: &NumberCode) {
        for &(_, kept) in &code.results {
            self.get_mut(kept).iter_mut().for_each(flush);
        }
    }

    /// The registers, for the steps of one tape.
    #[inline(always)]
    pub(crate) fn registers<S: Isa>(&mut self, simd: S) -> Registers<'_, S> {
        assert!(self.lanes > 0 && self.lanes.is_multiple_of(S::WIDTH));
        Registers {
            simd,
            count: self.values.len() / self.lanes - 1,
            base: self.values.as_mut_ptr(),
            lanes: self.lanes,
            first_step: self.steps,
            numbers: PhantomData,
        }
    }
}

/// Registers that an instruction can read and write in any combination. A slice's checks would cost
/// as much as the arithmetic, so each access has one.
#[derive(Clone, Copy)]
pub(crate) struct Registers<'a, S> {
    simd: S,
    base: *mut f64,
    count: usize,
    lanes: usize,
    first_step: u64,
    numbers: PhantomData<&'a mut Numbers>,
}

/// The lanes of one register.
#[derive(Clone, Copy)]
pub(crate) struct RegisterLanes<'a> {
    first: *mut f64,
    numbers: PhantomData<&'a mut Numbers>,
}

impl RegisterLanes<'_> {
    /// The number or the vector from this lane on.
    ///
    /// # Safety
    /// It ends within this register or the next.
    #[inline(always)]
    pub(crate) unsafe fn get<T: Copy>(self, lane: usize) -> T {
        // SAFETY: as the caller vouches, and a register has a next one.
        unsafe { self.first.add(lane).cast::<T>().read_unaligned() }
    }

    /// # Safety
    /// Likewise.
    #[inline(always)]
    pub(crate) unsafe fn set<T: Copy>(self, lane: usize, value: T) {
        // SAFETY: likewise.
        unsafe { self.first.add(lane).cast::<T>().write_unaligned(value) }
    }
}

/// Runs `body` with `at` at the start of each vector that covers `len` lanes, of which there is one at least.
macro_rules! by_vectors {
    ($at:ident < $len:expr => $body:expr) => {{
        let mut $at = 0;
        loop {
            $body;
            $at += S::WIDTH;
            if $at >= $len {
                break;
            }
        }
    }};
}

impl<'a, S: Isa> Registers<'a, S> {
    #[inline(always)]
    pub(crate) fn lanes(self) -> usize {
        self.lanes
    }

    #[inline(always)]
    pub(crate) fn of(self, register: Register) -> RegisterLanes<'a> {
        assert!(register.0 < self.count);
        RegisterLanes {
            first: self.base.wrapping_add(register.0 * self.lanes),
            numbers: PhantomData,
        }
    }

    /// Writes one value in `len` lanes from `first` on, and in any more that fill the last vector.
    #[inline(always)]
    pub(crate) fn fill(self, register: Register, first: usize, len: usize, value: f64) {
        assert!(first < self.lanes && len <= self.lanes - first);
        let out = self.of(register);
        let vector = self.simd.splat(value);
        // SAFETY: each vector starts within the register.
        by_vectors!(at < len => unsafe { out.set(first + at, held(self.simd, vector)) });
    }

    /// The same with a value for each lane.
    #[inline(always)]
    fn copy(self, register: Register, first: usize, len: usize, values: &[f64]) {
        assert!(first < self.lanes && len <= self.lanes - first);
        let out = self.of(register);
        let simd = self.simd;
        // SAFETY: each vector starts within the register.
        by_vectors!(at < len => unsafe { out.set(first + at, held(simd, simd.load(values, at))) });
    }

    /// Takes in the data of one step of a tape.
    #[inline(always)]
    pub(crate) fn begin(self, code: &NumberCode, members: &Members, tape: &Tape<'_>, step: usize) {
        let steps = self.first_step + step as u64;
        if step == 0 || steps <= code.last_start {
            for &(lag, register) in &code.starts {
                self.fill(register, 0, self.lanes, f64::from(steps >= lag));
            }
        }
        // A vector may run past one path's lanes. The next path then writes over that.
        let spread = members.spread;
        if step == 0 || tape.sizes.stride > 0 {
            let sizes = &tape.sizes.after(step).values[members.first_schedule..];
            match spread {
                1 => self.fill(code.alpha, 0, self.lanes, sizes[0]),
                _ => {
                    for path in 0..members.paths.len() {
                        self.copy(code.alpha, path * spread, spread, sizes);
                    }
                }
            }
        }
        for (slot, &register) in code.inputs.iter().enumerate() {
            let data = &tape.numbers(step, slot)[members.paths.start..];
            match spread {
                1 => self.copy(register, 0, self.lanes, data),
                _ => {
                    for (path, &value) in data[..members.paths.len()].iter().enumerate() {
                        self.fill(register, path * spread, spread, value);
                    }
                }
            }
        }
    }

    /// Ends a step: every line grows older, and takes in its result.
    #[inline(always)]
    pub(crate) fn end(self, code: &NumberCode) {
        for line in &code.aging {
            let oldest = self.of(line.at(line.depth));
            self.of(line.newest);
            // SAFETY: the registers from the oldest to the newest exist, and are neighbours.
            by_vectors!(at < line.depth * self.lanes => unsafe {
                oldest.set(at, held(self.simd, oldest.get(at + self.lanes)))
            });
        }
        for &(from, to) in &code.results {
            let [from, to] = [self.of(from), self.of(to)];
            // SAFETY: each vector lies within its register.
            by_vectors!(at < self.lanes => unsafe { to.set(at, held(self.simd, from.get(at))) });
        }
    }

    #[inline(always)]
    pub(crate) fn run(self, instructions: &[Instruction], step: usize) {
        let simd = self.simd;
        let zero = simd.splat(0.0);
        macro_rules! each {
            ($out:expr, [$($operand:ident),*] => $value:expr) => {{
                let out = self.of($out);
                $(let $operand = self.of($operand);)*
                by_vectors!(at < self.lanes => {
                    // SAFETY: each vector lies within its register.
                    $(let $operand: S::f64s = unsafe { $operand.get(at) };)*
                    let value = held(simd, $value);
                    // SAFETY: likewise.
                    unsafe { out.set(at, value) }
                })
            }};
        }
        // Where one of two numbers is NaN, their least or largest is the other.
        macro_rules! first_if {
            ($is_first:expr, $a:expr, $b:expr) => {{
                let is_nan = simd.not_m64s(simd.equal_f64s($b, $b));
                simd.select_f64s(simd.or_m64s($is_first, is_nan), $a, $b)
            }};
        }
        for instruction in instructions {
            let out = instruction.out;
            match instruction.formula {
                Formula::Product(factor, [a, b]) => {
                    let factor = simd.splat(factor.get());
                    each!(out, [a, b] => simd.mul(simd.mul(factor, b), a));
                }
                Formula::Sum(factor, [a, b]) => {
                    let factor = simd.splat(factor.get());
                    each!(out, [a, b] => simd.add_product(factor, a, b));
                }
                Formula::Fused(factor, [a, b, c]) => {
                    let factor = simd.splat(factor.get());
                    each!(out, [a, b, c] => simd.add_product(simd.mul(factor, b), a, c));
                }
                Formula::Quotient(a, b) => each!(out, [a, b] => {
                    simd.select_f64s(simd.equal_f64s(b, zero), zero, simd.div(a, b))
                }),
                Formula::Min(a, b) => {
                    each!(out, [a, b] => first_if!(simd.less_than_f64s(a, b), a, b))
                }
                Formula::Max(a, b) => {
                    each!(out, [a, b] => first_if!(simd.less_than_f64s(b, a), a, b))
                }
                Formula::Abs(a) => each!(out, [a] => simd.abs(a)),
                Formula::Sqrt(a) => each!(out, [a] => simd.sqrt(a)),
                Formula::Normalizer(epsilon, power) => each!(out, [power] => {
                    let divisor = simd.add(simd.splat(epsilon.get()), power);
                    let weight = simd.div(simd.splat(1.0), divisor);
                    let is_finite = simd.less_than_f64s(weight, simd.splat(f64::INFINITY));
                    let counts = simd.and_m64s(simd.less_than_f64s(zero, power), is_finite);
                    simd.select_f64s(counts, weight, zero)
                }),
                Formula::Every { period, lag } => {
                    let number = self.first_step + step as u64 + 1;
                    let is_due = number > lag && (number - lag).is_multiple_of(period);
                    self.fill(out, 0, self.lanes, f64::from(is_due));
                }
            }
        }
    }
}

/// Keeps a short loop over vectors from becoming a call to copy memory.
#[inline(always)]
pub(crate) fn held<S: Isa>(simd: S, vector: S::f64s) -> S::f64s {
    simd.finish(vector);
    vector
}

/// Smaller numbers are on their way to becoming subnormal, which is slow.
#[inline(always)]
pub(crate) fn flush(value: &mut f64) {
    *value = if value.abs() < 1e-150 { 0.0 } else { *value };
}
