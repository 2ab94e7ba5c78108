//! The crate's public interface, against closed forms and dense references.

mod finite;
mod fixtures;
