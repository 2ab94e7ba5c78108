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
#[expect(missing_docs, reason = "each message says what it is")]
pub enum Cause {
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
pub enum Folder {
    /// A folder on disk.
    Disk(PathBuf),
    /// A folder that is held in memory.
    Memory {
        /// Its name in messages.
        name: String,
        /// The bytes of each file.
        files: HashMap<PathBuf, Arc<[u8]>>,
    },
    /// Files in memory, and for any other name the working folder.
    Both(HashMap<PathBuf, Arc<[u8]>>),
}

impl Folder {
    /// The file's path, for messages.
    pub(crate) fn name_of(&self, file: &Path) -> String {
        let folder = match self {
            Self::Disk(folder) => folder,
            Self::Memory { name, .. } => Path::new(name),
            Self::Both(_) => Path::new(""),
        };
        folder.join(file).display().to_string()
    }

    /// The file's path, if it is on disk.
    pub fn path_of(&self, file: &Path) -> Option<PathBuf> {
        match self {
            Self::Disk(folder) => Some(folder.join(file)),
            Self::Both(files) if !files.contains_key(file) => Some(file.to_owned()),
            Self::Memory { .. } | Self::Both(_) => None,
        }
    }

    fn in_memory(&self, file: &Path) -> Option<&Arc<[u8]>> {
        match self {
            Self::Disk(_) => None,
            Self::Memory { files, .. } | Self::Both(files) => files.get(file),
        }
    }

    /// Whether the file exists.
    pub fn holds(&self, file: &Path) -> bool {
        self.in_memory(file).is_some() || self.path_of(file).is_some_and(|path| path.is_file())
    }

    /// The file's bytes, from the first.
    pub fn open(&self, file: &Path) -> io::Result<Bytes> {
        Ok(match self.in_memory(file) {
            Some(bytes) => Box::new(Cursor::new(bytes.clone())),
            None => Box::new(File::open(
                self.path_of(file).ok_or(io::ErrorKind::NotFound)?,
            )?),
        })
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
        let head = read_up_to(&mut bytes, format::HEAD_BYTES, &place)?;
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
        let place = self.place();
        read_up_to(&mut self.bytes, count, &place)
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

fn read_up_to(bytes: &mut Bytes, count: usize, place: &Place) -> Result<Vec<u8>, Error> {
    let mut head = Vec::new();
    let read = bytes.take(count as u64).read_to_end(&mut head);
    read.map_err(|error| place.error(Cause::Read(error)))?;
    Ok(head)
}
