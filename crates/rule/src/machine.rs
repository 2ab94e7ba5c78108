//! Runs a normal form.

use std::array::from_fn;
use std::sync::Arc;

use crate::code::{Code, Instruction};
use crate::{Input, Line, Operation, Program, Variable};

/// The terms of a combination that one pass over the coordinates adds.
const TERMS_PER_PASS: usize = 3;

/// `L` runs of a [`Program`] side by side. Each number is an array with one entry, or lane, for each.
///
/// Write the data of a step through [`line_mut`](Self::line_mut), then [`evaluate`](Self::evaluate)
/// and [`commit`](Self::commit). Everything starts at zero.
///
/// # Panics
/// Like slices, its methods panic on a line or a lag that the program does not have.
#[derive(Clone, Debug)]
pub struct Machine<const L: usize> {
    code: Arc<Code>,
    held: Arc<[bool]>,
    numbers: Vec<[f64; L]>,
    vectors: Vec<Vec<[f64; L]>>,
    forcing: [f64; L],
    steps: u64,
}

impl<const L: usize> Machine<L> {
    /// Runs before their first step.
    pub fn new(program: &Program) -> Self {
        let held = vec![false; program.variables().len()];
        Self::with_code(program.dimension(), program.code.clone(), held)
    }

    /// Runs in which the variables that `is_held` picks never move. The [`result`](Self::result) of
    /// such a variable is what the step would have added to it.
    pub fn holding(program: &Program, is_held: impl Fn(&Variable) -> bool) -> Self {
        let held: Vec<bool> = program.variables().iter().map(is_held).collect();
        Self::with_code(program.dimension(), program.code_holding(&held), held)
    }

    pub(crate) fn with_code(dimension: usize, code: Arc<Code>, held: Vec<bool>) -> Self {
        let mut numbers = vec![[0.0; L]; code.numbers];
        for &(register, value) in &code.constants {
            numbers[register] = [value; L];
        }
        Self {
            numbers,
            vectors: vec![vec![[0.0; L]; dimension]; code.vectors],
            held: held.into(),
            forcing: [1.0; L],
            steps: 0,
            code,
        }
    }

    /// Multiplies whatever a step adds to the learned variables that does not depend on them. It is
    /// 1 at first. With 0 a step is linear, and moves the difference between two runs.
    pub fn set_forcing(&mut self, forcing: [f64; L]) {
        self.forcing = forcing;
    }

    /// The steps so far, which `every` and `past` go by.
    pub fn steps(&self) -> u64 {
        self.steps
    }

    /// Sets the steps so far.
    pub fn set_steps(&mut self, steps: u64) {
        self.steps = steps;
    }

    /// The coordinates of a line's value of `lag` steps ago. A number has one.
    #[inline(always)]
    pub fn line(&self, line: impl Into<Line>, lag: usize) -> &[[f64; L]] {
        let registers = &self.code.lines[line.into().index()];
        match registers.is_vector {
            true => &self.vectors[registers.range.clone()][lag],
            false => std::slice::from_ref(&self.numbers[registers.range.clone()][lag]),
        }
    }

    /// [`line`](Self::line), to write. Before a step, an input's newest value is stale.
    #[inline(always)]
    pub fn line_mut(&mut self, line: impl Into<Line>, lag: usize) -> &mut [[f64; L]] {
        let registers = &self.code.lines[line.into().index()];
        match registers.is_vector {
            true => &mut self.vectors[registers.range.clone()][lag],
            false => std::slice::from_mut(&mut self.numbers[registers.range.clone()][lag]),
        }
    }

    /// The next value of the variable with this index, between `evaluate` and `commit`.
    #[inline(always)]
    pub fn result(&self, variable: usize) -> &[[f64; L]] {
        let register = self.code.results[variable];
        match self.code.lines[Line::Kept(variable).index()].is_vector {
            true => &self.vectors[register],
            false => std::slice::from_ref(&self.numbers[register]),
        }
    }

    /// The real and the imaginary part of a filter's output error in the step last evaluated.
    #[inline(always)]
    pub fn error(&self) -> [[f64; L]; 2] {
        let [real, imaginary] = self.code.error;
        [self.numbers[real], self.numbers[imaginary]]
    }

    /// Computes a step, and changes no variable yet.
    #[inline(always)]
    pub fn evaluate(&mut self) {
        let numbers = &mut self.numbers[..];
        let vectors = &mut self.vectors[..];
        let forcing = self.forcing;
        let number = self.steps + 1;
        for instruction in &self.code.instructions {
            let Instruction { forced, out, .. } = *instruction;
            match instruction.operation {
                Operation::Started { lag } => numbers[out] = [f64::from(number > lag as u64); L],
                Operation::Every { period, lag } => {
                    let lag = lag as u64;
                    let is_due = number > lag && (number - lag).is_multiple_of(period);
                    numbers[out] = [f64::from(is_due); L];
                }
                Operation::Sum {
                    constant,
                    ref terms,
                } => {
                    let (free, rest) = terms.split_at(forced.unwrap_or(0));
                    let mut sum = add_numbers([constant; L], free, numbers);
                    if forced.is_some() {
                        sum = product(sum, forcing);
                    }
                    numbers[out] = add_numbers(sum, rest, numbers);
                }
                Operation::Product(a, b) => numbers[out] = product(numbers[a], numbers[b]),
                Operation::Dot(u, v) => numbers[out] = dot(&vectors[u], &vectors[v]),
                Operation::Combination(ref terms) => {
                    // An instruction's register comes after those that it reads.
                    let (operands, later) = vectors.split_at_mut(out);
                    let terms = Terms {
                        terms,
                        forced: forced.unwrap_or(0),
                        forcing,
                        numbers,
                        vectors: operands,
                    };
                    terms.combine(&mut later[0]);
                }
                Operation::Scaled(ref list, v) => {
                    let (operands, later) = vectors.split_at_mut(out);
                    for ((out, &entry), &factor) in later[0].iter_mut().zip(&operands[v]).zip(list)
                    {
                        *out = product(entry, [factor; L]);
                    }
                }
                Operation::Turned(v) => {
                    let (operands, later) = vectors.split_at_mut(out);
                    let pairs = later[0].chunks_exact_mut(2);
                    for (out, parts) in pairs.zip(operands[v].chunks_exact(2)) {
                        out[0] = product(parts[1], [-1.0; L]);
                        out[1] = parts[0];
                    }
                }
                ref function => numbers[out] = from_fn(|lane| function.apply(|a| numbers[a][lane])),
            }
        }
    }

    /// Ends the step that was evaluated: results become the variables, and every line grows older.
    #[inline(always)]
    pub fn commit(&mut self) {
        let (inputs, kept) = self.code.lines.split_at(Line::THETA.index());
        for line in inputs.iter().filter(|line| line.range.len() > 1) {
            match line.is_vector {
                true => self.vectors[line.range.clone()].rotate_right(1),
                false => self.numbers[line.range.clone()].rotate_right(1),
            }
        }
        for ((line, &result), &is_held) in kept.iter().zip(&self.code.results).zip(&*self.held) {
            match line.is_vector {
                _ if is_held => {}
                true => take_in(&mut self.vectors, &line.range, result),
                false => take_in(&mut self.numbers, &line.range, result),
            }
        }
        self.steps += 1;
    }
}

impl Machine<1> {
    /// Writes the newest value of a line.
    pub(crate) fn write(&mut self, line: impl Into<Line>, values: &[f64]) {
        let entries = self.line_mut(line, 0).as_flattened_mut();
        entries.copy_from_slice(values);
    }

    /// Takes a step on these numbers, and on the features that have been written.
    pub(crate) fn take_step(&mut self, reward: [f64; 2], rho: f64, alpha: f64, continues: f64) {
        self.write(Input::Reward, &reward[..1]);
        self.write(Input::ImaginaryReward, &reward[1..]);
        self.write(Input::Rho, &[rho]);
        self.write(Input::Alpha, &[alpha]);
        self.write(Input::Continues, &[continues]);
        self.evaluate();
        self.commit();
    }
}

#[inline(always)]
fn take_in<T>(registers: &mut [T], line: &std::ops::Range<usize>, result: usize) {
    if line.len() > 1 {
        registers[line.clone()].rotate_right(1);
    }
    registers.swap(line.start, result);
}

#[inline(always)]
fn add_numbers<const L: usize>(
    mut sum: [f64; L],
    terms: &[(f64, usize)],
    numbers: &[[f64; L]],
) -> [f64; L] {
    for &(factor, register) in terms {
        sum = add_product(sum, [factor; L], numbers[register]);
    }
    sum
}

/// Two sums take turns, so that an addition need not wait for the last.
#[inline(always)]
fn dot<const L: usize>(u: &[[f64; L]], v: &[[f64; L]]) -> [f64; L] {
    let (u_pairs, u_rest) = u.as_chunks::<2>();
    let (v_pairs, v_rest) = v.as_chunks::<2>();
    let mut even = [0.0; L];
    let mut odd = [0.0; L];
    for (u, v) in u_pairs.iter().zip(v_pairs) {
        even = add_product(even, u[0], v[0]);
        odd = add_product(odd, u[1], v[1]);
    }
    if let ([u], [v]) = (u_rest, v_rest) {
        even = add_product(even, *u, *v);
    }
    add_product(even, odd, [1.0; L])
}

/// The terms of a combination, with the registers that they name.
struct Terms<'a, const L: usize> {
    terms: &'a [(usize, usize)],
    forced: usize,
    forcing: [f64; L],
    numbers: &'a [[f64; L]],
    vectors: &'a [Vec<[f64; L]>],
}

impl<const L: usize> Terms<'_, L> {
    #[inline(always)]
    fn combine(&self, out: &mut [[f64; L]]) {
        match self.terms.len() {
            0 => out.fill([0.0; L]),
            1 => self.pass::<1, false>(0, out),
            2 => self.pass::<2, false>(0, out),
            _ => self.pass::<TERMS_PER_PASS, false>(0, out),
        }
        let mut done = TERMS_PER_PASS;
        while done < self.terms.len() {
            match self.terms.len() - done {
                1 => self.pass::<1, true>(done, out),
                2 => self.pass::<2, true>(done, out),
                _ => self.pass::<TERMS_PER_PASS, true>(done, out),
            }
            done += TERMS_PER_PASS;
        }
    }

    /// Writes the sum of `N` terms from `first` on, or adds it.
    #[inline(always)]
    fn pass<const N: usize, const ADDS: bool>(&self, first: usize, out: &mut [[f64; L]]) {
        let mut factors = [[0.0; L]; N];
        let mut vectors: [&[[f64; L]]; N] = [&[]; N];
        for k in 0..N {
            let (number, vector) = self.terms[first + k];
            factors[k] = match first + k < self.forced {
                true => product(self.numbers[number], self.forcing),
                false => self.numbers[number],
            };
            vectors[k] = &self.vectors[vector][..out.len()];
        }
        for (i, out) in out.iter_mut().enumerate() {
            let mut sum = match ADDS {
                true => add_product(*out, factors[0], vectors[0][i]),
                false => product(factors[0], vectors[0][i]),
            };
            for k in 1..N {
                sum = add_product(sum, factors[k], vectors[k][i]);
            }
            *out = sum;
        }
    }
}

#[inline(always)]
fn product<const L: usize>(mut a: [f64; L], b: [f64; L]) -> [f64; L] {
    for lane in 0..L {
        a[lane] *= b[lane];
    }
    a
}

#[inline(always)]
fn add_product<const L: usize>(mut sum: [f64; L], a: [f64; L], b: [f64; L]) -> [f64; L] {
    for lane in 0..L {
        sum[lane] += a[lane] * b[lane];
    }
    sum
}
