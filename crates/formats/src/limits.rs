//! The largest inputs accepted. A loader stops as soon as one is passed.

use crate::error::{Error, Place};

/// One limit of size. It is also the error of passing it.
#[derive(Clone, Copy, Debug, thiserror::Error)]
#[error("{what} is past the limit of {most}")]
pub struct Limit {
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
pub const LINE_BYTES: Limit = Limit {
    what: "the length of a row in bytes",
    most: 1 << 20,
};
/// For transitions, logs and feature tables.
pub const STATES: Limit = Limit {
    what: "the number of states",
    most: 1_000_000,
};
/// For an array, a feature table, and the feature columns of a log.
pub const ENTRIES: Limit = Limit {
    what: "the number of entries",
    most: 200_000_000,
};
/// For a sparse matrix, with or without entries.
pub(crate) const SPARSE_ROWS: Limit = Limit {
    what: "the number of rows of a sparse matrix",
    most: 20_000_000,
};
/// For a log.
pub const LOG_ROWS: Limit = Limit {
    what: "the number of rows of a log",
    most: 100_000_000,
};
/// For a `.npz` file, and for all its arrays together once they are unpacked.
pub(crate) const ARCHIVE_BYTES: Limit = Limit {
    what: "the size of an archive in bytes, packed or unpacked,",
    most: 2_000_000_000,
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
