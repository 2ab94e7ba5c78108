//! A read-only view of one step, for those who make code from it.

use crate::graph::{self, Binary, Graph, Id, Unary};
use crate::{Line, Variable};

/// What a [`Node`] computes. An operand is the index of an earlier node.
#[derive(Clone, Debug, PartialEq)]
pub enum Operation {
    /// A datum or a variable, which is zero before the start of the run.
    Read {
        /// What is read.
        line: Line,
        /// How many steps ago it had the value.
        lag: usize,
    },
    /// 1 if the number of this step, counted from 1, is above `lag`, and else 0.
    Started {
        /// The steps to look back.
        lag: usize,
    },
    /// 1 if the number of this step less `lag` is a positive multiple of `period`, and else 0.
    Every {
        /// The steps between two ones.
        period: u64,
        /// The steps to look back.
        lag: usize,
    },
    /// A constant plus multiples of numbers.
    Sum {
        /// The whole value, if there are no terms.
        constant: f64,
        /// Each factor, with its number.
        terms: Vec<(f64, usize)>,
    },
    /// The product of two numbers.
    Product(usize, usize),
    /// The first number over the second, and 0 where the second is 0.
    Quotient(usize, usize),
    /// The smaller number, as [`f64::min`] gives it.
    Min(usize, usize),
    /// The larger number, as [`f64::max`] gives it.
    Max(usize, usize),
    /// The size of a number.
    Abs(usize),
    /// The square root of a number.
    Sqrt(usize),
    /// `1/(epsilon + power)`, and 0 unless the power is positive and that result finite.
    Normalizer {
        /// The regulariser.
        epsilon: f64,
        /// The number that holds the power.
        power: usize,
    },
    /// The inner product of two vectors.
    Dot(usize, usize),
    /// The sum of `number·vector` over these pairs. With none it is the zero vector.
    Combination(Vec<(usize, usize)>),
    /// A list times a vector, by coordinates.
    Scaled(Vec<f64>, usize),
    /// A complex vector times `i`: each pair of coordinates `(a, b)` becomes `(−b, a)`.
    Turned(usize),
}

impl Operation {
    /// The nodes that it reads.
    pub fn operands(&self) -> Vec<usize> {
        match *self {
            Self::Read { .. } | Self::Started { .. } | Self::Every { .. } => Vec::new(),
            Self::Sum { ref terms, .. } => terms.iter().map(|term| term.1).collect(),
            Self::Product(a, b)
            | Self::Quotient(a, b)
            | Self::Min(a, b)
            | Self::Max(a, b)
            | Self::Dot(a, b) => vec![a, b],
            Self::Abs(a)
            | Self::Sqrt(a)
            | Self::Normalizer { power: a, .. }
            | Self::Scaled(_, a)
            | Self::Turned(a) => vec![a],
            Self::Combination(ref terms) => terms.iter().flat_map(|&(a, v)| [a, v]).collect(),
        }
    }
}

/// One real number or vector of a step.
#[derive(Clone, Debug, PartialEq)]
pub struct Node {
    /// How it is computed.
    pub operation: Operation,
    /// Whether it is a vector.
    pub is_vector: bool,
    /// Whether a learned variable feeds it.
    pub is_learned: bool,
}

/// One step of a [`Program`](crate::Program), as a graph without names.
#[derive(Clone, Debug, PartialEq)]
pub struct NormalForm {
    /// Every node comes after its operands. No two are equal, and each feeds a result or the error.
    pub nodes: Vec<Node>,
    /// For each [variable](crate::Program::variables), the node of its value when the next step
    /// begins. That may be any node, even a plain read of another variable.
    pub results: Vec<usize>,
    /// The nodes of the real and the imaginary part of a filter's output error. For TD they are 0.
    pub error: [usize; 2],
}

impl NormalForm {
    pub(crate) fn new(
        graph: &Graph,
        variables: &[Variable],
        results: &[Id],
        error: [Id; 2],
    ) -> Self {
        let mut at = vec![0; graph.len()];
        let mut nodes: Vec<Node> = Vec::new();
        for id in graph.needed(results.iter().copied().chain(error)) {
            let operation = operation(graph, id, &at);
            let (is_vector, is_learned) = match operation {
                Operation::Read { line, .. } => match line {
                    Line::Input(input) => (input.is_vector(), false),
                    Line::Kept(index) => (variables[index].is_vector, variables[index].is_learned),
                },
                _ => (
                    matches!(
                        operation,
                        Operation::Combination(_) | Operation::Scaled(..) | Operation::Turned(_)
                    ),
                    operation.operands().iter().any(|&a| nodes[a].is_learned),
                ),
            };
            at[id] = nodes.len();
            nodes.push(Node {
                operation,
                is_vector,
                is_learned,
            });
        }
        Self {
            nodes,
            results: results.iter().map(|&id| at[id]).collect(),
            error: error.map(|id| at[id]),
        }
    }

    /// For each node, whether one of `roots` needs it.
    pub fn needed_by(&self, roots: impl IntoIterator<Item = usize>) -> Vec<bool> {
        let mut is_needed = vec![false; self.nodes.len()];
        roots.into_iter().for_each(|root| is_needed[root] = true);
        for (index, node) in self.nodes.iter().enumerate().rev() {
            if is_needed[index] {
                for operand in node.operation.operands() {
                    is_needed[operand] = true;
                }
            }
        }
        is_needed
    }
}

/// `at` holds the new index of each earlier node.
fn operation(graph: &Graph, id: Id, at: &[usize]) -> Operation {
    use graph::Node as Inner;
    match *graph.node(id) {
        Inner::Read { line, lag } => Operation::Read { line, lag },
        Inner::Started { lag } => Operation::Started { lag },
        Inner::Every { period, lag } => Operation::Every { period, lag },
        Inner::Sum(constant, ref terms) => Operation::Sum {
            constant: constant.get(),
            terms: terms.iter().map(|&(a, id)| (a.get(), at[id])).collect(),
        },
        Inner::Binary(Binary::Product, a, b) => Operation::Product(at[a], at[b]),
        Inner::Binary(Binary::Quotient, a, b) => Operation::Quotient(at[a], at[b]),
        Inner::Binary(Binary::Min, a, b) => Operation::Min(at[a], at[b]),
        Inner::Binary(Binary::Max, a, b) => Operation::Max(at[a], at[b]),
        Inner::Unary(Unary::Abs, a) => Operation::Abs(at[a]),
        Inner::Unary(Unary::Sqrt, a) => Operation::Sqrt(at[a]),
        Inner::Unary(Unary::Normalizer(epsilon), a) => Operation::Normalizer {
            epsilon: epsilon.get(),
            power: at[a],
        },
        Inner::Dot(u, v) => Operation::Dot(at[u], at[v]),
        Inner::Combination(ref terms) => {
            Operation::Combination(terms.iter().map(|&(a, v)| (at[a], at[v])).collect())
        }
        Inner::Scaled(list, v) => Operation::Scaled(graph.list(list), at[v]),
        Inner::Turned(v) => Operation::Turned(at[v]),
    }
}
