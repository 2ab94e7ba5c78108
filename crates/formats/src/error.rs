//! The error of reading a file: a place and a cause. Each module defines its own causes.

use std::fmt;

type Cause = dyn std::error::Error + Send + Sync;

/// A file, and the line in it where one is known.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Place {
    /// The file's path, as the user would type it.
    pub file: String,
    /// The line, from 1.
    pub line: Option<u64>,
}

impl Place {
    /// A whole file.
    pub fn file(file: impl fmt::Display) -> Self {
        Self {
            file: file.to_string(),
            line: None,
        }
    }

    /// One line of a file.
    pub fn line(file: &str, line: u64) -> Self {
        Self {
            file: file.to_owned(),
            line: Some(line),
        }
    }

    /// A fault in the input at this place.
    pub fn error(&self, cause: impl std::error::Error + Send + Sync + 'static) -> Error {
        Error {
            place: self.clone(),
            cause: Box::new(cause),
            bad_input: true,
        }
    }

    /// A failure that no change to the input would cure.
    pub fn failure(&self, cause: impl std::error::Error + Send + Sync + 'static) -> Error {
        Error {
            bad_input: false,
            ..self.error(cause)
        }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.line {
            Some(line) => write!(out, "{}:{line}", self.file),
            None => write!(out, "{}", self.file),
        }
    }
}

/// Why a file cannot be used. It prints as `file:line: cause`, which is safe to show on a terminal.
#[derive(Debug, thiserror::Error)]
#[error("{place}: {cause}")]
pub struct Error {
    place: Place,
    cause: Box<Cause>,
    bad_input: bool,
}

impl Error {
    /// Where the fault is.
    pub fn place(&self) -> &Place {
        &self.place
    }

    /// What the fault is.
    pub fn cause(&self) -> &(dyn std::error::Error + Send + Sync + 'static) {
        self.cause.as_ref()
    }

    /// Whether a change to the input would cure it. Otherwise the machine or a solver failed.
    pub fn is_bad_input(&self) -> bool {
        self.bad_input
    }
}
