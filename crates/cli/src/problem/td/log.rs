//! The columns that every log shares.

use crate::problem::document::Domain;
use crate::problem::table::{Column, Header, Row, canonical};
use crate::problem::{Cause, Error, Quoted, limits};

/// Reads the reward, the weight and the ends of episodes.
pub(super) struct LogColumns {
    reward: Column,
    terminal: Option<Column>,
    truncated: Option<Column>,
    episode: Option<Column>,
    weight: Option<Column>,
    current_episode: String,
    rows: usize,
}

/// One row of a log, without its states.
pub(super) struct Step {
    pub reward: f64,
    pub weight: f64,
    pub terminal: bool,
    /// Whether the episode is cut short after this row.
    pub truncated: bool,
    /// Whether the episode column has changed since the row before.
    pub new_episode: bool,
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
            current_episode: String::new(),
            rows: 0,
        })
    }

    #[inline]
    pub fn read(&mut self, row: &mut Row<'_>) -> Result<Step, Error> {
        self.rows += 1;
        limits::LOG_ROWS.check(self.rows, || row.place())?;
        let mut new_episode = false;
        if let Some(column) = self.episode {
            let episode = row.label(column)?;
            if episode != self.current_episode {
                new_episode =
                    self.rows > 1 && canonical(episode) != canonical(&self.current_episode);
                episode.clone_into(&mut self.current_episode);
            }
        }
        let terminal = row.flag(self.terminal)?;
        Ok(Step {
            reward: row.number(self.reward, Domain::FINITE)?,
            weight: row.weight(self.weight)?,
            terminal,
            truncated: row.flag(self.truncated)? && !terminal,
            new_episode,
        })
    }

    /// The number of rows read so far.
    pub fn rows(&self) -> usize {
        self.rows
    }
}
