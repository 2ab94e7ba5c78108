//! Walks a normal form, and leaves the work on vectors to a layout.

use indexmap::IndexMap;
use surestep_rule::{Input, Line, NormalForm, Operation, Program};

use crate::algebra::{Algebra, Constant, Formula, Monomial, ONE, Provenance, Register};
use crate::row_sum::{RowSum, RowTerm};
use crate::tape::Inputs;

/// The fewest rows that are summed by whoever supplies the data, once for all schedules.
const LEAST_FILTERED: usize = 3;

/// A vector that is stored, or that a layout has a formula for.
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

/// A sum of multiples of atoms, not yet computed.
pub(crate) type VectorSum = Vec<(Monomial, Atom)>;

/// Multiplies a vector by a list, after the two coordinates of each pair are swapped if it `swaps`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Scaling {
    pub(crate) list: Vec<Constant>,
    pub(crate) swaps: bool,
}

impl Scaling {
    /// Whether the list repeats its first two entries.
    pub(crate) fn repeats(&self) -> bool {
        (2..self.list.len()).all(|index| self.list[index] == self.list[index - 2])
    }

    /// The entry of such a list at any index, even past its end.
    pub(crate) fn repeated(&self, index: usize) -> f64 {
        self.list[index % 2 % self.list.len()].get()
    }
}

/// How a layout does what needs the coordinates of vectors.
pub(crate) trait Vectors {
    /// Whether long sums of rows come ready made.
    const TAKES_SUMS: bool = false;

    fn dot(&mut self, code: &mut Lowering<'_>, u: &VectorSum, v: &VectorSum) -> Monomial;

    /// The sum of `number·vector` over these pairs of nodes.
    fn combination(&mut self, code: &mut Lowering<'_>, terms: &[(usize, usize)]) -> VectorSum {
        let parts = terms
            .iter()
            .map(|&(a, v)| (code.values[a], code.forms[v].clone()));
        code.combine(parts.collect())
    }

    /// The terms of a sum of these multiples of nodes.
    fn terms(&mut self, code: &mut Lowering<'_>, terms: &[(f64, usize)]) -> Vec<Monomial> {
        let term = |&(factor, node): &(f64, usize)| code.values[node].times(factor);
        terms.iter().map(term).collect()
    }

    /// A vector after a scaling. Not every layout can do that.
    fn scaled(&mut self, _: &mut Lowering<'_>, _: Scaling, _: &VectorSum) -> Option<VectorSum> {
        None
    }
}

/// A step under way.
pub(crate) struct Lowering<'a> {
    pub(crate) algebra: Algebra,
    pub(crate) inputs: Inputs,
    pub(crate) step: &'a NormalForm,
    pub(crate) program: &'a Program,
    /// The rule's own numbers, by variable.
    kept: IndexMap<usize, Register>,
    slots_of_rows: IndexMap<(Input, usize), usize>,
    /// By node, what has been made of it. The other kind's entry is empty.
    pub(crate) values: Vec<Monomial>,
    pub(crate) forms: Vec<VectorSum>,
    /// By node, the terms of a sum before they were added.
    pub(crate) terms: Vec<Vec<Monomial>>,
}

impl<'a> Lowering<'a> {
    pub(crate) fn new(program: &'a Program) -> Self {
        let step = program.normal_form();
        let mut algebra = Algebra::new();
        let mut kept = IndexMap::new();
        for (index, variable) in program.variables().iter().enumerate() {
            if !variable.is_vector {
                kept.insert(index, algebra.carry(0.0, variable.is_per_run));
            }
        }
        Self {
            kept,
            algebra,
            inputs: Inputs::default(),
            step,
            program,
            slots_of_rows: IndexMap::new(),
            values: vec![Monomial::constant(0.0); step.nodes.len()],
            forms: vec![VectorSum::new(); step.nodes.len()],
            terms: vec![Vec::new(); step.nodes.len()],
        }
    }

    /// Works out all that `roots` need, unless the layout cannot, and hands the rule's numbers on to
    /// the next step. The roots include the step's results. The nodes in `given` have their values.
    pub(crate) fn walk<V: Vectors>(
        &mut self,
        roots: &[usize],
        given: &[usize],
        vectors: &mut V,
    ) -> Option<()> {
        let nodes = &self.step.nodes;
        let mut sums: Vec<Option<RowSum>> = vec![None; nodes.len()];
        let mut is_needed = vec![false; nodes.len()];
        roots.iter().for_each(|&root| is_needed[root] = true);
        for index in (0..nodes.len()).rev() {
            is_needed[index] &= given.binary_search(&index).is_err();
            if !is_needed[index] {
                continue;
            }
            sums[index] = row_sum(self.step, index).filter(|_| V::TAKES_SUMS);
            if sums[index].is_none() {
                let operands = nodes[index].operation.operands();
                operands.into_iter().for_each(|at| is_needed[at] = true);
            }
        }
        for (index, node) in nodes.iter().enumerate() {
            if let Some(sum) = sums[index].take() {
                self.inputs.rows.push(sum);
                self.forms[index] = vec![(ONE.into(), Atom::Row(self.inputs.rows.len() - 1))];
            } else if is_needed[index] && node.is_vector {
                self.forms[index] = self.vector(&node.operation, vectors)?;
            } else if is_needed[index] {
                self.values[index] = self.number(index, vectors)?;
            }
        }
        for (&variable, &present) in &self.kept {
            let next = self.values[self.step.results[variable]];
            self.algebra.set_next(present, next);
        }
        Some(())
    }

    fn vector(&mut self, operation: &Operation, vectors: &mut impl Vectors) -> Option<VectorSum> {
        let (list, swaps, v) = match *operation {
            Operation::Read { line, lag } => return Some(vec![(ONE.into(), self.atom(line, lag))]),
            Operation::Combination(ref terms) => return Some(vectors.combination(self, terms)),
            Operation::Scaled(ref list, v) => (list.clone(), false, v),
            Operation::Turned(v) => ([-1.0, 1.0].repeat(self.program.dimension() / 2), true, v),
            _ => return None,
        };
        let list = list.into_iter().map(Constant::new).collect();
        vectors.scaled(self, Scaling { list, swaps }, &self.forms[v].clone())
    }

    fn number(&mut self, node: usize, vectors: &mut impl Vectors) -> Option<Monomial> {
        let mut register = |node: usize| self.algebra.register(self.values[node]);
        let formula = match self.step.nodes[node].operation {
            Operation::Quotient(a, b) => Formula::Quotient(register(a), register(b)),
            Operation::Min(a, b) => Formula::Min(register(a), register(b)),
            Operation::Max(a, b) => Formula::Max(register(a), register(b)),
            Operation::Abs(a) => Formula::Abs(register(a)),
            Operation::Sqrt(a) => Formula::Sqrt(register(a)),
            Operation::Normalizer { epsilon, power } => {
                Formula::Normalizer(Constant::new(epsilon), register(power))
            }
            Operation::Every { period, lag } => Formula::Every { period, lag },
            Operation::Started { lag } => Formula::Started(lag),
            Operation::Read { line, lag } => return Some(self.read(line, lag)),
            Operation::Sum {
                constant,
                ref terms,
            } => {
                let mut terms = vectors.terms(self, terms);
                terms.extend((constant != 0.0).then_some(Monomial::constant(constant)));
                self.terms[node].clone_from(&terms);
                return Some(self.algebra.sum(terms));
            }
            Operation::Product(a, b) => {
                return Some(self.algebra.product(self.values[a], self.values[b]));
            }
            Operation::Dot(u, v) => {
                let [u, v] = [u, v].map(|at| self.forms[at].clone());
                return Some(vectors.dot(self, &u, &v));
            }
            Operation::Combination(_) | Operation::Scaled(..) | Operation::Turned(_) => {
                return None;
            }
        };
        Some(self.algebra.compute(formula).into())
    }

    fn read(&mut self, line: Line, lag: usize) -> Monomial {
        let newest = match line {
            Line::Kept(variable) => self.kept[&variable],
            Line::Input(Input::Alpha) => self
                .algebra
                .define(Formula::StepSize, Provenance::kept(true)),
            Line::Input(input) => {
                self.inputs.note(input, lag);
                return self.algebra.compute(Formula::Datum(input, lag)).into();
            }
        };
        self.algebra.past(newest, lag).into()
    }

    pub(crate) fn atom(&mut self, line: Line, lag: usize) -> Atom {
        match line {
            Line::Kept(variable) => Atom::Kept { variable, lag },
            Line::Input(input) => {
                self.inputs.note(input, lag);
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
                let factor = self.algebra.product(outer, inner);
                merged.entry(atom).or_default().push(factor);
            }
        }
        (merged.into_iter())
            .map(|(atom, factors)| (self.algebra.sum(factors), atom))
            .filter(|term| term.0.factor != 0.0)
            .collect()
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
        let (Line::Input(input), lag) = operation(vector).as_read()? else {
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
