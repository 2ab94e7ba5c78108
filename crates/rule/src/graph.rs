//! One step as a graph of real numbers and vectors, simplified as it is built.
//!
//! Equal nodes are one node, and a node comes after those that it uses. The past is never stored as
//! the value of an expression: `past(e, k)` is `e` with every datum and kept variable read `k` steps
//! back. So when a resampled recording jumps, only the past data have to be replaced.

use std::collections::BTreeMap;

use indexmap::IndexSet;

/// A combination with more terms is computed once, and not written out wherever it is used.
const WRITTEN_OUT: usize = 4;

pub(crate) type Id = usize;

/// What a step is given.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Input {
    /// The vector `x`.
    Features,
    /// The vector `next`.
    Next,
    /// The reward or desired output, or its real part.
    Reward,
    /// The imaginary part of the desired output.
    ImaginaryReward,
    /// `rho`.
    Rho,
    /// `alpha`.
    Alpha,
    /// 0 on the last row of an episode, and else 1.
    Continues,
}

impl Input {
    pub(crate) const ALL: [Self; 7] = [
        Self::Features,
        Self::Next,
        Self::Reward,
        Self::ImaginaryReward,
        Self::Rho,
        Self::Alpha,
        Self::Continues,
    ];

    pub(crate) fn is_vector(self) -> bool {
        matches!(self, Self::Features | Self::Next)
    }
}

/// A delay line: a number or vector with its values of the last few steps.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Line {
    /// A datum.
    Input(Input),
    /// The [variable](crate::Program::variables) with this index, as it is when a step begins.
    Kept(usize),
}

impl Line {
    /// `theta`, which is the first variable.
    pub const THETA: Self = Self::Kept(0);

    /// Its place in a table of all lines.
    #[inline(always)]
    pub(crate) fn index(self) -> usize {
        match self {
            Line::Input(input) => input as usize,
            Line::Kept(variable) => Input::ALL.len() + variable,
        }
    }
}

impl From<Input> for Line {
    #[inline(always)]
    fn from(input: Input) -> Self {
        Self::Input(input)
    }
}

/// A constant that can be hashed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Constant(u64);

impl Constant {
    pub(crate) fn get(self) -> f64 {
        f64::from_bits(self.0)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Binary {
    Product,
    Quotient,
    Min,
    Max,
}

impl Binary {
    /// A quotient by zero is zero, so a silent window, or the time before the start, makes no update.
    #[inline(always)]
    pub(crate) fn apply(self, a: f64, b: f64) -> f64 {
        match self {
            Binary::Product => a * b,
            Binary::Quotient if b == 0.0 => 0.0,
            Binary::Quotient => a / b,
            Binary::Min => a.min(b),
            Binary::Max => a.max(b),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Unary {
    Abs,
    Sqrt,
    /// `1/(epsilon + power)` of a power, and 0 for silence.
    Normalizer(Constant),
}

impl Unary {
    #[inline(always)]
    pub(crate) fn apply(self, a: f64) -> f64 {
        match self {
            Unary::Abs => a.abs(),
            Unary::Sqrt => a.sqrt(),
            Unary::Normalizer(epsilon) => normalizer(epsilon.get(), a),
        }
    }
}

#[inline(always)]
pub(crate) fn normalizer(epsilon: f64, power: f64) -> f64 {
    let weight = (epsilon + power).recip();
    if power > 0.0 && weight.is_finite() {
        weight
    } else {
        0.0
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Node {
    Read {
        line: Line,
        lag: usize,
    },
    /// 1 if there was a step this long ago.
    Started {
        lag: usize,
    },
    /// 1 if the step of `lag` steps ago had a multiple of `period` as its number.
    Every {
        period: u64,
        lag: usize,
    },
    /// A constant plus multiples of numbers that are not sums.
    Sum(Constant, Vec<(Constant, Id)>),
    Binary(Binary, Id, Id),
    Unary(Unary, Id),
    Dot(Id, Id),
    /// The sum of `number·vector` over these pairs.
    Combination(Vec<(Id, Id)>),
    /// A vector times the list with this index, by coordinates.
    Scaled(usize, Id),
    /// A complex vector times `i`.
    Turned(Id),
}

impl Node {
    pub(crate) fn operands(&self) -> Vec<Id> {
        match self {
            Node::Read { .. } | Node::Started { .. } | Node::Every { .. } => Vec::new(),
            Node::Sum(_, terms) => terms.iter().map(|term| term.1).collect(),
            Node::Binary(_, a, b) | Node::Dot(a, b) => vec![*a, *b],
            Node::Unary(_, a) | Node::Scaled(_, a) | Node::Turned(a) => vec![*a],
            Node::Combination(terms) => terms.iter().flat_map(|&(a, v)| [a, v]).collect(),
        }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Graph {
    nodes: IndexSet<Node>,
    lists: IndexSet<Vec<Constant>>,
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
            lists: IndexSet::new(),
            terms: 0,
            is_finite: true,
        };
        graph.constant(0.0);
        graph.constant(1.0);
        graph.insert(Node::Combination(Vec::new()));
        graph
    }

    pub(crate) fn len(&self) -> usize {
        self.nodes.len()
    }

    pub(crate) fn node(&self, id: Id) -> &Node {
        &self.nodes[id]
    }

    pub(crate) fn list(&self, index: usize) -> Vec<f64> {
        self.lists[index].iter().map(|entry| entry.get()).collect()
    }

    pub(crate) fn insert(&mut self, node: Node) -> Id {
        self.terms += 1 + node.operands().len() / 2;
        self.nodes.insert_full(node).0
    }

    pub(crate) fn hashable(&mut self, value: f64) -> Constant {
        self.is_finite &= value.is_finite();
        // Adding zero turns −0 into 0.
        Constant((value + 0.0).to_bits())
    }

    pub(crate) fn read(&mut self, line: impl Into<Line>) -> Id {
        let line = line.into();
        self.insert(Node::Read { line, lag: 0 })
    }

    pub(crate) fn constant(&mut self, value: f64) -> Id {
        let value = self.hashable(value);
        self.insert(Node::Sum(value, Vec::new()))
    }

    pub(crate) fn as_constant(&self, id: Id) -> Option<f64> {
        match self.node(id) {
            Node::Sum(value, terms) if terms.is_empty() => Some(value.get()),
            _ => None,
        }
    }

    /// The sum of `factor·number`.
    pub(crate) fn sum(&mut self, parts: impl IntoIterator<Item = (f64, Id)>) -> Id {
        let mut constant = 0.0;
        let mut merged = BTreeMap::<Id, f64>::new();
        for (factor, id) in parts {
            let Node::Sum(offset, terms) = self.node(id) else {
                *merged.entry(id).or_default() += factor;
                continue;
            };
            constant += factor * offset.get();
            for (inner, id) in terms {
                *merged.entry(*id).or_default() += factor * inner.get();
            }
        }
        merged.retain(|_, factor| *factor != 0.0);
        let only = merged.first_key_value().filter(|_| merged.len() == 1);
        if let (0.0, Some((&id, &1.0))) = (constant, only) {
            return id;
        }
        let constant = self.hashable(constant);
        let terms = (merged.into_iter())
            .map(|(id, factor)| (self.hashable(factor), id))
            .collect();
        self.insert(Node::Sum(constant, terms))
    }

    /// A number as a constant times what is left.
    fn factored(&self, id: Id) -> (f64, Id) {
        match self.node(id) {
            Node::Sum(constant, terms) => match (constant.get(), &terms[..]) {
                (value, []) => (value, Self::ONE),
                (0.0, &[(factor, inner)]) => (factor.get(), inner),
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
            _ => self.insert(Node::Binary(Binary::Product, a.min(b), a.max(b))),
        };
        self.sum([(first * second, rest)])
    }

    pub(crate) fn binary(&mut self, operation: Binary, a: Id, b: Id) -> Id {
        match (operation, self.as_constant(a), self.as_constant(b)) {
            (Binary::Product, ..) => self.product(a, b),
            (Binary::Quotient, _, Some(divisor)) => {
                self.is_finite &= divisor != 0.0;
                self.sum([(operation.apply(1.0, divisor), a)])
            }
            (Binary::Quotient, Some(0.0), _) => Self::ZERO,
            (_, Some(a), Some(b)) => self.constant(operation.apply(a, b)),
            _ => self.insert(Node::Binary(operation, a, b)),
        }
    }

    pub(crate) fn unary(&mut self, operation: Unary, a: Id) -> Id {
        match self.as_constant(a) {
            Some(value) => self.constant(operation.apply(value)),
            None => self.insert(Node::Unary(operation, a)),
        }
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
            _ => self.insert(Node::Combination(terms)),
        }
    }

    /// The terms of a vector. A kept vector always stays in view, so that its change is found by
    /// cancelling it and not by a subtraction that loses digits.
    fn written_out(&self, vector: Id) -> Vec<(Id, Id)> {
        let is_kept = |term: &(Id, Id)| {
            matches!(
                self.node(term.1),
                Node::Read {
                    line: Line::Kept(_),
                    lag: 0
                }
            )
        };
        match self.node(vector) {
            Node::Combination(terms) if terms.len() <= WRITTEN_OUT || terms.iter().any(is_kept) => {
                terms.clone()
            }
            _ => vec![(Self::ONE, vector)],
        }
    }

    /// A vector as a number times what is left.
    fn factored_vector(&self, vector: Id) -> (Id, Id) {
        match self.node(vector) {
            Node::Combination(terms) if terms.is_empty() => (Self::ZERO, vector),
            Node::Combination(terms) if terms.len() == 1 => terms[0],
            _ => (Self::ONE, vector),
        }
    }

    pub(crate) fn dot(&mut self, u: Id, v: Id) -> Id {
        let (first, u) = self.factored_vector(u);
        let (second, v) = self.factored_vector(v);
        let factor = self.product(first, second);
        let dot = self.insert(Node::Dot(u.min(v), u.max(v)));
        self.product(factor, dot)
    }

    pub(crate) fn scaled(&mut self, list: &[f64], vector: Id) -> Id {
        let (factor, mut vector) = self.factored_vector(vector);
        let mut list = list.to_vec();
        if let &Node::Scaled(inner, original) = self.node(vector) {
            for (entry, inner) in list.iter_mut().zip(&self.lists[inner]) {
                *entry *= inner.get();
            }
            vector = original;
        }
        self.terms += list.len() / 64;
        if list.iter().all(|&entry| entry == list[0]) {
            let factor = self.sum([(list[0], factor)]);
            return self.combination([(factor, vector)]);
        }
        let list = list.iter().map(|&entry| self.hashable(entry)).collect();
        let index = self.lists.insert_full(list).0;
        let scaled = self.insert(Node::Scaled(index, vector));
        self.combination([(factor, scaled)])
    }

    pub(crate) fn turned(&mut self, vector: Id) -> Id {
        let (factor, vector) = self.factored_vector(vector);
        let turned = self.insert(Node::Turned(vector));
        self.combination([(factor, turned)])
    }

    /// The nodes that `roots` need, in order.
    pub(crate) fn needed(&self, roots: impl IntoIterator<Item = Id>) -> Vec<Id> {
        let mut seen = std::collections::BTreeSet::new();
        let mut waiting: Vec<Id> = roots.into_iter().collect();
        while let Some(id) = waiting.pop() {
            if seen.insert(id) {
                waiting.extend(self.node(id).operands());
            }
        }
        seen.into_iter().collect()
    }

    /// `root`, with each node that has no operands replaced by what `leaf` makes of it.
    pub(crate) fn substitute(&mut self, root: Id, leaf: &impl Fn(&mut Self, Node) -> Id) -> Id {
        let mut new = BTreeMap::<Id, Id>::new();
        for id in self.needed([root]) {
            let replaced = match self.node(id).clone() {
                Node::Sum(constant, terms) => {
                    let terms = terms.iter().map(|(factor, id)| (factor.get(), new[id]));
                    self.sum(terms.chain([(constant.get(), Self::ONE)]))
                }
                Node::Binary(operation, a, b) => self.binary(operation, new[&a], new[&b]),
                Node::Unary(operation, a) => self.unary(operation, new[&a]),
                Node::Dot(u, v) => self.dot(new[&u], new[&v]),
                Node::Combination(terms) => {
                    self.combination(terms.iter().map(|(a, v)| (new[a], new[v])))
                }
                Node::Scaled(list, v) => self.scaled(&self.list(list), new[&v]),
                Node::Turned(v) => self.turned(new[&v]),
                node => leaf(self, node),
            };
            new.insert(id, replaced);
        }
        new[&root]
    }

    /// `root` as it was this many steps ago, had the run begun by then.
    pub(crate) fn delayed(&mut self, root: Id, steps: usize) -> Id {
        self.substitute(root, &|graph, mut node| {
            if let Node::Read { lag, .. } | Node::Started { lag } | Node::Every { lag, .. } =
                &mut node
            {
                *lag += steps;
            }
            graph.insert(node)
        })
    }

    /// The furthest that `roots` look back.
    pub(crate) fn reach(&self, roots: impl IntoIterator<Item = Id>) -> usize {
        let lags = self
            .needed(roots)
            .into_iter()
            .map(|id| match self.node(id) {
                Node::Read { lag, .. } | Node::Started { lag } | Node::Every { lag, .. } => *lag,
                _ => 0,
            });
        lags.max().unwrap_or(0)
    }
}
