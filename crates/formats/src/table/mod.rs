//! The one reader of tables. It streams rows, and takes files as people and their tools save them.

mod cause;
mod cells;
mod frame;
mod header;
mod layout;
mod reader;
mod records;
mod row;
mod text;

pub use self::cells::{any_number, as_flag, canonical, is_among};
pub(crate) use self::cells::{fraction, is_value};
pub use self::header::{Column, Header, plain};
pub use self::layout::Width;
pub use self::reader::{Table, Text};
pub use self::row::{Blanks, Row};
