//! The problem file. Each section is a serde struct, in the module that loads it, of these types.

mod cause;
mod document;
mod explain;
mod value;

pub use self::cause::Cause;
pub use self::document::Document;
pub use self::value::{
    BlockLength, Count, Finite, Key, NotNegative, Positive, Probability, Unit, Value, Whole, given,
};
