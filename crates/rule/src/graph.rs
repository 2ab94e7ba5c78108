//! One step as a graph of real numbers and vectors, simplified as it is built.
//!
//! Equal nodes are one node, and a node comes after those that it uses. The past is never stored as
//! the value of an expression: `past(e, k)` is `e` with every datum and kept variable read `k` steps
//! back. So when a resampled recording jumps, only the past data have to be replaced.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{Hash, Hasher};

use indexmap::IndexSet;

use crate::operation::Line;
use crate::operation::Operation::{self, *};

/// A combination with more terms is computed once, and not written out wherever it is used.
const WRITTEN_OUT: usize = 4;

pub(crate) type Id = usize;

/// An operation as a member of a set. Its constants are never −0, and a rule with a NaN is refused.
#[derive(Clone, Debug, PartialEq)]
struct Key(Operation);

impl Eq for Key {}

impl Hash for Key {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        (std::mem::discriminant(&self.0), self.0.operands()).hash(hasher);
        match self.0 {
            Read { line, lag } => (line, lag).hash(hasher),
            Started { lag } | Every { lag, .. } => lag.hash(hasher),
            Sum {
                constant,
                ref terms,
            } => {
                let constants = terms.iter().map(|term| term.0).chain([constant]);
                constants.for_each(|value| value.to_bits().hash(hasher));
            }
            _ => {}
        }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Graph {
    nodes: IndexSet<Key>,
    /// The terms that have been built, whether or not they are still used.
    pub(crate) terms: usize,
    /// Whether every constant so far is a finite number.
    pub(crate) is_finite: bool,
}

impl Graph {
    pub(crate) const ZERO: Id = 0;
    pub(crate) const ONE: Id = 1;
    pub(crate) const ZERO_VECTOR: Id = 2;

    pub(crate) fn new() -> Self {
        let mut graph = Self {
            nodes: IndexSet::new(),
            terms: 0,
            is_finite: true,
        };
        graph.constant(0.0);
        graph.constant(1.0);
        graph.insert(Combination(Vec::new()));
        graph
    }

    pub(crate) fn len(&self) -> usize {
        self.nodes.len()
    }

    pub(crate) fn node(&self, id: Id) -> &Operation {
        &self.nodes[id].0
    }

    pub(crate) fn insert(&mut self, node: Operation) -> Id {
        self.terms += 1 + node.operands().len() / 2;
        self.nodes.insert_full(Key(node)).0
    }

    /// A constant as a node holds it.
    fn stored(&mut self, value: f64) -> f64 {
        self.is_finite &= value.is_finite();
        // Adding zero turns −0 into 0.
        value + 0.0
    }

    pub(crate) fn read(&mut self, line: impl Into<Line>) -> Id {
        let line = line.into();
        self.insert(Read { line, lag: 0 })
    }

    pub(crate) fn constant(&mut self, value: f64) -> Id {
        let constant = self.stored(value);
        let terms = Vec::new();
        self.insert(Sum { constant, terms })
    }

    pub(crate) fn as_constant(&self, id: Id) -> Option<f64> {
        match self.node(id) {
            Sum { constant, terms } if terms.is_empty() => Some(*constant),
            _ => None,
        }
    }

    /// The sum of `factor·number`.
    pub(crate) fn sum(&mut self, parts: impl IntoIterator<Item = (f64, Id)>) -> Id {
        let mut constant = 0.0;
        let mut merged = BTreeMap::<Id, f64>::new();
        for (factor, id) in parts {
            let Sum {
                constant: offset,
                terms,
            } = self.node(id)
            else {
                *merged.entry(id).or_default() += factor;
                continue;
            };
            constant += factor * offset;
            for (inner, id) in terms {
                *merged.entry(*id).or_default() += factor * inner;
            }
        }
        merged.retain(|_, factor| *factor != 0.0);
        let only = merged.first_key_value().filter(|_| merged.len() == 1);
        if let (0.0, Some((&id, &1.0))) = (constant, only) {
            return id;
        }
        let constant = self.stored(constant);
        let terms = (merged.into_iter())
            .map(|(id, factor)| (self.stored(factor), id))
            .collect();
        self.insert(Sum { constant, terms })
    }

    /// A number as a constant times what is left.
    pub(crate) fn factored(&self, id: Id) -> (f64, Id) {
        match self.node(id) {
            Sum { constant, terms } => match (*constant, &terms[..]) {
                (value, []) => (value, Self::ONE),
                (0.0, &[(factor, inner)]) => (factor, inner),
                _ => (1.0, id),
            },
            _ => (1.0, id),
        }
    }

    pub(crate) fn product(&mut self, a: Id, b: Id) -> Id {
        let (first, a) = self.factored(a);
        let (second, b) = self.factored(b);
        let rest = match (a, b) {
            (Self::ONE, other) | (other, Self::ONE) => other,
            _ => self.insert(Product(a.min(b), a.max(b))),
        };
        self.sum([(first * second, rest)])
    }

    pub(crate) fn quotient(&mut self, a: Id, b: Id) -> Id {
        match self.as_constant(b) {
            Some(divisor) => {
                self.is_finite &= divisor != 0.0;
                self.sum([(divisor.recip(), a)])
            }
            None if a == Self::ZERO => a,
            None => self.insert(Quotient(a, b)),
        }
    }

    /// Any other function of numbers. That of constants is a constant.
    pub(crate) fn function(&mut self, operation: Operation) -> Id {
        let constant = |id: Id| self.as_constant(id);
        let operands = operation.operands();
        if operands.iter().all(|&id| constant(id).is_some()) {
            return self.constant(operation.apply(|id| constant(id).unwrap_or_default()));
        }
        self.insert(operation)
    }

    /// The sum of `number·vector`.
    pub(crate) fn combination(&mut self, parts: impl IntoIterator<Item = (Id, Id)>) -> Id {
        let mut merged = BTreeMap::<Id, Vec<(f64, Id)>>::new();
        for (factor, vector) in parts {
            for (inner, vector) in self.written_out(vector) {
                let factor = self.product(factor, inner);
                merged.entry(vector).or_default().push((1.0, factor));
            }
        }
        let terms: Vec<(Id, Id)> = (merged.into_iter())
            .map(|(vector, factors)| (self.sum(factors), vector))
            .filter(|term| term.0 != Self::ZERO)
            .collect();
        match terms[..] {
            [(Self::ONE, vector)] => vector,
            _ => self.insert(Combination(terms)),
        }
    }

    /// The terms of a vector. A kept vector always stays in view, so that its change is found by
    /// cancelling it and not by a subtraction that loses digits.
    fn written_out(&self, vector: Id) -> Vec<(Id, Id)> {
        let is_kept =
            |term: &(Id, Id)| matches!(self.node(term.1).as_read(), Some((Line::Kept(_), 0)));
        match self.node(vector) {
            Combination(terms) if terms.len() <= WRITTEN_OUT || terms.iter().any(is_kept) => {
                terms.clone()
            }
            _ => vec![(Self::ONE, vector)],
        }
    }

    /// A vector as a number times what is left.
    fn factored_vector(&self, vector: Id) -> (Id, Id) {
        match self.node(vector) {
            Combination(terms) if terms.is_empty() => (Self::ZERO, vector),
            Combination(terms) if terms.len() == 1 => terms[0],
            _ => (Self::ONE, vector),
        }
    }

    pub(crate) fn dot(&mut self, u: Id, v: Id) -> Id {
        let (first, u) = self.factored_vector(u);
        let (second, v) = self.factored_vector(v);
        let factor = self.product(first, second);
        let dot = self.insert(Dot(u.min(v), u.max(v)));
        self.product(factor, dot)
    }

    pub(crate) fn scaled(&mut self, list: &[f64], vector: Id) -> Id {
        let (factor, mut vector) = self.factored_vector(vector);
        let mut list = list.to_vec();
        if let &Scaled(ref inner, original) = self.node(vector) {
            for (entry, inner) in list.iter_mut().zip(inner) {
                *entry *= inner;
            }
            vector = original;
        }
        self.terms += list.len() / 64;
        if list.iter().all(|&entry| entry == list[0]) {
            let factor = self.sum([(list[0], factor)]);
            return self.combination([(factor, vector)]);
        }
        let list = list.iter().map(|&entry| self.stored(entry)).collect();
        let scaled = self.insert(Scaled(list, vector));
        self.combination([(factor, scaled)])
    }

    pub(crate) fn turned(&mut self, vector: Id) -> Id {
        let (factor, vector) = self.factored_vector(vector);
        let turned = self.insert(Turned(vector));
        self.combination([(factor, turned)])
    }

    /// Any operation on nodes of this graph.
    pub(crate) fn simplified(&mut self, operation: Operation) -> Id {
        match operation {
            Read { .. } | Started { .. } | Every { .. } => self.insert(operation),
            Sum { constant, terms } => self.sum(terms.into_iter().chain([(constant, Self::ONE)])),
            Product(a, b) => self.product(a, b),
            Quotient(a, b) => self.quotient(a, b),
            Dot(u, v) => self.dot(u, v),
            Combination(terms) => self.combination(terms),
            Scaled(list, v) => self.scaled(&list, v),
            Turned(v) => self.turned(v),
            function => self.function(function),
        }
    }

    /// The nodes that `roots` need, in order.
    pub(crate) fn needed(&self, roots: impl IntoIterator<Item = Id>) -> BTreeSet<Id> {
        reachable(roots, |id| self.node(id).operands())
    }

    /// The lines that `roots` read, in the order of their nodes.
    pub(crate) fn lines_read(&self, roots: impl IntoIterator<Item = Id>) -> Vec<Line> {
        let needed = self.needed(roots).into_iter();
        let reads = needed.filter_map(|id| self.node(id).as_read());
        reads.map(|read| read.0).collect()
    }

    /// By node, a `value` that is found from the values of its operands. The nodes that `roots` do not
    /// need get the default.
    pub(crate) fn propagate<T: Clone + Default>(
        &self,
        roots: impl IntoIterator<Item = Id>,
        value: impl Fn(&Operation, &[T]) -> T,
    ) -> Vec<T> {
        let mut values = vec![T::default(); self.len()];
        for id in self.needed(roots) {
            values[id] = value(self.node(id), &values);
        }
        values
    }

    /// `root`, with each node that has no operands replaced by what `leaf` makes of it.
    pub(crate) fn substitute(
        &mut self,
        root: Id,
        leaf: &impl Fn(&mut Self, Operation) -> Id,
    ) -> Id {
        let mut new = BTreeMap::<Id, Id>::new();
        for id in self.needed([root]) {
            let replaced = match self.node(id).renumbered(|id| new[&id]) {
                node @ (Read { .. } | Started { .. } | Every { .. }) => leaf(self, node),
                node => self.simplified(node),
            };
            new.insert(id, replaced);
        }
        new[&root]
    }

    /// `root` as it was this many steps ago, had the run begun by then.
    pub(crate) fn delayed(&mut self, root: Id, steps: usize) -> Id {
        self.substitute(root, &|graph, mut node| {
            if let Read { lag, .. } | Started { lag } | Every { lag, .. } = &mut node {
                *lag += steps;
            }
            graph.insert(node)
        })
    }

    /// The furthest that `roots` look back.
    pub(crate) fn reach(&self, roots: impl IntoIterator<Item = Id>) -> usize {
        let lag = |id| match *self.node(id) {
            Read { lag, .. } | Started { lag } | Every { lag, .. } => lag,
            _ => 0,
        };
        self.needed(roots).into_iter().map(lag).max().unwrap_or(0)
    }
}

/// The `starts`, and all that `neighbours` leads to from them.
pub(crate) fn reachable<T: Copy + Ord>(
    starts: impl IntoIterator<Item = T>,
    mut neighbours: impl FnMut(T) -> Vec<T>,
) -> BTreeSet<T> {
    let mut found = BTreeSet::new();
    let mut waiting: Vec<T> = starts.into_iter().collect();
    while let Some(item) = waiting.pop() {
        if found.insert(item) {
            waiting.extend(neighbours(item));
        }
    }
    found
}
