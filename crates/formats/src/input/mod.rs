//! Opening the files that a problem names, and telling what kind each is.

mod file;
mod fingerprint;
mod format;

pub use self::file::FILE_NAME;
pub use self::file::{Cause, Folder, Input};
pub(crate) use self::fingerprint::Fingerprint;
pub use self::format::Format;
