//! The key `start`: one state, or a probability for each of several.

use indexmap::IndexMap;
use surestep_formats::{Array, Domain, Error, Key, Labels, Probability, Shape, Value};
use surestep_markov::Distribution;

use crate::rounding::Rounding;

/// The value of the key. As a table, it gives a probability for each label.
pub(crate) type Start = Key<Value<IndexMap<String, Key<Probability>>>>;

/// Reads a label, a table from labels to probabilities, or an array with one for each state.
pub(crate) fn read(
    start: &Start,
    labels: &Labels,
    notes: &mut Vec<String>,
) -> Result<Distribution, Error> {
    let is_array = match &start.value {
        Value::Text(text) => labels.find(text).is_none() && start.names_file(),
        other => matches!(other, Value::List(_)),
    };
    let shares: Vec<(usize, f64)> = if is_array {
        let count = labels.len();
        let array = Array::read(start, Domain::PROBABILITY, Shape::Vector(Some(count)))?;
        let array = array.flattened();
        if array.shape.len() != 1 {
            return Err(array.wrong_shape(format!("[{count}], a probability for each state")));
        }
        let rows = array.find_labels(0, labels)?.into_iter().enumerate();
        rows.filter_map(|(state, row)| Some((state, array.entries[row?])))
            .collect()
    } else if let Value::Table(table) = &start.value {
        let mut shares = IndexMap::new();
        for (label, share) in table {
            let state = labels.require(label, || share.place())?;
            *shares.entry(state).or_insert(0.0) += share.0;
        }
        shares.into_iter().collect()
    } else if let Some(state) = counted_state(start, labels) {
        return Ok(Distribution::point(state));
    } else {
        let state = labels.require(start.label()?, || start.place())?;
        return Ok(Distribution::point(state));
    };
    let mut rounding = Rounding::default();
    let sum = shares.iter().fold(0.0, |sum, share| sum + share.1);
    rounding.accept(sum, || "of `start`".to_owned(), || start.place())?;
    notes.extend(rounding.note());
    Distribution::new(shares).map_err(|error| start.error(error))
}

/// The state that a number stands for where the rows of a matrix have names, and none is a number.
fn counted_state(start: &Start, labels: &Labels) -> Option<usize> {
    let are_words = labels.are_in_order && labels.iter().all(|label| label.parse::<f64>().is_err());
    let number = start.source().parse().ok()?;
    (are_words && number < labels.len()).then_some(number)
}
