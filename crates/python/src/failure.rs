//! Every error, sorted by who can cure it.

use surestep::command::{Unanswered, WrongOption};
use surestep::problem::FILE_NAME;
use surestep::{analysis, answer, problem};

/// Why a call gives no result.
#[derive(Debug, thiserror::Error)]
pub enum Failure {
    /// A change to the arguments would cure it.
    #[error("{0}")]
    BadInput(String),
    /// A solver or the machine failed, or surestep has a fault.
    #[error("{0}")]
    Other(String),
}

impl Failure {
    fn new(is_bad_input: bool, message: String) -> Self {
        if is_bad_input {
            Self::BadInput(message)
        } else {
            Self::Other(message)
        }
    }

    /// The error of a problem that was made from arguments, with an argument in place of a file and line.
    ///
    /// `arguments` names the one on each line of the keys. An array or a frame is a file of its
    /// argument's name, and its lines are its rows.
    pub fn of_arguments(error: &problem::Error, arguments: &[String]) -> Self {
        let place = error.place();
        let cause = error.cause().to_string();
        let (file, within) = place
            .file
            .split_at(place.file.find(", ").unwrap_or(place.file.len()));
        let file = file.trim_end_matches("[:]");
        let message = if file == FILE_NAME {
            let argument = place.line.and_then(|line| arguments.get(line as usize - 1));
            let name = argument
                .filter(|name| !name.is_empty())
                .map(|name| format!("`{name}`"));
            match name {
                Some(name) if !cause.contains(&name) => format!("{name}: {cause}"),
                _ => cause,
            }
        } else if arguments.iter().any(|name| name == file) {
            let row = place
                .line
                .map(|row| format!(", row {row}"))
                .unwrap_or_default();
            format!("`{}`{within}{row}: {cause}", file)
        } else {
            error.to_string()
        };
        Self::new(error.is_bad_input(), message)
    }
}

impl From<problem::Error> for Failure {
    fn from(error: problem::Error) -> Self {
        Self::new(error.is_bad_input(), error.to_string())
    }
}

impl From<Unanswered> for Failure {
    fn from(error: Unanswered) -> Self {
        Self::new(error.is_bad_input(), error.to_string())
    }
}

impl From<analysis::Faults> for Failure {
    fn from(faults: analysis::Faults) -> Self {
        Self::BadInput(faults.to_string())
    }
}

impl From<answer::ReadError> for Failure {
    fn from(error: answer::ReadError) -> Self {
        Self::BadInput(format!("the JSON {error}"))
    }
}

impl From<WrongOption> for Failure {
    fn from(error: WrongOption) -> Self {
        Self::BadInput(error.to_string())
    }
}
