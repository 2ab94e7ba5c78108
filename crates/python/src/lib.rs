//! The compiled part of the Python package `surestep`.
//!
//! Python hands over the keys of a problem file and the words of a command, so defaults, checks and
//! messages are the command's own. Only the module behind the feature `extension` knows of Python.
#![forbid(unsafe_code)]

pub mod failure;
pub mod forms;
pub mod worker;

#[cfg(feature = "extension")]
mod module;
