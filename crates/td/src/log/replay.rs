//! TD on a log of features: its replay alone, or with its means and `θ*`.

use surestep_sa::{FeatureLayout, MAX_DENSE_DIMENSION, QuadraticLoss, Source};

use super::episodes::Episodes;
use super::returns::corrected_returns;
use crate::error::{Error, check};
use crate::method::{Td, TdProblem};
use crate::note::Note;

/// The seconds that one core takes for a transition, whatever its features.
const SECONDS_PER_ROW: f64 = 2e-7;
/// The seconds for one term of an outer product that is added in place.
const SECONDS_PER_SPARSE_TERM: f64 = 6e-10;
/// The seconds for one term of a matrix product.
const SECONDS_PER_DENSE_TERM: f64 = 6e-11;
/// The seconds for the span and `θ*`, divided by `d³`.
const SECONDS_PER_CUBE: f64 = 5e-10;

impl Td {
    /// Refuses a log that this algorithm cannot run on: one with other features than `θ_0` has, or
    /// one in which no episode ends although the discount is 1.
    pub fn check_log(&self, episodes: &Episodes) -> Result<(), Error> {
        self.theta0(episodes.dimension())?;
        self.check_ending(episodes.whole_episodes() > 0, None)
    }

    /// The data of TD on a log of features, which is replayed by episodes in random order. With a
    /// `block`, the replay also jumps to a random row once in that many steps on average, and
    /// clears the trace.
    ///
    /// It shares the log's features, and takes one pass over its transitions.
    pub fn replay(&self, episodes: &Episodes, block: Option<f64>) -> Result<Source, Error> {
        check_block(block)?;
        let features = episodes.features.clone();
        let chain = (episodes.sequence).replay(block, features, self.discount(), self.trace())?;
        Ok(chain.into())
    }

    /// TD on the [`replay`](Self::replay) of a log, with its means and `θ*`. This holds `A` in full,
    /// for up to 4,096 features: see [`solve_seconds`](Self::solve_seconds).
    ///
    /// On policy, the value error is measured against the logged returns.
    pub fn on_episodes(&self, episodes: &Episodes, block: Option<f64>) -> Result<TdProblem, Error> {
        check_block(block)?;
        self.check_log(episodes)?;
        let Episodes {
            features,
            sequence,
            notes,
        } = episodes;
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
        let fitted = episodes.values(theta_star);
        let rows = sequence.data().iter().map(|step| step.row as usize);
        // The returns of the behaviour say nothing of another policy's values.
        let targets = if episodes.is_on_policy() {
            notes.push(Note::ErrorAgainstReturns);
            corrected_returns(episodes, self.discount(), 1.0, &fitted)
        } else {
            notes.push(Note::ErrorAgainstFit);
            rows.clone().map(|row| fitted[row]).collect()
        };
        let share = (episodes.rows() as f64).recip();
        let terms = rows.zip(targets).map(|(row, target)| (row, share, target));
        let loss = QuadraticLoss::least_squares(features, terms, theta_star)?;
        Ok(TdProblem::new(lsa.with_prediction_loss(loss)?, notes, None))
    }

    /// About how many seconds of one core [`on_episodes`](Self::on_episodes) takes, counted from
    /// sizes. It is infinite for a log with too many features to be solved.
    pub fn solve_seconds(&self, episodes: &Episodes) -> f64 {
        if episodes.dimension() > MAX_DENSE_DIMENSION {
            return f64::INFINITY;
        }
        let features = &episodes.features;
        let dimension = features.dimension() as f64;
        let per_row = match features.layout() {
            FeatureLayout::Sparse { values, .. } => {
                let active = values.len() as f64 / features.rows() as f64;
                let direction = if self.trace().is_none() {
                    active
                } else {
                    dimension
                };
                SECONDS_PER_SPARSE_TERM * direction * (active + 2.0)
            }
            _ => 3.0 * dimension * (SECONDS_PER_DENSE_TERM * dimension + SECONDS_PER_SPARSE_TERM),
        };
        episodes.rows() as f64 * (SECONDS_PER_ROW + per_row) + SECONDS_PER_CUBE * dimension.powi(3)
    }
}

fn check_block(block: Option<f64>) -> Result<(), Error> {
    block.map_or(Ok(()), |block| {
        check("block", block, "at least 1", block >= 1.0)
    })
}
