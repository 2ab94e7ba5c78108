//! A comparison in words, as plots and as a table.

mod charts;
mod csv;
mod labels;
mod words;

pub use self::charts::charts;
pub use self::csv::records;
pub use self::words::{headline, table};
