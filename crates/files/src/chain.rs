//! A chain as a square matrix, whose row `i` holds the probabilities out of state `i`, or as a list of steps.

use crate::limits;
use surestep_formats::array::Array;
use surestep_formats::domain::TOLERANCE;
use surestep_formats::error::Error;
use surestep_formats::labels::Labels;
use surestep_formats::table::Text;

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
    let mut state_in = vec![None; count];
    for (state, &column) in columns.iter().enumerate() {
        state_in[column] = Some(state);
    }
    let matrices: usize = array.shape.iter().rev().skip(2).product();
    let mut steps = Vec::new();
    for matrix in 0..matrices {
        let first = steps.len();
        for from in 0..count {
            let taken = array.non_zeros(matrix * count + from, count);
            steps.extend(taken.filter_map(|(column, probability)| {
                let to = state_in[column]?;
                Some(Step {
                    matrix,
                    from,
                    to,
                    probability,
                })
            }));
            limits::TRANSITIONS.check(steps.len(), || array.file_place())?;
        }
        // A table may have its columns in another order than its rows.
        steps[first..].sort_by_key(|step| (step.from, step.to));
        if is_transposed(&steps[first..], count) {
            return Err(array.file_place().error(Transposed));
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

fn is_transposed(steps: &[Step], count: usize) -> bool {
    let sum_to_one = |state_of: fn(&Step) -> usize| {
        let mut sums = vec![0.0; count];
        steps
            .iter()
            .for_each(|step| sums[state_of(step)] += step.probability);
        sums.iter().all(|sum| (sum - 1.0).abs() <= TOLERANCE)
    };
    !sum_to_one(|step| step.from) && sum_to_one(|step| step.to)
}
