//! A read-only view of one step, for those who make code from it.

use std::collections::BTreeSet;

use crate::graph::{Graph, Id, reachable};
use crate::{Line, Operation, Variable};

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

impl Node {
    /// Whether it is `x` or `next`, of any age.
    pub fn is_row(&self) -> bool {
        self.is_vector && matches!(self.operation.as_read(), Some((Line::Input(_), _)))
    }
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
            let operation = graph.node(id).renumbered(|id| at[id]);
            let (is_vector, is_learned) = match operation {
                Operation::Read { line, .. } => match line {
                    Line::Input(input) => (input.is_vector(), false),
                    Line::Kept(index) => (variables[index].is_vector, variables[index].is_learned),
                },
                _ => (
                    operation.computes_vector(),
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

    /// The nodes that `roots` need, in order.
    pub fn needed_by(&self, roots: impl IntoIterator<Item = usize>) -> BTreeSet<usize> {
        reachable(roots, |node| self.nodes[node].operation.operands())
    }
}
