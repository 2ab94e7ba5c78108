//! The columns that every log shares.

use std::collections::HashSet;

use crate::document::Domain;
use crate::table::{Column, Header, Rows, Table, canonical};
use crate::{Cause, Error, Place, Quoted, limits};

/// Reads the reward, the weight and the ends of episodes.
pub(super) struct LogColumns {
    reward: Column,
    terminal: Option<Column>,
    truncated: Option<Column>,
    episode: Option<Column>,
    weight: Option<Column>,
}

/// One row of a log, without its states.
pub(super) struct Step {
    pub line: u64,
    pub reward: f64,
    pub weight: f64,
    pub terminal: bool,
    /// Whether the episode is cut short after this row.
    pub truncated: bool,
    /// Whether the episode column has changed since the row before. It is set after parsing.
    pub new_episode: bool,
}

impl Step {
    fn is_open(&self) -> bool {
        !self.terminal && !self.truncated
    }
}

/// The rows of one chunk, with what the caller has read of their states.
#[derive(Default)]
struct Batch<S> {
    steps: Vec<Step>,
    states: S,
    /// Each spelling in the episode column, with the row on which it starts.
    episodes: Vec<(usize, String)>,
}

/// Follows the episode column down the log.
#[derive(Default)]
struct Order {
    episode: Option<String>,
    /// Whether the last row neither ended its episode nor was marked as cut.
    open: bool,
    /// Episodes that were open when another began.
    interrupted: HashSet<String>,
}

impl Order {
    /// More environments than this do not run side by side, and memory stays bounded.
    const REMEMBERED: usize = 1 << 16;

    /// Whether `label` begins another episode. One that comes back is refused: each of its rows would
    /// pass for a cut, which hides the dependence between them.
    fn begins(&mut self, label: &str) -> Result<bool, Cause> {
        let label = canonical(label);
        if self.episode.as_deref() == Some(&label) {
            return Ok(false);
        }
        if self.interrupted.contains(label.as_ref()) {
            return Err(Cause::InterleavedEpisode(Quoted::new(&label)));
        }
        if self.interrupted.len() == Self::REMEMBERED {
            self.interrupted.clear();
        }
        let before = self.episode.replace(label.into_owned());
        self.interrupted.extend(before.filter(|_| self.open));
        Ok(true)
    }
}

impl LogColumns {
    /// Call this once the columns of states or features have been taken.
    pub fn find(header: &mut Header) -> Result<Self, Error> {
        let reward = header.require("reward")?;
        let terminal = header.optional("terminal")?;
        for name in ["done", "dones"].into_iter().filter(|_| terminal.is_none()) {
            if let Some(done) = header.lookup(name)? {
                return Err(header
                    .place
                    .error(Cause::AmbiguousDone(Quoted::new(header.name(done)))));
            }
        }
        Ok(Self {
            reward,
            terminal,
            truncated: header.optional("truncated")?,
            episode: header.optional("episode")?,
            weight: header.weight()?,
        })
    }

    /// Streams the log. `parse` adds the rows' states to a batch, and `take` empties the batches in order.
    pub fn read<S: Default + Send>(
        &self,
        table: Table,
        parse: impl Fn(&mut Rows<'_>, &[Step], &mut S) -> Result<(), Error> + Sync,
        mut take: impl FnMut(&[Step], &mut S) -> Result<(), Error> + Send,
    ) -> Result<(), Error> {
        let file = table.header.place.file.clone();
        let (mut rows, mut order) = (0, Order::default());
        let parse_rows = |rows: &mut Rows<'_>, batch: &mut Batch<S>| {
            let first = batch.steps.len();
            self.read_steps(rows, batch)?;
            parse(rows, &batch.steps[first..], &mut batch.states)
        };
        table.in_batches(parse_rows, |batch| {
            let steps = &mut batch.steps;
            let Some(last) = steps.last() else {
                return Ok(());
            };
            rows += steps.len();
            limits::LOG_ROWS.check(rows, || Place::line(&file, last.line))?;
            let ends_open = last.is_open();
            for (index, label) in batch.episodes.drain(..) {
                order.open = steps[..index].last().map_or(order.open, Step::is_open);
                let step = &mut steps[index];
                step.new_episode = order
                    .begins(&label)
                    .map_err(|cause| Place::line(&file, step.line).error(cause))?;
            }
            order.open = ends_open;
            take(steps, &mut batch.states)?;
            steps.clear();
            Ok(())
        })
    }

    fn read_steps<S>(&self, rows: &mut Rows<'_>, batch: &mut Batch<S>) -> Result<(), Error> {
        let (first, line) = (batch.steps.len(), rows.row(0).line());
        batch
            .steps
            .extend((line..line + rows.len() as u64).map(|line| Step {
                line,
                reward: 0.0,
                weight: 1.0,
                terminal: false,
                truncated: false,
                new_episode: false,
            }));
        let steps = &mut batch.steps[first..];
        if let Some(column) = self.episode {
            for index in 0..steps.len() {
                let (row, last) = (
                    rows.row(index),
                    batch.episodes.last().map_or("", |entry| &entry.1),
                );
                if !row.repeats(column, last) && row.label(column)? != last {
                    batch
                        .episodes
                        .push((first + index, row.label(column)?.to_owned()));
                }
            }
        }
        if self.terminal.is_some() {
            for (index, step) in steps.iter_mut().enumerate() {
                step.terminal = rows.row(index).flag(self.terminal)?;
            }
        }
        rows.numbers(
            self.reward,
            Domain::FINITE,
            steps.iter_mut().map(|step| &mut step.reward),
        )?;
        if let Some(column) = self.weight {
            rows.numbers(
                column,
                Domain::NOT_NEGATIVE,
                steps.iter_mut().map(|step| &mut step.weight),
            )?;
        }
        if self.truncated.is_some() {
            for (index, step) in steps.iter_mut().enumerate() {
                step.truncated = rows.row(index).flag(self.truncated)? && !step.terminal;
            }
        }
        Ok(())
    }
}
