//! The columns that every log shares.

use crate::problem::document::Domain;
use crate::problem::table::{Column, Header, Row, Table, canonical};
use crate::problem::{Cause, Error, Place, Quoted, limits};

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
    /// Whether the episode column has changed since the row before.
    pub new_episode: bool,
}

/// The rows of one chunk, with what the caller has read of their states.
#[derive(Default)]
struct Batch<S> {
    steps: Vec<Step>,
    states: S,
    first_episode: String,
    last_episode: String,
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
            weight: header.optional("weight")?,
        })
    }

    /// Streams the log. `parse` adds each row's states to a batch, and `take` empties the batches in order.
    pub fn read<S: Default + Send>(
        &self,
        table: Table,
        parse: impl Fn(&mut Row<'_>, &Step, &mut S) -> Result<(), Error> + Sync,
        mut take: impl FnMut(&[Step], &mut S) -> Result<(), Error> + Send,
    ) -> Result<(), Error> {
        let file = table.header.place.file.clone();
        let (mut rows, mut episode) = (0, String::new());
        let parse_row = |row: &mut Row<'_>, batch: &mut Batch<S>| {
            let step = self.read_step(row, batch)?;
            parse(row, &step, &mut batch.states)?;
            batch.steps.push(step);
            Ok(())
        };
        table.in_batches(parse_row, |batch| {
            let Some(first) = batch.steps.first_mut() else {
                return Ok(());
            };
            first.new_episode = rows > 0 && canonical(&batch.first_episode) != canonical(&episode);
            let line = first.line;
            (rows, episode) = (
                rows + batch.steps.len(),
                std::mem::take(&mut batch.last_episode),
            );
            limits::LOG_ROWS.check(rows, || Place::line(&file, line))?;
            take(&batch.steps, &mut batch.states)?;
            batch.steps.clear();
            Ok(())
        })
    }

    #[inline]
    fn read_step<S>(&self, row: &mut Row<'_>, batch: &mut Batch<S>) -> Result<Step, Error> {
        let mut new_episode = false;
        if let Some(column) = self.episode {
            let episode = row.label(column)?;
            if episode != batch.last_episode {
                new_episode = canonical(episode) != canonical(&batch.last_episode);
                episode.clone_into(&mut batch.last_episode);
                if batch.steps.is_empty() {
                    episode.clone_into(&mut batch.first_episode);
                }
            }
        }
        let terminal = row.flag(self.terminal)?;
        Ok(Step {
            line: row.line(),
            reward: row.number(self.reward, Domain::FINITE)?,
            weight: row.weight(self.weight)?,
            terminal,
            truncated: row.flag(self.truncated)? && !terminal,
            new_episode,
        })
    }
}
