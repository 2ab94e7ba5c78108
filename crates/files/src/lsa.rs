//! The `[lsa]` section: a matrix and a vector at each state of a finite chain.

use surestep_linalg::Matrix;
use surestep_markov::{ChainError, Distribution, Edge, FiniteChain, Target};
use surestep_sa::Lsa;
use surestep_sa::source::{DenseChain, StartedChain};

use super::array::Array;
use super::document::{Domain, Section, Value};
use super::labels::Labels;
use super::rounding::Rounding;
use super::run::Theta0;
use super::{Cause, Error, limits, start};
use surestep_problem::Problem;

pub(super) const KEYS: &[&str] = &["transition", "a", "b", "start"];

pub(super) fn load(section: &Section<'_>, theta0: Theta0<'_>) -> Result<Problem, Error> {
    let mut notes = Vec::new();
    let transition = section.require("transition")?;
    let kernel = read_chain(transition, &mut notes)?;
    let states = kernel.states();
    let mut labels = Labels::default();
    for state in 0..states {
        labels.insert(&state.to_string(), || transition.place())?;
    }
    let (matrices, vectors) = read_coefficients(section, states)?;
    let dimension = vectors[0].len();
    let start = section.optional("start", |value| read_start(value, &labels, &mut notes))?;
    let chain = StartedChain::new(kernel, start).map_err(|error| match error {
        surestep_sa::Error::Chain(ChainError::SeveralClosedClasses(classes)) => {
            transition.error(Cause::closed_classes(&classes, &labels))
        }
        other => transition.error(other),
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
    let lsa = lsa.map_err(|error| section.place().error(error))?;
    let span = lsa.span().recurrent();
    if span < dimension {
        notes.push(format!(
            "In the long run the updates span {span} of the {dimension} dimensions. \
             θ* is the limit reached from theta0, and errors are measured in that span."
        ));
    }
    let coordinates = (0..dimension).map(|index| index.to_string()).collect();
    let mut problem = Problem::from_lsa(lsa).described(coordinates, notes);
    problem.state_labels = labels.to_vec();
    Ok(problem)
}

fn read_chain(value: Value<'_>, notes: &mut Vec<String>) -> Result<FiniteChain, Error> {
    let array = Array::read(value, Domain::PROBABILITY)?;
    let states = match array.shape[..] {
        [rows, columns] if rows == columns && rows > 0 => rows,
        _ => return Err(array.wrong_shape("[states, states]".to_owned())),
    };
    let (mut rounding, mut edges) = (Rounding::default(), Vec::new());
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
        limits::TRANSITIONS.check(edges.len(), || value.place())?;
    }
    notes.extend(rounding.note());
    FiniteChain::new(states, edges, Vec::new())
        .map_err(|error| value.error(surestep_sa::Error::from(error)))
}

fn read_coefficients(
    section: &Section<'_>,
    states: usize,
) -> Result<(Vec<Matrix>, Vec<Vec<f64>>), Error> {
    let a = Array::read(section.require("a")?, Domain::FINITE)?;
    let size = match a.shape[..] {
        [count, rows, columns] if count == states && rows == columns && rows > 0 => rows,
        _ => return Err(a.wrong_shape(format!("[{states}, d, d], a square matrix for each state"))),
    };
    limits::DIMENSION.check(size, || a.place_of(0))?;
    let b = Array::read(section.require("b")?, Domain::FINITE)?;
    if b.shape != [states, size] {
        return Err(b.wrong_shape(format!("[{states}, {size}], a vector for each state")));
    }
    let matrix = |entries: &[f64]| Matrix::from_fn(size, size, |i, j| entries[i * size + j]);
    let vectors = b.entries.chunks(size).map(<[f64]>::to_vec).collect();
    Ok((a.entries.chunks(size * size).map(matrix).collect(), vectors))
}

/// As for `[td]`, or an array with a probability for each state.
fn read_start(
    value: Value<'_>,
    labels: &Labels,
    notes: &mut Vec<String>,
) -> Result<Distribution, Error> {
    let names_file = value
        .as_text()
        .is_some_and(|text| text.parse::<f64>().is_err());
    if !names_file && value.as_list().is_none() {
        return start::read(value, labels, notes);
    }
    let array = Array::read(value, Domain::PROBABILITY)?;
    if array.shape != [labels.len()] {
        return Err(array.wrong_shape(format!("[{}], a probability for each state", labels.len())));
    }
    start::from_shares(
        value,
        array.entries.into_iter().enumerate().collect(),
        notes,
    )
}
