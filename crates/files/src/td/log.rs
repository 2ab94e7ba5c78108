//! The columns that every log shares.

use std::collections::HashSet;

use crate::domain::Domain;
use crate::error::Error;
use crate::limits;
use crate::quote::Quoted;
use crate::table::{Column, Header, Row, canonical};

#[derive(Debug, thiserror::Error)]
enum Cause {
    #[error(
        "the column {0} does not say whether an episode ended or was cut short; \
         name it `terminal` or `truncated`"
    )]
    AmbiguousDone(Quoted),
    #[error(
        "episode {0} comes back after rows of another; sort the rows by episode and then by time, \
         and give each episode a label of its own"
    )]
    InterleavedEpisode(Quoted),
}

/// Reads the reward, the weight and the ends of episodes.
pub(super) struct LogColumns {
    reward: Column,
    terminal: Option<Column>,
    truncated: Option<Column>,
    episode: Option<Column>,
    weight: Option<Column>,
    order: Order,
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
            order: Order::default(),
            rows: 0,
        })
    }

    pub fn read(&mut self, row: &Row<'_>) -> Result<Step, Error> {
        self.rows += 1;
        limits::LOG_ROWS.check(self.rows, || row.place())?;
        let new_episode = match self.episode {
            Some(column) => self
                .order
                .begins(row.label(column)?)
                .map_err(|cause| row.place().error(cause))?,
            None => false,
        };
        let terminal = row.flag(self.terminal)?;
        let truncated = row.flag(self.truncated)? && !terminal;
        self.order.open = !terminal && !truncated;
        Ok(Step {
            reward: row.number(self.reward, Domain::FINITE)?,
            weight: row.weight(self.weight)?,
            terminal,
            truncated,
            new_episode,
        })
    }
}
