use std::sync::Arc;

use surestep_markov::Rng;
use surestep_sa::source::RankOneEdge;
use surestep_sa::source::Sequence;
use surestep_sa::{FeatureTable, MAX_DENSE_DIMENSION, QuadraticLoss};

use crate::error::{Error, check, check_outcome, check_size};
use crate::{Note, Td, TdProblem};

/// Where the features after a logged step are.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum NextFeatures<'a> {
    /// In the episode's next row. If none follows, the row is left out.
    NextRow,
    /// Here.
    Given(&'a [f64]),
    /// The episode has ended, and they count as zero.
    Terminal,
}

/// Collects a stream of transitions that have features but no names.
///
/// Next features that equal those of the following row are stored once.
#[derive(Clone, Debug)]
pub struct FeatureLog {
    dimension: usize,
    values: Vec<f64>,
    data: Vec<RankOneEdge>,
    /// Where each finished episode ends in `data`.
    ends: Vec<usize>,
    rows: usize,
    left_out: usize,
    cuts: u64,
    jumps: u64,
}

impl FeatureLog {
    /// An empty log with `dimension` features in a row.
    pub fn new(dimension: usize) -> Result<Self, Error> {
        let valid = (1..=MAX_DENSE_DIMENSION).contains(&dimension);
        check(
            "the number of features",
            dimension as f64,
            "between 1 and 4096",
            valid,
        )?;
        let (values, data, ends) = Default::default();
        Ok(Self {
            dimension,
            values,
            data,
            ends,
            rows: 0,
            left_out: 0,
            cuts: 0,
            jumps: 0,
        })
    }

    /// Adds the next row. If the last row gave other next features, its episode was cut short.
    pub fn push(
        &mut self,
        features: &[f64],
        reward: f64,
        next: NextFeatures<'_>,
        weight: f64,
    ) -> Result<(), Error> {
        self.check_row(features)?;
        if let NextFeatures::Given(next) = next {
            self.check_row(next)?;
        }
        check_outcome(self.rows, reward, weight)?;
        self.rows += 1;
        let announced = self.open_next_row().filter(|&row| row < self.stored());
        let row = match announced {
            Some(row) if self.values.ends_with(features) => row,
            Some(_) => {
                self.jumps += 1;
                self.close();
                self.store(features)
            }
            None => self.store(features),
        };
        let next_row = match next {
            NextFeatures::NextRow => Some(row + 1),
            NextFeatures::Given(next) => Some(self.store(next)),
            NextFeatures::Terminal => None,
        };
        self.data.push(RankOneEdge {
            row,
            next_row,
            reward,
            weight,
        });
        if next_row.is_none() {
            self.close();
        }
        Ok(())
    }

    /// Ends the current episode. Unless its last row was terminal, it was cut short.
    pub fn end_episode(&mut self) {
        self.cuts += u64::from(self.open_next_row().is_some());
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
        self.values.shrink_to_fit();
        Ok(Episodes {
            features: Arc::new(FeatureTable::from_rows(self.dimension, self.values)?),
            sequence: Sequence::new(self.data, self.ends)?,
            notes: notes.into_iter().flatten().collect(),
        })
    }

    fn check_row(&self, features: &[f64]) -> Result<(), Error> {
        check_size("the number of features", features.len(), self.dimension)?;
        check(
            "the number of rows",
            self.rows as f64,
            "below 2^30",
            self.rows < 1 << 30,
        )?;
        let mut entries = features.iter();
        entries
            .try_for_each(|&x| check("a feature", x, "finite", true))
            .map_err(|error| error.at_row(self.rows))
    }

    fn stored(&self) -> u32 {
        (self.values.len() / self.dimension) as u32
    }

    fn store(&mut self, features: &[f64]) -> u32 {
        self.values.extend_from_slice(features);
        self.stored() - 1
    }

    fn open_episode(&self) -> &[RankOneEdge] {
        &self.data[self.ends.last().copied().unwrap_or(0)..]
    }

    /// The row of the next features of the open episode, stored or still to come.
    fn open_next_row(&self) -> Option<u32> {
        self.open_episode().last()?.next_row
    }

    fn close(&mut self) {
        if self.open_next_row() == Some(self.stored()) {
            self.data.pop();
            self.left_out += 1;
        }
        if !self.open_episode().is_empty() {
            self.ends.push(self.data.len());
        }
    }
}

/// The episodes of a [`FeatureLog`].
#[derive(Clone, Debug)]
pub struct Episodes {
    features: Arc<FeatureTable>,
    sequence: Sequence,
    notes: Vec<Note>,
}

impl Episodes {
    /// The number of features.
    pub fn dimension(&self) -> usize {
        self.features.dimension()
    }

    /// The number of transitions.
    pub fn rows(&self) -> usize {
        self.sequence.data().len()
    }

    /// The number of episodes, whole or cut short.
    pub fn count(&self) -> usize {
        self.sequence.episodes().len()
    }

    /// `None` for a log of episodes, which is best resampled by episodes. For one run that never
    /// ends, a mean block length to start from: double it until the answer stops moving.
    pub fn suggested_block(&self) -> Option<f64> {
        let is_unbroken = self.count() == 1
            && self
                .sequence
                .data()
                .iter()
                .all(|step| step.next_row.is_some());
        is_unbroken.then(|| self.sequence.suggested_block())
    }

    /// One bootstrap replicate: a log of the same size, drawn by episodes or by blocks. It shares
    /// this log's features.
    pub fn resample(&self, block: Option<f64>, rng: &mut Rng) -> Episodes {
        Episodes {
            features: self.features.clone(),
            sequence: self.sequence.resample(block, rng),
            notes: Vec::new(),
        }
    }

    /// The discounted return from each row on, which after a cut goes on with the fitted value.
    fn returns(&self, discount: f64, fitted: impl Fn(u32) -> f64) -> Vec<f64> {
        let (data, mut returns) = (self.sequence.data(), vec![0.0; self.rows()]);
        for episode in self.sequence.episodes() {
            let mut later = data[episode.end - 1].next_row.map_or(0.0, &fitted);
            for index in episode.rev() {
                later = data[index].reward + discount * later;
                returns[index] = later;
            }
        }
        returns
    }
}

impl Td {
    /// TD on a log of features, replayed by episodes in random order. With a `block`, the replay
    /// also jumps to a random row once in that many steps on average, and clears the trace.
    ///
    /// On policy, the value error is measured against the logged returns.
    pub fn on_episodes(&self, episodes: &Episodes, block: Option<f64>) -> Result<TdProblem, Error> {
        block.map_or(Ok(()), |block| {
            check("block", block, "at least 1", block >= 1.0)
        })?;
        let Episodes {
            features,
            sequence,
            notes,
        } = episodes;
        let data = sequence.data();
        self.check_ending(data.iter().any(|step| step.next_row.is_none()), None)?;
        let theta0 = Some(self.theta0(features.dimension())?);
        let lsa = sequence.lsa(
            block,
            features.clone(),
            self.discount(),
            self.trace(),
            theta0,
        )?;

        let mut notes = notes.clone();
        let Ok(theta_star) = lsa.theta_star() else {
            return Ok(TdProblem::new(lsa, notes, None));
        };
        let fitted = |row: u32| features.row(row as usize).dot(theta_star);
        // The returns of the behaviour say nothing of another policy's values.
        let targets = if data.iter().all(|step| step.weight == 1.0) {
            notes.push(Note::ErrorAgainstReturns);
            episodes.returns(self.discount(), fitted)
        } else {
            notes.push(Note::ErrorAgainstFit);
            data.iter().map(|step| fitted(step.row)).collect()
        };
        let share = (data.len() as f64).recip();
        let terms = data
            .iter()
            .zip(targets)
            .map(|(step, target)| (step.row as usize, share, target));
        let loss = QuadraticLoss::least_squares(features, terms, theta_star)?;
        Ok(TdProblem::new(lsa.with_prediction_loss(loss)?, notes, None))
    }
}
