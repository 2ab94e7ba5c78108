//! Problem files: one TOML file and the tables, arrays and recordings that it names.
//!
//! ```
//! use surestep::problem::{Kind, Problem};
//!
//! let problem = Problem::example("boyan")?;
//! assert_eq!(problem.kind, Kind::Td);
//! assert_eq!(problem.labels, ["near12", "near8", "near4", "near0"]);
//! # Ok::<(), surestep::problem::Error>(())
//! ```

pub mod limits;

mod array;
mod blocks;
mod document;
mod error;
mod files;
mod fingerprint;
mod fitted;
mod labels;
mod lms;
mod lsa;
mod rounding;
mod run;
mod start;
mod table;
mod td;

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use surestep_markov::GaussianAutoregression;
use surestep_sa::Lsa;
pub use surestep_sa::lms::Filter;

use self::document::{Document, Section, Value};
pub use self::error::{Cause, Error, Hint, Place, Quoted};
use self::files::Folder;
pub use self::fitted::Fitted;
pub use self::run::Run;
use self::run::Theta0;
use crate::examples;

/// The file that a problem's folder is read from.
pub const FILE_NAME: &str = "problem.toml";

const SECTIONS: [(&str, &[&str]); 4] = [
    ("td", td::KEYS),
    ("lsa", lsa::KEYS),
    ("lms", lms::KEYS),
    ("run", run::KEYS),
];

/// The section that describes a problem.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    /// Temporal-difference learning.
    Td,
    /// Any linear stochastic approximation on a finite chain.
    Lsa,
    /// An LMS or NLMS filter.
    Lms,
}

impl Kind {
    /// The section's name.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Td => "td",
            Self::Lsa => "lsa",
            Self::Lms => "lms",
        }
    }
}

/// A problem that has been read and checked.
#[derive(Clone, Debug)]
pub struct Problem {
    /// The path of its file, or the name of the example.
    pub name: String,
    /// Every file that was read from disk, so that no output need overwrite one.
    pub files: Vec<PathBuf>,
    /// The section that describes it.
    pub kind: Kind,
    /// The recursion, with `θ_0` and the error of what it predicts.
    pub lsa: Lsa,
    /// A name for each coordinate of `θ`. These are the user's text, unescaped.
    pub labels: Vec<String>,
    /// A name for each state, where states have names.
    pub state_labels: Vec<String>,
    /// The number of visited states, or `None` for a continuous state.
    pub states: Option<usize>,
    /// The `[run]` section.
    pub run: Run,
    /// What the user should know about how the files were read.
    pub notes: Vec<String>,
    /// A digest of the model's settings and files and of `θ_0`, but not of the rest of `[run]`.
    pub fingerprint: String,
    /// The data, where the model is fitted to a log or a series. Its limits are then estimates.
    pub fitted: Option<Fitted>,
    /// The Wiener solution, textbook rules and replay of an `[lms]` problem.
    pub filter: Option<Filter>,
    /// The state of TD, or the input of a filter, where that is a Gaussian autoregression.
    pub autoregression: Option<GaussianAutoregression>,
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
        let problem = Self::read(
            Folder::Embedded(examples::find(name)?),
            Path::new(FILE_NAME),
        )?;
        Ok(Self {
            name: name.to_owned(),
            ..problem
        })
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
            .map(Run::read)
            .transpose()?
            .unwrap_or_default();
        let theta0 = Theta0(settings.and_then(|settings| settings.get("theta0")));
        let problem = match model.key {
            "td" => td::load(&model.section()?, theta0)?,
            "lsa" => lsa::load(&model.section()?, theta0)?,
            _ => lms::load(&model.section()?, theta0)?,
        };
        document.fingerprint.add_value(model);
        document.fingerprint.add_numbers(problem.lsa.theta0());
        Ok(Self {
            name: document.name.clone(),
            files: document.files.take(),
            run,
            fingerprint: document.fingerprint.to_hex(),
            ..problem
        })
    }

    fn new(kind: Kind, lsa: Lsa, labels: Vec<String>, notes: Vec<String>) -> Self {
        Self {
            name: String::new(),
            files: Vec::new(),
            kind,
            states: lsa
                .source()
                .finite_chain()
                .map(|chain| chain.visited_states()),
            lsa,
            labels,
            state_labels: Vec::new(),
            run: Run::default(),
            notes,
            fingerprint: String::new(),
            fitted: None,
            filter: None,
            autoregression: None,
        }
    }
}
