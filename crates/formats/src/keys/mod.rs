//! The problem file. Each section is a serde struct, in the module that loads it, of these types.

mod cause;
mod document;
mod explain;
mod key;
mod value;

pub use self::document::Document;
pub use self::key::{Key, forbid, given, if_given};
pub use self::value::*;
