//! The labels of states or actions, numbered in the order in which they appear.

use std::collections::HashMap;

use foldhash::fast::RandomState;
use indexmap::IndexSet;

use crate::error::{Error, Place};
use crate::limits;
use crate::quote::{Hint, Quoted};
use crate::table::{Column, Row, canonical};

/// The error for a label that is not among those known.
#[derive(Debug, thiserror::Error)]
#[error("there is no {noun} {label}; {hint}")]
struct Unknown {
    noun: &'static str,
    label: Quoted,
    hint: Hint,
}

/// Distinct labels, each with its number.
#[derive(Clone, Default)]
pub struct Labels {
    names: IndexSet<String, RandomState>,
    are_actions: bool,
    /// Whether their order was [given](Self::in_order).
    pub are_in_order: bool,
}

impl Labels {
    /// The labels `0`, `1`, … of things that have no names.
    pub fn numbered(count: usize) -> Self {
        Self::in_order((0..count).map(|number| number.to_string()))
    }

    /// Labels whose order is given, as along the axis of a matrix, and is not just that of first appearance.
    pub fn in_order(names: impl IntoIterator<Item = String>) -> Self {
        Self {
            are_in_order: true,
            ..names.into_iter().collect()
        }
    }

    /// Makes messages call them actions, and not states.
    pub fn of_actions(self) -> Self {
        Self {
            are_actions: true,
            ..self
        }
    }

    /// What is labelled, as a message names it.
    pub(crate) fn noun(&self) -> &'static str {
        if self.are_actions { "action" } else { "state" }
    }

    /// The labels, in the order of their numbers.
    pub fn iter(&self) -> impl Iterator<Item = &str> + Clone {
        self.names.iter().map(String::as_str)
    }

    /// The number of `label`, which is given one if it is new.
    pub fn insert(&mut self, label: &str, place: impl FnOnce() -> Place) -> Result<usize, Error> {
        if let Some(known) = self.names.get_index_of(label) {
            return Ok(known);
        }
        let number = self.names.insert_full(canonical(label).into_owned()).0;
        limits::STATES.check(self.names.len(), place)?;
        Ok(number)
    }

    /// The same for the label in a cell.
    #[inline]
    pub fn read(&mut self, row: &Row<'_>, column: Column) -> Result<usize, Error> {
        self.insert(row.label(column)?, || row.place())
    }

    /// The number of a label.
    pub fn find(&self, label: &str) -> Option<usize> {
        let index = |label: &str| self.names.get_index_of(label);
        index(&canonical(label)).or_else(|| index(label.strip_suffix(",0")?))
    }

    /// The pairs of labels that differ only in letter case, in spacing or by a decimal `,0`.
    pub fn twins(&self) -> Vec<[usize; 2]> {
        let mut first = HashMap::new();
        let pairs = self.iter().enumerate().filter_map(|(number, label)| {
            let twin = *first.entry(loose(label)).or_insert(number);
            (twin != number).then_some([twin, number])
        });
        pairs.collect()
    }

    /// The number of a label that must be known.
    pub fn require(&self, label: &str, place: impl FnOnce() -> Place) -> Result<usize, Error> {
        self.find(label).ok_or_else(|| {
            place().error(Unknown {
                noun: self.noun(),
                label: Quoted::new(label),
                hint: Hint::new(label, self.iter()),
            })
        })
    }

    /// Whether there is no label.
    pub fn is_empty(&self) -> bool {
        self.names.is_empty()
    }

    /// How many labels there are.
    pub fn len(&self) -> usize {
        self.names.len()
    }

    /// The label with this number.
    pub fn name(&self, number: usize) -> &str {
        self.names.get_index(number).map_or("?", String::as_str)
    }

    /// The same, for a message.
    pub fn quoted(&self, number: usize) -> Quoted {
        Quoted::new(self.name(number))
    }

    /// Quotes labels by their numbers, for a library that words its own messages.
    pub fn quoter(&self) -> impl Fn(usize) -> String {
        |number| self.quoted(number).to_string()
    }

    /// The labels with the numbers in `order`, numbered afresh.
    pub fn reordered(&self, order: impl IntoIterator<Item = usize>) -> Self {
        let name = |number| self.name(number).to_owned();
        order.into_iter().map(name).collect()
    }

    /// All labels, in the order of their numbers.
    pub fn to_vec(&self) -> Vec<String> {
        self.names.iter().cloned().collect()
    }
}

/// A label in lower case, with a space only where one parts two words or numbers.
fn loose(label: &str) -> String {
    let mut loose = String::new();
    for word in label.strip_suffix(",0").unwrap_or(label).split_whitespace() {
        if loose.ends_with(char::is_alphanumeric) && word.starts_with(char::is_alphanumeric) {
            loose.push(' ');
        }
        loose.push_str(&word.to_lowercase());
    }
    loose
}

impl FromIterator<String> for Labels {
    fn from_iter<I: IntoIterator<Item = String>>(names: I) -> Self {
        Self {
            names: names.into_iter().collect(),
            ..Self::default()
        }
    }
}
