//! What can be wrong with a file that NumPy saved.

use crate::quote::Quoted;

#[derive(Debug, thiserror::Error)]
pub(super) enum Cause {
    #[error("this is not a whole .npz archive, as numpy.savez writes them: {0}")]
    Npz(String),
    #[error("the archive has no array {0}")]
    MissingArray(Quoted),
    #[error("this is not a whole .npy file, as numpy.save writes them: {0}")]
    Npy(String),
    #[error("the array holds {0}; save it as float64, float32, integers or booleans")]
    NpyType(Quoted),
    #[error("the array holds complex numbers, and real ones are needed here")]
    Complex,
    #[error("the name {0} is given twice")]
    RepeatedName(Quoted),
}
