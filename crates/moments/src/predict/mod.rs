//! The exact error after `n` steps, and in the long run.
