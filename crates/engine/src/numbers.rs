//! The numbers of a group of runs, each with a run in every lane.

use std::cell::Cell;
use std::ops::Range;

use surestep_simd::{Aligned, Arithmetic, Isa, vectors};

use crate::builder::{Builder, Formula, Instruction, Register};
use crate::tape::Tape;

/// A number with its last few values, in neighbouring registers.
#[derive(Clone, Copy, Debug)]
pub(crate) struct DelayLine {
    newest: Register,
    pub(crate) depth: usize,
}

impl DelayLine {
    /// A spare register follows, so that the newest can be written in whole vectors from any lane.
    pub(crate) fn new(builder: &mut Builder, depth: usize) -> Self {
        let registers: Vec<Register> = (0..depth + 2).map(|_| builder.allot(0)).collect();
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
    pub(crate) starts: Vec<(u64, Register)>,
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
            aging: Vec::new(),
            results: Vec::new(),
        }
    }

    pub(crate) fn age(&mut self, line: DelayLine) {
        self.aging.extend((line.depth > 0).then_some(line));
    }
}

/// Neighbouring lanes whose runs share a path.
#[derive(Clone, Debug)]
pub(crate) struct Share {
    pub(crate) path: usize,
    pub(crate) lanes: Range<usize>,
    first_schedule: usize,
}

/// Which runs a group has.
#[derive(Clone, Debug)]
pub(crate) struct Members {
    pub(crate) shares: Vec<Share>,
    /// The path of each lane. An idle lane has that of the last run.
    pub(crate) path_of: Vec<usize>,
    pub(crate) runs: usize,
    /// The paths of all groups, which is the length of a slot on a tape.
    pub(crate) paths: usize,
    schedules: usize,
}

impl Members {
    /// Runs count through each path's schedules.
    pub(crate) fn new(runs: Range<usize>, paths: usize, schedules: usize, width: usize) -> Self {
        let share = |path: usize| {
            let own = (path * schedules).max(runs.start)..((path + 1) * schedules).min(runs.end);
            Share {
                path,
                first_schedule: own.start % schedules,
                lanes: own.start - runs.start..own.end - runs.start,
            }
        };
        let lanes = (runs.start..).take(runs.len().next_multiple_of(width));
        Self {
            shares: (runs.start / schedules..runs.end.div_ceil(schedules))
                .map(share)
                .collect(),
            path_of: lanes.map(|run| run.min(runs.end - 1) / schedules).collect(),
            runs: runs.len(),
            paths,
            schedules,
        }
    }

    /// The index of every path's row in one slot of one step.
    #[inline(always)]
    pub(crate) fn rows<'a>(&self, tape: &Tape<'a>, step: usize, slot: usize) -> &'a [u32] {
        &tape.rows[(step * tape.tables.len() + slot) * self.paths..][..self.paths]
    }
}

/// The lanes of a register that is being written.
#[derive(Clone, Copy)]
pub(crate) struct Output<'a>(&'a [Cell<f64>]);

impl Output<'_> {
    #[inline(always)]
    pub(crate) fn set(self, lane: usize, value: f64) {
        self.0[lane].set(value);
    }

    #[inline(always)]
    pub(crate) fn set_vector<S: Isa>(self, _: S, index: usize, vector: S::f64s) {
        let lanes = &self.0[index * S::WIDTH..][..S::WIDTH];
        // SAFETY: a vector is `WIDTH` numbers and aligned as they are, and cells may be written.
        unsafe { *lanes.as_ptr().cast_mut().cast() = vector };
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Numbers {
    values: Aligned,
    lanes: usize,
    /// The steps so far, which `every` and `past` go by.
    pub(crate) steps: u64,
    /// The steps after which some start has still to be noted.
    starts_until: u64,
}

impl Numbers {
    pub(crate) fn new(registers: usize, initial: &[(Register, f64)], lanes: usize) -> Self {
        let mut numbers = Self {
            values: Aligned::zeros(registers * lanes),
            lanes,
            steps: 0,
            starts_until: 0,
        };
        for &(register, value) in initial {
            numbers.get_mut(register).fill(value);
        }
        numbers
    }

    #[inline(always)]
    pub(crate) fn get(&self, register: Register) -> &[f64] {
        &self.values[register.0 * self.lanes..][..self.lanes]
    }

    #[inline(always)]
    pub(crate) fn get_mut(&mut self, register: Register) -> &mut [f64] {
        &mut self.values[register.0 * self.lanes..][..self.lanes]
    }

    /// Registers to write side by side.
    #[inline(always)]
    pub(crate) fn several<const N: usize>(&mut self, registers: [Register; N]) -> [Output<'_>; N] {
        let lanes = self.lanes;
        let all = Cell::from_mut(&mut *self.values).as_slice_of_cells();
        registers.map(|register| Output(&all[register.0 * lanes..][..lanes]))
    }

    /// Sets a number to zero where it is on its way to becoming subnormal.
    pub(crate) fn flush_negligible(&mut self, code: &NumberCode) {
        for &(_, kept) in &code.results {
            self.get_mut(kept).iter_mut().for_each(flush);
        }
    }

    /// Takes in the data of one step of a tape.
    #[inline(always)]
    pub(crate) fn begin<S: Isa>(
        &mut self,
        simd: S,
        code: &NumberCode,
        members: &Members,
        tape: &Tape<'_>,
        step: usize,
    ) {
        let lanes = self.lanes;
        if step == 0 || self.steps <= self.starts_until {
            for &(lag, register) in &code.starts {
                let started = f64::from(self.steps >= lag);
                self.get_mut(register).fill(started);
                self.starts_until = self.starts_until.max(lag);
            }
        }
        // A vector may run past a share's lanes. The next share then writes over that.
        if step == 0 || tape.sizes.stride > 0 {
            let sizes = tape.sizes.after(step).values;
            let out = &mut self.values[code.alpha.0 * lanes..];
            if members.schedules == 1 {
                vectors(&mut out[..lanes]).fill(simd.splat(sizes[0]));
            } else {
                for share in &members.shares {
                    let own = &sizes[share.first_schedule..];
                    let out = &mut out[share.lanes.start..];
                    copy(simd, own, out, share.lanes.len());
                }
            }
        }
        for (slot, register) in code.inputs.iter().enumerate() {
            let data = &tape.numbers[(step * code.inputs.len() + slot) * members.paths..];
            let out = &mut self.values[register.0 * lanes..];
            if members.schedules == 1 {
                copy(simd, &data[members.shares[0].path..], out, lanes);
            } else {
                for share in &members.shares {
                    let value = simd.splat(data[share.path]);
                    let mut at = share.lanes.start;
                    while at < share.lanes.end {
                        simd.store(out, at, value);
                        at += S::WIDTH;
                    }
                }
            }
        }
    }

    /// Ends a step: every line grows older, and takes in its result.
    #[inline(always)]
    pub(crate) fn end<S: Isa>(&mut self, simd: S, code: &NumberCode) {
        let count = self.lanes / S::WIDTH;
        let all = Cell::from_mut(vectors::<S::f64s>(&mut self.values)).as_slice_of_cells();
        for line in &code.aging {
            let own = &all[line.at(line.depth).0 * count..(line.newest.0 + 1) * count];
            for (older, newer) in own.iter().zip(&own[count..]) {
                older.set(held(simd, newer.get()));
            }
        }
        for (from, to) in &code.results {
            let from = &all[from.0 * count..][..count];
            for (to, from) in all[to.0 * count..].iter().zip(from) {
                to.set(held(simd, from.get()));
            }
        }
        self.steps += 1;
    }

    #[inline(always)]
    pub(crate) fn run<S: Isa>(&mut self, simd: S, instructions: &[Instruction]) {
        let count = self.lanes / S::WIDTH;
        let all = Cell::from_mut(vectors::<S::f64s>(&mut self.values)).as_slice_of_cells();
        let zero = simd.splat(0.0);
        macro_rules! each {
            ($out:expr, |$($operand:ident),*| $value:expr) => {{
                let out = &all[$out.0 * count..][..count];
                $(let $operand = &all[$operand.0 * count..][..count];)*
                for index in 0..count {
                    $(let $operand = $operand[index].get();)*
                    out[index].set(held(simd, $value));
                }
            }};
        }
        // Where one of two numbers is NaN, their least or largest is the other.
        macro_rules! first_if {
            ($is_first:expr, $a:expr, $b:expr) => {{
                let second_counts = simd.equal_f64s($b, $b);
                simd.select_f64s(
                    simd.or_m64s($is_first, simd.not_m64s(second_counts)),
                    $a,
                    $b,
                )
            }};
        }
        for &Instruction { formula, out } in instructions {
            match formula {
                Formula::Fused(factor, [a, b, c]) => {
                    let factor = simd.splat(factor.get());
                    each!(out, |a, b, c| simd.add_product(simd.mul(factor, b), a, c));
                }
                Formula::Quotient(a, b) => each!(out, |a, b| {
                    simd.select_f64s(simd.equal_f64s(b, zero), zero, simd.div(a, b))
                }),
                Formula::Min(a, b) => each!(out, |a, b| first_if!(simd.less_than_f64s(a, b), a, b)),
                Formula::Max(a, b) => each!(out, |a, b| first_if!(simd.less_than_f64s(b, a), a, b)),
                Formula::Abs(a) => each!(out, |a| simd.abs(a)),
                Formula::Sqrt(a) => each!(out, |a| simd.sqrt(a)),
                Formula::Normalizer(epsilon, power) => each!(out, |power| {
                    let divisor = simd.add(simd.splat(epsilon.get()), power);
                    let weight = simd.div(simd.splat(1.0), divisor);
                    let is_finite = simd.less_than_f64s(weight, simd.splat(f64::INFINITY));
                    let counts = simd.and_m64s(simd.less_than_f64s(zero, power), is_finite);
                    simd.select_f64s(counts, weight, zero)
                }),
                Formula::Every { period, lag } => {
                    let number = self.steps + 1;
                    let is_due = number > lag && (number - lag).is_multiple_of(period);
                    each!(out, || simd.splat(f64::from(is_due)));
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

/// Copies at least `len` numbers, in whole vectors.
#[inline(always)]
fn copy<S: Isa>(simd: S, from: &[f64], to: &mut [f64], len: usize) {
    let mut at = 0;
    while at < len {
        simd.store(to, at, held(simd, simd.load(from, at)));
        at += S::WIDTH;
    }
}

/// Smaller numbers are on their way to becoming subnormal, which is slow.
#[inline(always)]
pub(crate) fn flush(value: &mut f64) {
    *value = if value.abs() < 1e-150 { 0.0 } else { *value };
}
