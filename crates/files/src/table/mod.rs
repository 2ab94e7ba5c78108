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

pub(crate) use self::cells::{canonical, fraction, is_value};
pub(crate) use self::header::{Column, Header, plain};
pub(crate) use self::layout::Width;
pub(crate) use self::reader::{Table, Text};
pub(crate) use self::row::Row;
