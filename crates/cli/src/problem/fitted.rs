//! The bootstrap of a model that is fitted to data.

use std::fmt;
use std::sync::Arc;

use surestep_markov::Rng;
use surestep_sa::Lsa;

use super::{Cause, Error, Place};

type Resample = dyn Fn(&mut Rng) -> Result<Lsa, Cause> + Send + Sync;

/// The log or series behind a model. Cheap to clone.
#[derive(Clone)]
pub struct Fitted {
    place: Place,
    observations: usize,
    resample: Arc<Resample>,
}

impl Fitted {
    pub(super) fn new(
        file: &str,
        observations: usize,
        resample: impl Fn(&mut Rng) -> Result<Lsa, Cause> + Send + Sync + 'static,
    ) -> Self {
        Self {
            place: Place::file(file),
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
    pub fn resample(&self, rng: &mut Rng) -> Result<Lsa, Error> {
        (self.resample)(rng).map_err(|cause| self.place.error(cause))
    }
}

impl fmt::Debug for Fitted {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            out,
            "Fitted({} observations in {})",
            self.observations, self.place.file
        )
    }
}
