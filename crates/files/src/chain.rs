//! A chain as a square matrix, whose row `i` holds the probabilities out of state `i`, or as a list of steps.

use crate::array::Array;
use crate::domain::TOLERANCE;
use crate::error::Error;
use crate::labels::Labels;
use crate::limits;
use crate::table::Text;

#[derive(Debug, thiserror::Error)]
#[error(
    "the columns sum to 1 and the rows do not; transpose the matrix, so that each row holds the \
     probabilities out of one state"
)]
struct Transposed;

/// One step of a chain that has a positive probability.
pub(crate) struct Step {
    /// The matrix that it is in, which is 0 unless there are several.
    pub matrix: usize,
    pub from: usize,
    pub to: usize,
    pub probability: f64,
}

/// The states and steps of an array of probabilities whose last two axes are `[from, to]`.
pub(crate) fn read(array: &Array<'_>) -> Result<(Labels, Vec<Step>), Error> {
    let count = array.shape.last().copied().unwrap_or(0);
    limits::STATES.check(count, || array.file_place())?;
    let states = array.own_labels()?;
    let columns = match array.shape.len() {
        2 => array.indices(1, &states)?,
        _ => (0..count).collect(),
    };
    let mut steps = Vec::new();
    for (matrix, entries) in array.entries.chunks(count * count).enumerate() {
        if is_transposed(entries, count) {
            return Err(array.file_place().error(Transposed));
        }
        for (from, row) in entries.chunks(count).enumerate() {
            let shares = columns.iter().map(|&column| row[column]).enumerate();
            let taken = shares.filter(|&(_, probability)| probability > 0.0);
            steps.extend(taken.map(|(to, probability)| Step {
                matrix,
                from,
                to,
                probability,
            }));
            limits::TRANSITIONS.check(steps.len(), || array.file_place())?;
        }
    }
    Ok((states, steps))
}

/// The columns of a table that lists the steps.
pub(crate) const COLUMNS: [&str; 3] = ["from", "to", "probability"];

/// The states of such a table, in the order in which they first appear in `from`, its steps, and the
/// line of each state's first row.
pub(crate) fn read_table(
    text: Text,
    notes: &mut Vec<String>,
) -> Result<(Labels, Vec<Step>, Vec<u64>), Error> {
    let mut table = text.with_columns(&COLUMNS)?;
    let [from, to, probability] = COLUMNS.map(|name| table.header.require(name));
    let [from, to, probability] = [from?, to?, probability?];
    notes.extend(table.header.note());
    let mut states = Labels::default();
    let mut targets = Labels::default();
    let mut lines = Vec::new();
    let mut target_lines = Vec::new();
    let mut steps = Vec::new();
    while let Some(row) = table.next_row()? {
        limits::TRANSITIONS.check(steps.len() + 1, || row.place())?;
        steps.push(Step {
            matrix: 0,
            from: states.read(&row, from)?,
            to: targets.read(&row, to)?,
            probability: row.probability(probability)?,
        });
        lines.resize(states.len(), row.line());
        target_lines.resize(targets.len(), row.line());
    }
    let mut numbers = Vec::new();
    for (label, line) in targets.iter().zip(target_lines) {
        numbers.push(states.insert(label, || table.header.place.clone())?);
        lines.resize(states.len(), line);
    }
    steps.retain(|step| step.probability > 0.0);
    steps.iter_mut().for_each(|step| step.to = numbers[step.to]);
    Ok((states, steps, lines))
}

fn is_transposed(entries: &[f64], count: usize) -> bool {
    let is_one = |sum: f64| (sum - 1.0).abs() <= TOLERANCE;
    !entries.chunks(count).all(|row| is_one(row.iter().sum()))
        && (0..count).all(|column| is_one(entries[column..].iter().step_by(count).sum()))
}
