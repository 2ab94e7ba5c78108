use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::job::Job;

/// Where the numbers of one replica under one schedule lie: the squared error at each checkpoint,
/// then the average's, and the same again for the prediction loss if there is one.
#[derive(Clone, Copy, Debug)]
pub(super) struct Layout {
    marks: usize,
    loss: bool,
}

impl Layout {
    pub(super) fn new(checkpoints: usize, loss: bool) -> Self {
        Self {
            marks: checkpoints + 1,
            loss,
        }
    }

    pub(super) fn len(self) -> usize {
        self.marks << usize::from(self.loss)
    }

    /// Only overflow leads to NaN, so that is recorded as infinite.
    #[inline]
    pub(super) fn write(self, record: &mut [f64], mark: usize, error: f64, loss: f64) {
        let settled = |value: f64| {
            if value.is_finite() {
                value
            } else {
                f64::INFINITY
            }
        };
        record[mark] = settled(error);
        if self.loss {
            record[self.marks + mark] = settled(loss);
        }
    }
}

/// One of the numbers that a replica records.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Quantity {
    /// `‖θ_n − θ*‖²` at the checkpoint with this index.
    Error(usize),
    /// The prediction loss at the checkpoint with this index.
    Loss(usize),
    /// The squared error of the mean of `θ_1 … θ_n`, after the last step.
    AveragedError,
    /// The prediction loss of that mean.
    AveragedLoss,
}

/// What each replica of a [`Simulation`](super::Simulation) recorded.
///
/// It survives any serde format that keeps an `f64` exactly; a value that overflowed is stored as
/// `null`. The schedules and the problem are not in it: whoever stores it keeps them too.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Stored", into = "Stored")]
pub struct Samples {
    run: Run,
    replicas: Range<usize>,
    values: Vec<f64>,
}

/// What the shards of one run have in common.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Run {
    seed: u64,
    schedules: usize,
    checkpoints: Vec<u64>,
    prediction_loss: bool,
    divergence_threshold: f64,
}

#[derive(Serialize, Deserialize)]
struct Stored {
    run: Run,
    replicas: Range<usize>,
    /// By replica, then by schedule, then as in [`Layout`].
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
    pub(super) fn new(job: &Job<'_>, values: Vec<f64>) -> Self {
        let run = Run {
            seed: job.plan.seed,
            schedules: job.plan.schedules.len(),
            checkpoints: job.plan.checkpoints.clone(),
            prediction_loss: job.layout.loss,
            divergence_threshold: job.divergence_threshold(),
        };
        Self {
            run,
            replicas: job.plan.replicas.clone(),
            values,
        }
    }

    /// Joins runs over adjoining ranges of replicas, in any order, into exactly the run over all.
    pub fn merge(mut parts: Vec<Samples>) -> Result<Self, MergeError> {
        parts.sort_by_key(|part| part.replicas.start);
        let mut parts = parts.into_iter();
        let mut whole = parts.next().ok_or(MergeError::Empty)?;
        for Samples {
            run,
            replicas,
            values,
        } in parts
        {
            if let Some(what) = whole.run.difference(&run) {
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
        self.run.seed
    }

    /// The indices of the replicas.
    pub fn replicas(&self) -> Range<usize> {
        self.replicas.clone()
    }

    /// The number of schedules.
    pub fn schedules(&self) -> usize {
        self.run.schedules
    }

    /// The step counts at which errors were recorded. The last is the length of the run.
    pub fn checkpoints(&self) -> &[u64] {
        &self.run.checkpoints
    }

    /// The squared error past which a replica counts as diverged: `1e12` times the largest of 1,
    /// `‖θ_0‖²` and `‖θ*‖²`.
    pub fn divergence_threshold(&self) -> f64 {
        self.run.divergence_threshold
    }

    /// One value for each replica, in order, and infinite where it overflowed. It is empty if the
    /// run has no such schedule, checkpoint or loss.
    pub fn values(&self, schedule: usize, quantity: Quantity) -> Vec<f64> {
        let (layout, last) = (self.run.layout(), self.run.checkpoints.len());
        let offset = match quantity {
            _ if schedule >= self.run.schedules => return Vec::new(),
            Quantity::Error(mark) if mark < last => mark,
            Quantity::AveragedError => last,
            Quantity::Loss(mark) if mark < last && layout.loss => layout.marks + mark,
            Quantity::AveragedLoss if layout.loss => layout.marks + last,
            _ => return Vec::new(),
        };
        let column = self.values[schedule * layout.len() + offset..].iter();
        column
            .step_by(layout.len() * self.run.schedules)
            .copied()
            .collect()
    }
}

impl Run {
    fn layout(&self) -> Layout {
        Layout::new(self.checkpoints.len(), self.prediction_loss)
    }

    fn difference(&self, other: &Run) -> Option<&'static str> {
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
        ];
        differences
            .into_iter()
            .find_map(|(what, differs)| differs.then_some(what))
    }
}

impl From<Samples> for Stored {
    fn from(
        Samples {
            run,
            replicas,
            values,
        }: Samples,
    ) -> Self {
        let values = values
            .into_iter()
            .map(|value| value.is_finite().then_some(value))
            .collect();
        Self {
            run,
            replicas,
            values,
        }
    }
}

impl TryFrom<Stored> for Samples {
    type Error = MergeError;

    fn try_from(
        Stored {
            run,
            replicas,
            values,
        }: Stored,
    ) -> Result<Self, MergeError> {
        let expected = run
            .layout()
            .len()
            .saturating_mul(run.schedules)
            .saturating_mul(replicas.len());
        if values.len() != expected || values.is_empty() || run.checkpoints.is_empty() {
            return Err(MergeError::Damaged {
                expected,
                found: values.len(),
            });
        }
        let values = values
            .into_iter()
            .map(|value| value.unwrap_or(f64::INFINITY))
            .collect();
        Ok(Self {
            run,
            replicas,
            values,
        })
    }
}
