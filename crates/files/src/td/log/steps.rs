//! What every log gives for a row: its reward, its weight, and whether and how an episode ends.

use surestep_formats::{Column, Domain, Error, Header, Place, Quoted};
use surestep_td::EndStates;

use super::lookalikes::{Counter, Known, Lookalike};
use super::marks::{Marked, Marks};
use super::names::{ACTION, Flag, REWARD};
use super::record::{Log, Record};
use super::status::Status;
use crate::limits;
use crate::td::log_keys::{Columns, End};

#[derive(Debug, thiserror::Error)]
enum Cause {
    #[error(
        "the column {0} does not say whether an episode ended or was cut short; name it `terminal` \
         or `truncated`, or add episode_ends = \"terminal\" or \"truncated\" to [td]"
    )]
    AmbiguousFlag(Quoted),
    #[error(
        "the column {0} starts a new episode here, but nothing says whether the last one ended or \
         was cut short; add episode_ends = \"terminal\" or \"truncated\" to [td], or list the \
         column in columns = {{ ignore = […] }}"
    )]
    AmbiguousStart(Quoted),
}

/// One row of a log, without its states.
pub(super) struct Step {
    pub reward: f64,
    pub weight: f64,
    /// How the episode of the row before ended, where only this row shows that it did.
    pub before: Option<End>,
    /// How the episode ends with this row.
    pub after: Option<End>,
}

/// Reads the steps of a log.
pub(super) struct Steps {
    reward: Column,
    /// The column of importance ratios.
    pub weight: Option<Column>,
    marks: Marks,
    /// The time within an episode, and its last value.
    counter: Option<(Column, f64)>,
    /// The key `episode_ends`.
    given_end: Option<End>,
    /// The kind of an end that has no flag, if `episode_ends` or the other flags decide it.
    unflagged_end: Option<End>,
    lookalikes: Vec<Lookalike>,
    statuses: Vec<Status>,
    gives_next: bool,
    /// The marks of the current row, unless the log says how the episode of the row before ended.
    unexplained: Option<Marked>,
    pub header: Header,
    rows: usize,
}

impl Steps {
    /// Call this once the columns of states or features have been taken. `gives_next` says whether
    /// a row has its next state or features.
    pub fn find(
        log: &mut dyn Log,
        columns: &Columns,
        given_end: Option<End>,
        gives_next: bool,
    ) -> Result<Self, Error> {
        let reward = REWARD.require(log.header(), columns)?;
        let marks = Marks::find(log, columns)?;
        let weight = match &columns.weight {
            Some(name) => Some(log.header().require(name)?),
            None if columns.ignore.iter().any(|name| name == "weight") => None,
            None => log.header().weight()?,
        };
        let counter = match &columns.step {
            Some(name) => Some(log.header().require(name)?),
            None => find_counter(log, &marks),
        };
        // If a log flags only one kind of end, its other ends are of the other kind.
        let unflagged_end = given_end
            .or(marks.has_terminal().then_some(End::Truncated))
            .or(marks.column(Flag::Truncated).map(|_| End::Terminal));
        let header = log.header().clone();
        if let (Some(done), None) = (marks.column(Flag::Done), unflagged_end) {
            let name = Quoted::new(header.name(done));
            return Err(header.place.error(Cause::AmbiguousFlag(name)));
        }
        let known = Known {
            terminal_rows: marks.has_ends(),
            counter: counter.is_some(),
            new_episodes: gives_next || marks.episode.is_some(),
        };
        let lookalikes = spare_columns(&header)
            .map(|column| Lookalike::new(column, header.name(column), known))
            .collect();
        let statuses = spare_columns(&header)
            .filter(|_| !known.terminal_rows && given_end != Some(End::Truncated))
            .map(|column| Status::new(column, header.name(column)))
            .collect();
        Ok(Self {
            statuses,
            gives_next,
            unexplained: None,
            reward,
            weight,
            marks,
            counter: counter.map(|column| (column, f64::NEG_INFINITY)),
            given_end,
            unflagged_end,
            lookalikes,
            header,
            rows: 0,
        })
    }

    /// Whether any column is unused, but for that of the actions.
    pub fn has_spare_columns(&self) -> bool {
        spare_columns(&self.header).next().is_some()
    }

    /// Which states may be taken to end episodes, where neither the log nor `episode_ends` says which ends are terminal.
    pub fn end_states(&self) -> EndStates {
        match self.marks.column(Flag::Truncated) {
            _ if self.marks.has_ends() || self.given_end.is_some() => EndStates::None,
            Some(_) => EndStates::Loops,
            None => EndStates::LoopsAndDeadEnds,
        }
    }

    pub fn read(&mut self, record: &dyn Record) -> Result<Step, Error> {
        self.rows += 1;
        limits::LOG_ROWS.check(self.rows, || record.place())?;
        let marked = self.marks.read(record)?;
        let mut starter = self.marks.column(Flag::First).filter(|_| marked.first);
        if let Some((column, last)) = &mut self.counter {
            let time = record.number(*column, Domain::FINITE)?;
            if time <= std::mem::replace(last, time) {
                starter = Some(*column);
            }
        }
        let before = match starter {
            _ if !marked.was_open => None,
            _ if marked.relabelled => Some(self.given_end.unwrap_or(End::Truncated)),
            Some(column) => Some(self.unflagged_end.ok_or_else(|| {
                let name = Quoted::new(self.header.name(column));
                record.place().error(Cause::AmbiguousStart(name))
            })?),
            None => None,
        };
        let after = match marked {
            _ if marked.terminal => Some(End::Terminal),
            _ if marked.truncated => Some(End::Truncated),
            _ => self.unflagged_end.filter(|_| marked.done),
        };
        let begins = marked.begins() || before.is_some();
        (self.lookalikes).retain_mut(|lookalike| lookalike.fits(record, begins));
        self.statuses.retain_mut(|status| status.fits(record));
        let is_explained = !marked.was_open || before.is_some() && self.given_end.is_some();
        self.unexplained = (!is_explained && before != Some(End::Terminal)).then_some(marked);
        let weight = (self.weight).map(|column| record.number(column, Domain::NOT_NEGATIVE));
        Ok(Step {
            reward: record.number(self.reward, Domain::FINITE)?,
            weight: weight.unwrap_or(Ok(1.0))?,
            before,
            after,
        })
    }

    /// Takes in whether the row just read `breaks` the chain: it does not start where the last one led.
    pub fn follow_chain(&mut self, breaks: bool) {
        if let Some(marked) = self.unexplained {
            for status in &mut self.statuses {
                status.count(breaks || marked.relabelled);
            }
        }
    }

    /// Refuses an unused column whose values mark the ends of episodes.
    pub fn check_statuses(&self) -> Result<(), Error> {
        let hides_breaks = !self.gives_next && self.marks.episode.is_none();
        (self.statuses.iter()).try_for_each(|one| one.check(&self.header.place, hides_breaks))
    }

    /// Makes the checks of the whole log. Gives the end of its last episode, where the log marks only
    /// beginnings and `episode_ends` says what every end is.
    pub fn finish(&mut self) -> Result<Option<End>, Error> {
        for lookalike in self.lookalikes.drain(..) {
            lookalike.check(&self.header.place, self.rows)?;
        }
        let is_terminal = self.given_end == Some(End::Terminal) && !self.marks.has_ends();
        Ok(is_terminal.then_some(End::Terminal))
    }

    /// The file, without a line.
    pub fn file(&self) -> Place {
        Place::file(&self.header.place.file)
    }
}

fn spare_columns(header: &Header) -> impl Iterator<Item = Column> {
    (header.unused()).filter(|&column| !ACTION.is_spelt(header.name(column)))
}

/// Takes the unused column, if there is one, that the first rows show to be the time in an episode.
fn find_counter(log: &mut dyn Log, marks: &Marks) -> Option<Column> {
    let header = log.header();
    let mut counters: Vec<_> = spare_columns(header)
        .map(|column| (column, Counter::new(header.name(column))))
        .collect();
    if counters.is_empty() {
        return None;
    }
    let mut marks = marks.clone();
    log.preview(&mut |record| {
        if !counters.is_empty() {
            let begins = marks.read(record).is_ok_and(|marked| marked.begins());
            counters.retain_mut(|(column, counter)| counter.fits(record, *column, begins));
        }
    });
    let (column, _) = counters.iter().find(|(_, counter)| counter.is_certain())?;
    Some(log.header().take(*column))
}
