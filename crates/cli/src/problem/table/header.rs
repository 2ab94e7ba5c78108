//! Finding a table's header and separator, and its columns by name.

use super::cells::{Numbers, is_missing};
use super::records::{Record, Records};
use crate::problem::error::list;
use crate::problem::{Cause, Error, Hint, Place, Quoted};

/// A space comes last, as it would also split a title into words.
const SEPARATORS: &[u8] = b",;\t| ";

/// How many rows of titles and comments may stand above the header.
const ROWS_SEARCHED: usize = 100;

/// Other names under which the fixed columns are commonly saved.
const ALIASES: &[(&str, &[&str])] = &[
    ("probability", &["prob"]),
    ("reward", &["rewards"]),
    ("terminal", &["terminated", "terminals", "isterminal"]),
    ("truncated", &["timeout", "timeouts", "istruncated"]),
    ("episode", &["episodeid"]),
];

/// A name without its case, spaces and punctuation between words.
fn plain(name: &str) -> String {
    name.chars()
        .filter(|&c| !c.is_whitespace() && c != '_' && c != '-')
        .flat_map(char::to_lowercase)
        .collect()
}

/// The position of a column.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::problem) struct Column(pub(super) usize);

/// The names of a table's columns, and which of them have been asked for.
pub(in crate::problem) struct Header {
    pub(super) names: Vec<String>,
    plain_names: Vec<String>,
    pub(super) used: Vec<bool>,
    pub(super) separator: u8,
    pub(super) first_data_line: u64,
    /// Whether rows are consecutive samples, so that a blank one may be a gap.
    pub is_series: bool,
    pub place: Place,
}

impl Header {
    /// Finds the first row of `head` that names all the `required` columns.
    ///
    /// Failing that it takes the row that names most, so that the message is about a missing column.
    pub(super) fn find(head: &str, file: &str, required: &[&str]) -> Result<Self, Error> {
        let mut best: Option<((usize, usize), Self)> = None;
        for &separator in SEPARATORS {
            let mut records = Records::new(head, 1, separator);
            for _ in 0..ROWS_SEARCHED {
                let Some(record) = records.next() else { break };
                let header = Self::new(record, separator, file);
                let sought = &required[..required.len().min(8)];
                let found = sought
                    .iter()
                    .filter(|name| !header.matches(name).is_empty())
                    .count();
                if found == sought.len() && !header.names.is_empty() {
                    return Ok(if required.is_empty() {
                        header.or_first_sample()
                    } else {
                        header
                    });
                }
                let words = header
                    .names
                    .iter()
                    .filter(|name| name.starts_with(char::is_alphabetic));
                let score = (found, if separator == b' ' { 0 } else { words.count() });
                if !header.names.is_empty() && best.as_ref().is_none_or(|(most, _)| score > *most) {
                    best = Some((score, header));
                }
            }
        }
        best.map(|(_, header)| header)
            .ok_or_else(|| Place::file(file).error(Cause::EmptyTable))
    }

    /// A lone number is no name, but the first row of data.
    fn or_first_sample(mut self) -> Self {
        if let [name] = &mut self.names[..]
            && (is_missing(name) || Numbers::default().read(name, 0).is_some())
        {
            "x".clone_into(name);
            self.first_data_line -= 1;
        }
        self
    }

    fn new(record: Record<'_>, separator: u8, file: &str) -> Self {
        let mut names: Vec<String> = record.iter().map(str::to_owned).collect();
        // numpy.savetxt writes the header as a comment.
        match names
            .first()
            .and_then(|name| name.strip_prefix('#'))
            .map(str::trim_start)
        {
            Some("") if separator == b' ' => drop(names.remove(0)),
            Some(name) => names[0] = name.to_owned(),
            None => {}
        }
        names.truncate(
            names
                .iter()
                .rposition(|name| !name.is_empty())
                .map_or(0, |last| last + 1),
        );
        let plain_names = names.iter().map(|name| plain(name)).collect();
        Self {
            used: vec![false; names.len()],
            names,
            plain_names,
            separator,
            first_data_line: record.line + 1,
            is_series: false,
            place: Place::line(file, record.line),
        }
    }

    /// The columns spelt exactly `name`, or else those that stand for it.
    fn matches(&self, name: &str) -> Vec<usize> {
        let exact: Vec<usize> = (0..self.names.len())
            .filter(|&i| self.names[i] == name)
            .collect();
        if !exact.is_empty() {
            return exact;
        }
        let aliases = ALIASES
            .iter()
            .find(|entry| entry.0 == name)
            .map_or(&[][..], |entry| entry.1);
        let name = plain(name);
        let fits = |found: &String| *found == name || aliases.contains(&found.as_str());
        (0..self.names.len())
            .filter(|&i| fits(&self.plain_names[i]))
            .collect()
    }

    /// The column `name`, if the table has it.
    pub fn lookup(&mut self, name: &str) -> Result<Option<Column>, Error> {
        match self.matches(name)[..] {
            [] => Ok(None),
            [index] => Ok(Some(self.take(Column(index)))),
            _ => Err(self.place.error(Cause::RepeatedColumn(Quoted::new(name)))),
        }
    }

    pub fn require(&mut self, name: &str) -> Result<Column, Error> {
        self.lookup(name)?.ok_or_else(|| {
            let hint = Hint::new(name, self.unused().map(|column| self.name(column)));
            let (name, columns) = (
                Quoted::new(name),
                list(self.names.iter().map(String::as_str), 16),
            );
            self.place.error(match hint {
                Hint::Choices(_) => Cause::OtherColumns { name, columns },
                Hint::Nearest(_) => Cause::MissingColumn { name, hint },
            })
        })
    }

    /// A column that may be absent. A near miss is refused, since to ignore it would change the result.
    pub fn optional(&mut self, name: &str) -> Result<Option<Column>, Error> {
        let column = self.lookup(name)?;
        let slips = if name.len() < 8 { 1 } else { 2 };
        let near = |other: &Column| {
            let other = &self.plain_names[other.0];
            other.len() < 32
                && other != "height"
                && strsim::damerau_levenshtein(other, name) <= slips
        };
        match self.unused().find(near) {
            Some(other) if column.is_none() => {
                let found = Quoted::new(self.name(other));
                Err(self.place.error(Cause::MisspeltColumn {
                    found,
                    meant: name.to_owned(),
                }))
            }
            _ => Ok(column),
        }
    }

    /// The named columns that nothing has asked for, without the row numbers that pandas adds.
    pub fn unused(&self) -> impl Iterator<Item = Column> + Clone {
        let numbering = |i: usize| {
            let name = self.plain_names[i].as_str();
            name.is_empty()
                || name.starts_with("unnamed:")
                || (i <= 1 && matches!(name, "index" | "level0"))
        };
        (0..self.names.len())
            .filter(move |&i| !self.used[i] && !numbering(i))
            .map(Column)
    }

    /// Marks a column as used.
    pub(super) fn take(&mut self, column: Column) -> Column {
        self.used[column.0] = true;
        column
    }

    pub fn name(&self, column: Column) -> &str {
        &self.names[column.0]
    }

    /// Says which columns were not read, if any.
    pub fn note(&self) -> Option<String> {
        let names = list(self.unused().map(|column| self.name(column)), 6);
        (!names.is_empty())
            .then(|| format!("Columns of {} that are not used: {names}.", self.place.file))
    }
}
