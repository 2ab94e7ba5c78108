//! The key `start`: one state, or a probability for each of several.

use indexmap::IndexMap;
use surestep_markov::Distribution;

use crate::rounding::Rounding;
use surestep_formats::array::{Array, Shape};
use surestep_formats::domain::Domain;
use surestep_formats::error::Error;
use surestep_formats::keys::{Document, Key, Probability, Value};
use surestep_formats::labels::Labels;

/// The value of the key. As a table, it gives a probability for each label.
pub(crate) type Start = Key<Value<IndexMap<String, Key<Probability>>>>;

/// Reads a label, a table from labels to probabilities, or an array with one for each state.
pub(crate) fn read(
    document: &Document,
    start: &Start,
    labels: &Labels,
    notes: &mut Vec<String>,
) -> Result<Distribution, Error> {
    let state = |label: &str, key: Key<()>| {
        labels
            .require(label)
            .map_err(|cause| document.place(&key).error(cause))
    };
    let is_array = match &start.value {
        Value::Text(text) => labels.find(text).is_none() && document.has_file(text),
        other => matches!(other, Value::List(_)),
    };
    let shares: Vec<(usize, f64)> = if is_array {
        let count = labels.len();
        let array = Array::read(
            document,
            start,
            Domain::PROBABILITY,
            Shape::Vector(Some(count)),
        )?;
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
            *shares.entry(state(label, share.at())?).or_insert(0.0) += share.value.0;
        }
        shares.into_iter().collect()
    } else if let Some(state) = counted_state(document, start, labels) {
        return Ok(Distribution::point(state));
    } else {
        return Ok(Distribution::point(state(
            document.label(start)?,
            start.at(),
        )?));
    };
    let mut rounding = Rounding::default();
    let sum = shares.iter().fold(0.0, |sum, share| sum + share.1);
    rounding.accept(sum, || (document.place(start), "of `start`".to_owned()))?;
    notes.extend(rounding.note());
    Distribution::new(shares).map_err(|error| document.place(start).error(error))
}

/// The state that a number stands for where the rows of a matrix have names, and none is a number.
fn counted_state(document: &Document, start: &Start, labels: &Labels) -> Option<usize> {
    let are_words =
        labels.are_in_order() && labels.iter().all(|label| label.parse::<f64>().is_err());
    let number = document.source(start).parse().ok()?;
    (are_words && number < labels.len()).then_some(number)
}
