//! Problems that are embedded in the command, to run or to copy and edit.

mod catalogue;

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use include_dir::{Dir, include_dir};
use surestep_formats::{Error, FILE_NAME, Folder, Hint, Place};
use tempfile::{Builder, NamedTempFile};

pub use self::catalogue::Example;

static FILES: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/problems");

#[derive(Debug, thiserror::Error)]
enum Cause {
    #[error("there is no such example; {0}")]
    UnknownExample(Hint),
    #[error("exists already and is never overwritten; choose another folder")]
    Exists,
    #[error("cannot be written: {0}")]
    Write(io::Error),
}

/// Every example.
pub fn all() -> &'static [Example] {
    catalogue::EXAMPLES
}

/// The example with this name. The error suggests the nearest one.
pub fn find(name: &str) -> Result<&'static Example, Error> {
    let found = all().iter().find(|example| example.name == name);
    found.ok_or_else(|| {
        let hint = Hint::new(name, all().iter().map(|example| example.name));
        Place::file(name.escape_debug()).error(Cause::UnknownExample(hint))
    })
}

impl Example {
    /// The name and the bytes of each of its files.
    fn files(&self) -> impl Iterator<Item = (&'static Path, &'static [u8])> {
        let own = FILES.get_dir(self.name).into_iter().flat_map(Dir::files);
        let files = own.chain(self.notice().and_then(|name| FILES.get_file(name)));
        files.filter_map(|file| Some((Path::new(file.path().file_name()?), file.contents())))
    }

    pub(crate) fn folder(&self) -> Folder {
        let owned = |(name, bytes): (&Path, &[u8])| (name.into(), bytes.into());
        Folder {
            path: self.name.into(),
            in_memory: self.files().map(owned).collect(),
            is_on_disk: false,
        }
    }

    /// Writes the example into `folder`, and returns the paths with the problem file first.
    ///
    /// No file is ever overwritten, and after a failure none of the example's files is left.
    pub fn write_to(&self, folder: &Path) -> Result<Vec<PathBuf>, Error> {
        let mut files: Vec<_> = self.files().collect();
        files.sort_by_key(|(name, _)| !name.ends_with(FILE_NAME));
        let paths: Vec<PathBuf> = files.iter().map(|(name, _)| folder.join(name)).collect();
        if let Some(taken) = paths.iter().find(|path| path.symlink_metadata().is_ok()) {
            return Err(Place::file(taken.display()).error(Cause::Exists));
        }
        fs::create_dir_all(folder).map_err(|error| failure(folder, error))?;
        let mut staged = Vec::new();
        let source = format!("\n# Source: {}\n# Licence: {}\n", self.credit, self.licence);
        for ((_, bytes), path) in files.into_iter().zip(&paths) {
            let mut bytes = bytes.to_vec();
            if path.ends_with(FILE_NAME) {
                bytes.extend(source.bytes());
            }
            staged.push(stage(folder, &bytes).map_err(|error| failure(path, error))?);
        }
        // The problem file appears last, so that it never names a table that is not there.
        for (index, file) in staged.into_iter().enumerate().rev() {
            if let Err(refusal) = file.persist_noclobber(&paths[index]) {
                for written in &paths[index + 1..] {
                    let _ = fs::remove_file(written);
                }
                return Err(failure(&paths[index], refusal.error));
            }
        }
        Ok(paths)
    }
}

/// Writes a file in `folder` that vanishes unless it is given its name.
fn stage(folder: &Path, bytes: &[u8]) -> io::Result<NamedTempFile> {
    let mut file = Builder::new().make_in(folder, |path| fs::File::create_new(path))?;
    file.write_all(bytes)?;
    Ok(file)
}

fn failure(path: &Path, error: io::Error) -> Error {
    let place = Place::file(path.display());
    match error.kind() {
        io::ErrorKind::AlreadyExists => place.error(Cause::Exists),
        _ => place.failure(Cause::Write(error)),
    }
}
