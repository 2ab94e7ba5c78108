//! Rewrites the graph of a step so that it computes gradients in the slow variables.
//!
//! A learned number becomes its value at zero and its gradient. A learned vector becomes multiples of the
//! learned variables plus a few outer products.

use std::collections::BTreeMap;

use crate::Operation::{self, *};
use crate::graph::{Graph, Id};

/// A number that is affine in the slow variables.
#[derive(Clone, Debug)]
pub struct AffineNumber {
    /// Its value where they are all zero.
    pub at_zero: usize,
    /// Its gradient in each of them.
    pub gradient: Vec<usize>,
}

/// A vector that is affine in the learned vectors.
#[derive(Clone, Debug, Default)]
pub(crate) struct AffineVector {
    /// By the index of a variable, the number that multiplies it.
    pub(crate) multiples: BTreeMap<usize, Id>,
    /// The rest: vectors that are not learned, each with its factor.
    pub(crate) products: BTreeMap<Id, AffineNumber>,
}

/// What stands for a node of the step.
#[derive(Clone, Debug)]
pub(crate) enum Value {
    NotLearned(Id),
    Number(AffineNumber),
    Vector(AffineVector),
}

/// The new graph.
pub(crate) struct Gradients {
    pub(crate) graph: Graph,
    /// The indices of the slow variables.
    pub(crate) slow: Vec<usize>,
}

impl Gradients {
    /// An operation on the `values` of the step's nodes. It is `None` where the result would take a matrix.
    pub(crate) fn apply(
        &mut self,
        operation: &Operation,
        values: &BTreeMap<Id, Value>,
    ) -> Option<Value> {
        let unlearned = |id: Id| match values[&id] {
            Value::NotLearned(new) => Some(new),
            _ => None,
        };
        let operands = operation.operands();
        if operands.into_iter().all(|id| unlearned(id).is_some()) {
            let renumbered = operation.renumbered(|id| unlearned(id).unwrap_or_default());
            return Some(Value::NotLearned(self.graph.simplified(renumbered)));
        }
        // A rule is linear in what it learns, so one of two factors is not learned.
        let split = |a: Id, b: Id| match unlearned(a) {
            Some(factor) => Some((factor, &values[&b])),
            None => Some((unlearned(b)?, &values[&a])),
        };
        let number = match *operation {
            Sum {
                constant,
                ref terms,
            } => {
                let mut parts = vec![(self.graph.constant(constant), self.fixed(Graph::ONE))];
                for (factor, id) in terms {
                    parts.push((self.graph.constant(*factor), self.number(&values[id])?));
                }
                self.sum(&parts)
            }
            Product(a, b) => {
                let (factor, learned) = split(a, b)?;
                self.sum(&[(factor, self.number(learned)?)])
            }
            Dot(u, v) => {
                let (other, learned) = split(u, v)?;
                self.dot(other, &self.vector(learned)?)?
            }
            Combination(ref terms) => {
                let term = |&(a, v): &(Id, Id)| match unlearned(a) {
                    Some(factor) => Some((factor, self.vector(&values[&v])?)),
                    None => Some((Graph::ONE, outer(unlearned(v)?, self.number(&values[&a])?))),
                };
                let parts: Vec<_> = terms.iter().map(term).collect::<Option<_>>()?;
                return Some(Value::Vector(self.combination(&parts)));
            }
            Scaled(_, v) | Turned(v) => {
                let vector = self.vector(&values[&v])?;
                vector.multiples.is_empty().then_some(())?;
                let mapped = |(left, factor)| {
                    let left = self.graph.simplified(operation.renumbered(|_| left));
                    (Graph::ONE, outer(left, factor))
                };
                let parts: Vec<_> = vector.products.into_iter().map(mapped).collect();
                return Some(Value::Vector(self.combination(&parts)));
            }
            _ => return None,
        };
        Some(Value::Number(number))
    }

    /// The value of a node that is a number.
    pub(crate) fn number(&self, value: &Value) -> Option<AffineNumber> {
        match value {
            Value::NotLearned(id) => Some(self.fixed(*id)),
            Value::Number(number) => Some(number.clone()),
            Value::Vector(_) => None,
        }
    }

    /// The value of a node that is a vector.
    pub(crate) fn vector(&self, value: &Value) -> Option<AffineVector> {
        match value {
            Value::NotLearned(id) => Some(outer(*id, self.fixed(Graph::ONE))),
            Value::Number(_) => None,
            Value::Vector(vector) => Some(vector.clone()),
        }
    }

    /// The sum of `factor·vector`.
    pub(crate) fn combination(&mut self, parts: &[(Id, AffineVector)]) -> AffineVector {
        let mut multiples = BTreeMap::<usize, Vec<(f64, Id)>>::new();
        let mut products = BTreeMap::<Id, Vec<(Id, AffineNumber)>>::new();
        for (factor, vector) in parts {
            for (&variable, &multiple) in &vector.multiples {
                let multiple = self.graph.product(*factor, multiple);
                multiples.entry(variable).or_default().push((1.0, multiple));
            }
            for (&left, right) in &vector.products {
                let term = (*factor, right.clone());
                products.entry(left).or_default().push(term);
            }
        }
        AffineVector {
            multiples: (multiples.into_iter())
                .map(|(variable, terms)| (variable, self.graph.sum(terms)))
                .filter(|multiple| multiple.1 != Graph::ZERO)
                .collect(),
            products: (products.into_iter())
                .map(|(left, terms)| (left, self.sum(&terms)))
                .collect(),
        }
    }

    fn fixed(&self, at_zero: Id) -> AffineNumber {
        let gradient = vec![Graph::ZERO_VECTOR; self.slow.len()];
        AffineNumber { at_zero, gradient }
    }

    /// The sum of `factor·number`.
    fn sum(&mut self, parts: &[(Id, AffineNumber)]) -> AffineNumber {
        let graph = &mut self.graph;
        let at_zero: Vec<(f64, Id)> = (parts.iter())
            .map(|(factor, number)| (1.0, graph.product(*factor, number.at_zero)))
            .collect();
        let in_block = |block: usize| {
            let terms = parts.iter().map(|part| (part.0, part.1.gradient[block]));
            graph.combination(terms)
        };
        AffineNumber {
            gradient: (0..self.slow.len()).map(in_block).collect(),
            at_zero: graph.sum(at_zero),
        }
    }

    fn dot(&mut self, other: Id, learned: &AffineVector) -> Option<AffineNumber> {
        let mut parts = Vec::new();
        for (variable, &multiple) in &learned.multiples {
            let mut number = self.fixed(Graph::ZERO);
            number.gradient[self.slow.binary_search(variable).ok()?] = other;
            parts.push((multiple, number));
        }
        for (&left, factor) in &learned.products {
            parts.push((self.graph.dot(left, other), factor.clone()));
        }
        Some(self.sum(&parts))
    }
}

fn outer(left: Id, factor: AffineNumber) -> AffineVector {
    AffineVector {
        multiples: BTreeMap::new(),
        products: BTreeMap::from([(left, factor)]),
    }
}
