//! Other values for the keys that a comparison varies.

use surestep_formats::{Count, Error, Key, NotNegative, Place, Unit, given};
use surestep_problem::Change;

use crate::{lms, td};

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
    change: Change,
    td: &mut Option<Key<td::Keys>>,
    lms: &mut Option<Key<lms::Keys>>,
    file: &Place,
) -> Result<(), Error> {
    match (change, td, lms) {
        (Change::Lambda(lambda), Some(keys), _) => {
            set(keys.at(), &mut keys.value.lambda, Unit(lambda))
        }
        (Change::Taps(taps), _, Some(keys)) => {
            set(keys.at(), &mut keys.value.taps, Count(taps.get()))
        }
        (Change::Epsilon(_), _, Some(keys)) if !keys.normalized => {
            return Err(keys.error(Cause::NotNormalized));
        }
        (Change::Epsilon(epsilon), _, Some(keys)) => {
            set(keys.at(), &mut keys.value.epsilon, NotNegative(epsilon))
        }
        _ => return Err(file.error(Cause::OtherSection)),
    }
    Ok(())
}

fn set<T>(section: Key<()>, key: &mut Option<Key<T>>, value: T) {
    *key = Some(given(key).unwrap_or(section).holding(value));
}
