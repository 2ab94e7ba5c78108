//! From a problem file to the problem that it describes.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::Deserialize;
use surestep_formats::{Document, Error, FILE_NAME, Folder, Key, Place, given};
use surestep_problem::Change;

use crate::{algorithm, changes, examples, lms, lsa, run, td};

#[derive(Debug, thiserror::Error)]
#[error("a problem file needs exactly one of [td], [lsa], [lms]")]
struct NotOneModel;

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
#[derive(Clone, Debug, derive_more::Deref)]
pub struct Problem {
    /// The problem itself.
    #[deref]
    pub contents: surestep_problem::Problem,
    /// Every file that was read from disk, so that no output need overwrite one.
    pub files: Vec<PathBuf>,
    folder: Folder,
    file: PathBuf,
}

impl Problem {
    /// Reads a problem file, or the `problem.toml` in a folder.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, Error> {
        let path = path.as_ref();
        let (folder, file) = match (path.parent(), path.file_name()) {
            (Some(folder), Some(file)) if !path.is_dir() => (folder, Path::new(file)),
            _ => (path, Path::new(FILE_NAME)),
        };
        let folder = Folder {
            path: folder.to_owned(),
            in_memory: Default::default(),
            is_on_disk: true,
        };
        Self::read(folder, file)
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
        Self::from_keys(keys, files, false)
    }

    /// The same, but a name that is none of the `files` is a path from the working folder.
    pub fn from_memory_and_disk(
        keys: &str,
        files: impl IntoIterator<Item = (impl Into<PathBuf>, impl Into<Arc<[u8]>>)>,
    ) -> Result<Self, Error> {
        Self::from_keys(keys, files, true)
    }

    fn from_keys(
        keys: &str,
        files: impl IntoIterator<Item = (impl Into<PathBuf>, impl Into<Arc<[u8]>>)>,
        is_on_disk: bool,
    ) -> Result<Self, Error> {
        let files = files
            .into_iter()
            .map(|(name, bytes)| (name.into(), bytes.into()));
        let problem_file = (FILE_NAME.into(), keys.as_bytes().into());
        let folder = Folder {
            path: PathBuf::new(),
            in_memory: files.chain([problem_file]).collect(),
            is_on_disk,
        };
        Self::read(folder, Path::new(FILE_NAME))
    }

    /// Reads the problem again, as if its file had these values.
    pub fn with_changes(&self, changes: &[Change]) -> Result<surestep_problem::Problem, Error> {
        let document = Document::read(self.folder.clone(), &self.file)?;
        let mut sections: Sections = document.parse()?;
        let file = Place::file(&document.name);
        for &change in changes {
            changes::apply(change, &mut sections.td, &mut sections.lms, &file)?;
        }
        let mut contents = sections.load(&document.name)?;
        if document.fingerprint(&self.theta0()) != self.fingerprint {
            return Err(file.error(changes::Cause::FilesChanged));
        }
        contents.name.clone_from(&self.name);
        contents.fingerprint = format!("{} {changes:?}", self.fingerprint);
        Ok(contents)
    }

    fn read(folder: Folder, file: &Path) -> Result<Self, Error> {
        let document = Document::read(folder.clone(), file)?;
        let mut contents = document.parse::<Sections>()?.load(&document.name)?;
        contents.fingerprint = document.fingerprint(&contents.theta0());
        Ok(Self {
            contents,
            files: document.files.take(),
            folder,
            file: file.to_owned(),
        })
    }
}

impl Sections {
    /// The problem of the file with this `name`.
    fn load(self, name: &str) -> Result<surestep_problem::Problem, Error> {
        let run = self.run.read()?;
        let theta0 = self.run.theta0;
        let mut contents = match (self.td, self.lsa, self.lms) {
            (Some(keys), None, None) => td::load(keys, theta0)?,
            (None, Some(keys), None) => lsa::load(&keys, &theta0)?,
            (None, None, Some(keys)) => lms::load(keys, theta0)?,
            (td, lsa, lms) => {
                let models = [given(&td), given(&lsa), given(&lms)];
                let places = models.iter().flatten().map(Key::place);
                let last = places.max_by_key(|place| place.line);
                return Err(last.unwrap_or(Place::file(name)).error(NotOneModel));
            }
        };
        if let Some(keys) = &self.algorithm {
            contents = algorithm::apply(keys, contents)?;
        }
        contents.name = name.to_owned();
        contents.run = run;
        Ok(contents)
    }
}
