//! Opening the files that a problem names, on disk or embedded.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use encoding_rs_io::DecodeReaderBytesBuilder;

use super::{Cause, Error, Place};
use crate::examples::Example;

/// The folder that a problem's paths are relative to.
#[derive(Clone, Debug)]
pub(super) enum Folder {
    Disk(PathBuf),
    Embedded(&'static Example),
}

/// An open file.
pub(super) struct Input {
    pub name: String,
    pub bytes: Box<dyn Read + Send>,
}

impl Folder {
    /// The file's path, for messages.
    pub fn name_of(&self, file: &Path) -> String {
        let folder = match self {
            Self::Disk(folder) => folder,
            Self::Embedded(example) => Path::new(example.name),
        };
        folder.join(file).display().to_string()
    }

    /// The file's path, unless it is embedded.
    pub fn path_of(&self, file: &Path) -> Option<PathBuf> {
        match self {
            Self::Disk(folder) => Some(folder.join(file)),
            Self::Embedded(_) => None,
        }
    }

    pub fn open(&self, file: &Path) -> io::Result<Input> {
        let bytes: Box<dyn Read + Send> = match self {
            Self::Disk(folder) => Box::new(File::open(folder.join(file))?),
            Self::Embedded(example) => Box::new(example.file(file).ok_or(io::ErrorKind::NotFound)?),
        };
        Ok(Input {
            name: self.name_of(file),
            bytes,
        })
    }
}

impl Input {
    /// The file as UTF-8, without a byte-order mark.
    pub fn into_text(self) -> Self {
        let text = DecodeReaderBytesBuilder::new()
            .utf8_passthru(true)
            .strip_bom(true)
            .build(self.bytes);
        Self {
            name: self.name,
            bytes: Box::new(text),
        }
    }

    /// Reads on until `bytes` holds `count` of them, or the file ends.
    pub fn read_up_to(&mut self, count: usize, bytes: &mut Vec<u8>) -> Result<(), Error> {
        let read = self
            .bytes
            .by_ref()
            .take((count - bytes.len()) as u64)
            .read_to_end(bytes);
        read.map(drop)
            .map_err(|error| self.place().error(Cause::Read(error)))
    }

    pub fn place(&self) -> Place {
        Place::file(&self.name)
    }

    pub fn has_extension(&self, extension: &str) -> bool {
        Path::new(&self.name)
            .extension()
            .is_some_and(|found| found.eq_ignore_ascii_case(extension))
    }
}
