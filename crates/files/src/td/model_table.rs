//! A table with a row for each transition.

use surestep_formats::{Domain, Error, Header, Labels, Place, Text, if_given};
use surestep_td::{Next, Transition};

use super::section::Section;
use super::twins::Uses;
use crate::limits;
use crate::model::{Actions, Model, Origin};

/// The columns that the table needs, each with the other names that stand for it in its absence.
const REQUIRED: [&[&str]; 4] = [
    &["from", "state", "from_state", "s"],
    &["to", "next_state", "to_state", "sp", "s'", "s_next"],
    &["probability", "p"],
    &["reward", "r"],
];

const ACTION: &[&str] = &["action", "actions", "a"];

#[derive(Debug, thiserror::Error)]
#[error(
    "the table gives importance ratios as `weight`, so {0} cannot be used; remove one of the two"
)]
struct TwoRatios(&'static str);

/// The first of the `names` that the header has, or else the first of all.
fn spelling(header: &Header, names: &[&'static str]) -> &'static str {
    let found = names.iter().find(|name| header.has(name));
    found.unwrap_or(&names[0])
}

fn lacking(header: &Header) -> usize {
    let lacks = |names: &&[&str]| !names.iter().any(|name| header.has(name));
    REQUIRED.into_iter().filter(lacks).count()
}

/// How many of the four columns of such a table the text lacks.
pub(super) fn columns_lacking(text: &Text) -> usize {
    text.fewest_lacking(lacking)
}

pub(super) fn read(section: &Section, text: Text, notes: &mut Vec<String>) -> Result<Model, Error> {
    let mut table = text.with_header(lacking)?;
    let header = &mut table.header;
    let [from, to, probability, reward] =
        REQUIRED.map(|names| header.require(spelling(header, names)));
    let [from, to, probability, reward] = [from?, to?, probability?, reward?];
    // In Gymnasium's tables `done` means that the episode ends, and never a time limit.
    let terminal = match header.optional("terminal")? {
        None => header.lookup(spelling(header, &["done", "dones", "is_done"]))?,
        found => found,
    };
    let truncated = header.lookup("truncated")?;
    let weight = header.weight()?;
    if weight.is_some() && section.target_policy.is_some() {
        return Err(header.place.error(TwoRatios("`target_policy`")));
    }
    if weight.is_some() && section.values() == surestep_td::Values::Actions {
        return Err(header.place.error(TwoRatios("`values = \"actions\"`")));
    }
    // Without a policy the probabilities are those of a chain, and the actions are ignored.
    let action_name = spelling(header, ACTION);
    let action = if_given(&section.policy, |_| header.require(action_name))?;
    let ignores_actions = action.is_none() && header.has(action_name);
    notes.extend(header.note());

    let file = header.place.file.clone();
    table.read_decimal_labels(&[from, to]);
    let mut states = Labels::default();
    let mut actions = Actions {
        labels: Labels::default().of_actions(),
        taken: Vec::new(),
    };
    let mut transitions = Vec::new();
    let mut lines = Vec::new();
    while let Some(row) = table.next_row()? {
        limits::TRANSITIONS.check(lines.len() + 1, || row.place())?;
        lines.push(row.line());
        transitions.push(Transition {
            from: states.read(&row, from)?,
            to: match (row.flag(terminal)?, row.flag(truncated)?) {
                (true, _) => Next::Terminal,
                (_, true) => Next::Cut(states.read(&row, to)?),
                _ => Next::State(states.read(&row, to)?),
            },
            probability: row.probability(probability)?,
            reward: row.number(reward, Domain::FINITE)?,
            weight: row.weight(weight)?,
        });
        if let Some(column) = action {
            actions.taken.push(actions.labels.read(&row, column)?);
        }
    }
    let mut uses = Uses::default();
    for step in &transitions {
        uses.add(step.from, None);
    }
    notes.extend(uses.check(&states, |_| Place::file(&file))?);
    let origin = Origin::Table(file, lines);
    Ok(Model {
        actions: action.map(|_| actions),
        ignores_actions,
        ..Model::from_table(&states, transitions, origin)
    })
}
