//! What can be wrong with a table.

use crate::quote::{Hint, Quoted};

#[derive(Debug, thiserror::Error)]
pub enum Cause {
    #[error("the table has no rows of data")]
    EmptyTable,
    #[error("the header has no column {name}; {hint}")]
    MissingColumn { name: Quoted, hint: Hint },
    #[error("the header has no column {name}; it has {columns}")]
    OtherColumns { name: Quoted, columns: String },
    #[error("more than one column stands for {0}")]
    RepeatedColumn(Quoted),
    #[error(
        "the column {found} is not known; did you mean `{meant}`? If not, remove it or rename it"
    )]
    MisspeltColumn { found: Quoted, meant: String },
    #[error("column {0} holds values but has no name in the header")]
    UnnamedColumn(usize),
    #[error(
        "the row has {found} cells and the header {expected}; \
         a cell that holds the separator, such as a decimal comma, needs quotes"
    )]
    LongRow { found: usize, expected: usize },
    #[error("a quote opens in this row and takes in the rows below; close it, or remove it")]
    OpenQuote,
    #[error("the last row is labelled {0}; remove it, as it is a summary and not data")]
    SummaryRow(Quoted),
    #[error("column {column} has no value; it needs {expected}")]
    EmptyCell {
        column: Quoted,
        expected: &'static str,
    },
    #[error("column {column} must be {expected}, but is {found}")]
    WrongCell {
        column: Quoted,
        expected: &'static str,
        found: Quoted,
    },
    #[error(
        "column {column} holds a vector, {found}; give each of its numbers a column, such as \
         `obs_0` and `obs_1`, or save the arrays with numpy.savez"
    )]
    VectorCell { column: Quoted, found: Quoted },
    #[error(
        "column {column} needs a label, but has {found}, which marks a missing value; \
         fill it in, or rename it if it is a label"
    )]
    MissingLabel { column: Quoted, found: Quoted },
    #[error(
        "the comma in {0} could mark decimals or thousands; write numbers with a decimal point"
    )]
    AmbiguousComma(Quoted),
    #[error(
        "{found} has a comma, but line {point_line} has a decimal point; write all numbers one way"
    )]
    MixedDecimalMarks { found: Quoted, point_line: u64 },
    #[error(
        "the commas could mark decimals or separate two columns; \
         write numbers with a decimal point, or name both columns"
    )]
    OneColumnOrTwo,
}
