//! The error of loading a problem: a place and a cause. Each module defines its own causes.

use std::fmt;

type Cause = dyn std::error::Error + Send + Sync;

#[derive(Debug, thiserror::Error)]
#[error("the numbers are so large that their products overflow; scale them down")]
struct Overflow;

/// A file, and the line in it where one is known.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Place {
    /// The file's path, as the user would type it.
    pub file: String,
    /// The line, from 1.
    pub line: Option<u64>,
}

impl Place {
    pub(crate) fn file(file: impl fmt::Display) -> Self {
        Self {
            file: file.to_string(),
            line: None,
        }
    }

    pub(crate) fn line(file: &str, line: u64) -> Self {
        Self {
            file: file.to_owned(),
            line: Some(line),
        }
    }

    /// A fault in the input at this place.
    pub(crate) fn error(&self, cause: impl std::error::Error + Send + Sync + 'static) -> Error {
        Error {
            place: self.clone(),
            cause: Box::new(cause),
            bad_input: true,
        }
    }

    /// A failure that no change to the input would cure.
    pub(crate) fn failure(&self, cause: impl std::error::Error + Send + Sync + 'static) -> Error {
        Error {
            bad_input: false,
            ..self.error(cause)
        }
    }

    /// An error from building the model that this place describes.
    pub(crate) fn model_error(&self, error: surestep_sa::Error) -> Error {
        match error {
            surestep_sa::Error::Linalg(surestep_linalg::Error::NotFinite { .. }) => {
                self.error(Overflow)
            }
            surestep_sa::Error::Linalg(_) => self.failure(error),
            _ => self.error(error),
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

/// Why a problem cannot be loaded. It prints as `file:line: cause`, which is safe to show on a terminal.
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
