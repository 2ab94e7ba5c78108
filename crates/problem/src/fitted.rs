//! The bootstrap of a model that is fitted to data.

use std::fmt;
use std::sync::Arc;

use surestep_markov::Rng;
use surestep_sa::Lsa;

type Resample = dyn Fn(&mut Rng) -> Option<Lsa> + Send + Sync;

/// The log or series behind a model. Cheap to clone.
#[derive(Clone)]
pub struct Fitted {
    observations: usize,
    resample: Arc<Resample>,
}

impl Fitted {
    /// Takes the number of observations, and what fits the model to one bootstrap replicate of them.
    pub fn new(
        observations: usize,
        resample: impl Fn(&mut Rng) -> Option<Lsa> + Send + Sync + 'static,
    ) -> Self {
        Self {
            observations,
            resample: Arc::new(resample),
        }
    }

    /// The number of transitions of the log, or of whole windows of the series.
    pub fn observations(&self) -> usize {
        self.observations
    }

    /// The model fitted to one bootstrap replicate of the data.
    ///
    /// A replicate of little data can fail, for example when it misses every feature.
    pub fn resample(&self, rng: &mut Rng) -> Option<Lsa> {
        (self.resample)(rng)
    }
}

impl fmt::Debug for Fitted {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "Fitted({} observations)", self.observations)
    }
}
