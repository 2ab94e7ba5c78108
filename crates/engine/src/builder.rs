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
    /// `factor·a·b`.
    Product(Constant, [Register; 2]),
    /// `factor·a + b`.
    Sum(Constant, [Register; 2]),
    /// `factor·a·b + c`.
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
            Self::Product(_, operands) | Self::Sum(_, operands) => operands.to_vec(),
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

/// The most registers in a [`Monomial`].
const FACTORS: usize = 4;

/// A product, not yet computed, so that what is known early can be multiplied first and the sum
/// which uses it can take in the last multiplication.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Monomial {
    pub(crate) factor: f64,
    /// Those that are known last come first, and [`ONE`] stands for none.
    registers: [Register; FACTORS],
}

impl Monomial {
    pub(crate) const fn constant(factor: f64) -> Self {
        Self {
            factor,
            registers: [ONE; FACTORS],
        }
    }

    pub(crate) fn times(self, factor: f64) -> Self {
        Self {
            factor: factor * self.factor,
            ..self
        }
    }

    fn degree(self) -> usize {
        self.registers.iter().filter(|&&own| own != ONE).count()
    }
}

impl From<Register> for Monomial {
    fn from(register: Register) -> Self {
        let mut monomial = Self::constant(f64::from(register != ZERO));
        monomial.registers[0] = register.max(ONE);
        monomial
    }
}

/// What a number or a vector comes from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Provenance {
    /// The passes over vectors that must come before it, one after another. Cost of one level is
    /// done together.
    pub(crate) level: usize,
    /// Whether it can differ between the runs of one path, as the step size does.
    pub(crate) is_own: bool,
}

impl Provenance {
    /// Known when a step begins.
    pub(crate) fn kept(is_own: bool) -> Self {
        Self { level: 0, is_own }
    }

    /// That of a result of these operands.
    pub(crate) fn of(operands: impl IntoIterator<Item = Self>) -> Self {
        operands.into_iter().fold(Self::default(), |all, one| Self {
            level: all.level.max(one.level),
            is_own: all.is_own || one.is_own,
        })
    }

    /// The same, where the result takes a pass over vectors.
    pub(crate) fn after(operands: impl IntoIterator<Item = Self>) -> Self {
        let all = Self::of(operands);
        Self {
            level: all.level + 1,
            ..all
        }
    }
}

/// The registers of a rule, and the instructions of one of its codes.
#[derive(Clone, Debug)]
pub(crate) struct Builder {
    provenances: Vec<Provenance>,
    /// By register, the instructions of its level that lead up to it, one after another.
    depths: Vec<usize>,
    constants: IndexMap<Constant, Register>,
    instructions: Vec<Instruction>,
    known: HashMap<Formula, Register>,
}

impl Builder {
    pub(crate) fn new() -> Self {
        Self {
            provenances: vec![Provenance::default(); 2],
            depths: vec![0; 2],
            constants: IndexMap::from([(Constant::new(0.0), ZERO), (Constant::new(1.0), ONE)]),
            instructions: Vec::new(),
            known: HashMap::new(),
        }
    }

    pub(crate) fn registers(&self) -> usize {
        self.provenances.len()
    }

    pub(crate) fn constants(&self) -> Vec<(Register, f64)> {
        let pairs = self.constants.iter();
        pairs.map(|(value, &at)| (at, value.get())).collect()
    }

    pub(crate) fn allot(&mut self, provenance: Provenance) -> Register {
        self.provenances.push(provenance);
        self.depths.push(0);
        Register(self.provenances.len() - 1)
    }

    pub(crate) fn provenance(&self, register: Register) -> Provenance {
        self.provenances[register.0]
    }

    /// When a register is known.
    fn time(&self, register: Register) -> (usize, usize) {
        (self.provenance(register).level, self.depths[register.0])
    }

    /// Ends a code, and returns its instructions with their levels. Those that do not wait for each
    /// other are neighbours.
    pub(crate) fn take_instructions(&mut self) -> Vec<(usize, Instruction)> {
        self.known.clear();
        let mut instructions = std::mem::take(&mut self.instructions);
        instructions.sort_by_key(|own| self.time(own.out));
        let with_level = |own: Instruction| (self.provenance(own.out).level, own);
        instructions.into_iter().map(with_level).collect()
    }

    pub(crate) fn constant(&mut self, value: f64) -> Register {
        let value = Constant::new(value + 0.0);
        if !self.constants.contains_key(&value) {
            let register = self.allot(Provenance::default());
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
        let operands = formula.operands();
        let out = self.allot(Provenance::of(
            operands.iter().map(|&at| self.provenance(at)),
        ));
        let times = operands.iter().map(|&at| self.time(at));
        self.depths[out.0] = 1 + times.max().unwrap_or_default().1;
        self.instructions.push(Instruction { formula, out });
        out
    }

    pub(crate) fn register(&mut self, value: Monomial) -> Register {
        match value.registers {
            _ if value.factor == 0.0 => ZERO,
            [ONE, ..] => self.constant(value.factor),
            [only, ONE, ..] if value.factor == 1.0 => only,
            _ => self.add_to(ZERO, value),
        }
    }

    /// A register that holds this value and that nothing else reads.
    pub(crate) fn own_register(&mut self, value: Monomial) -> Register {
        let formula = self.formula(value, ZERO);
        self.compute_anew(formula)
    }

    fn add_to(&mut self, sum: Register, term: Monomial) -> Register {
        let formula = self.formula(term, sum);
        self.compute(formula)
    }

    fn formula(&mut self, term: Monomial, sum: Register) -> Formula {
        let [last, earlier @ ..] = term.registers;
        let mut rest = Monomial::constant(1.0);
        rest.registers[..FACTORS - 1].copy_from_slice(&earlier);
        let factor = Constant::new(term.factor);
        match (self.register(rest), sum) {
            (rest, ZERO) => Formula::Product(factor, [last, rest]),
            (ONE, _) => Formula::Sum(factor, [last, sum]),
            (rest, _) => Formula::Fused(factor, [last, rest, sum]),
        }
    }

    pub(crate) fn product(&mut self, a: Monomial, b: Monomial) -> Monomial {
        let mut product = Monomial::constant(a.factor * b.factor);
        let fits = a.degree() + b.degree() <= FACTORS;
        let parts = [a, b].map(|part| match fits {
            true => part,
            false => self
                .register(Monomial {
                    factor: 1.0,
                    ..part
                })
                .into(),
        });
        let mut all = parts.map(|part| part.registers).concat();
        all.sort_by_key(|&own| {
            std::cmp::Reverse((self.time(own), self.provenance(own).is_own, own))
        });
        product.registers.copy_from_slice(&all[..FACTORS]);
        product
    }

    pub(crate) fn sum(&mut self, terms: impl IntoIterator<Item = Monomial>) -> Monomial {
        let mut merged = IndexMap::<[Register; FACTORS], f64>::new();
        for term in terms {
            *merged.entry(term.registers).or_default() += term.factor;
        }
        let mut terms: Vec<Monomial> = (merged.into_iter())
            .filter(|term| term.1 != 0.0)
            .map(|(registers, factor)| Monomial { factor, registers })
            .collect();
        // A term that is a register already starts the sum for nothing. Late terms come last.
        terms.sort_by_key(|term| {
            let is_ready = term.degree() == 0 || (term.degree() == 1 && term.factor == 1.0);
            (!is_ready, self.time(term.registers[0]))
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
