//! The largest problems accepted. A loader stops as soon as one is passed.

pub(crate) use surestep_formats::limits::*;

/// For a table of transitions, and the distinct ones of a log.
pub(crate) const TRANSITIONS: Limit = Limit::new("the number of transitions", 20_000_000);
/// For all but tabular features.
pub(crate) const DIMENSION: Limit = Limit::new(
    "the number of features or taps",
    surestep_sa::MAX_DENSE_DIMENSION,
);
/// For the state of an autoregression in `[td]`.
pub(crate) const COORDINATES: Limit = Limit::new("the number of coordinates of the state", 256);
/// For the features of an autoregression in `[td]`.
pub(crate) const FUNCTIONS: Limit = Limit::new(
    "the number of features",
    surestep_td::MAX_CONTINUOUS_FEATURES,
);
/// For a log of features, all of whose rows are kept.
pub(crate) const FEATURE_ROWS: Limit =
    Limit::new("the number of rows of a log of features", 10_000_000);
/// For a log whose features are mostly zero.
pub(crate) const LOG_FEATURES: Limit =
    Limit::new("the number of features", surestep_td::MAX_LOG_FEATURES);
/// For a `.npz` file.
pub(crate) const ARCHIVE_ARRAYS: Limit = Limit::new("the number of arrays in an archive", 1000);
/// For each series of a recording, and for its delays.
pub(crate) const SAMPLES: Limit = Limit::new("the number of samples", 10_000_000);
