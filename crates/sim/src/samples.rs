//! What the replicas recorded, in a form that can be stored and merged.

use std::num::NonZeroU64;
use std::ops::{Not, Range};

use serde::{Deserialize, Serialize};

/// One of the numbers that a replica records.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Quantity {
    /// `‖θ_n − θ*‖²` at the checkpoint with this index.
    Error(usize),
    /// The prediction loss at the checkpoint with this index.
    Loss(usize),
    /// The squared error of the mean of `θ_1 … θ_n` after the last step, or of its
    /// [later part](crate::Simulation::average_from).
    AveragedError,
    /// The prediction loss of that mean.
    AveragedLoss,
    /// The largest `‖θ_k − θ*‖²` along the way, if the simulation looked for
    /// [peaks](crate::Simulation::peaks).
    ///
    /// It looks at the start, at the end, and every 32 steps. Where a step touches only one
    /// coordinate in `m` and `2m` is more than that, it looks every `2m` to `4m` steps.
    PeakError,
}

/// What each replica of a [`Simulation`](crate::Simulation) recorded.
///
/// It survives any serde format that keeps an `f64` exactly; a value that overflowed is stored as
/// `null`. The schedules and the problem are not in it: whoever stores it keeps them too.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Stored", into = "Stored")]
pub struct Samples {
    header: Header,
    replicas: Range<usize>,
    values: Vec<f64>,
}

/// What the shards of one run have in common.
///
/// It fixes the record of one replica under one schedule: the squared error at each checkpoint and
/// then the average's, the same for the loss as far as it is measured, and then any peak.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Header {
    pub(crate) seed: u64,
    pub(crate) schedules: usize,
    pub(crate) checkpoints: Vec<u64>,
    pub(crate) prediction_loss: bool,
    pub(crate) divergence_threshold: f64,
    #[serde(default, skip_serializing_if = "Not::not")]
    pub(crate) without_loss_curve: bool,
    #[serde(default, skip_serializing_if = "Not::not")]
    pub(crate) peaks: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) average_from: Option<NonZeroU64>,
}

#[derive(Serialize, Deserialize)]
struct Stored {
    #[serde(rename = "run")]
    header: Header,
    replicas: Range<usize>,
    /// The records, by replica and then by schedule.
    values: Vec<Option<f64>>,
}

/// Why [`Samples`] cannot be read or joined.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum MergeError {
    /// There was nothing to join.
    #[error("there are no samples to merge")]
    Empty,
    /// Two parts do not belong to one run.
    #[error("the samples of the replicas {replicas:?} differ from the others in their {what}")]
    OtherRun {
        /// The replicas of the part that differs from the first.
        replicas: Range<usize>,
        /// What differs.
        what: &'static str,
    },
    /// These replicas are in two parts.
    #[error("the replicas {0:?} are there twice")]
    Repeated(Range<usize>),
    /// These replicas lie between two parts, and are in none.
    #[error("the replicas {0:?} are missing")]
    Missing(Range<usize>),
    /// Stored samples are empty, or do not hold as many values as they say.
    #[error("the samples hold {found} values, but should hold {expected}")]
    Damaged {
        /// The number that the replicas, schedules and checkpoints imply.
        expected: usize,
        /// The number stored.
        found: usize,
    },
}

impl Samples {
    pub(crate) fn new(header: Header, replicas: Range<usize>, values: Vec<f64>) -> Self {
        Self {
            header,
            replicas,
            values,
        }
    }

    /// Joins runs over adjoining ranges of replicas, in any order, into exactly the run over all.
    pub fn merge(mut parts: Vec<Samples>) -> Result<Self, MergeError> {
        parts.sort_by_key(|part| part.replicas.start);
        let mut parts = parts.into_iter();
        let mut whole = parts.next().ok_or(MergeError::Empty)?;
        for Samples {
            header,
            replicas,
            values,
        } in parts
        {
            if let Some(what) = whole.header.difference(&header) {
                return Err(MergeError::OtherRun { replicas, what });
            }
            let end = whole.replicas.end;
            if replicas.start < end {
                return Err(MergeError::Repeated(replicas.start..end.min(replicas.end)));
            } else if replicas.start > end {
                return Err(MergeError::Missing(end..replicas.start));
            }
            whole.replicas.end = replicas.end;
            whole.values.extend(values);
        }
        Ok(whole)
    }

    /// The seed.
    pub fn seed(&self) -> u64 {
        self.header.seed
    }

    /// The indices of the replicas.
    pub fn replicas(&self) -> Range<usize> {
        self.replicas.clone()
    }

    /// The number of schedules.
    pub fn schedules(&self) -> usize {
        self.header.schedules
    }

    /// The step counts at which errors were recorded. The last is the length of the run.
    pub fn checkpoints(&self) -> &[u64] {
        &self.header.checkpoints
    }

    /// The squared error past which a replica counts as diverged: `1e12` times the largest of 1,
    /// `‖θ_0‖²` and `‖θ*‖²`.
    pub fn divergence_threshold(&self) -> f64 {
        self.header.divergence_threshold
    }

    /// One value for each replica, in order, and infinite where it overflowed. It is empty if the
    /// run has no such schedule or quantity.
    pub fn values(&self, schedule: usize, quantity: Quantity) -> Vec<f64> {
        let offset = self.header.offset(quantity);
        let Some(offset) = offset.filter(|_| schedule < self.header.schedules) else {
            return Vec::new();
        };
        let first = schedule * self.header.record_len() + offset;
        let column = self.values[first..].iter();
        column.step_by(self.header.values_of(1)).copied().collect()
    }
}

impl Header {
    /// The squared errors in a record, without the peak.
    fn errors(&self) -> usize {
        self.checkpoints.len() + 1
    }

    /// The losses in a record.
    fn losses(&self) -> usize {
        match (self.prediction_loss, self.without_loss_curve) {
            (false, _) => 0,
            (true, true) => 2,
            (true, false) => self.errors(),
        }
    }

    pub(crate) fn record_len(&self) -> usize {
        self.errors() + self.losses() + usize::from(self.peaks)
    }

    /// The numbers that this many replicas record.
    pub(crate) fn values_of(&self, replicas: usize) -> usize {
        self.record_len()
            .saturating_mul(self.schedules)
            .saturating_mul(replicas)
    }

    /// Where a quantity lies in a record, if it is recorded.
    pub(crate) fn offset(&self, quantity: Quantity) -> Option<usize> {
        let last = self.checkpoints.len();
        // Losses are left out from the front, so the last ones are always there.
        let loss = |index: usize| Some(index + self.losses()).filter(|&at| at >= self.errors());
        match quantity {
            Quantity::Error(index) | Quantity::Loss(index) if index >= last => None,
            Quantity::Error(index) => Some(index),
            Quantity::AveragedError => Some(last),
            Quantity::Loss(index) => loss(index),
            Quantity::AveragedLoss => loss(last),
            Quantity::PeakError => self.peaks.then(|| self.record_len() - 1),
        }
    }

    /// Writes one value into each record, if the quantity is recorded. Only an overflow leads to
    /// NaN, so that is written as infinite.
    pub(crate) fn write(&self, records: &mut [f64], quantity: Quantity, values: &[f64]) {
        let Some(offset) = self.offset(quantity) else {
            return;
        };
        for (record, &value) in records.chunks_exact_mut(self.record_len()).zip(values) {
            record[offset] = if value.is_finite() {
                value
            } else {
                f64::INFINITY
            };
        }
    }

    fn difference(&self, other: &Header) -> Option<&'static str> {
        // Another processor may round θ* differently.
        let scale_moved =
            (self.divergence_threshold / other.divergence_threshold - 1.0).abs() > 1e-6;
        let differences = [
            ("seed", self.seed != other.seed),
            ("number of schedules", self.schedules != other.schedules),
            (
                "steps or checkpoints",
                self.checkpoints != other.checkpoints,
            ),
            (
                "problem",
                self.prediction_loss != other.prediction_loss || scale_moved,
            ),
            (
                "quantities",
                self.without_loss_curve != other.without_loss_curve
                    || self.peaks != other.peaks
                    || self.average_from != other.average_from,
            ),
        ];
        differences
            .into_iter()
            .find_map(|(what, differs)| differs.then_some(what))
    }
}

impl From<Samples> for Stored {
    fn from(samples: Samples) -> Self {
        let finite = |value: f64| value.is_finite().then_some(value);
        Self {
            header: samples.header,
            replicas: samples.replicas,
            values: samples.values.into_iter().map(finite).collect(),
        }
    }
}

impl TryFrom<Stored> for Samples {
    type Error = MergeError;

    fn try_from(stored: Stored) -> Result<Self, MergeError> {
        let expected = stored.header.values_of(stored.replicas.len());
        let found = stored.values.len();
        if found != expected || found == 0 || stored.header.checkpoints.is_empty() {
            return Err(MergeError::Damaged { expected, found });
        }
        let values = stored.values.into_iter();
        let values = values.map(|value| value.unwrap_or(f64::INFINITY)).collect();
        Ok(Self::new(stored.header, stored.replicas, values))
    }
}
