//! What can be wrong with an array.

use crate::quote::Quoted;

#[derive(Debug, thiserror::Error)]
pub(super) enum Cause {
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
    #[error(
        "this row could be numbers, or the names that pandas gives columns; \
         write 0 as 0.0 if it is a number, or else remove the row"
    )]
    NumbersOrNames,
}
