//! From a problem file to the problem that it describes.

use std::collections::HashMap;
use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::Deserialize;
use surestep_problem::Change;

use crate::{algorithm, changes, examples, lms, lsa, run, td};
use surestep_formats::error::{Error, Place};
use surestep_formats::input::{FILE_NAME, Folder};
use surestep_formats::keys::{Cause, Document, Key, given};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Sections {
    td: Option<Key<td::Keys>>,
    lsa: Option<Key<lsa::Keys>>,
    lms: Option<Key<lms::Keys>>,
    algorithm: Option<algorithm::Keys>,
    #[serde(default)]
    run: run::Keys,
}

/// A problem that has been read from files and checked. It dereferences to the problem in memory.
#[derive(Clone, Debug)]
pub struct Problem {
    /// The problem itself.
    pub contents: surestep_problem::Problem,
    /// Every file that was read from disk, so that no output need overwrite one.
    pub files: Vec<PathBuf>,
    folder: Folder,
    file: PathBuf,
}

impl Deref for Problem {
    type Target = surestep_problem::Problem;

    fn deref(&self) -> &Self::Target {
        &self.contents
    }
}

impl Problem {
    /// Reads a problem file, or the `problem.toml` in a folder.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, Error> {
        let path = path.as_ref();
        let (folder, file) = match (path.parent(), path.file_name()) {
            (Some(folder), Some(file)) if !path.is_dir() => (folder, Path::new(file)),
            _ => (path, Path::new(FILE_NAME)),
        };
        Self::read(Folder::Disk(folder.to_owned()), file)
    }

    /// Reads one of the embedded [`examples`].
    pub fn example(name: &str) -> Result<Self, Error> {
        let mut problem = Self::read(examples::find(name)?.folder(), Path::new(FILE_NAME))?;
        problem.contents.name = name.to_owned();
        Ok(problem)
    }

    /// Reads the text of a problem file, whose keys name the given `files` and nothing on disk.
    ///
    /// An array in memory is given as the bytes of a `.npy` file, under any name.
    pub fn from_memory(
        keys: &str,
        files: impl IntoIterator<Item = (impl Into<PathBuf>, impl Into<Arc<[u8]>>)>,
    ) -> Result<Self, Error> {
        let name = String::new();
        let files = with_keys(keys, files);
        Self::read(Folder::Memory { name, files }, Path::new(FILE_NAME))
    }

    /// The same, but a name that is none of the `files` is a path from the working folder.
    pub fn from_memory_and_disk(
        keys: &str,
        files: impl IntoIterator<Item = (impl Into<PathBuf>, impl Into<Arc<[u8]>>)>,
    ) -> Result<Self, Error> {
        Self::read(Folder::Both(with_keys(keys, files)), Path::new(FILE_NAME))
    }

    /// Reads the problem again, as if its file had these values.
    pub fn with_changes(&self, changes: &[Change]) -> Result<surestep_problem::Problem, Error> {
        let document = Document::read(self.folder.clone(), &self.file)?;
        let mut sections: Sections = document.parse()?;
        for &change in changes {
            changes::apply(
                &document,
                change,
                sections.td.as_mut(),
                sections.lms.as_mut(),
            )?;
        }
        let mut contents = sections.load(&document)?;
        if document.fingerprint(&self.theta0()) != self.fingerprint {
            return Err(Place::file(&document.name).error(changes::Cause::FilesChanged));
        }
        contents.name.clone_from(&self.name);
        contents.fingerprint = format!("{} {changes:?}", self.fingerprint);
        Ok(contents)
    }

    fn read(folder: Folder, file: &Path) -> Result<Self, Error> {
        let document = Document::read(folder.clone(), file)?;
        let mut contents = document.parse::<Sections>()?.load(&document)?;
        contents.fingerprint = document.fingerprint(&contents.theta0());
        Ok(Self {
            contents,
            files: document.files.take(),
            folder,
            file: file.to_owned(),
        })
    }
}

/// The `files`, and the problem file that holds the `keys`.
fn with_keys(
    keys: &str,
    files: impl IntoIterator<Item = (impl Into<PathBuf>, impl Into<Arc<[u8]>>)>,
) -> HashMap<PathBuf, Arc<[u8]>> {
    let files = files
        .into_iter()
        .map(|(name, bytes)| (name.into(), bytes.into()));
    files
        .chain([(FILE_NAME.into(), keys.as_bytes().into())])
        .collect()
}

impl Sections {
    fn load(&self, document: &Document) -> Result<surestep_problem::Problem, Error> {
        let run = self.run.read(document)?;
        let theta0 = self.run.theta0(document);
        let mut contents = match (&self.td, &self.lsa, &self.lms) {
            (Some(keys), None, None) => td::load(document, keys, theta0)?,
            (None, Some(keys), None) => lsa::load(document, keys, theta0)?,
            (None, None, Some(keys)) => lms::load(document, keys, theta0)?,
            _ => return Err(self.not_exactly_one(document)),
        };
        if let Some(keys) = &self.algorithm {
            contents = algorithm::apply(document, keys, contents)?;
        }
        contents.name = document.name.clone();
        contents.run = run;
        Ok(contents)
    }

    fn not_exactly_one(&self, document: &Document) -> Error {
        let models = [given(&self.td), given(&self.lsa), given(&self.lms)];
        let places = models.iter().flatten().map(|model| document.place(model));
        let last = places.max_by_key(|place| place.line);
        last.unwrap_or_else(|| Place::file(&document.name))
            .error(Cause::ExactlyOne {
                section: "a problem file".to_owned(),
                choices: "[td], [lsa], [lms]".to_owned(),
            })
    }
}
