//! Problem files: one TOML file and the tables, arrays and recordings that it names.
//!
//! ```
//! use surestep_files::{Kind, Problem};
//!
//! let problem = Problem::example("boyan")?;
//! assert_eq!(problem.kind, Kind::Td);
//! assert_eq!(problem.labels, ["near12", "near8", "near4", "near0"]);
//! # Ok::<(), surestep_files::Error>(())
//! ```

pub mod examples;
pub mod limits;

mod array;
mod document;
mod error;
mod files;
mod fingerprint;
mod labels;
mod lms;
mod lsa;
mod rounding;
mod run;
mod start;
mod table;
mod td;

use std::ops::Deref;
use std::path::{Path, PathBuf};

pub use surestep_problem::Kind;

use self::document::{Document, Section, Value};
pub use self::error::{Cause, Error, Hint, Place, Quoted};
use self::files::Folder;
use self::run::Theta0;

/// The file that a problem's folder is read from.
pub const FILE_NAME: &str = "problem.toml";

const SECTIONS: [(&str, &[&str]); 4] = [
    ("td", td::KEYS),
    ("lsa", lsa::KEYS),
    ("lms", lms::KEYS),
    ("run", run::KEYS),
];

/// A problem that has been read from files and checked. It dereferences to the problem in memory.
#[derive(Clone, Debug)]
pub struct Problem {
    /// The problem itself.
    pub contents: surestep_problem::Problem,
    /// Every file that was read from disk, so that no output need overwrite one.
    pub files: Vec<PathBuf>,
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
        let mut problem = Self::read(
            Folder::Embedded(examples::find(name)?),
            Path::new(FILE_NAME),
        )?;
        problem.contents.name = name.to_owned();
        Ok(problem)
    }

    fn read(folder: Folder, file: &Path) -> Result<Self, Error> {
        let document = Document::read(folder, file)?;
        let parsed = document.parse()?;
        let top = Section::top(&document, &parsed);
        top.allow(&SECTIONS.map(|(name, _)| name), &SECTIONS)?;
        let model = top.one_of(&["td", "lsa", "lms"])?;
        let related = SECTIONS
            .into_iter()
            .filter(|&(name, _)| name == model.key || name == "run");
        let related: Vec<_> = related.collect();
        for &(name, keys) in &related {
            top.optional(name, |value| value.section()?.allow(keys, &related))?;
        }
        let settings = top.optional("run", Value::section)?;
        let run = settings
            .as_ref()
            .map(run::read)
            .transpose()?
            .unwrap_or_default();
        let theta0 = Theta0(settings.and_then(|settings| settings.get("theta0")));
        let mut contents = match model.key {
            "td" => td::load(&model.section()?, theta0)?,
            "lsa" => lsa::load(&model.section()?, theta0)?,
            _ => lms::load(&model.section()?, theta0)?,
        };
        document.fingerprint.add_value(model);
        document.fingerprint.add_numbers(&contents.theta0());
        contents.name = document.name.clone();
        contents.run = run;
        contents.fingerprint = document.fingerprint.to_hex();
        Ok(Self {
            contents,
            files: document.files.take(),
        })
    }
}
