//! Whether a model that cannot be built is the fault of its file.

use surestep_formats::{Error, Place};

#[derive(Debug, thiserror::Error)]
#[error("the numbers are so large that their products overflow; scale them down")]
struct Overflow;

/// An error from building the model that `place` describes.
pub(crate) fn model_error(place: &Place, error: surestep_sa::Error) -> Error {
    match error {
        surestep_sa::Error::Linalg(surestep_linalg::Error::NotFinite { .. }) => {
            place.error(Overflow)
        }
        surestep_sa::Error::Linalg(_) => place.failure(error),
        _ => place.error(error),
    }
}
