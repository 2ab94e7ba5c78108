//! Files on disk or in memory.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Cursor, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use encoding_rs_io::DecodeReaderBytesBuilder;

use super::format::{self, Format};
use crate::error::{Error, Place};

/// The file that a problem's folder is read from.
pub const FILE_NAME: &str = "problem.toml";

pub type Bytes = Box<dyn Read + Send + Sync>;

#[derive(Debug, thiserror::Error)]
pub(crate) enum Cause {
    #[error("cannot be read: {0}")]
    Read(io::Error),
    #[error("cannot open {path}: {source}")]
    Open { path: String, source: io::Error },
    #[error("this is not UTF-8 text; save the file as UTF-8 (a table as CSV UTF-8)")]
    NotUtf8,
    #[error("this is {found}, but {expected} is needed here")]
    WrongFormat {
        found: Format,
        expected: &'static str,
    },
}

/// What a problem's paths are relative to.
#[derive(Clone, Debug)]
pub struct Folder {
    /// Its path, which is also its name in messages.
    pub path: PathBuf,
    /// The bytes of the files that it holds in memory.
    pub in_memory: HashMap<PathBuf, Arc<[u8]>>,
    /// Whether other files are sought on disk.
    pub is_on_disk: bool,
}

impl Folder {
    /// The file's path, for messages.
    pub(crate) fn name_of(&self, file: &Path) -> String {
        self.path.join(file).display().to_string()
    }

    /// The file's path, if it is sought on disk.
    pub(crate) fn path_of(&self, file: &Path) -> Option<PathBuf> {
        (self.is_on_disk && !self.in_memory.contains_key(file)).then(|| self.path.join(file))
    }

    /// Whether the file exists.
    pub(crate) fn holds(&self, file: &Path) -> bool {
        self.in_memory.contains_key(file) || self.path_of(file).is_some_and(|path| path.is_file())
    }

    /// The file's bytes, from the first.
    pub(crate) fn open(&self, file: &Path) -> io::Result<Bytes> {
        if let Some(bytes) = self.in_memory.get(file) {
            return Ok(Box::new(Cursor::new(bytes.clone())));
        }
        let path = self.path_of(file).ok_or(io::ErrorKind::NotFound)?;
        Ok(Box::new(File::open(path)?))
    }
}

/// An open file, of a format that some key takes.
pub struct Input {
    /// The file's name in messages.
    pub name: String,
    /// What its first bytes show it to be.
    pub format: Format,
    /// The whole file, from its first byte.
    pub bytes: Bytes,
}

impl Input {
    /// Refuses a format that is not read, with the way to convert it.
    pub fn new(name: String, mut bytes: Bytes) -> Result<Self, Error> {
        let place = Place::file(&name);
        let head = read_head(&mut bytes, format::HEAD_BYTES);
        let head = head.map_err(|error| place.error(Cause::Read(error)))?;
        Ok(Self {
            format: Format::of(&head, &name).map_err(|cause| place.error(cause))?,
            name,
            bytes: Box::new(Cursor::new(head).chain(bytes)),
        })
    }

    /// The file as UTF-8, without a byte-order mark. `expected` names the text, as in "a table".
    pub(crate) fn into_text(self, expected: &'static str) -> Result<Self, Error> {
        if self.format != Format::Text {
            return Err(self.wrong_format(expected));
        }
        let text = DecodeReaderBytesBuilder::new()
            .utf8_passthru(true)
            .strip_bom(true)
            .build(self.bytes);
        Ok(Self {
            bytes: Box::new(text),
            ..self
        })
    }

    /// The next `count` bytes, or fewer where the file ends.
    pub(crate) fn read_up_to(&mut self, count: usize) -> Result<Vec<u8>, Error> {
        read_head(&mut self.bytes, count).map_err(|error| self.place().error(Cause::Read(error)))
    }

    /// The whole file, for messages.
    pub fn place(&self) -> Place {
        Place::file(&self.name)
    }

    /// The error for a key that takes only the `expected` formats.
    pub fn wrong_format(&self, expected: &'static str) -> Error {
        let found = self.format;
        self.place().error(Cause::WrongFormat { found, expected })
    }
}

/// The first `count` bytes, or fewer where the stream ends.
pub(crate) fn read_head(bytes: impl Read, count: usize) -> io::Result<Vec<u8>> {
    let mut head = Vec::new();
    bytes.take(count as u64).read_to_end(&mut head)?;
    Ok(head)
}
