//! Turns the arithmetic on numbers into instructions on registers.

use std::collections::HashMap;

use indexmap::IndexMap;

/// A number, with a lane for each run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Register(pub(crate) usize);

pub(crate) const ZERO: Register = Register(0);
pub(crate) const ONE: Register = Register(1);

/// A constant that can be hashed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Constant(u64);

impl Constant {
    pub(crate) fn new(value: f64) -> Self {
        Self(value.to_bits())
    }

    #[inline(always)]
    pub(crate) fn get(self) -> f64 {
        f64::from_bits(self.0)
    }
}

/// What an instruction computes, with the meanings of [`surestep_rule::Operation`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Formula {
    /// `factor·a·b + c`, which is nearly every instruction.
    Fused(Constant, [Register; 3]),
    Quotient(Register, Register),
    Min(Register, Register),
    Max(Register, Register),
    Abs(Register),
    Sqrt(Register),
    Normalizer(Constant, Register),
    Every {
        period: u64,
        lag: u64,
    },
}

impl Formula {
    fn operands(&self) -> Vec<Register> {
        match *self {
            Self::Fused(_, operands) => operands.to_vec(),
            Self::Quotient(a, b) | Self::Min(a, b) | Self::Max(a, b) => vec![a, b],
            Self::Abs(a) | Self::Sqrt(a) | Self::Normalizer(_, a) => vec![a],
            Self::Every { .. } => Vec::new(),
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Instruction {
    pub(crate) formula: Formula,
    pub(crate) out: Register,
}

/// `factor·a·b`, not yet computed, so that the sum which uses it can take it in.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Monomial {
    pub(crate) factor: f64,
    /// In descending order, with [`ONE`] for none.
    registers: [Register; 2],
}

impl Monomial {
    pub(crate) const fn constant(factor: f64) -> Self {
        Self {
            factor,
            registers: [ONE; 2],
        }
    }

    pub(crate) fn times(self, factor: f64) -> Self {
        Self {
            factor: factor * self.factor,
            ..self
        }
    }
}

impl From<Register> for Monomial {
    fn from(register: Register) -> Self {
        Self {
            factor: f64::from(register != ZERO),
            registers: [register.max(ONE), ONE],
        }
    }
}

/// The registers of a plan, and the instructions of one of its codes.
///
/// A register's *level* is the number of passes over vectors that must come before it, one after
/// another. Work of one level is done together.
#[derive(Clone, Debug)]
pub(crate) struct Builder {
    levels: Vec<usize>,
    constants: IndexMap<Constant, Register>,
    instructions: Vec<Instruction>,
    known: HashMap<Formula, Register>,
}

impl Builder {
    pub(crate) fn new() -> Self {
        Self {
            levels: vec![0; 2],
            constants: IndexMap::from([(Constant::new(0.0), ZERO), (Constant::new(1.0), ONE)]),
            instructions: Vec::new(),
            known: HashMap::new(),
        }
    }

    pub(crate) fn registers(&self) -> usize {
        self.levels.len()
    }

    pub(crate) fn constants(&self) -> Vec<(Register, f64)> {
        let pairs = self.constants.iter();
        pairs.map(|(value, &at)| (at, value.get())).collect()
    }

    pub(crate) fn allot(&mut self, level: usize) -> Register {
        self.levels.push(level);
        Register(self.levels.len() - 1)
    }

    pub(crate) fn level(&self, register: Register) -> usize {
        self.levels[register.0]
    }

    /// Puts off what reads this register from now on until this level.
    pub(crate) fn delay(&mut self, register: Register, level: usize) {
        self.levels[register.0] = level;
    }

    /// Ends a code, and returns its instructions with their levels.
    pub(crate) fn take_instructions(&mut self) -> Vec<(usize, Instruction)> {
        self.known.clear();
        let instructions = std::mem::take(&mut self.instructions).into_iter();
        instructions.map(|own| (self.level(own.out), own)).collect()
    }

    pub(crate) fn constant(&mut self, value: f64) -> Register {
        let value = Constant::new(value + 0.0);
        if !self.constants.contains_key(&value) {
            let register = self.allot(0);
            self.constants.insert(value, register);
        }
        self.constants[&value]
    }

    pub(crate) fn compute(&mut self, formula: Formula) -> Register {
        if !self.known.contains_key(&formula) {
            let out = self.compute_anew(formula);
            self.known.insert(formula, out);
        }
        self.known[&formula]
    }

    fn compute_anew(&mut self, formula: Formula) -> Register {
        let levels = formula.operands().into_iter().map(|at| self.level(at));
        let out = self.allot(levels.max().unwrap_or(0));
        self.instructions.push(Instruction { formula, out });
        out
    }

    pub(crate) fn register(&mut self, value: Monomial) -> Register {
        match value.registers {
            _ if value.factor == 0.0 => ZERO,
            [ONE, _] => self.constant(value.factor),
            [only, ONE] if value.factor == 1.0 => only,
            _ => self.add_to(ZERO, value),
        }
    }

    /// A register that holds this value and that nothing else reads.
    pub(crate) fn own_register(&mut self, value: Monomial) -> Register {
        self.compute_anew(fused(value, ZERO))
    }

    fn add_to(&mut self, sum: Register, term: Monomial) -> Register {
        self.compute(fused(term, sum))
    }

    pub(crate) fn product(&mut self, a: Monomial, b: Monomial) -> Monomial {
        let mut registers = match (a.registers, b.registers) {
            (both, [ONE, _]) | ([ONE, _], both) => both,
            _ => [a, b].map(|part| {
                self.register(Monomial {
                    factor: 1.0,
                    ..part
                })
            }),
        };
        registers.sort_by(|a, b| b.cmp(a));
        Monomial {
            factor: a.factor * b.factor,
            registers,
        }
    }

    pub(crate) fn sum(&mut self, terms: impl IntoIterator<Item = Monomial>) -> Monomial {
        let mut merged = IndexMap::<[Register; 2], f64>::new();
        for term in terms {
            *merged.entry(term.registers).or_default() += term.factor;
        }
        let mut terms: Vec<Monomial> = (merged.into_iter())
            .filter(|term| term.1 != 0.0)
            .map(|(registers, factor)| Monomial { factor, registers })
            .collect();
        // A term that is a register already starts the sum for nothing. Late terms come last.
        terms.sort_by_key(|term| {
            let [first, second] = term.registers;
            let is_ready = first == ONE || (second == ONE && term.factor == 1.0);
            (!is_ready, self.level(first).max(self.level(second)))
        });
        match terms[..] {
            [] => Monomial::constant(0.0),
            [only] => only,
            [first, ref rest @ ..] => {
                let start = self.register(first);
                let total = rest.iter().fold(start, |sum, &term| self.add_to(sum, term));
                total.into()
            }
        }
    }
}

fn fused(term: Monomial, sum: Register) -> Formula {
    let [a, b] = term.registers;
    Formula::Fused(Constant::new(term.factor), [a, b, sum])
}
