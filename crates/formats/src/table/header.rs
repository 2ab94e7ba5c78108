//! A table's columns, by name.

use itertools::Itertools;

use super::cause::Cause;
use crate::error::{Error, Place};
use crate::quote::{Hint, Quoted, list};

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
pub fn plain(name: &str) -> String {
    name.chars()
        .filter(|&c| !c.is_whitespace() && c != '_' && c != '-')
        .flat_map(char::to_lowercase)
        .collect()
}

/// The position of a column. Columns compare from left to right.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Column(pub(super) usize);

impl Column {
    /// The column's position, from 0.
    pub fn index(self) -> usize {
        self.0
    }
}

/// The names of a table's columns, and which of them have been asked for.
#[derive(Clone)]
pub struct Header {
    pub(super) names: Vec<String>,
    plain_names: Vec<String>,
    pub(super) used: Vec<bool>,
    /// The columns of labels in which `3,0` is the number 3.
    pub(super) decimal_labels: Vec<Column>,
    /// False where the file has no header. The columns are then called `1`, `2`, …, or `x` if there is one.
    pub is_named: bool,
    /// The header's line.
    pub place: Place,
}

impl Header {
    /// A header with these `names`, none of them in use yet.
    pub fn new(names: Vec<String>, place: Place) -> Self {
        Self {
            used: vec![false; names.len()],
            decimal_labels: Vec::new(),
            plain_names: names.iter().map(|name| plain(name)).collect(),
            names,
            is_named: true,
            place,
        }
    }

    pub(super) fn unnamed(width: usize, place: Place) -> Self {
        let names = match width {
            1 => vec!["x".to_owned()],
            _ => (1..=width).map(|number| number.to_string()).collect(),
        };
        Self {
            is_named: false,
            ..Self::new(names, place)
        }
    }

    /// Whether the table has the column `name`. This does not mark it as used.
    pub fn has(&self, name: &str) -> bool {
        !self.matches(name).is_empty()
    }

    /// The columns spelt exactly `name`, or else those that stand for it.
    fn matches(&self, name: &str) -> Vec<usize> {
        let exact = self.names.iter().positions(|own| own == name).collect_vec();
        if !exact.is_empty() {
            return exact;
        }
        let entry = ALIASES.iter().find(|(fixed, _)| *fixed == name);
        let aliases = entry.map_or(&[][..], |(_, aliases)| aliases);
        let name = plain(name);
        let fits = |found: &String| *found == name || aliases.contains(&found.as_str());
        self.plain_names.iter().positions(fits).collect()
    }

    /// The column `name`, if the table has it.
    pub fn lookup(&mut self, name: &str) -> Result<Option<Column>, Error> {
        match self.matches(name)[..] {
            [] => Ok(None),
            [index] => Ok(Some(self.take(Column(index)))),
            _ => Err(self.place.error(Cause::RepeatedColumn(Quoted::new(name)))),
        }
    }

    /// The column with this name, or an error that says it is missing.
    pub fn require(&mut self, name: &str) -> Result<Column, Error> {
        self.lookup(name)?.ok_or_else(|| {
            let hint = Hint::new(name, self.unused_names());
            let name = Quoted::new(name);
            let columns = list(self.names.iter().map(String::as_str), 16);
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

    /// The names of the [unused](Self::unused) columns.
    pub fn unused_names(&self) -> impl Iterator<Item = &str> + Clone {
        self.unused().map(|column| self.name(column))
    }

    /// Every column, from left to right.
    pub fn columns(&self) -> impl Iterator<Item = Column> + Clone + use<> {
        (0..self.names.len()).map(Column)
    }

    /// Marks a column as used.
    pub fn take(&mut self, column: Column) -> Column {
        self.used[column.0] = true;
        column
    }

    /// Marks these columns as used.
    pub fn take_all(&mut self, columns: Vec<Column>) -> Vec<Column> {
        columns.into_iter().map(|one| self.take(one)).collect()
    }

    /// Takes the unused columns whose names pass a `test`.
    pub fn take_where(&mut self, test: impl Fn(&str) -> bool) -> Vec<Column> {
        self.take_all(self.unused().filter(|&one| test(self.name(one))).collect())
    }

    /// The names of these columns.
    pub fn names_of(&self, columns: &[Column]) -> Vec<String> {
        columns
            .iter()
            .map(|one| self.names[one.0].clone())
            .collect()
    }

    /// A column's name, as the file spells it.
    pub fn name(&self, column: Column) -> &str {
        &self.names[column.0]
    }

    /// Says which columns were not read, if any.
    pub fn note(&self) -> Option<String> {
        let names = list(self.unused_names(), 6);
        (!names.is_empty())
            .then(|| format!("Columns of {} that are not used: {names}.", self.place.file))
    }
}
