//! Walks a normal form, and leaves the work on vectors to a layout.

use std::collections::HashMap;

use indexmap::IndexMap;
use surestep_rule::{Input, Line, NormalForm, Operation, Program};

use crate::builder::{Builder, Constant, Formula, Monomial, ONE, Provenance, Register};
use crate::numbers::{DelayLine, NumberCode};
use crate::row_sum::{RowSum, RowTerm};
use crate::tape::Inputs;

/// The fewest rows that are summed by whoever supplies the data, once for all schedules.
const LEAST_FILTERED: usize = 3;

/// A vector that is stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) enum Atom {
    Kept {
        variable: usize,
        lag: usize,
    },
    /// The row in a slot.
    Row(usize),
    Temporary(usize),
}

/// A sum of multiples of stored vectors, not yet computed.
pub(crate) type VectorSum = Vec<(Monomial, Atom)>;

/// How a layout does what needs the coordinates of vectors.
pub(crate) trait Vectors {
    /// Whether long sums of rows come ready made.
    const TAKES_SUMS: bool = false;

    fn dot(&mut self, code: &mut Lowering<'_>, u: &VectorSum, v: &VectorSum) -> Monomial;

    /// The same vector, in a form that is cheap to use many times.
    fn shortened(&mut self, _: &mut Lowering<'_>, v: VectorSum) -> VectorSum {
        v
    }

    /// `list` times `v` by coordinates, after the two of each pair are swapped if `swaps`.
    /// Not every layout can do that.
    fn scaled(
        &mut self,
        _: &mut Lowering<'_>,
        _list: Vec<f64>,
        _swaps: bool,
        _v: &VectorSum,
    ) -> Option<VectorSum> {
        None
    }
}

/// What outlasts a step.
pub(crate) struct Kept {
    /// The step size, and the rule's own numbers.
    numbers: IndexMap<Line, DelayLine>,
    /// By variable, whether it can differ between the runs of one path.
    is_own: Vec<bool>,
}

impl Kept {
    pub(crate) fn new(program: &Program, step: &NormalForm, builder: &mut Builder) -> Self {
        let variables = program.variables();
        let mut kept = Self {
            numbers: IndexMap::new(),
            is_own: variables
                .iter()
                .map(|variable| variable.is_learned)
                .collect(),
        };
        while kept.spread_ownership(step) {}
        let numbers = (0..variables.len()).filter(|&index| !variables[index].is_vector);
        for line in numbers.map(Line::Kept).chain([Input::Alpha.into()]) {
            let depth = program.depth(line).unwrap_or(0);
            (kept.numbers).insert(line, DelayLine::new(builder, depth, kept.provenance(line)));
        }
        kept
    }

    pub(crate) fn provenance(&self, line: Line) -> Provenance {
        Provenance::kept(match line {
            Line::Kept(variable) => self.is_own[variable],
            Line::Input(input) => input == Input::Alpha,
        })
    }

    /// Marks the variables that an own one or the step size feeds. Returns whether there were any more.
    fn spread_ownership(&mut self, step: &NormalForm) -> bool {
        let mut of_node: Vec<bool> = Vec::new();
        for node in &step.nodes {
            of_node.push(match node.operation {
                Operation::Read { line, .. } => self.provenance(line).is_own,
                ref other => other.operands().iter().any(|&at| of_node[at]),
            });
        }
        let before = self.is_own.clone();
        for (is_own, &result) in self.is_own.iter_mut().zip(&step.results) {
            *is_own |= of_node[result];
        }
        before != self.is_own
    }
}

/// One code under way.
pub(crate) struct Lowering<'a> {
    pub(crate) builder: &'a mut Builder,
    pub(crate) numbers: NumberCode,
    pub(crate) inputs: Inputs,
    program: &'a Program,
    pub(crate) kept: &'a Kept,
    slots_of_rows: HashMap<(Input, usize), usize>,
    /// By node, what has been made of it. The other kind's entry is empty.
    values: Vec<Monomial>,
    forms: Vec<VectorSum>,
}

impl<'a> Lowering<'a> {
    pub(crate) fn new(program: &'a Program, kept: &'a Kept, builder: &'a mut Builder) -> Self {
        Self {
            builder,
            numbers: NumberCode::new(kept.numbers[&Line::Input(Input::Alpha)].at(0)),
            inputs: Inputs::default(),
            program,
            kept,
            slots_of_rows: HashMap::new(),
            values: Vec::new(),
            forms: Vec::new(),
        }
    }

    pub(crate) fn value(&self, node: usize) -> Monomial {
        self.values[node]
    }

    pub(crate) fn form(&self, node: usize) -> &VectorSum {
        &self.forms[node]
    }

    /// Works out all that `roots` need, unless the layout cannot.
    pub(crate) fn walk<V: Vectors>(
        &mut self,
        step: &NormalForm,
        roots: &[usize],
        vectors: &mut V,
    ) -> Option<()> {
        let mut sums: Vec<Option<RowSum>> = vec![None; step.nodes.len()];
        let mut is_needed = vec![false; step.nodes.len()];
        roots.iter().for_each(|&root| is_needed[root] = true);
        for index in (0..step.nodes.len()).rev() {
            if !is_needed[index] {
                continue;
            }
            sums[index] = row_sum(step, index).filter(|_| V::TAKES_SUMS);
            if sums[index].is_none() {
                let operands = step.nodes[index].operation.operands();
                operands.into_iter().for_each(|at| is_needed[at] = true);
            }
        }
        self.values = vec![Monomial::constant(0.0); step.nodes.len()];
        self.forms = vec![VectorSum::new(); step.nodes.len()];
        for (index, node) in step.nodes.iter().enumerate() {
            if let Some(sum) = sums[index].take() {
                self.inputs.rows.push(sum);
                self.forms[index] = vec![(ONE.into(), Atom::Row(self.inputs.rows.len() - 1))];
            } else if is_needed[index] && node.is_vector {
                self.forms[index] = self.vector(&node.operation, vectors)?;
            } else if is_needed[index] {
                self.values[index] = self.number(&node.operation, vectors)?;
            }
        }
        Some(())
    }

    fn vector(&mut self, operation: &Operation, vectors: &mut impl Vectors) -> Option<VectorSum> {
        match *operation {
            Operation::Read { line, lag } => Some(vec![(ONE.into(), self.atom(line, lag))]),
            Operation::Combination(ref terms) => {
                let mut parts = Vec::new();
                for &(a, v) in terms {
                    parts.push((
                        self.values[a],
                        vectors.shortened(self, self.forms[v].clone()),
                    ));
                }
                Some(self.combine(parts))
            }
            Operation::Scaled(ref list, v) => {
                vectors.scaled(self, list.clone(), false, &self.forms[v].clone())
            }
            Operation::Turned(v) => {
                let signs = [-1.0, 1.0].repeat(self.program.dimension() / 2);
                vectors.scaled(self, signs, true, &self.forms[v].clone())
            }
            _ => None,
        }
    }

    fn number(&mut self, operation: &Operation, vectors: &mut impl Vectors) -> Option<Monomial> {
        let mut register = |node: usize| self.builder.register(self.values[node]);
        let formula = match *operation {
            Operation::Quotient(a, b) => Formula::Quotient(register(a), register(b)),
            Operation::Min(a, b) => Formula::Min(register(a), register(b)),
            Operation::Max(a, b) => Formula::Max(register(a), register(b)),
            Operation::Abs(a) => Formula::Abs(register(a)),
            Operation::Sqrt(a) => Formula::Sqrt(register(a)),
            Operation::Normalizer { epsilon, power } => {
                Formula::Normalizer(Constant::new(epsilon), register(power))
            }
            Operation::Every { period, lag } => Formula::Every {
                period,
                lag: lag as u64,
            },
            Operation::Read { line, lag } => return Some(self.read(line, lag).into()),
            Operation::Started { lag } => {
                let out = self.builder.allot(Provenance::default());
                self.numbers.start(lag as u64, out);
                return Some(out.into());
            }
            Operation::Sum {
                constant,
                ref terms,
            } => {
                let terms = terms.iter().map(|&(a, at)| self.values[at].times(a));
                return Some(
                    self.builder
                        .sum(terms.chain([Monomial::constant(constant)])),
                );
            }
            Operation::Product(a, b) => {
                return Some(self.builder.product(self.values[a], self.values[b]));
            }
            Operation::Dot(u, v) => {
                let [u, v] = [u, v].map(|at| self.forms[at].clone());
                return Some(vectors.dot(self, &u, &v));
            }
            Operation::Combination(_) | Operation::Scaled(..) | Operation::Turned(_) => {
                return None;
            }
        };
        Some(self.builder.compute(formula).into())
    }

    fn read(&mut self, line: Line, lag: usize) -> Register {
        match (self.kept.numbers.get(&line), line) {
            (None, Line::Input(input)) => {
                let register = DelayLine::new(self.builder, 0, Provenance::default()).at(0);
                self.inputs.numbers.push((input, lag));
                self.numbers.inputs.push(register);
                register
            }
            _ => self.kept.numbers[&line].at(lag),
        }
    }

    pub(crate) fn atom(&mut self, line: Line, lag: usize) -> Atom {
        match line {
            Line::Kept(variable) => Atom::Kept { variable, lag },
            Line::Input(input) => {
                let rows = &mut self.inputs.rows;
                Atom::Row(*self.slots_of_rows.entry((input, lag)).or_insert_with(|| {
                    rows.push(RowSum::of(input, lag));
                    rows.len() - 1
                }))
            }
        }
    }

    /// The sum of `number·vector`.
    pub(crate) fn combine(&mut self, parts: Vec<(Monomial, VectorSum)>) -> VectorSum {
        let mut merged = IndexMap::<Atom, Vec<Monomial>>::new();
        for (outer, form) in parts {
            for (inner, atom) in form {
                let factor = self.builder.product(outer, inner);
                merged.entry(atom).or_default().push(factor);
            }
        }
        (merged.into_iter())
            .map(|(atom, factors)| (self.builder.sum(factors), atom))
            .filter(|term| term.0.factor != 0.0)
            .collect()
    }

    /// The inner product of two forms, from those of their atoms.
    pub(crate) fn expand(
        &mut self,
        u: &VectorSum,
        v: &VectorSum,
        mut dot: impl FnMut(&mut Self, Atom, Atom) -> Monomial,
    ) -> Monomial {
        let mut terms = Vec::new();
        for &(a, u) in u {
            for &(b, v) in v {
                let dot = dot(self, u.min(v), u.max(v));
                let factor = self.builder.product(a, b);
                terms.push(self.builder.product(factor, dot));
            }
        }
        self.builder.sum(terms)
    }

    /// Makes this value the newest of a line, from the next step on.
    pub(crate) fn keep(&mut self, line: DelayLine, value: Monomial) {
        // A register of its own, as the value may be that of another line which is about to move.
        let result = self.builder.own_register(value);
        self.numbers.results.push((result, line.at(0)));
    }

    /// Hands the rule's numbers on to the next step.
    pub(crate) fn keep_numbers(&mut self, step: &NormalForm) {
        for (&line, &delay) in &self.kept.numbers {
            self.numbers.age(delay);
            if let Line::Kept(variable) = line {
                self.keep(delay, self.values[step.results[variable]]);
            }
        }
    }
}

/// The node as a sum of rows with constant weights, if it is a long one.
fn row_sum(step: &NormalForm, node: usize) -> Option<RowSum> {
    let operation = |at: usize| &step.nodes[at].operation;
    let silence = |at: usize| match *operation(at) {
        Operation::Started { lag } => Some(lag),
        _ => None,
    };
    let term = |&(factor, vector): &(usize, usize)| {
        let Operation::Read {
            line: Line::Input(input),
            lag,
        } = *operation(vector)
        else {
            return None;
        };
        let (weight, silent_steps) = match operation(factor) {
            Operation::Sum { constant, terms } => match (*constant, &terms[..]) {
                (weight, []) => (weight, 0),
                (0.0, &[(weight, at)]) => (weight, silence(at)?),
                _ => return None,
            },
            _ => (1.0, silence(factor)?),
        };
        Some(RowTerm {
            input,
            lag,
            weight,
            silent_steps,
        })
    };
    match operation(node) {
        Operation::Combination(terms) if terms.len() >= LEAST_FILTERED => {
            terms.iter().map(term).collect::<Option<_>>().map(RowSum)
        }
        _ => None,
    }
}
