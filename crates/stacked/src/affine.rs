//! One step of a rule as an affine function of its slow variables, read off the normal form.
//!
//! A learned number is then represented by its value and gradient, and a learned vector is a
//! multiple of each slow variable plus a few outer products. So one pass gives the whole map, where
//! a probe takes one for every eight coordinates.

use surestep_linalg::dot;
use surestep_rule::{Input, Line, NormalForm, Operation, Program};
use surestep_sa::Observation;

use crate::probe::{SMALL_STEP, add};

/// The value of a node.
#[derive(Clone, Default)]
pub(crate) struct Value {
    /// A number, a vector, or for a learned number its value at zero and then its gradient.
    pub(crate) entries: Vec<f64>,
    /// For a learned vector, its multiple of each slow variable.
    pub(crate) multiples: Vec<f64>,
    /// And the rest of it: nodes of vectors that are not learned, each with its learned factor.
    pub(crate) products: Vec<(usize, Vec<f64>)>,
}

pub(crate) struct AffineStep {
    form: NormalForm,
    dimension: usize,
    /// The slow variables and the others, by their indices.
    pub(crate) slow: Vec<usize>,
    pub(crate) moving: Vec<usize>,
    /// Where the entries of each moving variable start in a state, and where the last end.
    pub(crate) starts: Vec<usize>,
    /// The nodes that the moving variables need.
    feeds_moving: Vec<bool>,
    values: Vec<Value>,
}

impl AffineStep {
    /// It is `None` for a rule that looks back, scales a learned vector by a list, or learns a slow number or
    /// a fast vector. A fast vector would take a matrix at every state.
    pub(crate) fn of(program: &Program) -> Option<Self> {
        let variables = program.variables();
        let fits = |index: usize| {
            !variables[index].is_learned || variables[index].is_slow == variables[index].is_vector
        };
        (program.lag() == 0 && (0..variables.len()).all(fits)).then_some(())?;
        let mut form = program.normal_form();
        let is_covered = |node: &surestep_rule::Node| match node.operation {
            Operation::Scaled(..) => !node.is_learned,
            Operation::Turned(_) => false,
            _ => true,
        };
        form.nodes.iter().all(is_covered).then_some(())?;
        let (slow, moving): (Vec<usize>, Vec<usize>) =
            (0..variables.len()).partition(|&index| variables[index].is_slow);
        for &variable in &slow {
            form.results[variable] = add_change(&mut form, variable)?;
        }
        let dimension = program.dimension();
        let mut starts = vec![0];
        for &index in &moving {
            let width = match variables[index].is_learned {
                true => 1 + slow.len() * dimension,
                false => program.width(Line::Kept(index)),
            };
            starts.push(starts[starts.len() - 1] + width);
        }
        Some(Self {
            feeds_moving: form.needed_by(moving.iter().map(|&index| form.results[index])),
            values: vec![Value::default(); form.nodes.len()],
            form,
            dimension,
            slow,
            moving,
            starts,
        })
    }

    /// The entries that represent a learned number: its value at zero, and its gradient.
    pub(crate) fn gradient_size(&self) -> usize {
        1 + self.slow.len() * self.dimension
    }

    /// The next value of a moving variable, or the change of a slow one, in the step last evaluated.
    pub(crate) fn result(&self, variable: usize) -> &Value {
        &self.values[self.form.results[variable]]
    }

    pub(crate) fn vector(&self, node: usize) -> &[f64] {
        &self.values[node].entries
    }

    /// Evaluates a small step after this many `steps`, from a `state` of the moving variables. The changes
    /// of the slow ones are left out unless they are wanted.
    pub(crate) fn evaluate(
        &mut self,
        seen: &Observation<'_>,
        steps: u64,
        state: &[f64],
        wants_changes: bool,
    ) {
        for index in
            (0..self.values.len()).filter(|&index| wants_changes || self.feeds_moving[index])
        {
            let node = &self.form.nodes[index];
            let mut out = std::mem::take(&mut self.values[index]);
            let size = match (node.is_learned, node.is_vector) {
                (false, false) => 1,
                (false, true) => self.dimension,
                (true, false) => self.gradient_size(),
                (true, true) => 0,
            };
            out.entries.clear();
            out.entries.resize(size, 0.0);
            out.multiples.clear();
            out.multiples.resize(self.slow.len(), 0.0);
            out.products.clear();
            match node.operation {
                Operation::Read {
                    line: Line::Input(input),
                    ..
                } => read(input, seen, &mut out.entries),
                Operation::Read {
                    line: Line::Kept(variable),
                    ..
                } => match self.moving.binary_search(&variable) {
                    Ok(place) => out
                        .entries
                        .copy_from_slice(&state[self.starts[place]..][..size]),
                    Err(before) => out.multiples[variable - before] = 1.0,
                },
                Operation::Every { period, .. } => {
                    out.entries[0] = f64::from((steps + 1).is_multiple_of(period))
                }
                Operation::Combination(ref terms) if node.is_learned => {
                    self.combine(terms, &mut out)
                }
                ref operation => self.compute(operation, &mut out.entries),
            }
            self.values[index] = out;
        }
    }

    /// Any operation on other nodes that gives no learned vector.
    fn compute(&self, operation: &Operation, out: &mut [f64]) {
        let entries = |node: usize| &self.values[node].entries[..];
        let number = |node: usize| entries(node)[0];
        let learned_first = |a: usize, b: usize| {
            if self.form.nodes[b].is_learned {
                (b, a)
            } else {
                (a, b)
            }
        };
        match *operation {
            Operation::Sum {
                constant,
                ref terms,
            } => {
                out[0] = constant;
                terms
                    .iter()
                    .for_each(|&(factor, node)| add(factor, entries(node), out));
            }
            Operation::Product(a, b) => {
                let (value, factor) = learned_first(a, b);
                add(number(factor), entries(value), out);
            }
            Operation::Quotient(a, b) if number(b) != 0.0 => {
                add(number(b).recip(), entries(a), out)
            }
            Operation::Quotient(..) => {}
            Operation::Started { .. } => out[0] = 1.0,
            Operation::Dot(u, v) => {
                let (other, plain) = learned_first(u, v);
                if !self.form.nodes[other].is_learned {
                    out[0] = dot(entries(other), entries(plain));
                    return;
                }
                let blocks = out[1..].chunks_exact_mut(self.dimension);
                for (block, &multiple) in blocks.zip(&self.values[other].multiples) {
                    add(multiple, entries(plain), block);
                }
                for (vector, factor) in &self.values[other].products {
                    add(dot(entries(*vector), entries(plain)), factor, out);
                }
            }
            Operation::Combination(ref terms) => {
                terms
                    .iter()
                    .for_each(|&(a, v)| add(number(a), entries(v), out));
            }
            Operation::Scaled(ref list, v) => {
                for ((out, factor), entry) in out.iter_mut().zip(list).zip(entries(v)) {
                    *out = factor * entry;
                }
            }
            _ => out[0] = operation.apply(number),
        }
    }

    /// A combination that is a learned vector.
    fn combine(&self, terms: &[(usize, usize)], out: &mut Value) {
        for &(a, v) in terms {
            let [factor, vector] = [a, v].map(|node| &self.values[node]);
            if !self.form.nodes[v].is_learned {
                out.products.push((v, factor.entries.clone()));
                continue;
            }
            let scale = factor.entries[0];
            add(scale, &vector.multiples, &mut out.multiples);
            for (node, learned) in &vector.products {
                out.products
                    .push((*node, learned.iter().map(|entry| scale * entry).collect()));
            }
        }
    }
}

fn read(input: Input, seen: &Observation<'_>, out: &mut [f64]) {
    match input {
        Input::Features => seen.features.add_to(1.0, out),
        Input::Next => seen
            .next_features
            .iter()
            .for_each(|next| next.add_to(1.0, out)),
        Input::Reward => out[0] = seen.reward,
        Input::ImaginaryReward => {}
        Input::Rho => out[0] = seen.weight,
        Input::Alpha => out[0] = SMALL_STEP,
        Input::Continues => out[0] = f64::from(!seen.reset),
    }
}

/// Adds the node of what a step adds to a slow vector, and returns it. The 1 is taken out of the
/// vector's own factor before any rounding, which would otherwise lose a small step's change.
fn add_change(form: &mut NormalForm, variable: usize) -> Option<usize> {
    let mut change = form.nodes[form.results[variable]].clone();
    let Operation::Combination(terms) = &mut change.operation else {
        return None;
    };
    let itself = Operation::Read {
        line: Line::Kept(variable),
        lag: 0,
    };
    let own = terms
        .iter_mut()
        .find(|term| form.nodes[term.1].operation == itself)?;
    let mut factor = form.nodes[own.0].clone();
    match &mut factor.operation {
        Operation::Sum { constant, .. } if *constant == 1.0 => *constant = 0.0,
        _ => return None,
    }
    own.0 = form.nodes.len();
    form.nodes.extend([factor, change]);
    Some(form.nodes.len() - 1)
}
