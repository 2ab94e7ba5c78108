//! The graph of a step as a list of instructions on registers.

use std::ops::Range;

use crate::graph::{Binary, Id, Node, Unary};
use crate::lower::Lowered;
use crate::structure::propagate;
use crate::{Input, Line, Variable};

/// The multiplications that cost as much as finding and starting one instruction.
const INSTRUCTION_WORK: f64 = 3.0;

/// What an instruction computes. Numbers and vectors have registers of their own.
///
/// In a sum that `theta` feeds, the constant and the first `forced` terms are those that it does not
/// feed. They are multiplied by the machine's forcing.
#[derive(Clone, Debug)]
pub(crate) enum Operation {
    Started {
        lag: u64,
    },
    Every {
        period: u64,
        lag: u64,
    },
    Sum {
        constant: f64,
        terms: Vec<(f64, usize)>,
        forced: Option<usize>,
    },
    Binary(Binary, usize, usize),
    Unary(Unary, usize),
    Dot(usize, usize),
    Combination {
        terms: Vec<(usize, usize)>,
        forced: usize,
    },
    Scaled(Vec<f64>, usize),
    Turned(usize),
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
    /// By [`Line::index`].
    pub(crate) lines: Vec<Registers>,
    /// Each operation, with the register of its result.
    pub(crate) instructions: Vec<(Operation, usize)>,
    /// For each variable, a register that holds its result and nothing else.
    pub(crate) results: Vec<usize>,
    pub(crate) error: [usize; 2],
}

impl Code {
    pub(crate) fn new(
        step: &Lowered,
        variables: &[Variable],
        depths: &[Option<usize>],
        results: &[Id],
    ) -> Self {
        let graph = &step.graph;
        let roots = || results.iter().copied().chain(step.error);
        let learned = propagate(graph, roots(), false, |node, of| match node {
            Node::Read {
                line: Line::Kept(index),
                ..
            } => variables[*index].is_learned,
            _ => node.operands().iter().any(|&id| of[id]),
        });
        let mut code = Self::default();
        let shapes = Input::ALL.iter().map(|input| input.is_vector());
        let shapes = shapes.chain(variables.iter().map(|variable| variable.is_vector));
        for (is_vector, depth) in shapes.zip(depths) {
            let range = code.allot(is_vector, 1 + depth.unwrap_or(0));
            code.lines.push(Registers { is_vector, range });
        }
        let mut at = vec![0; graph.len()];
        for id in graph.needed(roots()) {
            at[id] = match graph.node(id) {
                Node::Read { line, lag } => code.lines[line.index()].range.start + lag,
                Node::Sum(value, terms) if terms.is_empty() => code.constant(value.get()),
                Node::Started { lag } => code.push(Operation::Started { lag: *lag as u64 }),
                &Node::Every { period, lag } => code.push(Operation::Every {
                    period,
                    lag: lag as u64,
                }),
                Node::Sum(constant, terms) => {
                    let mut terms = terms.clone();
                    terms.sort_by_key(|term| learned[term.1]);
                    code.push(Operation::Sum {
                        constant: constant.get(),
                        forced: learned[id].then(|| terms.partition_point(|term| !learned[term.1])),
                        terms: terms.iter().map(|&(a, id)| (a.get(), at[id])).collect(),
                    })
                }
                &Node::Binary(kind, a, b) => code.push(Operation::Binary(kind, at[a], at[b])),
                &Node::Unary(kind, a) => code.push(Operation::Unary(kind, at[a])),
                &Node::Dot(u, v) => code.push(Operation::Dot(at[u], at[v])),
                Node::Combination(terms) => {
                    let is_forced = |&(a, v): &(Id, Id)| learned[id] && !learned[a] && !learned[v];
                    let mut terms = terms.clone();
                    terms.sort_by_key(|term| !is_forced(term));
                    code.push(Operation::Combination {
                        forced: terms.partition_point(is_forced),
                        terms: terms.iter().map(|&(a, v)| (at[a], at[v])).collect(),
                    })
                }
                &Node::Scaled(list, v) => code.push(Operation::Scaled(graph.list(list), at[v])),
                &Node::Turned(v) => code.push(Operation::Turned(at[v])),
            };
        }
        let mut is_taken = vec![false; graph.len()];
        for (variable, &id) in variables.iter().zip(results) {
            // The change of a learned variable can be made of data alone.
            let forced = variable.is_learned && !learned[id];
            let is_computed = !graph.node(id).operands().is_empty();
            let is_own = is_computed && !forced && !std::mem::replace(&mut is_taken[id], true);
            let register = match is_own {
                true => at[id],
                false => code.copy(variable.is_vector, at[id], forced),
            };
            code.results.push(register);
        }
        code.error = step.error.map(|id| code.copy(false, at[id], !learned[id]));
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

    fn push(&mut self, operation: Operation) -> usize {
        let is_vector = matches!(
            operation,
            Operation::Combination { .. } | Operation::Scaled(..) | Operation::Turned(_)
        );
        let register = self.allot(is_vector, 1).start;
        self.instructions.push((operation, register));
        register
    }

    fn copy(&mut self, is_vector: bool, register: usize, is_forced: bool) -> usize {
        let operation = match is_vector {
            true => Operation::Combination {
                terms: vec![(self.constant(1.0), register)],
                forced: usize::from(is_forced),
            },
            false => Operation::Sum {
                constant: 0.0,
                terms: vec![(1.0, register)],
                forced: is_forced.then_some(1),
            },
        };
        self.push(operation)
    }

    pub(crate) fn work(&self, dimension: usize) -> f64 {
        let work = |(operation, _): &(Operation, usize)| match operation {
            Operation::Sum { terms, .. } => terms.len(),
            Operation::Combination { terms, .. } => terms.len() * dimension,
            Operation::Dot(..) | Operation::Scaled(..) | Operation::Turned(_) => dimension,
            _ => 1,
        };
        let rotated: usize = self.lines.iter().map(|line| line.range.len() - 1).sum();
        let products: usize = self.instructions.iter().map(work).sum();
        (products + rotated) as f64 + INSTRUCTION_WORK * self.instructions.len() as f64
    }
}
