//! One step of a given size, as an affine function of the slow variables.

use std::collections::BTreeMap;
use std::sync::Arc;

use indexmap::IndexSet;

use crate::code::Code;
use crate::gradients::{AffineNumber, AffineVector, Gradients, Value};
use crate::graph::{Graph, Id};
use crate::{Input, Line, Machine, NormalForm, Operation, Program, Variable};

/// What a step adds to one slow variable.
#[derive(Clone, Debug)]
pub struct AffineChange {
    /// The number that multiplies each slow variable.
    pub multiples: Vec<usize>,
    /// And the rest: vectors, each with its factor.
    pub products: Vec<(usize, AffineNumber)>,
}

/// A step with the slow variables left open. One pass gives the whole map from them to their changes,
/// as a few outer products.
///
/// Its [`machine`](Self::machine) takes the data as the program's does, and every index in its fields is
/// that of a [`result`](Machine::result) there.
#[derive(Clone, Debug)]
pub struct AffineStep {
    /// For each slow variable, something that has the same stationary mean as its change.
    pub changes: Vec<AffineChange>,
    /// The real and the imaginary part of a filter's output error.
    pub error: [AffineNumber; 2],
    /// For each variable of the program, those that the machine keeps in its place. A learned number has
    /// its value at zero and then its gradient. A learned vector has none.
    pub stand_ins: Vec<Vec<usize>>,
    code: Arc<Code>,
    /// The results from this one on are only read, and do not become variables.
    first_output: usize,
    dimension: usize,
}

impl Program {
    /// A step of the size `alpha` as an affine function of the slow variables. There is none if a slow
    /// variable is no learned vector, or if that function would take a matrix at every step: where a fast
    /// learned vector enters an inner product, say, or a list scales a learned variable.
    pub fn affine_step(&self, alpha: f64) -> Option<AffineStep> {
        let Self { step, changes, .. } = self;
        let variables = self.variables();
        let slow = (0..variables.len()).filter(|&index| variables[index].is_slow);
        let mut gradients = Gradients {
            graph: Graph::new(),
            slow: slow.collect(),
        };
        let (input_depths, kept_depths) = self.depths.split_at(Input::ALL.len());
        let mut kept = Kept {
            variables: Vec::new(),
            depths: input_depths.to_vec(),
        };
        let mut stand_ins = Vec::new();
        for (variable, &depth) in variables.iter().zip(kept_depths) {
            let are_vectors = match (variable.is_slow, variable.is_learned, variable.is_vector) {
                (_, true, true) => Vec::new(),
                (true, ..) => return None,
                (_, true, false) => [vec![false], vec![true; gradients.slow.len()]].concat(),
                (_, false, is_vector) => vec![is_vector],
            };
            let add = |is_vector| kept.add(is_vector, depth);
            stand_ins.push(Vec::from_iter(are_vectors.into_iter().map(add)));
        }

        let mut values = BTreeMap::new();
        for id in step.graph.needed([step.roots(), changes.clone()].concat()) {
            let graph = &mut gradients.graph;
            let operation = step.graph.node(id);
            let value = match operation.as_read() {
                Some((Line::Input(Input::Alpha), _)) => Value::NotLearned(graph.constant(alpha)),
                Some((Line::Kept(index), lag)) => {
                    read(graph, index, &variables[index], &stand_ins[index], lag)?
                }
                _ => gradients.apply(operation, &values)?,
            };
            values.insert(id, value);
        }

        let mut results = Vec::new();
        for (variable, next) in variables.iter().zip(step.nexts()) {
            match (variable.is_learned, variable.is_vector, &values[&next]) {
                (true, true, _) => {}
                (false, _, &Value::NotLearned(id)) => results.push(id),
                (.., value) => {
                    let number = gradients.number(value)?;
                    results.push(number.at_zero);
                    results.extend(number.gradient);
                }
            }
        }
        let mut outputs = Outputs {
            first: results.len(),
            nodes: IndexSet::new(),
        };
        let change_of =
            |gradients: &Gradients, index: usize| gradients.vector(&values[&changes[index]]);
        let mut slow_changes = Vec::new();
        for index in gradients.slow.clone() {
            let change = change_of(&gradients, index)?;
            let change = without_fast_vectors(&mut gradients, change, change_of)?;
            slow_changes.push(outputs.change(&change, &gradients.slow));
        }
        let [real, imaginary] = step.error.map(|part| gradients.number(&values[&part]));
        let error = [outputs.number(&real?), outputs.number(&imaginary?)];
        for &(id, is_vector) in &outputs.nodes {
            kept.add(is_vector, None);
            results.push(id);
        }

        let graph = &gradients.graph;
        let form = NormalForm::new(graph, &kept.variables, &results, [Graph::ZERO; 2]);
        graph.is_finite.then(|| AffineStep {
            changes: slow_changes,
            error,
            stand_ins,
            code: Arc::new(Code::new(&form, &kept.variables, &kept.depths)),
            first_output: outputs.first,
            dimension: self.dimension(),
        })
    }
}

impl AffineStep {
    /// A run before its first step.
    pub fn machine(&self) -> Machine<1> {
        let is_held = (0..self.code.results.len()).map(|index| index >= self.first_output);
        Machine::with_code(self.dimension, self.code.clone(), is_held.collect())
    }

    /// Roughly the multiplications of one step.
    pub fn work(&self) -> f64 {
        self.code.work(self.dimension)
    }
}

/// The variables of the new machine, and the depths of all its lines.
struct Kept {
    variables: Vec<Variable>,
    depths: Vec<Option<usize>>,
}

impl Kept {
    fn add(&mut self, is_vector: bool, depth: Option<usize>) -> usize {
        self.depths.push(depth);
        self.variables.push(Variable {
            is_vector,
            ..Variable::default()
        });
        self.variables.len() - 1
    }
}

/// The nodes that a caller reads, each with whether it is a vector. They follow the kept variables.
struct Outputs {
    first: usize,
    nodes: IndexSet<(Id, bool)>,
}

impl Outputs {
    fn add(&mut self, id: Id, is_vector: bool) -> usize {
        self.first + self.nodes.insert_full((id, is_vector)).0
    }

    fn number(&mut self, number: &AffineNumber) -> AffineNumber {
        let gradient = number.gradient.iter().map(|&id| self.add(id, true));
        AffineNumber {
            gradient: gradient.collect(),
            at_zero: self.add(number.at_zero, false),
        }
    }

    fn change(&mut self, change: &AffineVector, slow: &[usize]) -> AffineChange {
        let multiple = |variable| *change.multiples.get(variable).unwrap_or(&Graph::ZERO);
        AffineChange {
            multiples: (slow.iter().map(multiple))
                .map(|id| self.add(id, false))
                .collect(),
            products: (change.products.iter())
                .map(|(&left, factor)| (self.add(left, true), self.number(factor)))
                .collect(),
        }
    }
}

/// The value that the variable with this `index` had `lag` steps ago.
fn read(
    graph: &mut Graph,
    index: usize,
    variable: &Variable,
    stand_ins: &[usize],
    lag: usize,
) -> Option<Value> {
    let mut reads = stand_ins.iter().map(|&index| {
        let line = Line::Kept(index);
        graph.insert(Operation::Read { line, lag })
    });
    match (variable.is_learned, variable.is_vector) {
        (false, _) => Some(Value::NotLearned(reads.next()?)),
        (true, false) => Some(Value::Number(AffineNumber {
            at_zero: reads.next()?,
            gradient: reads.collect(),
        })),
        // A slow variable is held, so its past is its present.
        (true, true) => (variable.is_slow || lag == 0).then(|| {
            Value::Vector(AffineVector {
                multiples: BTreeMap::from([(index, Graph::ONE)]),
                products: BTreeMap::new(),
            })
        }),
    }
}

/// A vector with the same stationary mean as `change`, and no multiple of a fast vector such as a velocity.
///
/// The change of a fast vector that settles has the mean zero, so a constant times it can be added, and
/// the right constant cancels the vector itself.
fn without_fast_vectors(
    gradients: &mut Gradients,
    change: AffineVector,
    change_of: impl Fn(&Gradients, usize) -> Option<AffineVector>,
) -> Option<AffineVector> {
    let slow = gradients.slow.clone();
    let is_fast = |variable: usize| !slow.contains(&variable);
    let mut parts = vec![(Graph::ONE, change.clone())];
    for (&variable, &multiple) in change.multiples.iter().filter(|pair| is_fast(*pair.0)) {
        let mut own = change_of(gradients, variable)?;
        let graph = &mut gradients.graph;
        let (rate, pattern) = graph.factored(own.multiples.remove(&variable)?);
        let (weight, same_pattern) = graph.factored(multiple);
        let is_regular =
            pattern == Graph::ONE || matches!(graph.node(pattern), Operation::Every { .. });
        let settles = is_regular && (1.0 + rate).abs() < 1.0;
        let is_alone = !own.multiples.keys().copied().any(is_fast);
        (settles && is_alone && pattern == same_pattern).then_some(())?;
        parts[0].1.multiples.remove(&variable);
        parts.push((graph.constant(-weight / rate), own));
    }
    Some(gradients.combination(&parts))
}
