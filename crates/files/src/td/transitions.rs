//! The key `transitions`: a reward process, row by row.

use indexmap::IndexSet;
use surestep_td::{Next, RewardProcess, Transition};

use super::features::Features;
use super::section::{Section, assemble};
use crate::domain::Domain;
use crate::error::{Error, Place};
use crate::keys::{Key, Value};
use crate::labels::Labels;
use crate::table::Table;
use crate::{limits, start};
use surestep_problem::Problem;

const REQUIRED: [&str; 4] = ["from", "to", "probability", "reward"];

pub(super) fn load(section: &Section<'_>, key: &Key<Value>) -> Result<Problem, Error> {
    let mut notes = Vec::new();
    let table = Table::open(section.document.open(key)?, &REQUIRED)?;
    let file = table.header.place.file.clone();
    let Rows {
        labels,
        transitions,
        lines,
    } = Rows::read(table, &mut notes)?.numbered_by_origin();
    let state_lines = first_lines(&transitions, &lines, labels.len());
    let start = section
        .keys
        .start
        .as_ref()
        .map(|start| start::read(section.document, start, &labels, &mut notes))
        .transpose()?;
    let explain = |error: surestep_td::Error| {
        let state = match &error {
            surestep_td::Error::SeveralClosedClasses(classes) => {
                classes.last().map(|class| class[0])
            }
            other => other.state(),
        };
        let line = error
            .row()
            .map(|row| lines[row])
            .or(state.map(|state| state_lines[state]));
        section.explain(
            error,
            &labels,
            Place {
                file: file.clone(),
                line,
            },
        )
    };
    let process = RewardProcess::new(labels.len(), transitions, start).map_err(explain)?;
    let visited = process.chain().reachable();
    let needed_at = |state: usize| visited[state].then(|| Place::line(&file, state_lines[state]));
    let features = Features::read(section, &labels, needed_at, &mut notes)?;
    let built = section
        .td(features.names.len())?
        .on_process(&process, features.table)
        .map_err(explain)?;
    Ok(assemble(
        Problem::from_td(built),
        features.names,
        &labels,
        notes,
    ))
}

#[derive(Default)]
struct Rows {
    labels: Labels,
    transitions: Vec<Transition>,
    lines: Vec<u64>,
}

impl Rows {
    fn read(mut table: Table, notes: &mut Vec<String>) -> Result<Self, Error> {
        let header = &mut table.header;
        let [from, to, probability, reward] = REQUIRED.map(|name| header.require(name));
        let (from, to, probability, reward) = (from?, to?, probability?, reward?);
        // A model has no time limit, so `done` can only mean that the episode ends.
        let terminal = match header.optional("terminal")? {
            None => header.lookup("done")?,
            found => found,
        };
        let weight = header.weight()?;
        notes.extend(header.note());
        let mut rows = Self::default();
        while let Some(row) = table.next_row()? {
            limits::TRANSITIONS.check(rows.lines.len() + 1, || row.place())?;
            rows.lines.push(row.line());
            rows.transitions.push(Transition {
                from: rows.labels.read(&row, from)?,
                to: if row.flag(terminal)? {
                    Next::Terminal
                } else {
                    Next::State(rows.labels.read(&row, to)?)
                },
                probability: row.probability(probability)?,
                reward: row.number(reward, Domain::FINITE)?,
                weight: row.weight(weight)?,
            });
        }
        Ok(rows)
    }

    /// Numbers the states in the order in which they first appear in `from`.
    fn numbered_by_origin(mut self) -> Self {
        let order: IndexSet<usize> = self
            .transitions
            .iter()
            .map(|row| row.from)
            .chain(0..self.labels.len())
            .collect();
        let mut numbers = vec![0; order.len()];
        order
            .iter()
            .enumerate()
            .for_each(|(new, &old)| numbers[old] = new);
        for row in &mut self.transitions {
            row.from = numbers[row.from];
            if let Next::State(to) = &mut row.to {
                *to = numbers[*to];
            }
        }
        Self {
            labels: self.labels.reordered(order),
            ..self
        }
    }
}

/// The line of each state's first row, or else of the first row that leads to it.
fn first_lines(transitions: &[Transition], lines: &[u64], states: usize) -> Vec<u64> {
    let mut first = vec![0; states];
    let backwards = || transitions.iter().zip(lines).rev();
    for (row, &line) in backwards() {
        if let Next::State(to) = row.to {
            first[to] = line;
        }
    }
    backwards().for_each(|(row, &line)| first[row.from] = line);
    first
}
