//! Other values for the keys that a comparison varies.

use surestep_problem::Change;

use crate::{lms, td};
use surestep_formats::error::{Error, Place};
use surestep_formats::keys::{Count, Document, Key, NotNegative, Unit};

#[derive(Debug, thiserror::Error)]
pub(crate) enum Cause {
    #[error("`lambda` varies only in [td], and `taps` and `epsilon` only in [lms]")]
    OtherSection,
    #[error("`epsilon` can be varied only with `normalized = true`")]
    NotNormalized,
    #[error("the problem's files have changed since it was read")]
    FilesChanged,
}

/// Sets the key as if the file had this value. An error has the key's line, or its section's.
pub(crate) fn apply(
    document: &Document,
    change: Change,
    td: Option<&mut Key<td::Keys>>,
    lms: Option<&mut Key<lms::Keys>>,
) -> Result<(), Error> {
    match (change, td, lms) {
        (Change::Lambda(lambda), Some(keys), _) => {
            keys.value.lambda = Some(replaced(&keys.lambda, keys.at(), Unit(lambda)))
        }
        (Change::Taps(taps), _, Some(keys)) => {
            keys.value.taps = Some(replaced(&keys.taps, keys.at(), Count(taps.get())))
        }
        (Change::Epsilon(_), _, Some(keys)) if !keys.normalized => {
            return Err(document.place(keys).error(Cause::NotNormalized));
        }
        (Change::Epsilon(epsilon), _, Some(keys)) => {
            keys.value.epsilon = Some(replaced(&keys.epsilon, keys.at(), NotNegative(epsilon)))
        }
        _ => return Err(Place::file(&document.name).error(Cause::OtherSection)),
    }
    Ok(())
}

fn replaced<T>(key: &Option<Key<T>>, section: Key<()>, value: T) -> Key<T> {
    key.as_ref().map_or(section, Key::at).holding(value)
}
