//! The columns that mark where episodes end: flags, and the labels of episodes.

use std::collections::HashSet;

use surestep_formats::{Column, Error, Quoted, canonical};

use super::names::{Certainty, EPISODE, Flag};
use super::record::{Log, Record};
use super::status;
use crate::td::log_keys::Columns;

#[derive(Debug, thiserror::Error)]
#[error(
    "episode {0} comes back after rows of another; sort the rows by episode and then by time, \
     and give each episode a label of its own"
)]
struct InterleavedEpisode(Quoted);

#[derive(Debug, thiserror::Error)]
#[error("`columns` has `{0}_values`, so it also needs `{0}`, the column that holds them")]
struct ValuesOfNoColumn(&'static str);

/// What the marks say about one row.
#[derive(Clone, Copy, Default)]
pub(super) struct Marked {
    pub terminal: bool,
    pub truncated: bool,
    pub done: bool,
    pub first: bool,
    /// Whether the label of the episode has changed since the row before.
    pub relabelled: bool,
    /// Whether a row came before that had no flag of an end.
    pub was_open: bool,
}

impl Marked {
    /// Whether the row is known to begin an episode.
    pub fn begins(self) -> bool {
        !self.was_open || self.first || self.relabelled
    }
}

/// Follows the marks down a log.
#[derive(Clone, Default)]
pub(super) struct Marks {
    /// Each with the values that set it, unless its column holds flags.
    flags: Vec<(Flag, Column, Vec<String>)>,
    pub episode: Option<Column>,
    label: Option<String>,
    is_open: bool,
    /// Episodes that were open when another began.
    interrupted: HashSet<String>,
}

impl Marks {
    /// No more environments than this are expected to run side by side. The limit bounds the
    /// memory.
    const REMEMBERED: usize = 1 << 16;

    /// Takes the columns that `columns` names, and the unused ones that have the name of a mark.
    pub fn find(log: &mut dyn Log, columns: &Columns) -> Result<Self, Error> {
        let header = log.header();
        if columns.terminal.is_none() && !columns.terminal_values.is_empty() {
            return Err(header.place.error(ValuesOfNoColumn("terminal")));
        }
        if columns.truncated.is_none() && !columns.truncated_values.is_empty() {
            return Err(header.place.error(ValuesOfNoColumn("truncated")));
        }
        let mut flags = Vec::new();
        for (flag, name, values) in Flag::given(columns) {
            flags.push((flag, header.require(name)?, values.to_vec()));
        }
        let mut named: Vec<_> = (header.unused())
            .filter_map(|column| Some((Flag::named(header.name(column))?, column)))
            .collect();
        // A state called `start` may have a flag of its own, which is set whenever it is visited.
        let mut is_first_row = true;
        if named.iter().any(|&((_, sure), _)| sure != Certainty::Sure) {
            log.preview(&mut |record| {
                named.retain(|&((flag, certainty), column)| match record.peek(column) {
                    _ if certainty == Certainty::Sure => true,
                    Some(0.0) => !(flag == Flag::First && is_first_row),
                    value => value == Some(1.0),
                });
                is_first_row = false;
            });
        }
        let header = log.header();
        for ((flag, _), column) in named {
            flags.push((flag, header.take(column), Vec::new()));
        }
        let is_end = |flag| matches!(flag, Flag::Terminal | Flag::Continues);
        if !flags.iter().any(|&(flag, ..)| is_end(flag)) {
            flags.extend(status::take_worded(log));
        }
        let header = log.header();
        let mut marks = Self {
            flags,
            episode: EPISODE.find(header, columns)?,
            ..Self::default()
        };
        // These calls refuse a column whose name is a near misspelling.
        for (flag, name) in [(Flag::Terminal, "terminal"), (Flag::Truncated, "truncated")] {
            if marks.column(flag).is_none() && !header.has(name) {
                header.optional(name)?;
            }
        }
        if marks.episode.is_none() {
            marks.episode = header.optional(EPISODE.name)?;
        }
        Ok(marks)
    }

    pub fn column(&self, wanted: Flag) -> Option<Column> {
        let found = self.flags.iter().find(|(flag, ..)| *flag == wanted);
        found.map(|&(_, column, _)| column)
    }

    /// Whether some column says which rows are terminal.
    pub fn has_terminal(&self) -> bool {
        (self.column(Flag::Terminal).or(self.column(Flag::Continues))).is_some()
    }

    /// Whether some column flags the last rows of episodes, other than those that are cut short.
    pub fn has_ends(&self) -> bool {
        self.has_terminal() || self.column(Flag::Done).is_some()
    }

    pub fn read(&mut self, record: &dyn Record) -> Result<Marked, Error> {
        let mut marked = Marked {
            was_open: self.is_open,
            ..Marked::default()
        };
        if let Some(column) = self.episode {
            let relabelled = self.relabel(&record.label(column)?);
            marked.relabelled = relabelled.map_err(|cause| record.place().error(cause))?;
        }
        for &(flag, column, ref values) in &self.flags {
            let is_listed = |cell: &str| values.iter().any(|value| status::is_value(cell, value));
            let is_set = match values[..] {
                [] => record.flag(column)?,
                _ => record.spelling(column).is_some_and(|cell| is_listed(&cell)),
            };
            match flag {
                Flag::Terminal => marked.terminal |= is_set,
                Flag::Continues => marked.terminal |= !is_set,
                Flag::Truncated => marked.truncated |= is_set,
                Flag::Done => marked.done |= is_set,
                Flag::First => marked.first |= is_set,
            }
        }
        self.is_open = !(marked.terminal || marked.truncated || marked.done);
        Ok(marked)
    }

    /// Whether `label` begins another episode. One that comes back is refused: each of its rows would
    /// pass for a cut, which hides the dependence between them.
    fn relabel(&mut self, label: &str) -> Result<bool, InterleavedEpisode> {
        let label = canonical(label);
        if self.label.as_deref() == Some(&label) {
            return Ok(false);
        }
        if self.interrupted.contains(label.as_ref()) {
            return Err(InterleavedEpisode(Quoted::new(&label)));
        }
        if self.interrupted.len() == Self::REMEMBERED {
            self.interrupted.clear();
        }
        let before = self.label.replace(label.into_owned());
        self.interrupted.extend(before.filter(|_| self.is_open));
        Ok(true)
    }
}
