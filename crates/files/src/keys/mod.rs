//! The problem file. Each section is a serde struct, in the module that loads it, of these types.

mod cause;
mod document;
mod explain;
mod value;

pub(crate) use self::cause::Cause;
pub(crate) use self::document::Document;
pub(crate) use self::value::{
    BlockLength, Count, Finite, Key, NotNegative, Positive, Probability, Unit, Value, Whole, given,
};
