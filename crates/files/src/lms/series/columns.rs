//! What every reader of series is asked for, and what it gives.

use surestep_formats::{Domain, Error, Key, Place, Value};

use crate::lms::keys::Part;

#[derive(Debug, thiserror::Error)]
pub(super) enum Cause {
    #[error("{remedy}, to choose among {choices}")]
    WhichColumn { remedy: String, choices: String },
    #[error("there is no {noun} {index}: the file has {count}, counted from 0")]
    NoSuchColumn {
        noun: &'static str,
        index: usize,
        count: usize,
    },
}

/// One signal.
#[derive(Default)]
pub(in crate::lms) struct Series {
    /// The file's path, for messages.
    pub file: String,
    /// What its weights are named after.
    pub name: String,
    /// Oldest first. NaN marks a missing sample.
    pub samples: Vec<f64>,
    /// The imaginary part of each sample, if any is written as a complex number.
    pub imaginary: Option<Vec<f64>>,
    pub sample_rate: Option<u32>,
    /// The line of a row with nothing in it, which could be a missing sample.
    pub empty_row: Option<u64>,
    /// The line of a row whose date shows that the rows are not in the order of time.
    pub unsorted_row: Option<u64>,
    /// What the user should know about how it was read.
    pub notes: Vec<String>,
}

impl Series {
    pub(super) fn new(file: &str, name: String) -> Self {
        Self {
            file: file.to_owned(),
            name,
            ..Self::default()
        }
    }
}

/// Which columns or channels of a file to read.
pub(in crate::lms) enum Choice<'a> {
    /// Those that these values name.
    Listed(Vec<&'a Key<Value<Part>>>),
    /// Its only one.
    Only {
        /// Where to report the error if it has several.
        asker: Place,
        /// How to choose one of them.
        remedy: String,
        /// Whether to take all the columns of a matrix that pandas saved under the header `,0,1,…`.
        or_matrix: bool,
    },
    All,
}

impl Choice<'_> {
    /// The chosen ones among `count` that are known by their numbers. `noun` says what they are.
    pub(super) fn indices(&self, count: usize, noun: &'static str) -> Result<Vec<usize>, Error> {
        match self {
            Self::Listed(keys) => keys.iter().map(|key| index(key, count, noun)).collect(),
            Self::Only { asker, remedy, .. } if count != 1 => {
                let choices = format!("the file's {count} {noun}s, which are counted from 0");
                let remedy = remedy.clone();
                Err(asker.error(Cause::WhichColumn { remedy, choices }))
            }
            Self::Only { .. } | Self::All => Ok((0..count).collect()),
        }
    }
}

/// An empty series for each of these numbered columns.
pub(super) fn numbered(file: &str, indices: &[usize]) -> Vec<Series> {
    let series = |index| Series::new(file, format!("x{index}"));
    indices.iter().map(series).collect()
}

/// `"left"`, `"right"` or a number from 0.
fn index(key: &Key<Value<Part>>, count: usize, noun: &'static str) -> Result<usize, Error> {
    let index = match key.as_text().map(str::to_lowercase).as_deref() {
        Some("left") => 0,
        Some("right") => 1,
        Some(other) => {
            let expected = format!("\"left\", \"right\" or a {noun}'s number, from 0");
            other.parse().map_err(|_| key.wrong(&expected))?
        }
        None => key.number(Domain::WHOLE)? as usize,
    };
    if index >= count {
        return Err(key.error(Cause::NoSuchColumn { noun, index, count }));
    }
    Ok(index)
}
