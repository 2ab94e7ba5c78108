//! Unused columns with a few values, such as `running` and `goal`, of which some may end an episode.

use surestep_formats::{Column, Error, Place, Quoted, any_number, is_among, list, plain};

use super::names::Flag;
use super::record::{Log, Record};

/// A column with more distinct values than this is not taken for a status.
const MOST_VALUES: usize = 16;

/// The words for an episode that goes on.
const RUNNING: &[&str] = &[
    "", "running", "ongoing", "active", "alive", "continue", "none",
];

#[derive(Debug, thiserror::Error)]
#[error(
    "episodes seem to end where the column {name} is {values}. If they end there in a terminal \
     state, add columns = {{ terminal = {typed:?}, terminal_values = {ends:?} }}; if not, add \
     columns = {{ ignore = [{typed:?}] }}"
)]
struct UnreadEnds {
    name: Quoted,
    values: String,
    typed: String,
    ends: Vec<String>,
}

/// Whether a cell is this value: the same word in any letter case, or the same number.
pub(super) fn is_value(cell: &str, value: &str) -> bool {
    let is_same_number = |number| any_number(cell) == Some(number);
    cell.eq_ignore_ascii_case(value) || any_number(value).is_some_and(is_same_number)
}

/// Takes an unused column that says `running` or the like in most rows and `terminated` or
/// `truncated` in the others. Gives the words that set each flag.
pub(super) fn take_worded(log: &mut dyn Log) -> Vec<(Flag, Column, Vec<String>)> {
    const WORDS: [(Flag, &[&str]); 2] = [
        (Flag::Terminal, &["terminated", "terminal"]),
        (Flag::Truncated, &["truncated", "timeout"]),
    ];
    let mut columns: Vec<_> = log.header().unused().map(|column| (column, 0)).collect();
    if columns.is_empty() {
        return Vec::new();
    }
    let mut rows = 0;
    log.preview(&mut |record| {
        rows += 1;
        columns.retain_mut(|(column, ends)| {
            let Some(cell) = record.spelling(*column) else {
                return false;
            };
            *ends += usize::from(is_among(&cell, WORDS[0].1));
            is_among(&cell, RUNNING) || WORDS.iter().any(|(_, words)| is_among(&cell, words))
        });
    });
    let Some(&(column, _)) = (columns.iter()).find(|&&(_, ends)| ends > 0 && 2 * ends <= rows)
    else {
        return Vec::new();
    };
    log.header().take(column);
    let owned = |words: &[&str]| words.iter().map(|&word| word.to_owned()).collect();
    Vec::from(WORDS.map(|(flag, words)| (flag, column, owned(words))))
}

/// How many rows there are of some kind, and after how many of them the chain of states breaks.
#[derive(Clone, Copy, Default)]
struct Tally {
    rows: f64,
    breaks: f64,
}

impl Tally {
    fn sum<'a>(values: impl Iterator<Item = &'a (String, Self)>) -> Self {
        values.fold(Self::default(), |sum, (_, one)| Self {
            rows: sum.rows + one.rows,
            breaks: sum.breaks + one.breaks,
        })
    }

    /// An episode may begin where the last one ended, so not every end is a break.
    fn breaks_often(self) -> bool {
        self.breaks > 0.0 && 3.0 * self.breaks >= self.rows
    }

    /// Whether the chain breaks after these rows five times as often as after the rest of `all`,
    /// and so often that the chance of it is below 1 in 10,000, by Chernoff's bound.
    fn stands_out(self, all: Self) -> bool {
        let rest_rows = all.rows - self.rows;
        let rest_breaks = all.breaks - self.breaks;
        let term = |breaks: f64, rows: f64| match breaks > 0.0 {
            true => breaks * (breaks * all.rows / (all.breaks * rows)).ln(),
            false => 0.0,
        };
        self.breaks * rest_rows >= 5.0 * rest_breaks * self.rows
            && term(self.breaks, self.rows) + term(rest_breaks, rest_rows) > 1e4_f64.ln()
    }
}

/// The values of one unused column so far.
pub(super) struct Status {
    column: Column,
    name: String,
    values: Vec<(String, Tally)>,
    /// The positions in `values` of the current row's value, and of the one before.
    current: Option<usize>,
    previous: Option<usize>,
}

impl Status {
    pub fn new(column: Column, name: &str) -> Self {
        Self {
            column,
            name: name.to_owned(),
            values: Vec::new(),
            current: None,
            previous: None,
        }
    }

    /// Takes in a row. False once the column is no status.
    pub fn fits(&mut self, record: &dyn Record) -> bool {
        let Some(cell) = record.spelling(self.column) else {
            return false;
        };
        let known = self.values.iter().position(|(value, _)| *value == cell);
        self.previous = self.current.replace(known.unwrap_or(self.values.len()));
        if known.is_none() {
            self.values.push((cell.into_owned(), Tally::default()));
        }
        self.values.len() <= MOST_VALUES
    }

    /// Counts the row before the current one, after which the chain `breaks` or not.
    pub fn count(&mut self, breaks: bool) {
        if let Some(index) = self.previous {
            let tally = &mut self.values[index].1;
            tally.rows += 1.0;
            tally.breaks += f64::from(breaks);
        }
    }

    /// Refuses a column whose values single out the breaks, or are the usual ones for an end.
    /// A word alone counts only where the log `hides_breaks`.
    pub fn check(&self, header: &Place, hides_breaks: bool) -> Result<(), Error> {
        let name = plain(&self.name);
        let is_usual = |value: &str| match name.as_str() {
            "steptype" => is_value(value, "2") || plain(value).ends_with("last"),
            "gamma" | "discount" => is_value(value, "0"),
            _ => {
                hides_breaks && matches!(Flag::named(value), Some((Flag::Terminal | Flag::Done, _)))
            }
        };
        let values = || self.values.iter().filter(|(_, tally)| tally.rows > 0.0);
        let breaking = || values().filter(|(_, tally)| tally.breaks_often());
        let mut ends: Vec<_> = values().filter(|(value, _)| is_usual(value)).collect();
        if ends.is_empty() && Tally::sum(breaking()).stands_out(Tally::sum(values())) {
            ends = breaking().collect();
        }
        if ends.is_empty() || ends.len() == values().count() {
            return Ok(());
        }
        let short = |text: &str| text.chars().take(60).collect();
        Err(header.error(UnreadEnds {
            name: Quoted::new(&self.name),
            values: list(ends.iter().map(|(value, _)| value.as_str()), MOST_VALUES),
            typed: short(&self.name),
            ends: ends.iter().map(|(value, _)| short(value)).collect(),
        }))
    }
}
