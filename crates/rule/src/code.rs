//! The graph of a step as a list of instructions on registers.

use std::ops::Range;

use crate::Operation::{self, Combination, Dot, Read, Scaled, Sum, Turned};
use crate::{Input, NormalForm, Variable};

/// The multiplications that cost as much as finding and starting one instruction.
const INSTRUCTION_WORK: f64 = 3.0;

/// An operation on registers. Numbers and vectors have registers of their own.
#[derive(Clone, Debug)]
pub(crate) struct Instruction {
    pub(crate) operation: Operation,
    /// In a sum that `theta` feeds, the constant and this many first terms are those that it does not
    /// feed. They are multiplied by the machine's forcing.
    pub(crate) forced: Option<usize>,
    /// The register of the result.
    pub(crate) out: usize,
}

/// The registers of a line, from its newest value to its oldest.
#[derive(Clone, Debug)]
pub(crate) struct Registers {
    pub(crate) is_vector: bool,
    pub(crate) range: Range<usize>,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Code {
    pub(crate) numbers: usize,
    pub(crate) vectors: usize,
    /// The number registers that never change, with their values.
    pub(crate) constants: Vec<(usize, f64)>,
    /// By [`Line::index`](crate::Line::index).
    pub(crate) lines: Vec<Registers>,
    pub(crate) instructions: Vec<Instruction>,
    /// For each variable, a register that holds its result and nothing else.
    pub(crate) results: Vec<usize>,
    pub(crate) error: [usize; 2],
}

impl Code {
    pub(crate) fn new(form: &NormalForm, variables: &[Variable], depths: &[Option<usize>]) -> Self {
        let is_learned = |node: usize| form.nodes[node].is_learned;
        let mut code = Self::default();
        let shapes = Input::ALL.iter().map(|input| input.is_vector());
        let shapes = shapes.chain(variables.iter().map(|variable| variable.is_vector));
        for (is_vector, depth) in shapes.zip(depths) {
            let range = code.allot(is_vector, 1 + depth.unwrap_or(0));
            code.lines.push(Registers { is_vector, range });
        }
        let mut at: Vec<usize> = Vec::new();
        for node in &form.nodes {
            let mut operation = node.operation.clone();
            let forced = match &mut operation {
                Sum { terms, .. } if node.is_learned => {
                    Some(unlearned_first(terms, |term| is_learned(term.1)))
                }
                Combination(terms) if node.is_learned => Some(unlearned_first(terms, |&(a, v)| {
                    is_learned(a) || is_learned(v)
                })),
                _ => None,
            };
            at.push(match operation {
                Read { line, lag } => code.lines[line.index()].range.start + lag,
                Sum { constant, terms } if terms.is_empty() => code.constant(constant),
                _ => code.push(operation.renumbered(|node| at[node]), forced),
            });
        }

        let mut is_taken = vec![false; at.len()];
        for (variable, &id) in variables.iter().zip(&form.results) {
            // The change of a learned variable can be made of data alone.
            let forced = variable.is_learned && !is_learned(id);
            let is_computed = !form.nodes[id].operation.operands().is_empty();
            let is_own = is_computed && !forced && !std::mem::replace(&mut is_taken[id], true);
            let register = match is_own {
                true => at[id],
                false => code.copy(variable.is_vector, at[id], forced),
            };
            code.results.push(register);
        }
        code.error = form
            .error
            .map(|id| code.copy(false, at[id], !is_learned(id)));
        code
    }

    fn allot(&mut self, is_vector: bool, count: usize) -> Range<usize> {
        let used = match is_vector {
            true => &mut self.vectors,
            false => &mut self.numbers,
        };
        *used += count;
        *used - count..*used
    }

    fn constant(&mut self, value: f64) -> usize {
        let register = self.allot(false, 1).start;
        self.constants.push((register, value));
        register
    }

    fn push(&mut self, operation: Operation, forced: Option<usize>) -> usize {
        let out = self.allot(operation.computes_vector(), 1).start;
        self.instructions.push(Instruction {
            operation,
            forced,
            out,
        });
        out
    }

    fn copy(&mut self, is_vector: bool, register: usize, is_forced: bool) -> usize {
        let operation = match is_vector {
            true => Combination(vec![(self.constant(1.0), register)]),
            false => Sum {
                constant: 0.0,
                terms: vec![(1.0, register)],
            },
        };
        self.push(operation, is_forced.then_some(1))
    }

    pub(crate) fn work(&self, dimension: usize) -> f64 {
        let work = |instruction: &Instruction| match &instruction.operation {
            Sum { terms, .. } => terms.len(),
            Combination(terms) => terms.len() * dimension,
            Dot(..) | Scaled(..) | Turned(_) => dimension,
            _ => 1,
        };
        let rotated: usize = self.lines.iter().map(|line| line.range.len() - 1).sum();
        let products: usize = self.instructions.iter().map(work).sum();
        (products + rotated) as f64 + INSTRUCTION_WORK * self.instructions.len() as f64
    }
}

/// Moves the terms that `theta` does not feed to the front, and counts them.
fn unlearned_first<T>(terms: &mut [T], is_learned: impl Fn(&T) -> bool) -> usize {
    terms.sort_by_key(&is_learned);
    terms.partition_point(|term| !is_learned(term))
}
