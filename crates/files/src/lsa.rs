//! The `[lsa]` section: a matrix and a vector at each state of a finite chain.

use serde::Deserialize;
use surestep_linalg::{Matrix, apply, difference, dot, symmetric_eigenvalues, symmetric_part};
use surestep_markov::{ChainError, Edge, FiniteChain, Target};
use surestep_problem::Problem;
use surestep_sa::source::{DenseChain, StartedChain};
use surestep_sa::{Curvature, Lsa, QuadraticLoss};

use crate::chain::{self, Step};
use crate::limits;
use crate::model_error::model_error;
use crate::rounding::Rounding;
use crate::run::Theta0;
use crate::square::{read_square, square};
use crate::start::{self, Start};
use surestep_formats::array::{Array, ArrayOrTable, Shape};
use surestep_formats::domain::Domain;
use surestep_formats::error::{Error, Place};
use surestep_formats::keys::{Document, Key, Value};
use surestep_formats::labels::Labels;
use surestep_formats::quote::list;
use surestep_formats::table::Text;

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
        let mut shown: Vec<String> = classes.iter().take(6).map(show).collect();
        shown.extend((classes.len() > shown.len()).then(|| "…".to_owned()));
        Self {
            count: classes.len(),
            classes: shown.join(", "),
        }
    }
}

pub(crate) fn load(
    document: &Document,
    keys: &Key<Keys>,
    theta0: Theta0<'_>,
) -> Result<Problem, Error> {
    let mut notes = Vec::new();
    let (labels, kernel) = read_chain(document, &keys.transition, &mut notes)?;
    let states = kernel.states();
    let (matrices, vectors) = read_coefficients(document, keys, &labels)?;
    let dimension = vectors[0].len();
    let start = keys
        .start
        .as_ref()
        .map(|start| start::read(document, start, &labels, &mut notes));
    let chain = StartedChain::new(kernel, start.transpose()?).map_err(|error| {
        let place = document.place(&keys.transition);
        match error {
            surestep_sa::Error::Chain(ChainError::SeveralClosedClasses(classes)) => {
                place.error(SeveralClosedClasses::new(&classes, &labels))
            }
            other => model_error(&place, other),
        }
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
    let lsa = lsa.map_err(|error| model_error(&document.place(keys), error))?;
    let lsa = with_loss(document, keys, lsa)?;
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

fn read_chain(
    document: &Document,
    key: &Key<Value>,
    notes: &mut Vec<String>,
) -> Result<(Labels, FiniteChain), Error> {
    let domain = Domain::PROBABILITY;
    let is_table = |text: &Text| text.names(&chain::COLUMNS[..2]);
    let array = match Array::read_or_table(document, key, &[], domain, Shape::Square, is_table)? {
        ArrayOrTable::Array(array) => array,
        ArrayOrTable::Table(text) => {
            let file = text.file().to_owned();
            let (states, steps, lines) = chain::read_table(text, notes)?;
            let place_of = |state: usize| Place::line(&file, lines[state]);
            let chain = build_chain(&states, &steps, place_of, notes)?;
            return Ok((states, chain));
        }
    };
    if !matches!(array.shape[..], [rows, columns] if rows == columns && rows > 0) {
        return Err(array.wrong_shape("[states, states]"));
    }
    let (states, steps) = chain::read(&array)?;
    let chain = build_chain(&states, &steps, |state| array.place_of(state), notes)?;
    Ok((states, chain))
}

fn build_chain(
    states: &Labels,
    steps: &[Step],
    place_of: impl Fn(usize) -> Place,
    notes: &mut Vec<String>,
) -> Result<FiniteChain, Error> {
    let mut sums = vec![0.0; states.len()];
    steps
        .iter()
        .for_each(|step| sums[step.from] += step.probability);
    let mut rounding = Rounding::default();
    for (state, &sum) in sums.iter().enumerate() {
        rounding.accept(sum, || {
            (
                place_of(state),
                format!("out of state {}", states.quoted(state)),
            )
        })?;
    }
    notes.extend(rounding.note());
    let edges = steps.iter().map(|step| Edge {
        from: step.from,
        to: Target::State(step.to),
        probability: step.probability / sums[step.from],
    });
    FiniteChain::new(states.len(), edges.collect(), Vec::new())
        .map_err(|error| place_of(0).error(error))
}

#[derive(Debug, thiserror::Error)]
#[error("`loss` must be positive semidefinite, but has the eigenvalue {0:e}")]
struct IndefiniteLoss(f64);

/// Adds the loss `(θ − target)ᵀ·loss·(θ − target)`, whose target is `θ*` unless another is given.
fn with_loss(document: &Document, keys: &Keys, lsa: Lsa) -> Result<Lsa, Error> {
    let Some(key) = &keys.loss else {
        document.forbid(&keys.target, "with `loss`")?;
        return Ok(lsa);
    };
    let size = lsa.dimension();
    let failed = |error| model_error(&document.place(key), error);
    let curvature = symmetric_part(read_square(document, key, Domain::FEATURE, size)?.as_ref());
    let eigenvalues =
        symmetric_eigenvalues(curvature.as_ref()).map_err(|error| failed(error.into()))?;
    let least = eigenvalues.iter().copied().fold(0.0, f64::min);
    // A singular matrix that was saved in single precision is still accepted.
    if least < -1e-6 * eigenvalues.iter().copied().fold(0.0, f64::max) {
        return Err(document.place(key).error(IndefiniteLoss(least)));
    }
    let mut offset = vec![0.0; size];
    if let Some(target) = &keys.target {
        let target = Array::vector(document, target, Some(size))?;
        offset = difference(lsa.theta_star().map_err(failed)?, &target);
    }
    let slope = apply(curvature.as_ref(), &offset);
    let floor = dot(&slope, &offset).max(0.0);
    let loss = QuadraticLoss::new(Curvature::Dense(curvature), slope, floor);
    loss.and_then(|loss| lsa.with_prediction_loss(loss))
        .map_err(failed)
}

fn read_coefficients(
    document: &Document,
    keys: &Keys,
    labels: &Labels,
) -> Result<(Vec<Matrix>, Vec<Vec<f64>>), Error> {
    let states = labels.len();
    let mut a = Array::read(document, &keys.a, Domain::FEATURE, Shape::Rows(states))?;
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
    let b = Array::read(document, &keys.b, Domain::FINITE, Shape::Rows(states))?;
    if b.shape != [states, size] && !(size == 1 && b.shape == [states]) {
        return Err(b.wrong_shape(format!("[{states}, {size}], a vector for each state")));
    }
    let matrix = |row: usize| square(&a.entries[row * size * size..], size);
    let vector = |row: usize| b.entries[row * size..][..size].to_vec();
    let matrices = a.indices(0, labels)?.into_iter().map(matrix).collect();
    Ok((
        matrices,
        b.indices(0, labels)?.into_iter().map(vector).collect(),
    ))
}
