//! The arithmetic on numbers, as a formula for each register.

use foldhash::HashMap;
use indexmap::IndexMap;
use surestep_rule::Input;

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
        Self((value + 0.0).to_bits())
    }

    pub(crate) fn get(self) -> f64 {
        f64::from_bits(self.0)
    }
}

/// What a register holds, with the meanings of [`surestep_rule::Operation`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Formula {
    Constant(Constant),
    /// A datum, and how many steps old it is.
    Datum(Input, usize),
    StepSize,
    Started(usize),
    Every {
        period: u64,
        lag: usize,
    },
    /// The [`Carried`] number with this index, as the last step left it.
    Carried(usize),
    /// What the [`DelayLine`] with this index had this many steps ago.
    Past(usize, usize),
    /// An inner product, which the layout numbers and computes.
    Supplied(usize),
    /// `factor·a·b + c`.
    Fused(Constant, [Register; 3]),
    Quotient(Register, Register),
    Min(Register, Register),
    Max(Register, Register),
    /// The third where the first is less than the second, and else the fourth.
    IfLess([Register; 4]),
    Abs(Register),
    Sqrt(Register),
    Normalizer(Constant, Register),
}

impl Formula {
    pub(crate) fn operands(&self) -> Vec<Register> {
        match *self {
            Self::Fused(_, operands) => operands.to_vec(),
            Self::IfLess(operands) => operands.to_vec(),
            Self::Quotient(a, b) | Self::Min(a, b) | Self::Max(a, b) => vec![a, b],
            Self::Abs(a) | Self::Sqrt(a) | Self::Normalizer(_, a) => vec![a],
            _ => Vec::new(),
        }
    }
}

/// A number that one step hands to the next.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Carried {
    pub(crate) present: Register,
    pub(crate) next: Register,
    pub(crate) initial: f64,
}

/// A register whose earlier values are read.
#[derive(Clone, Copy, Debug)]
pub(crate) struct DelayLine {
    pub(crate) newest: Register,
    pub(crate) depth: usize,
}

/// The most registers in a [`Monomial`].
const FACTORS: usize = 6;

/// A product, not yet computed, so that what is known early can be multiplied first and the sum
/// which uses it can take in the last multiplication.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Monomial {
    pub(crate) factor: f64,
    /// The factors, with the one that is known last in front. [`ONE`] fills the rest.
    pub(crate) registers: [Register; FACTORS],
}

impl Monomial {
    pub(crate) const fn constant(factor: f64) -> Self {
        Self {
            factor,
            registers: [ONE; FACTORS],
        }
    }

    pub(crate) fn with_factor(self, factor: f64) -> Self {
        Self { factor, ..self }
    }

    pub(crate) fn times(self, factor: f64) -> Self {
        self.with_factor(factor * self.factor)
    }

    pub(crate) fn degree(self) -> usize {
        self.registers.iter().filter(|&&own| own != ONE).count()
    }

    /// The product of the registers that `leaves` picks, and what is left.
    pub(crate) fn split(self, mut leaves: impl FnMut(Register) -> bool) -> [Self; 2] {
        let mut parts = [Self::constant(1.0), Self::constant(self.factor)];
        for &register in &self.registers[..self.degree()] {
            let part = &mut parts[usize::from(!leaves(register))];
            part.registers[part.degree()] = register;
        }
        parts
    }

    /// The registers that it has in common with another, and what is left.
    pub(crate) fn split_by(self, mut other: Self) -> [Self; 2] {
        self.split(|own| {
            let found = other.registers.iter_mut().find(|other| **other == own);
            found.map(|other| *other = ONE).is_some()
        })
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
    /// The passes over vectors that must come before it, one after another.
    pub(crate) level: usize,
    /// Whether it can differ between the runs of one path, as the step size does.
    pub(crate) is_per_run: bool,
}

impl Provenance {
    /// Known when a step begins.
    pub(crate) fn kept(is_per_run: bool) -> Self {
        Self {
            level: 0,
            is_per_run,
        }
    }

    /// The provenance of what is computed from these operands.
    pub(crate) fn of(operands: impl IntoIterator<Item = Self>) -> Self {
        operands.into_iter().fold(Self::default(), |all, one| Self {
            level: all.level.max(one.level),
            is_per_run: all.is_per_run || one.is_per_run,
        })
    }
}

/// The numbers of a rule. A formula's operands are earlier registers.
#[derive(Clone, Debug, Default)]
pub(crate) struct Algebra {
    pub(crate) formulas: Vec<Formula>,
    provenances: Vec<Provenance>,
    /// By register, the formulas of its level that lead up to it, one after another.
    depths: Vec<usize>,
    known: HashMap<Formula, Register>,
    pub(crate) carried: Vec<Carried>,
    pub(crate) lines: Vec<DelayLine>,
}

impl Algebra {
    pub(crate) fn new() -> Self {
        let mut algebra = Self::default();
        algebra.constant(0.0);
        algebra.constant(1.0);
        algebra
    }

    pub(crate) fn provenance(&self, register: Register) -> Provenance {
        self.provenances[register.0]
    }

    /// When a register is known: its level, and then its depth within that level.
    pub(crate) fn time(&self, register: Register) -> (usize, usize) {
        (self.provenance(register).level, self.depths[register.0])
    }

    /// The register of a formula, which comes from its operands and from `besides`.
    pub(crate) fn define(&mut self, formula: Formula, besides: Provenance) -> Register {
        if let Some(&known) = self.known.get(&formula) {
            return known;
        }
        let operands = formula.operands();
        let provenances = operands.iter().map(|&own| self.provenance(own));
        self.provenances
            .push(Provenance::of(provenances.chain([besides])));
        let latest = operands.iter().map(|&own| self.time(own)).max();
        self.depths.push(latest.map_or(0, |time| time.1 + 1));
        let register = Register(self.formulas.len());
        self.formulas.push(formula);
        self.known.insert(formula, register);
        register
    }

    pub(crate) fn compute(&mut self, formula: Formula) -> Register {
        self.define(formula, Provenance::default())
    }

    pub(crate) fn constant(&mut self, value: f64) -> Register {
        self.compute(Formula::Constant(Constant::new(value)))
    }

    /// A new [`Carried`] number, which stays as it is until it is given a next value.
    pub(crate) fn carry(&mut self, initial: f64, is_per_run: bool) -> Register {
        let formula = Formula::Carried(self.carried.len());
        let present = self.define(formula, Provenance::kept(is_per_run));
        self.carried.push(Carried {
            present,
            next: present,
            initial,
        });
        present
    }

    pub(crate) fn set_next(&mut self, carried: Register, next: Monomial) {
        if let Formula::Carried(index) = self.formulas[carried.0] {
            self.carried[index].next = self.register(next);
        }
    }

    /// What a register held this many steps ago.
    pub(crate) fn past(&mut self, newest: Register, lag: usize) -> Register {
        if lag == 0 {
            return newest;
        }
        let line = self.line_of(newest).unwrap_or_else(|| {
            self.lines.push(DelayLine { newest, depth: 0 });
            self.lines.len() - 1
        });
        self.lines[line].depth = lag.max(self.lines[line].depth);
        let provenance = Provenance::kept(self.provenance(newest).is_per_run);
        self.define(Formula::Past(line, lag), provenance)
    }

    pub(crate) fn line_of(&self, newest: Register) -> Option<usize> {
        self.lines.iter().position(|line| line.newest == newest)
    }

    pub(crate) fn register(&mut self, value: Monomial) -> Register {
        match value.registers {
            _ if value.factor == 0.0 => ZERO,
            [ONE, ..] => self.constant(value.factor),
            [only, ONE, ..] if value.factor == 1.0 => only,
            _ => self.add_to(ZERO, value),
        }
    }

    fn add_to(&mut self, sum: Register, term: Monomial) -> Register {
        let [last, earlier @ ..] = term.registers;
        let mut rest = Monomial::constant(1.0);
        rest.registers[..FACTORS - 1].copy_from_slice(&earlier);
        let rest = self.register(rest);
        let factor = Constant::new(term.factor);
        self.compute(Formula::Fused(factor, [last, rest, sum]))
    }

    pub(crate) fn product(&mut self, a: Monomial, b: Monomial) -> Monomial {
        let mut product = Monomial::constant(a.factor * b.factor);
        let fits = a.degree() + b.degree() <= FACTORS;
        let parts = [a, b].map(|part| match fits {
            true => part,
            false => self.register(part.with_factor(1.0)).into(),
        });
        let mut all = parts.map(|part| part.registers).concat();
        all.sort_by_key(|&own| {
            std::cmp::Reverse((self.time(own), self.provenance(own).is_per_run, own))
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
        // Late terms come last, and one that is a register already starts the sum for nothing.
        terms.sort_by_key(|term| {
            let is_ready = term.degree() == 0 || (term.degree() == 1 && term.factor == 1.0);
            let (level, depth) = self.time(term.registers[0]);
            (level, !is_ready, depth)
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

    /// The lengths of the rings that hold the delay lines.
    pub(crate) fn ring_lengths(&self) -> impl Iterator<Item = usize> {
        self.lines.iter().map(|line| line.depth + 1)
    }

    /// Where a line begins in a team's memory, in vectors. The carried numbers come first. Each ring
    /// is written twice over, so that the past of any position lies just before it.
    pub(crate) fn line_start(&self, line: usize) -> usize {
        self.carried.len() + 2 * self.ring_lengths().take(line).sum::<usize>()
    }

    /// The vectors of a team's memory.
    pub(crate) fn memory_len(&self) -> usize {
        self.line_start(self.lines.len())
    }

    /// Sets a team's carried numbers to what they are before the first step.
    pub(crate) fn initialise(&self, memory: &mut [f64], width: usize) {
        for (lanes, carried) in memory.chunks_mut(width).zip(&self.carried) {
            lanes.fill(carried.initial);
        }
    }
}
