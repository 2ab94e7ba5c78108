//! Transitions as a matrix `[from, to]` or an array `[action, from, to]`, with the key `reward`.

use surestep_formats::{Array, Domain, Error, Key, Labels, Shape, Value};

use super::section::Section;
use crate::model::Model;

pub(super) fn read(section: &Section, array: Array) -> Result<Model, Error> {
    let mut model = match array.shape[..] {
        [from, to] | [_, from, to] if from == to && !array.shape.contains(&0) => {
            Model::from_array(array)?
        }
        [from, _, to] if from == to => {
            let expected = "[action, from, to], which `.transpose(1, 0, 2)` gives in NumPy";
            return Err(array.wrong_shape(expected));
        }
        _ => return Err(array.wrong_shape("[from, to] or [action, from, to]")),
    };
    let key = section.require("reward", &section.reward)?;
    let actions = model.actions.as_ref();
    let reward = read_reward(key, &model.states, actions.map(|all| &all.labels))?;
    for (row, step) in model.transitions.iter_mut().enumerate() {
        let action = actions.map_or(0, |actions| actions.taken[row]);
        step.reward = step
            .to
            .state()
            .map_or(0.0, |to| reward(action, step.from, to));
    }
    Ok(model)
}

/// The reward of an action, the state that it leaves, and the state that it leads to.
type Reward = Box<dyn Fn(usize, usize, usize) -> f64>;

fn read_reward<T>(
    key: &Key<Value<T>>,
    states: &Labels,
    actions: Option<&Labels>,
) -> Result<Reward, Error> {
    if let Value::Table(_) = key.value {
        return Err(key.wrong("an array, with a reward for each state"));
    }
    let count = states.len();
    // Unless there could be two columns, the comma in `0,5` is a decimal mark.
    let shape = if count == 2 || actions.is_some_and(|actions| actions.len() == 2) {
        Shape::Rows(count)
    } else {
        Shape::Vector(Some(count))
    };
    let array = Array::read_as_stored(key, Domain::FINITE, shape)?;
    let array = if count > 1 { array.flattened() } else { array };
    Ok(match (&array.shape.clone()[..], actions) {
        ([], _) => Box::new(move |_, _, _| array.entry(0)),
        ([_], _) => {
            let rows = array.indices(0, states)?;
            Box::new(move |_, from, _| array.entry(rows[from]))
        }
        (&[_, width], Some(actions)) if width == actions.len() => {
            let rows = array.indices(0, states)?;
            let columns = array.indices(1, actions)?;
            Box::new(move |action, from, _| array.entry(rows[from] * width + columns[action]))
        }
        (&[_, width], _) if width == count => {
            let rows = array.indices(0, states)?;
            let columns = array.indices(1, states)?;
            Box::new(move |_, from, to| array.entry(rows[from] * width + columns[to]))
        }
        (shape, Some(actions)) if shape == [actions.len(), count, count] => {
            Box::new(move |action, from, to| array.entry((action * count + from) * count + to))
        }
        _ => {
            return Err(array.wrong_shape(match actions.map(Labels::len) {
                None => format!("[{count}] by state, or [{count}, {count}] by transition"),
                Some(actions) => format!(
                    "[{count}] by state, [{count}, {actions}] by state and action, \
                     or [{actions}, {count}, {count}] by transition"
                ),
            }));
        }
    })
}
