//! Finding a table's header and separator, and its columns by name.

use super::cells::{Numbers, is_missing, is_word};
use super::records::{Record, Records};
use crate::error::list;
use crate::{Cause, Error, Hint, Place, Quoted};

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

/// Names that may or may not mean the importance ratio.
const RATIOS: &[&str] = &["rho", "ρ", "importanceratio", "importanceweight"];

/// A name without its case, spaces and punctuation between words.
fn plain(name: &str) -> String {
    name.chars()
        .filter(|&c| !c.is_whitespace() && c != '_' && c != '-')
        .flat_map(char::to_lowercase)
        .collect()
}

/// The position of a column.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Column(pub(super) usize);

/// The names of a table's columns, and which of them have been asked for.
pub(crate) struct Header {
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
        if required.is_empty() {
            return Self::above_data(head, file);
        }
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
                    return Ok(header);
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

    /// Where no name is known, the header is the last of the rows of words that open the table.
    fn above_data(head: &str, file: &str) -> Result<Self, Error> {
        let split_by = |separator: u8| {
            let (mut records, mut found) = (Records::new(head, 1, separator), None::<(Self, _)>);
            let mut only_comments = true;
            for _ in 0..ROWS_SEARCHED {
                let Some(record) = records.next() else { break };
                let mut filled = record.iter().filter(|cell| !cell.is_empty()).peekable();
                if filled.peek().is_none() {
                    continue;
                }
                let comment = record.cell(0).starts_with("# ");
                if found.is_some() && !(comment && only_comments) && !filled.all(is_word) {
                    break;
                }
                only_comments &= comment;
                let header = Self::new(record, separator, file);
                if header.is_sample() {
                    return Some((header, record.len()));
                }
                found = Some((header, record.len()));
            }
            found
        };
        let mut splits = b",;\t".iter().filter_map(|&separator| split_by(separator));
        // In a single column, a comma is a decimal mark.
        let found = splits.find(|split| split.1 > 1).or_else(|| split_by(b';'));
        let (header, _) = found.ok_or_else(|| Place::file(file).error(Cause::EmptyTable))?;
        header.or_first_sample()
    }

    fn is_sample(&self) -> bool {
        matches!(&self.names[..], [name] if is_missing(name) || Numbers::default().read(name, 0).is_some())
    }

    /// A lone number is no name, but the first row of data. Only `0` may be either.
    fn or_first_sample(mut self) -> Result<Self, Error> {
        if self.names == ["0"] {
            return Err(self.place.error(Cause::ZeroOrName));
        }
        if self.is_sample() {
            "x".clone_into(&mut self.names[0]);
            self.first_data_line -= 1;
        }
        Ok(self)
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
            Some(other) if column.is_none() => Err(self.misspelt(other, name)),
            _ => Ok(column),
        }
    }

    /// The column of importance ratios. One that is already taken is a feature of the same name.
    pub fn weight(&mut self) -> Result<Option<Column>, Error> {
        if self.matches("weight").iter().any(|&index| self.used[index]) {
            return Ok(None);
        }
        let column = self.optional("weight")?;
        let is_ratio = |other: &Column| RATIOS.contains(&self.plain_names[other.0].as_str());
        match self.unused().find(is_ratio) {
            Some(other) if column.is_none() => Err(self.misspelt(other, "weight")),
            _ => Ok(column),
        }
    }

    fn misspelt(&self, column: Column, meant: &str) -> Error {
        self.place.error(Cause::MisspeltColumn {
            found: Quoted::new(self.name(column)),
            meant: meant.to_owned(),
        })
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
