//! Transitions as a matrix `[from, to]` or an array `[action, from, to]`, with the key `reward`.

use surestep_td::{Next, Transition};

use super::model::{Actions, Model, Origin};
use super::section::Section;
use crate::chain::{self, Step};
use surestep_formats::array::{Array, Shape};
use surestep_formats::domain::Domain;
use surestep_formats::error::Error;
use surestep_formats::keys::Value;
use surestep_formats::labels::Labels;

pub(super) fn read<'a>(section: &Section<'_>, array: Box<Array<'a>>) -> Result<Model<'a>, Error> {
    let actions = match array.shape[..] {
        [from, to] if from == to && to > 0 => None,
        [actions, from, to] if from == to && to > 0 && actions > 0 => {
            Some(Labels::numbered(actions).of_actions())
        }
        [from, _, to] if from == to => {
            return Err(
                array.wrong_shape("[action, from, to], which `.transpose(1, 0, 2)` gives in NumPy")
            );
        }
        _ => return Err(array.wrong_shape("[from, to] or [action, from, to]")),
    };
    let (states, steps) = chain::read(&array)?;
    let reward = read_reward(section, &states, actions.as_ref())?;
    let transition = |step: &Step| {
        Transition::new(
            step.from,
            Next::State(step.to),
            step.probability,
            reward(step),
        )
    };
    Ok(Model {
        transitions: steps.iter().map(transition).collect(),
        states,
        actions: actions.map(|labels| Actions {
            labels,
            taken: steps.iter().map(|step| step.matrix).collect(),
        }),
        origin: Origin::Array(array),
    })
}

type Reward<'a> = Box<dyn Fn(&Step) -> f64 + 'a>;

fn read_reward<'a>(
    section: &Section<'a>,
    states: &Labels,
    actions: Option<&Labels>,
) -> Result<Reward<'a>, Error> {
    let key = section.require("reward", &section.keys.reward)?;
    if let Value::Table(_) = key.value {
        return Err(section
            .document
            .wrong(key, "an array, with a reward for each state"));
    }
    let count = states.len();
    let action_count = actions.map(Labels::len);
    // Unless there could be two columns, the comma in `0,5` is a decimal mark.
    let may_be_pairs = count == 2 || action_count == Some(2);
    let shape = if may_be_pairs {
        Shape::Rows(count)
    } else {
        Shape::Vector(Some(count))
    };
    let array = Array::read_as_stored(section.document, key, Domain::FINITE, shape)?;
    let array = if count > 1 { array.flattened() } else { array };
    Ok(match (&array.shape.clone()[..], actions) {
        ([], _) => {
            let reward = array.entries[0];
            Box::new(move |_| reward)
        }
        (&[_], _) => {
            let rows = array.indices(0, states)?;
            Box::new(move |step| array.entry(rows[step.from]))
        }
        (&[_, width], _) if Some(width) == action_count || width == count => {
            let by_action = actions.filter(|actions| actions.len() == width);
            let rows = array.indices(0, states)?;
            let columns = array.indices(1, by_action.unwrap_or(states))?;
            let is_by_action = by_action.is_some();
            Box::new(move |step| {
                let column = if is_by_action { step.matrix } else { step.to };
                array.entry(rows[step.from] * width + columns[column])
            })
        }
        (shape, Some(actions)) if shape == [actions.len(), count, count] => {
            Box::new(move |step| array.entry((step.matrix * count + step.from) * count + step.to))
        }
        _ => {
            return Err(array.wrong_shape(match action_count {
                None => format!("[{count}] by state, or [{count}, {count}] by transition"),
                Some(actions) => format!(
                    "[{count}] by state, [{count}, {actions}] by state and action, \
                     or [{actions}, {count}, {count}] by transition"
                ),
            }));
        }
    })
}
