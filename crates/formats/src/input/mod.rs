//! Opening the files that a problem names, and telling what kind each is.

mod file;
mod fingerprint;
mod format;

pub(crate) use self::file::{Cause, read_head};
pub use self::file::{FILE_NAME, Folder, Input};
pub(crate) use self::fingerprint::Fingerprint;
pub use self::format::Format;
