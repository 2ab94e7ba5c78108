//! Sizes at which the methods change.

/// The largest dimension for which `A` is held as a full matrix. Tabular TD(0) can be larger.
pub const MAX_DENSE_DIMENSION: usize = 4096;

/// Up to this size a sparse factorisation is quick, however much it fills in.
pub(crate) const ALWAYS_FACTORED: usize = 1000;
