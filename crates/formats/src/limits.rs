//! The largest inputs accepted. A loader stops as soon as one is passed.

use crate::error::{Error, Place};

/// One limit of size. It is also the error of passing it.
#[derive(Clone, Copy, Debug, thiserror::Error)]
#[error("{what} is past the limit of {most}")]
pub struct Limit {
    /// What is counted.
    what: &'static str,
    /// The largest count accepted.
    pub(crate) most: usize,
}

/// Larger arrays belong in `.npy` files.
pub(crate) const PROBLEM_BYTES: Limit =
    Limit::new("the size of the problem file in bytes", 1 << 24);
/// For every table.
pub(crate) const LINE_BYTES: Limit = Limit::new("the length of a row in bytes", 1 << 20);
/// For transitions, logs and feature tables.
pub const STATES: Limit = Limit::new("the number of states", 1_000_000);
/// For an array, a feature table, and the feature columns of a log.
pub const ENTRIES: Limit = Limit::new("the number of entries", 200_000_000);
/// For a sparse matrix, with or without entries.
pub(crate) const SPARSE_ROWS: Limit =
    Limit::new("the number of rows of a sparse matrix", 20_000_000);
/// For a log.
pub const LOG_ROWS: Limit = Limit::new("the number of rows of a log", 100_000_000);
/// For a `.npz` file, and for all its arrays together once they are unpacked.
pub(crate) const ARCHIVE_BYTES: Limit = Limit::new(
    "the size of an archive in bytes, packed or unpacked,",
    2_000_000_000,
);

impl Limit {
    /// The limit `most` on the thing that `what` names in a message.
    pub const fn new(what: &'static str, most: usize) -> Self {
        Self { what, most }
    }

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
