//! A stream of transitions with features or observations, divided into episodes.

use std::sync::Arc;

use surestep_sa::Row;
use surestep_sa::check::check_limit;
use surestep_sa::source::{RankOneEdge, Sequence};

use super::episodes::Episodes;
use super::rows::{Entries, RowStore};
use crate::error::{Error, check_outcome};
use crate::note::Note;

/// Rows of features are numbered in 32 bits, and a transition can bring two.
const MAX_ROWS: usize = 1 << 30;

/// Where the features after a logged step are.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum NextFeatures<'a> {
    /// In the episode's next row. If none follows, the row is left out.
    NextRow,
    /// Here.
    Given(&'a [f64]),
    /// Here, as the indices and the values of those that are not zero.
    Sparse(&'a [u32], &'a [f64]),
    /// The episode has ended, and they count as zero.
    Terminal,
}

/// What the last row of the open episode says of the row that follows it.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Expected {
    /// No episode is open.
    Nothing,
    /// Any features, which are the last row's next ones.
    AnyFeatures,
    /// The stored row with this index.
    Stored(u32),
}

/// Collects a stream of transitions that have features, or observations, but no names.
///
/// Features that are mostly zero are stored sparsely, however they are given. Next features that
/// equal those of the following row are stored once.
#[derive(Clone, Debug)]
pub struct FeatureLog {
    store: RowStore,
    data: Vec<RankOneEdge>,
    /// Where each finished episode ends in `data`.
    ends: Vec<usize>,
    expected: Expected,
    /// The next features that the last row gave.
    announced: Entries,
    /// Room for the features and the next features of a new row.
    scratch: [Entries; 2],
    rows: usize,
    left_out: usize,
    cuts: u64,
    jumps: u64,
}

impl FeatureLog {
    /// An empty log with `dimension` features in a row.
    pub fn new(dimension: usize) -> Result<Self, Error> {
        Ok(Self {
            store: RowStore::new(dimension)?,
            data: Vec::new(),
            ends: Vec::new(),
            expected: Expected::Nothing,
            announced: Entries::default(),
            scratch: Default::default(),
            rows: 0,
            left_out: 0,
            cuts: 0,
            jumps: 0,
        })
    }

    /// Adds the next row. If the last row gave other next features, its episode was cut short.
    ///
    /// The `weight` is the importance ratio of the row's action, and 1 on policy.
    pub fn push(
        &mut self,
        features: &[f64],
        reward: f64,
        next: NextFeatures<'_>,
        weight: f64,
    ) -> Result<(), Error> {
        self.push_row(Row::Dense(features), reward, next, weight)
    }

    /// As [`push`](Self::push), for rows in any form. A sparse row costs only its entries.
    pub fn push_row(
        &mut self,
        features: Row<'_>,
        reward: f64,
        next: NextFeatures<'_>,
        weight: f64,
    ) -> Result<(), Error> {
        check_limit("the number of rows of a log", self.rows + 1, MAX_ROWS)?;
        check_outcome(self.rows, reward, weight)?;
        let dimension = self.store.dimension();
        let index = self.rows;
        let at_row = |error: Error| error.at_row(index);
        self.scratch[0].read(features, dimension).map_err(at_row)?;
        let given = match next {
            NextFeatures::Given(values) => Some(Row::Dense(values)),
            NextFeatures::Sparse(indices, values) => Some(Row::Sparse(indices, values)),
            NextFeatures::NextRow | NextFeatures::Terminal => None,
        };
        if let Some(next) = given {
            self.scratch[1].read(next, dimension).map_err(at_row)?;
        }
        self.rows += 1;

        let row = match self.expected {
            Expected::Stored(row) if self.announced == self.scratch[0] => row,
            _ => self.store.insert(&self.scratch[0])?,
        };
        match (self.expected, self.data.last_mut()) {
            (Expected::AnyFeatures, Some(last)) => last.next_row = Some(row),
            (Expected::Stored(announced), _) if announced != row => {
                self.jumps += 1;
                self.close();
            }
            _ => {}
        }
        let mut next_row = None;
        self.expected = match next {
            NextFeatures::NextRow => Expected::AnyFeatures,
            NextFeatures::Terminal => Expected::Nothing,
            NextFeatures::Given(_) | NextFeatures::Sparse(..) => {
                std::mem::swap(&mut self.announced, &mut self.scratch[1]);
                Expected::Stored(*next_row.insert(self.store.insert(&self.announced)?))
            }
        };
        self.data.push(RankOneEdge {
            row,
            next_row,
            reward,
            weight,
        });
        if self.expected == Expected::Nothing {
            self.close();
        }
        Ok(())
    }

    /// Ends the current episode. Unless its last row was terminal, it was cut short.
    pub fn end_episode(&mut self) {
        self.cuts += u64::from(self.expected != Expected::Nothing);
        self.close();
    }

    /// Ends the current episode, if one is open, and makes its last row terminal.
    pub fn terminate(&mut self) {
        if let Some(last) = (self.data.last_mut()).filter(|_| self.expected != Expected::Nothing) {
            last.next_row = None;
        }
        self.expected = Expected::Nothing;
        self.close();
    }

    /// The episodes of the log, the last cut short unless it was terminal.
    pub fn finish(mut self) -> Result<Episodes, Error> {
        self.close();
        if self.data.is_empty() {
            return Err(Error::NoTransitions);
        }
        let notes = [
            (self.cuts > 0).then_some(Note::CutEpisodes(self.cuts)),
            (self.jumps > 0).then_some(Note::Jumps(self.jumps)),
            (self.left_out > 0).then_some(Note::RowsLeftOut(self.left_out)),
        ];
        Ok(Episodes {
            features: Arc::new(self.store.finish()?),
            sequence: Arc::new(Sequence::new(self.data, self.ends)?),
            notes: notes.into_iter().flatten().collect(),
        })
    }

    fn close(&mut self) {
        if self.expected == Expected::AnyFeatures {
            self.data.pop();
            self.left_out += 1;
        }
        self.expected = Expected::Nothing;
        if self.data.len() > self.ends.last().copied().unwrap_or(0) {
            self.ends.push(self.data.len());
        }
    }
}
