//! The sizes past which a rule is refused.

/// The bytes of a rule's text.
pub const MAX_TEXT: usize = 10_000;

/// The brackets, calls and signs that may lie one inside another.
pub const MAX_NESTING: usize = 32;

/// The names in `vectors` and `numbers` together.
pub const MAX_KEPT: usize = 32;

/// The steps that `past` and `fir` may look back, in all.
pub const MAX_LAG: usize = 4096;

/// The steps after which the pattern of every `every` repeats.
pub const MAX_PERIOD: u64 = 1_000_000;

/// The terms that a rule may have once `past`, `fir` and `trace_length` are written out.
pub const MAX_TERMS: usize = 500_000;

/// The numbers that one run of a rule may hold.
pub const MAX_STORAGE: usize = 1 << 22;
