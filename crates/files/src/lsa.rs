//! The `[lsa]` section: a matrix and a vector at each state of a finite chain.

use itertools::Itertools;
use serde::Deserialize;
use surestep_formats::{
    Array, ArrayOrTable, Domain, Error, Key, Labels, Shape, Text, Value, forbid, if_given, list,
};
use surestep_linalg::{Matrix, apply, difference, dot, symmetric_eigenvalues, symmetric_part};
use surestep_markov::{ChainError, Edge, FiniteChain, Target};
use surestep_problem::Problem;
use surestep_sa::source::{DenseChain, StartedChain};
use surestep_sa::{Curvature, Lsa, QuadraticLoss};
use surestep_td::{Next, Transition};

use crate::limits;
use crate::model::{Model, Origin};
use crate::model_error::model_error;
use crate::rounding::Rounding;
use crate::run::Theta0;
use crate::square::{read_square, square};
use crate::start::{self, Start};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Keys {
    transition: Key<Value>,
    a: Key<Value>,
    b: Key<Value>,
    start: Option<Start>,
    loss: Option<Key<Value>>,
    target: Option<Key<Value>>,
}

#[derive(Debug, thiserror::Error)]
#[error(
    "the chain can end up in any of {count} closed classes, so it has no single limit: {classes}; \
     choose a `start` that reaches only one"
)]
struct SeveralClosedClasses {
    count: usize,
    classes: String,
}

impl SeveralClosedClasses {
    fn new(classes: &[Vec<usize>], labels: &Labels) -> Self {
        let show =
            |class: &Vec<usize>| format!("{{{}}}", list(class.iter().map(|&x| labels.name(x)), 6));
        let more = (classes.len() > 6).then(|| "…".to_owned());
        Self {
            count: classes.len(),
            classes: classes.iter().take(6).map(show).chain(more).join(", "),
        }
    }
}

pub(crate) fn load(keys: &Key<Keys>, theta0: &Theta0) -> Result<Problem, Error> {
    let mut notes = Vec::new();
    let model = read_model(&keys.transition, &mut notes)?;
    let kernel = renormalised(&model, &mut notes)?;
    let labels = model.states;
    let states = kernel.states();
    let (matrices, vectors) = read_coefficients(keys, &labels)?;
    let dimension = vectors[0].len();
    let start = if_given(&keys.start, |key| start::read(key, &labels, &mut notes))?;
    let chain = StartedChain::new(kernel, start).map_err(|error| match error {
        surestep_sa::Error::Chain(ChainError::SeveralClosedClasses(classes)) => keys
            .transition
            .error(SeveralClosedClasses::new(&classes, &labels)),
        other => model_error(&keys.transition.place(), other),
    })?;
    let visited = chain.visited_states();
    if visited < states {
        notes.push(format!(
            "Only {visited} of the {states} states are ever visited."
        ));
    }
    let theta0 = theta0.read(dimension)?;
    let lsa =
        DenseChain::new(chain, matrices, vectors).and_then(|source| Lsa::finite(source, theta0));
    let lsa = lsa.map_err(|error| model_error(&keys.place(), error))?;
    let lsa = with_loss(keys, lsa)?;
    let span = lsa.span().recurrent();
    if span < dimension {
        notes.push(format!(
            "In the long run the updates span {span} of the {dimension} dimensions. \
             θ* is the limit reached from theta0, and errors are measured in that span."
        ));
    }
    let coordinates = Labels::numbered(dimension).to_vec();
    let mut problem = Problem::from_lsa(lsa).described(coordinates, notes);
    problem.state_labels = labels.to_vec();
    Ok(problem)
}

/// The columns of a table that lists the transitions.
const COLUMNS: [&str; 3] = ["from", "to", "probability"];

fn read_model(key: &Key<Value>, notes: &mut Vec<String>) -> Result<Model, Error> {
    let is_table = |text: &Text| text.names(&COLUMNS[..2]);
    match Array::read_or_table(key, Domain::PROBABILITY, Shape::Square, is_table)? {
        ArrayOrTable::Table(text) => read_table(text, notes),
        ArrayOrTable::Array(array) => match array.shape[..] {
            [rows, columns] if rows == columns && rows > 0 => Model::from_array(array),
            _ => Err(array.wrong_shape("[states, states]")),
        },
    }
}

fn read_table(text: Text, notes: &mut Vec<String>) -> Result<Model, Error> {
    let mut table = text.with_columns(&COLUMNS)?;
    let [from, to, probability] = COLUMNS.map(|name| table.header.require(name));
    let [from, to, probability] = [from?, to?, probability?];
    notes.extend(table.header.note());
    let mut states = Labels::default();
    let mut transitions = Vec::new();
    let mut lines = Vec::new();
    while let Some(row) = table.next_row()? {
        limits::TRANSITIONS.check(lines.len() + 1, || row.place())?;
        lines.push(row.line());
        let from = states.read(&row, from)?;
        let to = Next::State(states.read(&row, to)?);
        let probability = row.probability(probability)?;
        transitions.push(Transition::new(from, to, probability, 0.0));
    }
    let origin = Origin::Table(table.header.place.file, lines);
    Ok(Model::from_table(&states, transitions, origin))
}

/// The chain, once the probabilities out of each state are made to sum to 1.
fn renormalised(model: &Model, notes: &mut Vec<String>) -> Result<FiniteChain, Error> {
    let place_of = |state| match &model.origin {
        Origin::Array(array) => array.place_of(state),
        Origin::Table(..) => model.place_of_state(state),
    };
    let mut sums = vec![0.0; model.states.len()];
    for step in &model.transitions {
        sums[step.from] += step.probability;
    }
    let mut rounding = Rounding::default();
    for (state, &sum) in sums.iter().enumerate() {
        let words = || format!("out of state {}", model.states.quoted(state));
        rounding.accept(sum, words, || place_of(state))?;
    }
    notes.extend(rounding.note());
    let possible = model
        .transitions
        .iter()
        .filter(|step| step.probability > 0.0);
    let edges = possible.filter_map(|step| {
        Some(Edge {
            from: step.from,
            to: Target::State(step.to.state()?),
            probability: step.probability / sums[step.from],
        })
    });
    FiniteChain::new(sums.len(), edges.collect(), Vec::new())
        .map_err(|error| place_of(0).error(error))
}

#[derive(Debug, thiserror::Error)]
#[error("`loss` must be positive semidefinite, but has the eigenvalue {0:e}")]
struct IndefiniteLoss(f64);

/// Adds the loss `(θ − target)ᵀ·loss·(θ − target)`, whose target is `θ*` unless another is given.
fn with_loss(keys: &Keys, lsa: Lsa) -> Result<Lsa, Error> {
    let Some(key) = &keys.loss else {
        forbid(&keys.target, "with `loss`")?;
        return Ok(lsa);
    };
    let size = lsa.dimension();
    let failed = |error| model_error(&key.place(), error);
    let curvature = symmetric_part(read_square(key, Domain::FEATURE, size)?.as_ref());
    let eigenvalues =
        symmetric_eigenvalues(curvature.as_ref()).map_err(|error| failed(error.into()))?;
    let least = eigenvalues.iter().copied().fold(0.0, f64::min);
    // A singular matrix that was saved in single precision is still accepted.
    if least < -1e-6 * eigenvalues.iter().copied().fold(0.0, f64::max) {
        return Err(key.error(IndefiniteLoss(least)));
    }
    let mut offset = vec![0.0; size];
    if let Some(target) = &keys.target {
        let target = Array::vector(target, Some(size))?;
        offset = difference(lsa.theta_star().map_err(failed)?, &target);
    }
    let slope = apply(curvature.as_ref(), &offset);
    let floor = dot(&slope, &offset).max(0.0);
    let loss = QuadraticLoss::new(Curvature::Dense(curvature), slope, floor);
    loss.and_then(|loss| lsa.with_prediction_loss(loss))
        .map_err(failed)
}

fn read_coefficients(keys: &Keys, labels: &Labels) -> Result<(Vec<Matrix>, Vec<Vec<f64>>), Error> {
    let states = labels.len();
    let mut a = Array::read(&keys.a, Domain::FEATURE, Shape::Rows(states))?;
    // A table has two axes, so it holds each matrix in one row, or the matrices one below another.
    let size = match a.shape[..] {
        [count, rows, columns] if count == states && rows == columns => rows,
        [count] if count == states => 1,
        [rows, columns] if rows == states && columns.isqrt().pow(2) == columns => columns.isqrt(),
        [rows, columns] if rows == states * columns => {
            a.shape[0] = states;
            a.row_names = None;
            columns
        }
        _ => 0,
    };
    if size == 0 {
        return Err(a.wrong_shape(format!("[{states}, d, d], a square matrix for each state")));
    }
    limits::DIMENSION.check(size, || a.file_place())?;
    let b = Array::read(&keys.b, Domain::FINITE, Shape::Rows(states))?;
    if b.shape != [states, size] && !(size == 1 && b.shape == [states]) {
        return Err(b.wrong_shape(format!("[{states}, {size}], a vector for each state")));
    }
    let matrix = |row: usize| square(&a.entries[row * size * size..], size);
    let vector = |row: usize| b.entries[row * size..][..size].to_vec();
    let matrices = a.indices(0, labels)?.into_iter().map(matrix).collect();
    let vectors = b.indices(0, labels)?.into_iter().map(vector).collect();
    Ok((matrices, vectors))
}
