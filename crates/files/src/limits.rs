//! The largest inputs accepted. A loader stops as soon as one is passed.

use crate::error::{Error, Place};

/// One limit of size. It is also the error of passing it.
#[derive(Clone, Copy, Debug, thiserror::Error)]
#[error("{what} is past the limit of {most}")]
pub(crate) struct Limit {
    /// What is counted.
    pub what: &'static str,
    /// The largest count accepted.
    pub most: usize,
}

/// Larger arrays belong in `.npy` files.
pub(crate) const PROBLEM_BYTES: Limit = Limit {
    what: "the size of the problem file in bytes",
    most: 1 << 24,
};
/// For every table.
pub(crate) const LINE_BYTES: Limit = Limit {
    what: "the length of a row in bytes",
    most: 1 << 20,
};
/// For transitions, logs and feature tables.
pub(crate) const STATES: Limit = Limit {
    what: "the number of states",
    most: 1_000_000,
};
/// For a table of transitions, and the distinct ones of a log.
pub(crate) const TRANSITIONS: Limit = Limit {
    what: "the number of transitions",
    most: 20_000_000,
};
/// For all but tabular features.
pub(crate) const DIMENSION: Limit = Limit {
    what: "the number of features or taps",
    most: surestep_sa::MAX_DENSE_DIMENSION,
};
/// For the state of an autoregression in `[td]`.
pub(crate) const COORDINATES: Limit = Limit {
    what: "the number of coordinates of the state",
    most: 256,
};
/// For the features of an autoregression in `[td]`.
pub(crate) const FUNCTIONS: Limit = Limit {
    what: "the number of features",
    most: surestep_td::MAX_CONTINUOUS_FEATURES,
};
/// For an array, a feature table, and the feature columns of a log.
pub(crate) const ENTRIES: Limit = Limit {
    what: "the number of entries",
    most: 200_000_000,
};
/// For a sparse matrix, with or without entries.
pub(crate) const SPARSE_ROWS: Limit = Limit {
    what: "the number of rows of a sparse matrix",
    most: 20_000_000,
};
/// For a log.
pub(crate) const LOG_ROWS: Limit = Limit {
    what: "the number of rows of a log",
    most: 100_000_000,
};
/// For a log of features, all of whose rows are kept.
pub(crate) const FEATURE_ROWS: Limit = Limit {
    what: "the number of rows of a log of features",
    most: 10_000_000,
};
/// For a log whose features are mostly zero.
pub(crate) const LOG_FEATURES: Limit = Limit {
    what: "the number of features",
    most: surestep_td::MAX_LOG_FEATURES,
};
/// For a `.npz` file, and for all its arrays together once they are unpacked.
pub(crate) const ARCHIVE_BYTES: Limit = Limit {
    what: "the size of an archive in bytes, packed or unpacked,",
    most: 2_000_000_000,
};
/// For a `.npz` file.
pub(crate) const ARCHIVE_ARRAYS: Limit = Limit {
    what: "the number of arrays in an archive",
    most: 1000,
};
/// For each series of a recording, and for its delays.
pub(crate) const SAMPLES: Limit = Limit {
    what: "the number of samples",
    most: 10_000_000,
};

impl Limit {
    /// Refuses a `count` past the limit. The place is worked out only then.
    #[inline]
    pub fn check(self, count: usize, place: impl FnOnce() -> Place) -> Result<(), Error> {
        if count <= self.most {
            Ok(())
        } else {
            Err(place().error(self))
        }
    }
}
