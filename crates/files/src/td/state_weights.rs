//! The key `state_weights`: how much each state counts in the value error.

use surestep_formats::{Array, Domain, Error, Shape, Value};
use surestep_td::{StateWeights, Subject};

use super::section::Section;
use super::subjects::Subjects;

pub(super) fn read(section: &Section, subjects: &Subjects<'_>) -> Result<StateWeights, Error> {
    let Some(key) = &section.state_weights else {
        return Ok(StateWeights::Visits);
    };
    let states = subjects.states;
    let given = |weight: &dyn Fn(&Subject) -> f64| {
        StateWeights::Given(subjects.members.iter().map(weight).collect())
    };
    let array = match &key.value {
        _ if key.is_word("visits") => return Ok(StateWeights::Visits),
        _ if key.is_word("uniform") => return Ok(StateWeights::Uniform),
        Value::Table(by_label) => {
            let mut weights = vec![0.0; states.len()];
            for (label, weight) in by_label {
                weights[states.require(label, || weight.place())?] += weight.0;
            }
            return Ok(given(&|member| weights[member.state]));
        }
        _ => {
            key.check_spelling(&["visits", "uniform"])?;
            Array::read(key, Domain::NOT_NEGATIVE, Shape::Rows(states.len()))?.flattened()
        }
    };
    let (width, columns) = match (&array.shape[..], subjects.actions) {
        ([_], _) => (1, None),
        (&[_, width], Some(actions)) => (width, Some(array.indices(1, actions)?)),
        _ => return Err(array.wrong_shape(format!("[{}], a weight for each state", states.len()))),
    };
    let rows = array.find_labels(0, states)?;
    Ok(given(&|member| {
        let column = match (&columns, member.action) {
            (Some(columns), Some(action)) => columns[action],
            _ => 0,
        };
        rows[member.state].map_or(0.0, |row| array.entries[row * width + column])
    }))
}
