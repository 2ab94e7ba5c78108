//! What can be wrong with an array.

use crate::quote::Quoted;

#[derive(Debug, thiserror::Error)]
pub(super) enum Cause {
    #[error("this is not a whole .npz archive, as numpy.savez writes them: {0}")]
    Npz(String),
    #[error("the archive has no array {0}")]
    MissingArray(Quoted),
    #[error(
        "this is a .npz archive of several arrays, but one array or a sparse matrix is needed here"
    )]
    SeveralArrays,
    #[error("{key} is ragged: this list has {found} entries, and the first like it has {expected}")]
    Ragged {
        key: Quoted,
        found: usize,
        expected: usize,
    },
    #[error("{key} must have the shape {expected}, but has the shape {found:?}")]
    Shape {
        key: Quoted,
        expected: String,
        found: Vec<usize>,
    },
    #[error("{key} has the shape {shape:?}, but there are {labels} {noun}s, not {count}")]
    Length {
        key: Quoted,
        shape: Vec<usize>,
        count: usize,
        labels: usize,
        noun: &'static str,
    },
    #[error("the array names its entries, but has none for the {noun} {label}")]
    MissingLabel { noun: &'static str, label: Quoted },
    #[error("the name {0} is given twice")]
    RepeatedName(Quoted),
    #[error("this is not a whole .npy file, as numpy.save writes them: {0}")]
    Npy(String),
    #[error("the array holds {0}; save it as float64, float32, integers or booleans")]
    NpyType(Quoted),
    #[error("the array holds complex numbers, and real ones are needed here")]
    Complex,
    #[error(
        "this row could be numbers, or the names that pandas gives columns; \
         write 0 as 0.0 if it is a number, or else remove the row"
    )]
    NumbersOrNames,
}
