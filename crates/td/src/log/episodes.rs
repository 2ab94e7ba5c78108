//! A finished log of features, and what can be said of it without solving anything.

use std::sync::Arc;

use surestep_markov::Rng;
use surestep_sa::FeatureTable;
use surestep_sa::source::Sequence;

use crate::note::Note;

/// What the structure of a log says about `−A` being Hurwitz in the span of its features, which is
/// the paper's A2. It holds for every discount, trace and block length.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MeanStability {
    /// It is: the log is on policy and all its episodes are whole, so `A + Aᵀ` is positive definite.
    Proved,
    /// The log is on policy, but has episodes that are cut short. The value after a cut is used and
    /// not learned, so the log's own `A` can fail to be Hurwitz, mostly where cuts are frequent.
    OnPolicyWithCuts,
    /// The log is off policy, and only the eigenvalues of `A` can tell.
    OffPolicy,
}

/// The episodes of a [`FeatureLog`](crate::FeatureLog). Cheap to clone.
#[derive(Clone, Debug)]
pub struct Episodes {
    pub(super) features: Arc<FeatureTable>,
    pub(super) sequence: Arc<Sequence>,
    pub(super) notes: Vec<Note>,
}

impl Episodes {
    /// The number of transitions.
    pub fn rows(&self) -> usize {
        self.sequence.data().len()
    }

    /// The number of episodes, whole or cut short.
    pub fn count(&self) -> usize {
        self.sequence.episodes().len()
    }

    /// The number of features, the paper's `d`.
    pub fn dimension(&self) -> usize {
        self.features.dimension()
    }

    /// The rows of features. Transitions with the same features may share one.
    pub fn features(&self) -> &Arc<FeatureTable> {
        &self.features
    }

    /// What the user should be told about how the log was divided into episodes.
    pub fn notes(&self) -> &[Note] {
        &self.notes
    }

    /// Whether the mean of TD on this log is stable, as far as one pass over it can tell.
    pub fn mean_stability(&self) -> MeanStability {
        if !self.is_on_policy() {
            MeanStability::OffPolicy
        } else if self.whole_episodes() == self.count() {
            MeanStability::Proved
        } else {
            MeanStability::OnPolicyWithCuts
        }
    }

    /// `None` for a log of episodes, which is best resampled by episodes. For one run that never
    /// ends, a mean block length to start from: double it until the answer stops moving.
    pub fn suggested_block(&self) -> Option<f64> {
        let is_unbroken = self.count() == 1 && self.whole_episodes() == 0;
        is_unbroken.then(|| self.sequence.suggested_block())
    }

    /// One bootstrap replicate: a log of the same size, drawn by episodes or by blocks. It shares
    /// this log's features, and takes one pass over its transitions.
    pub fn resample(&self, block: Option<f64>, rng: &mut Rng) -> Episodes {
        self.with_sequence(self.sequence.resample(block, rng))
    }

    pub(super) fn with_sequence(&self, sequence: Sequence) -> Episodes {
        Episodes {
            features: self.features.clone(),
            sequence: Arc::new(sequence),
            notes: Vec::new(),
        }
    }

    pub(super) fn is_on_policy(&self) -> bool {
        self.sequence.data().iter().all(|step| step.weight == 1.0)
    }

    /// The number of episodes that reach a terminal state.
    pub(super) fn whole_episodes(&self) -> usize {
        let data = self.sequence.data();
        let episodes = self.sequence.episodes();
        episodes
            .filter(|episode| data[episode.end - 1].next_row.is_none())
            .count()
    }

    /// `ψᵀθ` for each row of features.
    pub(super) fn values(&self, theta: &[f64]) -> Vec<f64> {
        (0..self.features.rows())
            .map(|row| self.features.row(row).dot(theta))
            .collect()
    }
}
