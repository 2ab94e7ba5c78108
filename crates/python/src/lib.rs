//! The compiled part of the Python package `surestep`.
//!
//! Python hands over the keys of a problem file and the words of a command, so defaults, checks and
//! messages are the command's own. Only the module behind the feature `extension` knows of Python.
#![forbid(unsafe_code)]

pub mod failure;
pub mod forms;
pub mod worker;

// A test is a program of its own, which has no Python to link to.
#[cfg(all(feature = "extension", not(test)))]
mod module;
