//! The `[lsa]` section: a matrix and a vector at each state of a finite chain.

use serde::Deserialize;
use surestep_linalg::Matrix;
use surestep_markov::{ChainError, Edge, FiniteChain, Target};
use surestep_problem::Problem;
use surestep_sa::Lsa;
use surestep_sa::source::{DenseChain, StartedChain};

use crate::array::{Array, Shape};
use crate::domain::Domain;
use crate::error::Error;
use crate::keys::{Document, Key, Value};
use crate::labels::Labels;
use crate::limits;
use crate::quote::list;
use crate::rounding::Rounding;
use crate::run::Theta0;
use crate::start::{self, Start};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Keys {
    transition: Key<Value>,
    a: Key<Value>,
    b: Key<Value>,
    start: Option<Start>,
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
    let kernel = read_chain(document, &keys.transition, &mut notes)?;
    let states = kernel.states();
    let labels = Labels::numbered(states);
    let (matrices, vectors) = read_coefficients(document, keys, states)?;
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
            other => place.model_error(other),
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
    let lsa = lsa.map_err(|error| document.place(keys).model_error(error))?;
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
) -> Result<FiniteChain, Error> {
    let array = Array::read(document, key, Domain::PROBABILITY, Shape::Square)?;
    let states = match array.shape[..] {
        [rows, columns] if rows == columns && rows > 0 => rows,
        _ => return Err(array.wrong_shape("[states, states]")),
    };
    let mut rounding = Rounding::default();
    let mut edges = Vec::new();
    for (from, row) in array.entries.chunks(states).enumerate() {
        let sum = rounding.accept(row.iter().sum(), || {
            (array.place_of(from), format!("out of state {from}"))
        })?;
        let taken = row.iter().enumerate().filter(|&(_, &share)| share > 0.0);
        edges.extend(taken.map(|(to, share)| Edge {
            from,
            to: Target::State(to),
            probability: share / sum,
        }));
        limits::TRANSITIONS.check(edges.len(), || document.place(key))?;
    }
    notes.extend(rounding.note());
    FiniteChain::new(states, edges, Vec::new()).map_err(|error| document.place(key).error(error))
}

fn read_coefficients(
    document: &Document,
    keys: &Keys,
    states: usize,
) -> Result<(Vec<Matrix>, Vec<Vec<f64>>), Error> {
    let a = Array::read(document, &keys.a, Domain::FINITE, Shape::Rows(states))?;
    let size = match a.shape[..] {
        [count, rows, columns] if count == states && rows == columns && rows > 0 => rows,
        _ => return Err(a.wrong_shape(format!("[{states}, d, d], a square matrix for each state"))),
    };
    limits::DIMENSION.check(size, || a.place_of(0))?;
    let b = Array::read(document, &keys.b, Domain::FINITE, Shape::Rows(states))?;
    if b.shape != [states, size] {
        return Err(b.wrong_shape(format!("[{states}, {size}], a vector for each state")));
    }
    let matrix = |entries: &[f64]| Matrix::from_fn(size, size, |i, j| entries[i * size + j]);
    let vectors = b.entries.chunks(size).map(<[f64]>::to_vec).collect();
    Ok((a.entries.chunks(size * size).map(matrix).collect(), vectors))
}
