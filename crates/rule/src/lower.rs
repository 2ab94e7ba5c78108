//! From checked statements to the graph of one step. Complex arithmetic becomes real here.

use std::collections::{BTreeSet, HashMap};

use crate::Operation::{Abs, Every, Max, Min, Normalizer, Sqrt, Started};
use crate::check::{ERROR, THETA};
use crate::graph::{Graph, Id, reachable};
use crate::limits::{MAX_LAG, MAX_PERIOD, MAX_TERMS};
use crate::syntax::{Expression, ExpressionKind, Operator, Statement};
use crate::{Cause, Definition, Error, Family, Input, Line, Parameter, Setting};

/// A real number or a vector that is kept. A complex number is two.
#[derive(Clone, Debug)]
pub(crate) struct Kept {
    pub(crate) name: String,
    pub(crate) is_vector: bool,
    pub(crate) is_cleared: bool,
    /// Its value when the next step begins.
    pub(crate) next: Id,
}

/// One step. `theta` is the first that is kept.
#[derive(Clone, Debug)]
pub(crate) struct Lowered {
    pub(crate) graph: Graph,
    pub(crate) kept: Vec<Kept>,
    /// The real and the imaginary part of a filter's output error.
    pub(crate) error: [Id; 2],
    /// Whether that is `desired − dot(x, theta)`.
    pub(crate) has_plain_error: bool,
}

impl Lowered {
    /// The value of each kept variable when the next step begins.
    pub(crate) fn nexts(&self) -> Vec<Id> {
        self.kept.iter().map(|kept| kept.next).collect()
    }

    /// All that a step computes.
    pub(crate) fn roots(&self) -> Vec<Id> {
        [&self.nexts()[..], &self.error].concat()
    }

    /// The lines from which a step computes the next value of this one. A datum has none.
    pub(crate) fn sources(&self, line: Line) -> Vec<Line> {
        let next = line.variable().map(|index| self.kept[index].next);
        self.graph.lines_read(next)
    }

    /// This line, and the variables that it feeds in one step or several.
    pub(crate) fn fed_by(&self, line: Line) -> BTreeSet<Line> {
        let mut readers = HashMap::<Line, Vec<Line>>::new();
        for reader in (0..self.kept.len()).map(Line::Kept) {
            for source in self.sources(reader) {
                readers.entry(source).or_default().push(reader);
            }
        }
        reachable([line], |own| readers.remove(&own).unwrap_or_default())
    }
}

/// The real and the imaginary part of a number.
type Complex = [Id; 2];

#[derive(Clone, Debug)]
enum Value {
    Number(Complex),
    Vector(Id),
    /// A number times a list.
    List(Complex, Vec<f64>),
}

fn real(id: Id) -> Value {
    Value::Number([id, Graph::ZERO])
}

pub(crate) fn lower(
    definition: &Definition,
    statements: &[Statement],
    setting: &Setting,
) -> Result<Lowered, Error> {
    // Every variable but `theta` is taken to stay at zero until a step shows otherwise.
    let count = 1 + definition.vectors.len() + 2 * definition.numbers.len();
    let mut moves = vec![false; count];
    moves[0] = true;
    loop {
        let lowered = Lowering::new(definition, setting, &moves)?.run(statements)?;
        let before = moves.clone();
        for (moves, kept) in moves.iter_mut().zip(&lowered.kept) {
            *moves |= kept.next != Graph::ZERO && kept.next != Graph::ZERO_VECTOR;
        }
        if moves == before {
            return Ok(lowered);
        }
    }
}

struct Lowering<'a> {
    definition: &'a Definition,
    setting: &'a Setting,
    graph: Graph,
    values: HashMap<&'a str, Value>,
    period: u64,
}

impl<'a> Lowering<'a> {
    fn new(
        definition: &'a Definition,
        setting: &'a Setting,
        moves: &[bool],
    ) -> Result<Self, Error> {
        let mut graph = Graph::new();
        let is_td = setting.family == Family::Td;
        let mut input = |input: Input, is_given: bool, otherwise: Id| match is_given {
            true => graph.read(input),
            false => otherwise,
        };
        let reward = Value::Number([
            input(Input::Reward, true, Graph::ZERO),
            input(Input::ImaginaryReward, setting.complex, Graph::ZERO),
        ]);
        let next = input(Input::Next, is_td, Graph::ZERO_VECTOR);
        let rho = input(Input::Rho, !setting.has_unit_rho(), Graph::ONE);
        let mut values = HashMap::from([
            ("x", Value::Vector(graph.read(Input::Features))),
            ("next", Value::Vector(next)),
            ("reward", reward.clone()),
            ("desired", reward),
            ("rho", real(rho)),
            ("alpha", real(graph.read(Input::Alpha))),
            ("gamma", real(graph.constant(setting.discount))),
            ("lambda", real(graph.constant(setting.lambda))),
        ]);
        for name in definition.parameters.keys() {
            let value = match definition.value_of(name)? {
                Parameter::Number(value) => real(graph.constant(*value)),
                Parameter::List(list) => Value::List([Graph::ONE, Graph::ZERO], list.clone()),
                Parameter::SameAs(_) => continue,
            };
            values.insert(name, value);
        }
        let mut variables = moves.iter().enumerate();
        let mut next_kept = |zero: Id| match variables.next() {
            Some((index, true)) => graph.read(Line::Kept(index)),
            _ => zero,
        };
        values.insert(THETA, Value::Vector(next_kept(Graph::ZERO_VECTOR)));
        for name in &definition.vectors {
            values.insert(name, Value::Vector(next_kept(Graph::ZERO_VECTOR)));
        }
        for name in &definition.numbers {
            values.insert(name, Value::Number([Graph::ZERO; 2].map(&mut next_kept)));
        }
        Ok(Self {
            definition,
            setting,
            graph,
            values,
            period: 1,
        })
    }

    fn run(mut self, statements: &'a [Statement]) -> Result<Lowered, Error> {
        let definition = self.definition;
        let features = self.graph.read(Input::Features);
        let theta = self.graph.read(Line::THETA);
        let output = self.dot(features, theta);
        let plain_error = self.add(self.values["desired"].clone(), -1.0, Value::Number(output));
        for statement in statements {
            let value = self.evaluate(&statement.value)?;
            self.values.insert(&statement.target, value);
        }
        let is_set = statements.iter().any(|line| line.target == ERROR);
        let error = match (self.setting.family, self.values.get(ERROR), &plain_error) {
            (Family::Filter, Some(&Value::Number(error)), _) if is_set => error,
            (Family::Filter, _, &Value::Number(error)) => error,
            _ => [Graph::ZERO; 2],
        };
        let declared = definition.vectors.iter().chain(&definition.numbers);
        let mut kept = Vec::new();
        for name in [THETA].into_iter().chain(declared.map(String::as_str)) {
            let is_listed = definition.cleared.iter().any(|cleared| cleared == name);
            // A filter has no episodes.
            let is_cleared = is_listed && self.setting.family == Family::Td;
            let mut value = self.values[name].clone();
            if is_cleared {
                let continues = self.graph.read(Input::Continues);
                value = self.times([continues, Graph::ZERO], value);
            }
            let (is_vector, parts) = match value {
                Value::Vector(vector) => (true, vec![vector]),
                Value::Number(parts) | Value::List(parts, _) => (false, parts.to_vec()),
            };
            kept.extend(parts.into_iter().map(|next| Kept {
                name: name.to_owned(),
                is_vector,
                is_cleared,
                next,
            }));
        }
        Ok(Lowered {
            graph: self.graph,
            kept,
            error,
            has_plain_error: matches!(plain_error, Value::Number(plain) if plain == error),
        })
    }

    fn evaluate(&mut self, expression: &Expression) -> Result<Value, Error> {
        let value = match &expression.form {
            ExpressionKind::Number(value) => Ok(real(self.graph.constant(*value))),
            ExpressionKind::Name(name) => Ok(self.values[name.as_str()].clone()),
            ExpressionKind::Negated(inner) => {
                let inner = self.evaluate(inner)?;
                let minus = self.graph.constant(-1.0);
                Ok(self.times([minus, Graph::ZERO], inner))
            }
            ExpressionKind::Chain(first, operations) => {
                let mut left = self.evaluate(first)?;
                for operation in operations {
                    let right = self.evaluate(&operation.operand)?;
                    let result = self.operate(operation.operator, left, right);
                    left = self.checked(result, operation.at)?;
                }
                Ok(left)
            }
            ExpressionKind::Call(function, arguments) => {
                let values = arguments.iter().map(|argument| self.evaluate(argument));
                let values = values.collect::<Result<Vec<_>, _>>()?;
                self.call(function, &values)
            }
        };
        self.checked(value, expression.at)
    }

    fn checked(&self, value: Result<Value, Cause>, at: usize) -> Result<Value, Error> {
        let cause = match value {
            Err(cause) => cause,
            Ok(_) if !self.graph.is_finite => Cause::NotFinite,
            Ok(_) if self.graph.terms > MAX_TERMS => Cause::TooManyTerms,
            Ok(value) => return Ok(value),
        };
        Err(cause.at(&self.definition.rule, at))
    }

    fn operate(&mut self, operator: Operator, left: Value, right: Value) -> Result<Value, Cause> {
        match operator {
            Operator::Add => Ok(self.add(left, 1.0, right)),
            Operator::Subtract => Ok(self.add(left, -1.0, right)),
            Operator::Multiply => self.multiply(left, right),
            Operator::Divide => {
                let inverse = match right {
                    Value::Number(number) => Value::Number(self.inverse(number)),
                    Value::List(factor, list) => {
                        let list = list.iter().map(|entry| entry.recip()).collect();
                        Value::List(self.inverse(factor), list)
                    }
                    Value::Vector(_) => unreachable!("the check refuses a vector as a divisor"),
                };
                self.multiply(left, inverse)
            }
        }
    }

    fn add(&mut self, left: Value, sign: f64, right: Value) -> Value {
        let graph = &mut self.graph;
        match (left, right) {
            (Value::Number(a), Value::Number(b)) => {
                Value::Number([0, 1].map(|part| graph.sum([(1.0, a[part]), (sign, b[part])])))
            }
            (Value::Vector(u), Value::Vector(v)) => {
                let sign = graph.constant(sign);
                Value::Vector(graph.combination([(Graph::ONE, u), (sign, v)]))
            }
            _ => unreachable!("the check refuses sums of mixed shapes"),
        }
    }

    fn multiply(&mut self, left: Value, right: Value) -> Result<Value, Cause> {
        match (left, right) {
            (Value::Number(number), other) | (other, Value::Number(number)) => {
                Ok(self.times(number, other))
            }
            (Value::List(factor, first), Value::List(other, second)) => {
                check_length(&second, first.len())?;
                let list = first.iter().zip(second).map(|(a, b)| a * b).collect();
                Ok(self.times(factor, Value::List(other, list)))
            }
            (Value::List(factor, list), Value::Vector(vector))
            | (Value::Vector(vector), Value::List(factor, list)) => {
                check_length(&list, self.setting.weights)?;
                let parts = 1 + usize::from(self.setting.complex);
                let repeated = list
                    .iter()
                    .flat_map(|&entry| std::iter::repeat_n(entry, parts));
                let scaled = self.graph.scaled(&repeated.collect::<Vec<_>>(), vector);
                Ok(self.times(factor, Value::Vector(scaled)))
            }
            (Value::Vector(_), Value::Vector(_)) => {
                unreachable!("the check refuses a product of vectors")
            }
        }
    }

    fn times(&mut self, number: Complex, value: Value) -> Value {
        match value {
            Value::Number(other) => Value::Number(self.product(number, other)),
            Value::List(other, list) => Value::List(self.product(number, other), list),
            Value::Vector(vector) => {
                let mut terms = vec![(number[0], vector)];
                if number[1] != Graph::ZERO {
                    terms.push((number[1], self.graph.turned(vector)));
                }
                Value::Vector(self.graph.combination(terms))
            }
        }
    }

    fn product(&mut self, [a, b]: Complex, [c, d]: Complex) -> Complex {
        let graph = &mut self.graph;
        if b == Graph::ZERO && d == Graph::ZERO {
            return [graph.product(a, c), Graph::ZERO];
        }
        let [ac, bd, ad, bc] = [(a, c), (b, d), (a, d), (b, c)].map(|(p, q)| graph.product(p, q));
        [
            graph.sum([(1.0, ac), (-1.0, bd)]),
            graph.sum([(1.0, ad), (1.0, bc)]),
        ]
    }

    fn squared_size(&mut self, number: Complex) -> Id {
        let squares = number.map(|part| (1.0, self.graph.product(part, part)));
        self.graph.sum(squares)
    }

    fn inverse(&mut self, [a, b]: Complex) -> Complex {
        if b == Graph::ZERO {
            return [self.graph.quotient(Graph::ONE, a), b];
        }
        let size = self.squared_size([a, b]);
        let conjugate = [a, self.graph.sum([(-1.0, b)])];
        conjugate.map(|part| self.graph.quotient(part, size))
    }

    fn conjugate(&mut self, vector: Id) -> Id {
        if !self.setting.complex {
            return vector;
        }
        let signs = [1.0, -1.0].repeat(self.setting.weights);
        self.graph.scaled(&signs, vector)
    }

    fn dot(&mut self, u: Id, v: Id) -> Complex {
        if !self.setting.complex {
            return [self.graph.dot(u, v), Graph::ZERO];
        }
        let conjugate = self.conjugate(u);
        let swapped = self.graph.turned(conjugate);
        [self.graph.dot(conjugate, v), self.graph.dot(swapped, v)]
    }

    fn call(&mut self, function: &str, arguments: &[Value]) -> Result<Value, Cause> {
        use Value::{List, Number, Vector};
        Ok(match (function, arguments) {
            ("dot", &[Vector(u), Vector(v)]) => Number(self.dot(u, v)),
            ("conj", &[Vector(v)]) => Vector(self.conjugate(v)),
            ("conj", &[Number([a, b])]) => Number([a, self.graph.sum([(-1.0, b)])]),
            ("min", &[Number(a), Number(b)]) => real(self.graph.function(Min(a[0], b[0]))),
            ("max", &[Number(a), Number(b)]) => real(self.graph.function(Max(a[0], b[0]))),
            ("sqrt", &[Number(a)]) => real(self.graph.function(Sqrt(a[0]))),
            ("abs", &[Number([a, Graph::ZERO])]) => real(self.graph.function(Abs(a))),
            ("abs", &[Number(a)]) => {
                let squared = self.squared_size(a);
                real(self.graph.function(Sqrt(squared)))
            }
            ("normalizer", &[Vector(v)]) => real(self.normalizer(v)),
            ("every", &[Number(period)]) => real(self.every(period)?),
            ("past", [value, Number(steps)]) => {
                let steps = self.count(*steps, 0)? as usize;
                self.weighted_past(value, &[(steps, 1.0)])?
            }
            ("fir", [Number(factor), value]) => self.times(*factor, value.clone()),
            ("fir", [List(factor, list), value]) => {
                let mut taps: Vec<(usize, f64)> = list.iter().copied().enumerate().collect();
                taps.retain(|tap| tap.1 != 0.0);
                let filtered = self.weighted_past(value, &taps)?;
                self.times(*factor, filtered)
            }
            _ => unreachable!("the check refuses any other call"),
        })
    }

    fn normalizer(&mut self, vector: Id) -> Id {
        let Some(epsilon) = self.setting.epsilon else {
            return Graph::ONE;
        };
        if self.setting.family == Family::Filter && vector == self.graph.read(Input::Features) {
            return self.graph.read(Input::Rho);
        }
        let power = self.graph.dot(vector, vector);
        self.graph.function(Normalizer { epsilon, power })
    }

    fn count(&self, [number, imaginary]: Complex, least: u64) -> Result<u64, Cause> {
        let is_count =
            |value: f64| imaginary == Graph::ZERO && value.fract() == 0.0 && value >= least as f64;
        match self.graph.as_constant(number) {
            Some(value) if is_count(value) => Ok(value as u64),
            _ => Err(Cause::NotACount(least)),
        }
    }

    fn every(&mut self, period: Complex) -> Result<Id, Cause> {
        let period = self.count(period, 1)?;
        self.period = common_period(self.period, period);
        match period {
            _ if self.period > MAX_PERIOD => Err(Cause::PeriodTooLong),
            1 => Ok(Graph::ONE),
            _ => Ok(self.graph.insert(Every { period, lag: 0 })),
        }
    }

    /// The sum of `weight·past(value, steps)` over the pairs `(steps, weight)`.
    fn weighted_past(&mut self, value: &Value, taps: &[(usize, f64)]) -> Result<Value, Cause> {
        match *value {
            Value::Vector(vector) => {
                let terms = self.past_terms(vector, taps)?;
                Ok(Value::Vector(self.graph.combination(terms)))
            }
            Value::Number(mut parts) | Value::List(mut parts, _) => {
                for part in &mut parts {
                    let terms = self.past_terms(*part, taps)?.into_iter();
                    let products: Vec<_> = terms
                        .map(|(a, b)| (1.0, self.graph.product(a, b)))
                        .collect();
                    *part = self.graph.sum(products);
                }
                Ok(Value::Number(parts))
            }
        }
    }

    fn past_terms(&mut self, root: Id, taps: &[(usize, f64)]) -> Result<Vec<(Id, Id)>, Cause> {
        let graph = &mut self.graph;
        let furthest = taps.last().map_or(0, |tap| tap.0);
        if furthest.saturating_add(graph.reach([root])) > MAX_LAG {
            return Err(Cause::TooFarBack);
        }
        let mut terms = Vec::new();
        for &(lag, weight) in taps {
            let started = match lag {
                0 => Graph::ONE,
                _ => graph.insert(Started { lag }),
            };
            terms.push((graph.sum([(weight, started)]), graph.delayed(root, lag)));
            if graph.terms > MAX_TERMS {
                return Err(Cause::TooManyTerms);
            }
        }
        Ok(terms)
    }
}

fn check_length(list: &[f64], expected: usize) -> Result<(), Cause> {
    let found = list.len();
    if found == expected {
        return Ok(());
    }
    Err(Cause::ListLength { expected, found })
}

/// The least common multiple.
pub(crate) fn common_period(first: u64, second: u64) -> u64 {
    let mut pair = [first, second];
    while pair[1] != 0 {
        pair = [pair[1], pair[0] % pair[1]];
    }
    (first / pair[0]).saturating_mul(second)
}
