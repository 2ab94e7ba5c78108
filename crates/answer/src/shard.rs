//! One share of a simulation, as it is stored.

use std::ops::Range;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use surestep_sim::Samples;

use crate::errors::Tails;
use crate::step::Step;

/// A step or schedule to simulate, and where it stands against the limits.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PlannedStep {
    /// The step or schedule.
    pub step: Step,
    /// Where it stands.
    pub tails: Tails,
}

/// The most shards of one simulation.
const MAX_SHARDS: usize = 1_000_000;

/// Share `I` of `N`, counted from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, derive_more::Display)]
#[display("{index}/{count}")]
#[serde(try_from = "String", into = "String")]
pub struct Share {
    index: usize,
    count: usize,
}

/// Text that names no [`Share`].
#[derive(Debug, thiserror::Error)]
#[error("expected I/N such as 3/8, with 1 ≤ I ≤ N ≤ {MAX_SHARDS}, but found {0:?}")]
pub struct NoSuchShare(String);

impl Share {
    /// The only share of one.
    pub const WHOLE: Self = Self { index: 1, count: 1 };

    /// `I`.
    pub fn index(self) -> usize {
        self.index
    }

    /// `N`.
    pub fn count(self) -> usize {
        self.count
    }

    /// The indices of this share's rows, of so many in all. Neighbours cost about the same, so they are dealt in turn.
    pub fn rows(self, total: usize) -> impl Iterator<Item = usize> {
        (self.index - 1..total).step_by(self.count)
    }

    /// The indices of this share's replicas, of so many in all.
    pub fn replicas(self, total: usize) -> Range<usize> {
        let end = |index: usize| (index as u128 * total as u128 / self.count as u128) as usize;
        end(self.index - 1)..end(self.index)
    }
}

impl FromStr for Share {
    type Err = NoSuchShare;

    fn from_str(text: &str) -> Result<Self, NoSuchShare> {
        let (index, count) = text.split_once('/').unwrap_or_default();
        match (index.parse(), count.parse()) {
            (Ok(index @ 1..), Ok(count @ ..=MAX_SHARDS)) if index <= count => {
                Ok(Self { index, count })
            }
            _ => Err(NoSuchShare(text.to_owned())),
        }
    }
}

impl TryFrom<String> for Share {
    type Error = NoSuchShare;

    fn try_from(text: String) -> Result<Self, NoSuchShare> {
        text.parse()
    }
}

impl From<Share> for String {
    fn from(share: Share) -> Self {
        share.to_string()
    }
}

/// What one share of a simulation recorded, and what tells which simulation that is.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Shard {
    /// Which share it is.
    pub share: Share,
    /// The release that wrote it. Another may draw other paths from the same seed.
    pub version: String,
    /// The digest of the problem.
    pub fingerprint: String,
    /// The replicas of the whole simulation.
    pub replicas: usize,
    /// The steps or schedules.
    pub plans: Vec<PlannedStep>,
    /// The wall time of this share.
    pub seconds: f64,
    /// The errors of each replica, with the seed and the checkpoints.
    pub samples: Samples,
    /// For a log of features, the runs whose value error is measured on held-out episodes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub held_out: Option<Samples>,
    /// The runs that record a projected error or a tail average.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub chosen: Option<Samples>,
}

impl Shard {
    /// What shows that `other` belongs to another simulation.
    pub fn difference(&self, other: &Self) -> Option<&'static str> {
        let steps = [self, other].map(|shard| shard.plans.iter().map(|plan| &plan.step));
        let [own_steps, other_steps] = steps;
        let times = [self, other].map(|shard| shard.samples.checkpoints());
        first_difference(&[
            ("problem", self.fingerprint != other.fingerprint),
            ("release of surestep", self.version != other.version),
            ("seed", self.samples.seed() != other.samples.seed()),
            ("step or schedule", own_steps.ne(other_steps)),
            ("number of steps", times[0] != times[1]),
            ("number of replicas", self.replicas != other.replicas),
            ("number of shards", self.share.count != other.share.count),
        ])
    }

    /// Whether it holds the replicas of its share.
    pub fn is_whole(&self) -> bool {
        self.samples.replicas() == self.share.replicas(self.replicas)
            && self.samples.schedules() == self.plans.len()
    }
}

/// The name of the first thing that differs.
pub(crate) fn first_difference(things: &[(&'static str, bool)]) -> Option<&'static str> {
    things.iter().find(|thing| thing.1).map(|thing| thing.0)
}
