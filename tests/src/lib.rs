//! Tests across crates, against reference values.
