//! Tests across crates, against reference values.

/// Compiles and runs the README's example.
#[cfg(doctest)]
#[doc = include_str!("../../README.md")]
struct Readme;

/// The same for the example that was released.
#[cfg(doctest)]
#[doc = include_str!("../data/readme-0.1.0.md")]
struct ReleasedReadme;
