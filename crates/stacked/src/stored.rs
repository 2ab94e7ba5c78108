//! The data of a step, kept for later.

use surestep_sa::rule::Datum;
use surestep_sa::{Observation, Row};

/// A [`Datum`] that outlives its path.
#[derive(Clone, Default)]
pub(crate) struct StoredDatum {
    pub(crate) features: Vec<f64>,
    pub(crate) next: Option<Vec<f64>>,
    pub(crate) reward: [f64; 2],
    pub(crate) weight: f64,
    pub(crate) reset: bool,
}

impl StoredDatum {
    pub(crate) fn new(datum: Datum<'_>, dimension: usize) -> Self {
        let seen = datum.observation;
        Self {
            features: seen.features.to_vec(dimension),
            next: seen.next_features.map(|next| next.to_vec(dimension)),
            reward: [seen.reward, datum.imaginary],
            weight: seen.weight,
            reset: seen.reset,
        }
    }

    pub(crate) fn get(&self) -> Datum<'_> {
        let observation = Observation {
            next_features: self.next.as_deref().map(Row::Dense),
            weight: self.weight,
            reset: self.reset,
            ..Observation::regression(Row::Dense(&self.features), self.reward[0])
        };
        Datum {
            observation,
            imaginary: self.reward[1],
        }
    }
}
