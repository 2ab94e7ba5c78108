//! What can be wrong with a problem, and where.

use std::fmt;

use super::labels::Labels;

/// A file, and the line in it where one is known.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Place {
    /// The file's path, as the user would type it.
    pub file: String,
    /// The line, from 1.
    pub line: Option<u64>,
}

impl Place {
    pub(crate) fn file(file: impl fmt::Display) -> Self {
        Self {
            file: file.to_string(),
            line: None,
        }
    }

    pub(crate) fn line(file: &str, line: u64) -> Self {
        Self {
            file: file.to_owned(),
            line: Some(line),
        }
    }

    pub(crate) fn error(&self, cause: impl Into<Cause>) -> Error {
        Error(Box::new((self.clone(), cause.into())))
    }
}

/// Why a problem cannot be loaded. It prints as `file:line: cause`.
#[derive(Debug)]
pub struct Error(Box<(Place, Cause)>);

impl Error {
    /// Where the fault is.
    pub fn place(&self) -> &Place {
        &self.0.0
    }

    /// What the fault is.
    pub fn cause(&self) -> &Cause {
        &self.0.1
    }

    /// Whether a change to the input would cure it. Otherwise the machine or a solver failed.
    pub fn is_bad_input(&self) -> bool {
        !matches!(
            self.cause(),
            Cause::Write(_) | Cause::Model(surestep_sa::Error::Linalg(_))
        )
    }
}

impl fmt::Display for Error {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.place() {
            Place {
                file,
                line: Some(line),
            } => write!(out, "{file}:{line}: {}", self.cause()),
            Place { file, line: None } => write!(out, "{file}: {}", self.cause()),
        }
    }
}

impl std::error::Error for Error {}

/// A fault in a problem's files. Text from the files is held in a form that is safe to print.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each variant's message says what it means")]
pub enum Cause {
    #[error("cannot be read: {0}")]
    Read(std::io::Error),
    #[error("cannot open {path}: {source}")]
    Open {
        path: String,
        source: std::io::Error,
    },
    #[error("cannot be written: {0}")]
    Write(std::io::Error),
    #[error("exists already and is never overwritten; choose another folder")]
    Exists,
    #[error("there is no such example; {0}")]
    UnknownExample(Hint),
    #[error("this is not UTF-8 text; save the file as UTF-8 (a table as CSV UTF-8)")]
    NotUtf8,
    #[error("{what} is past the limit of {limit}")]
    TooLarge { what: &'static str, limit: usize },

    #[error("{message}, at {found}")]
    Syntax { message: String, found: Quoted },
    #[error("unknown key {key} {section}; {hint}")]
    UnknownKey {
        key: Quoted,
        section: String,
        hint: Hint,
    },
    #[error("{key} belongs under [{section}]")]
    MisplacedKey { key: Quoted, section: &'static str },
    #[error("{section} needs the key `{key}`")]
    MissingKey { section: String, key: &'static str },
    #[error("{section} needs exactly one of {}", .choices.join(", "))]
    ExactlyOne {
        section: String,
        choices: Vec<String>,
    },
    #[error("`{key}` applies only {when}")]
    UnusedKey { key: String, when: &'static str },
    #[error("{subject} must be {expected}, but is {found}")]
    WrongValue {
        subject: String,
        expected: &'static str,
        found: Quoted,
    },
    #[error("`{key}` cannot be {found}; {hint}")]
    UnknownChoice {
        key: String,
        found: Quoted,
        hint: Hint,
    },
    #[error(
        "`{key}` is ragged: this list has {found} entries, and the first like it has {expected}"
    )]
    Ragged {
        key: String,
        found: usize,
        expected: usize,
    },
    #[error("`{key}` must have the shape {expected}, but has the shape {found:?}")]
    Shape {
        key: String,
        expected: String,
        found: Vec<usize>,
    },
    #[error("the entry {index:?} must be {expected}, but is {value}")]
    WrongEntry {
        index: Vec<usize>,
        expected: &'static str,
        value: f64,
    },
    #[error("this is not a whole .npy file, as numpy.save writes them: {}", first_line(.0))]
    Npy(std::io::Error),
    #[error("the array holds {0}; save it as float64, float32, integers or booleans")]
    NpyType(Quoted),
    #[error(
        "this is not a whole WAV file of integer or 32-bit float samples ({0}); \
         from NumPy, save it with astype(\"float32\")"
    )]
    Wav(#[from] hound::Error),

    #[error("the table has no rows of data")]
    EmptyTable,
    #[error("the header has no column {name}; {hint}")]
    MissingColumn { name: Quoted, hint: Hint },
    #[error("the header has no column {name}; it has {columns}")]
    OtherColumns { name: Quoted, columns: String },
    #[error("more than one column stands for {0}")]
    RepeatedColumn(Quoted),
    #[error(
        "the column {found} is not known; did you mean `{meant}`? If not, remove it or rename it"
    )]
    MisspeltColumn { found: Quoted, meant: String },
    #[error("column {0} holds values but has no name in the header")]
    UnnamedColumn(usize),
    #[error(
        "the row has {found} cells and the header {expected}; \
         a cell that holds the separator, such as a decimal comma, needs quotes"
    )]
    LongRow { found: usize, expected: usize },
    #[error("a quote opens in this row and does not close on its line")]
    OpenQuote,
    #[error("the last row is labelled {0}; remove it, as it is a summary and not data")]
    SummaryRow(Quoted),
    #[error("column {column} has no value; it needs {expected}")]
    EmptyCell {
        column: Quoted,
        expected: &'static str,
    },
    #[error("column {column} must be {expected}, but is {found}")]
    WrongCell {
        column: Quoted,
        expected: &'static str,
        found: Quoted,
    },
    #[error(
        "the comma in {0} could mark decimals or thousands; write numbers with a decimal point"
    )]
    AmbiguousComma(Quoted),
    #[error(
        "{found} has a comma, but line {point_line} has a decimal point; write all numbers one way"
    )]
    MixedDecimalMarks { found: Quoted, point_line: u64 },
    #[error("the series has a gap here; fill in the sample, or delete the row if none is missing")]
    Gap,
    #[error("the series has {samples} samples, and the filter needs at least {needed}")]
    ShortSeries { samples: usize, needed: usize },
    #[error(
        "[lms] needs the key `input`, to choose among the columns that the first row names: {0}"
    )]
    WhichColumn(String),
    #[error(
        "this 0 could be a sample, or the name that pandas gives a column; \
         write it as 0.0 if it is a sample, or else set input = \"0\""
    )]
    ZeroOrName,
    #[error("there is no channel {index}: the file has {channels}, counted from 0")]
    NoSuchChannel { index: usize, channels: usize },
    #[error("the table has no column of features beside `state`")]
    NoFeatureColumns,
    #[error("`feature_columns` lists the column {0} twice")]
    ListedTwice(Quoted),

    #[error("the probabilities {of} sum to {}, not 1", (sum * 1e9).round() / 1e9)]
    ProbabilitySum { of: String, sum: f64 },
    #[error("there is no state {state}; {hint}")]
    UnknownState { state: Quoted, hint: Hint },
    #[error("state {state} is given twice, here and on line {first}")]
    RepeatedState { state: Quoted, first: u64 },
    #[error("state {state} has no row of features in {features}")]
    MissingFeatures { state: Quoted, features: String },
    #[error("episodes end, so [td] needs the key `start`")]
    MissingStart,
    #[error(
        "the chain can end up in any of {count} closed classes, so it has no single limit: {classes}; \
         choose a `start` that reaches only one"
    )]
    SeveralClosedClasses { count: usize, classes: String },
    #[error(
        "the column {0} does not say whether an episode ended or was cut short; \
         name it `terminal` or `truncated`"
    )]
    AmbiguousDone(Quoted),
    #[error(
        "episode {0} comes back after rows of another; sort the rows by episode and then by time, \
         and give each episode a label of its own"
    )]
    InterleavedEpisode(Quoted),
    #[error("{described}")]
    Td {
        source: surestep_td::Error,
        described: String,
    },
    #[error(transparent)]
    Kernel(#[from] surestep_markov::KernelError),
    #[error(transparent)]
    Model(#[from] surestep_sa::Error),
}

/// The parser of headers draws its errors over several lines.
fn first_line(error: &std::io::Error) -> String {
    error
        .to_string()
        .chars()
        .take_while(|character| !character.is_control())
        .collect()
}

impl Cause {
    /// An error of a TD model, with its states called by their labels.
    pub(super) fn td(source: surestep_td::Error, labels: &Labels) -> Self {
        Self::Td {
            described: source.describe(&|state| labels.quoted(state).to_string()),
            source,
        }
    }

    pub(super) fn closed_classes(classes: &[Vec<usize>], labels: &Labels) -> Self {
        let show =
            |class: &Vec<usize>| format!("{{{}}}", list(class.iter().map(|&x| labels.name(x)), 6));
        let mut shown: Vec<String> = classes.iter().take(6).map(show).collect();
        shown.extend((classes.len() > shown.len()).then(|| "…".to_owned()));
        Self::SeveralClosedClasses {
            count: classes.len(),
            classes: shown.join(", "),
        }
    }
}

/// A user's text in a message: in backticks, cut short, with invisible characters spelt out.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Quoted(String);

impl Quoted {
    pub(crate) fn new(text: &str) -> Self {
        const LONGEST: usize = 60;
        let mut shown = String::new();
        for character in text.chars().take(LONGEST) {
            match character {
                '"' | '\'' | '\\' => shown.push(character),
                _ => shown.extend(character.escape_debug()),
            }
        }
        shown.extend(text.chars().nth(LONGEST).map(|_| '…'));
        Self(shown)
    }
}

impl fmt::Display for Quoted {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "`{}`", self.0)
    }
}

/// Quotes the first few of `names`, and counts the rest.
pub(crate) fn list<'a>(names: impl IntoIterator<Item = &'a str>, most: usize) -> String {
    let mut names = names.into_iter();
    let shown: Vec<_> = names
        .by_ref()
        .take(most)
        .map(|name| Quoted::new(name).to_string())
        .collect();
    match names.count() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

/// Help with a name that is not known.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Hint {
    /// The known name that is nearest to it.
    Nearest(Quoted),
    /// The known names, as none is near.
    Choices(String),
}

impl Hint {
    pub(crate) fn new<'a>(name: &str, known: impl IntoIterator<Item = &'a str> + Clone) -> Self {
        let comparable = |text: &str| text.chars().take(64).collect::<String>().to_lowercase();
        let name = comparable(name);
        let scored = known
            .clone()
            .into_iter()
            .map(|k| (strsim::jaro_winkler(&name, &comparable(k)), k));
        match scored.max_by(|a, b| a.0.total_cmp(&b.0)) {
            Some((score, nearest)) if score >= 0.8 => Self::Nearest(Quoted::new(nearest)),
            _ => Self::Choices(list(known, 16)),
        }
    }
}

impl fmt::Display for Hint {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Nearest(name) => write!(out, "did you mean {name}?"),
            Self::Choices(names) => write!(out, "the choices are {names}"),
        }
    }
}
