//! The key `state_weights`: how much each state counts in the value error.

use surestep_td::{StateWeights, Subject};

use super::section::Section;
use super::subjects::Subjects;
use surestep_formats::array::{Array, Shape};
use surestep_formats::domain::Domain;
use surestep_formats::error::Error;
use surestep_formats::keys::Value;

pub(super) fn read(section: &Section<'_>, subjects: &Subjects<'_>) -> Result<StateWeights, Error> {
    let document = section.document;
    let Some(key) = &section.keys.state_weights else {
        return Ok(StateWeights::Visits);
    };
    let states = subjects.states;
    let domain = Domain::NOT_NEGATIVE;
    let shape = Shape::Rows(states.len());
    let given = |weight: &dyn Fn(&Subject) -> f64| {
        StateWeights::Given(subjects.members.iter().map(weight).collect())
    };
    let array = match &key.value {
        Value::Text(word) if word.eq_ignore_ascii_case("visits") => {
            return Ok(StateWeights::Visits);
        }
        Value::Text(word) if word.eq_ignore_ascii_case("uniform") => {
            return Ok(StateWeights::Uniform);
        }
        Value::Text(_) => {
            let input = document.open_or_hint(key, &["visits", "uniform"])?;
            Array::from_file(document, key, input, domain, shape)?
                .into_dense()?
                .flattened()
        }
        Value::Table(by_label) => {
            let mut weights = vec![0.0; states.len()];
            for (label, weight) in by_label {
                weights[states
                    .require(label)
                    .map_err(|cause| document.place(weight).error(cause))?] += weight.0;
            }
            return Ok(given(&|member| weights[member.state]));
        }
        _ => Array::read(document, key, domain, shape)?,
    };
    let (width, columns) = match (&array.shape[..], subjects.actions) {
        ([_], _) => (1, None),
        (&[_, width], Some(actions)) => (width, Some(array.indices(1, actions)?)),
        _ => return Err(array.wrong_shape(format!("[{}], a weight for each state", states.len()))),
    };
    let rows = array.find_labels(0, states)?;
    Ok(given(&|member| {
        let column = columns
            .as_ref()
            .zip(member.action)
            .map_or(0, |(columns, action)| columns[action]);
        rows[member.state].map_or(0.0, |row| array.entries[row * width + column])
    }))
}
