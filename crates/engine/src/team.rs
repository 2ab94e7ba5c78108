//! Writes the code for numbers. A *team* is the runs whose numbers share vectors: a few paths under
//! one schedule, or one path under one or two *blocks* of schedules.

use std::collections::BTreeMap;
use std::ops::Range;

use surestep_jit::{Address, Builder, Value};

use crate::algebra::{Algebra, Formula, ONE, Register, ZERO};
use crate::arguments::{Arguments, Clock, index_on};
use crate::catalogue::Packed;
use crate::joiner::Joiner;

/// Added to a number below 2^51 in size, it rounds that to a whole one.
const ROUNDER: f64 = (3u64 << 51) as f64;

/// What a team has worked out at one step.
#[derive(Clone, Debug)]
pub(crate) struct Moment {
    pub(crate) clock: Clock,
    /// By register and by block.
    pub(crate) numbers: BTreeMap<(Register, usize), Value>,
    /// By lag and by path, the index of the record.
    records: BTreeMap<(usize, usize), Value>,
    /// By slot and by path, where the row starts in its table.
    pub(crate) rows: BTreeMap<(usize, usize), Value>,
}

impl Moment {
    pub(crate) fn new(clock: Clock) -> Self {
        Self {
            clock,
            numbers: BTreeMap::new(),
            records: BTreeMap::new(),
            rows: BTreeMap::new(),
        }
    }
}

pub(crate) struct Team<'a> {
    pub(crate) algebra: &'a Algebra,
    pub(crate) arguments: &'a Arguments,
    /// Among those of the call.
    pub(crate) paths: Range<usize>,
    /// Whether the lanes are schedules, and not paths.
    pub(crate) is_across: bool,
    /// Where its numbers begin in the memory.
    pub(crate) first: usize,
    /// By index and by block, once they have been [loaded](Self::load_carried).
    pub(crate) carried: BTreeMap<(usize, usize), Value>,
}

impl Team<'_> {
    /// The blocks that have a value of their own for this register.
    pub(crate) fn blocks(&self, register: Register) -> Range<usize> {
        match self.algebra.provenance(register).is_per_run {
            true => 0..self.arguments.variant.blocks,
            false => 0..1,
        }
    }

    /// The address of a vector in a block's memory.
    fn address(&self, code: &Builder, block: usize, vector: usize) -> Address {
        let vectors = block * self.algebra.memory_len() + vector;
        self.arguments
            .number_at(self.first + vectors * code.width())
    }

    pub(crate) fn load_carried(&mut self, code: &mut Builder) {
        for (index, carried) in self.algebra.carried.iter().enumerate() {
            for block in self.blocks(carried.present) {
                let address = self.address(code, block, index);
                self.carried.insert((index, block), code.load(address));
            }
        }
    }

    pub(crate) fn store_carried(&self, code: &mut Builder) {
        for (&(index, block), &value) in &self.carried {
            code.store(self.address(code, block, index), value);
        }
    }

    /// Hands a step's numbers on to the next.
    pub(crate) fn keep_numbers(&mut self, code: &mut Builder, moment: &mut Moment) {
        for (line, own) in self.algebra.lines.iter().enumerate() {
            for block in self.blocks(own.newest) {
                let value = self.number(code, moment, own.newest, block);
                for lag in [0, own.depth + 1] {
                    let address = self.in_line(code, moment, line, lag, block);
                    code.store(address, value);
                }
            }
        }
        let mut nexts = self.carried.clone();
        for (&(index, block), next) in &mut nexts {
            *next = self.number(code, moment, self.algebra.carried[index].next, block);
        }
        self.carried = nexts;
    }

    fn in_line(
        &self,
        code: &Builder,
        moment: &Moment,
        line: usize,
        lag: usize,
        block: usize,
    ) -> Address {
        let len = self.algebra.lines[line].depth + 1;
        let shift = (code.width() * size_of::<f64>()).ilog2() as u8;
        let first = self.address(code, block, self.algebra.line_start(line) + len - lag);
        first.indexed(moment.clock.positions[&len], shift)
    }

    /// The address of a path's record of `lag` steps ago.
    pub(crate) fn record(
        &self,
        code: &mut Builder,
        moment: &mut Moment,
        lag: usize,
        path: usize,
    ) -> Address {
        let index = || index_on(code, self.arguments.tracks[&lag], moment.clock.cursor, path);
        let index = *moment.records.entry((lag, path)).or_insert_with(index);
        self.arguments.records.indexed(index, Packed::SHIFT)
    }

    /// One number for each path, each from its own address.
    pub(crate) fn gather(
        &self,
        code: &mut Builder,
        mut address: impl FnMut(&mut Builder, usize) -> Address,
    ) -> Value {
        let mut joiner = Joiner::default();
        for path in self.paths.clone() {
            let address = address(code, path);
            let number = code.broadcast(address);
            joiner.push(code, number);
        }
        joiner.finish(code)
    }

    /// One path's lane of a number, in every lane.
    pub(crate) fn spread(&self, code: &mut Builder, mut number: Value, path: usize) -> Value {
        if code.is_given(number) {
            return number;
        }
        let bits = self.paths.len().next_power_of_two().ilog2();
        for bit in (0..bits).rev().map(|place| 1 << place) {
            number = code.spread(bit, (path - self.paths.start) & bit != 0, number);
        }
        number
    }

    /// A register's value, which is computed if it is not known yet. Those that the layout supplies must be.
    pub(crate) fn number(
        &self,
        code: &mut Builder,
        moment: &mut Moment,
        register: Register,
        block: usize,
    ) -> Value {
        let key = |own: Register| (own, block.min(self.blocks(own).end - 1));
        // A long filter is a long chain of sums, too deep for recursion.
        let mut waiting = vec![register];
        while let Some(&top) = waiting.last() {
            let formula = self.algebra.formulas[top.0];
            let is_missing = |own: &Register| !moment.numbers.contains_key(&key(*own));
            if !is_missing(&top) {
                waiting.pop();
            } else if let Some(missing) = formula.operands().into_iter().rfind(is_missing) {
                waiting.push(missing);
            } else {
                let known = |own: Register| moment.numbers[&key(own)];
                let operands: Vec<Value> = formula.operands().into_iter().map(known).collect();
                let value = self.evaluate(code, moment, formula, &operands, key(top).1);
                moment.numbers.insert(key(top), value);
            }
        }
        moment.numbers[&key(register)]
    }

    fn evaluate(
        &self,
        code: &mut Builder,
        moment: &mut Moment,
        formula: Formula,
        operands: &[Value],
        block: usize,
    ) -> Value {
        let [zero, one] = [ZERO, ONE].map(|own| code.splat(own.0 as f64));
        let Clock { sizes, done, .. } = moment.clock;
        let [a, b, c, d] = [0, 1, 2, 3].map(|place| operands.get(place).copied().unwrap_or(zero));
        // Where one of two numbers is NaN, their least or largest is the other.
        let first_unless = |code: &mut Builder, [less, more]: [Value; 2]| {
            let other = code.select_equal(a, a, a, b);
            code.select_less(less, more, b, other)
        };
        match formula {
            Formula::Constant(value) => code.splat(value.get()),
            Formula::Datum(input, lag) => self.gather(code, |code, path| {
                self.record(code, moment, lag, path)
                    .plus(Packed::offset(input))
            }),
            Formula::StepSize if self.is_across => {
                code.load(sizes.plus(block * code.width() * size_of::<f64>()))
            }
            Formula::StepSize => code.broadcast(sizes.into()),
            Formula::Started(_) if !self.arguments.variant.is_early => one,
            Formula::Started(lag) => {
                let lag = code.splat(lag as f64);
                code.select_less(done, lag, zero, one)
            }
            Formula::Every { period, lag } => {
                let [period, shift, rounder] =
                    [period as f64, 1.0 - lag as f64, ROUNDER].map(|own| code.splat(own));
                let number = code.add(done, shift);
                let ratio = code.div(number, period);
                let ratio = code.add(ratio, rounder);
                let ratio = code.sub(ratio, rounder);
                let multiple = code.mul(ratio, period);
                let is_multiple = code.select_equal(multiple, number, one, zero);
                code.select_less(zero, number, is_multiple, zero)
            }
            Formula::Carried(index) => self.carried[&(index, block)],
            Formula::Past(line, lag) => code.load(self.in_line(code, moment, line, lag, block)),
            Formula::Supplied(_) => {
                unreachable!("a layout supplies its inner products before they are read")
            }
            Formula::Fused(factor, _) => {
                add_term(code, (c != zero).then_some(c), factor.get(), [a, b])
            }
            Formula::Quotient(..) => {
                let quotient = code.div(a, b);
                code.select_equal(b, zero, zero, quotient)
            }
            Formula::Min(..) => first_unless(code, [b, a]),
            Formula::Max(..) => first_unless(code, [a, b]),
            Formula::IfLess(_) => code.select_less(a, b, c, d),
            Formula::Abs(_) => {
                let without_sign = code.splat(f64::from_bits(u64::MAX >> 1));
                code.and(a, without_sign)
            }
            Formula::Sqrt(_) => code.sqrt(a),
            Formula::Normalizer(epsilon, _) => {
                let [epsilon, infinity] = [epsilon.get(), f64::INFINITY].map(|own| code.splat(own));
                let divisor = code.add(epsilon, a);
                let weight = code.div(one, divisor);
                let finite = code.select_less(weight, infinity, weight, zero);
                code.select_less(zero, a, finite, zero)
            }
        }
    }
}

/// `sum + factor·late·early` in the fewest instructions, of which only the last waits for `late`.
pub(crate) fn add_term(
    code: &mut Builder,
    sum: Option<Value>,
    factor: f64,
    [late, early]: [Value; 2],
) -> Value {
    let one = code.splat(1.0);
    let [late, early] = if late == one {
        [early, late]
    } else {
        [late, early]
    };
    let subtracts = sum.is_some() && factor == -1.0;
    let factor = if subtracts { one } else { code.splat(factor) };
    let multiple = match [factor, early] {
        [only, other] | [other, only] if other == one => only,
        _ => code.mul(early, factor),
    };
    match (sum, multiple == one, subtracts) {
        (None, true, _) => late,
        (None, false, _) if late == one => multiple,
        (None, false, _) => code.mul(late, multiple),
        (Some(sum), true, false) => code.add(sum, late),
        (Some(sum), true, true) => code.sub(sum, late),
        (Some(sum), false, false) => code.add_product(sum, late, multiple),
        (Some(sum), false, true) => code.sub_product(sum, late, multiple),
    }
}
