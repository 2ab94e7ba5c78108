//! What can be wrong with the keys of a problem file.

use crate::quote::{Hint, Quoted};

#[derive(Debug, thiserror::Error)]
pub(super) enum Cause {
    #[error("{message}, at {found}")]
    Syntax { message: String, found: Quoted },
    #[error("unknown key {key} in {section}; {hint}")]
    UnknownKey {
        key: Quoted,
        section: String,
        hint: Hint,
    },
    #[error("{key} belongs under [{section}]")]
    MisplacedKey { key: Quoted, section: String },
    #[error("{section} needs the key `{key}`")]
    MissingKey { section: String, key: String },
    #[error("{section} needs exactly one of {choices}")]
    ExactlyOne { section: String, choices: String },
    #[error("{key} applies only {when}")]
    UnusedKey { key: Quoted, when: &'static str },
    #[error("{subject} must be {expected}, but is {found}")]
    WrongValue {
        subject: String,
        expected: String,
        found: Quoted,
    },
    #[error("{key} cannot be {found}; {hint}")]
    UnknownChoice {
        key: Quoted,
        found: Quoted,
        hint: Hint,
    },
}
