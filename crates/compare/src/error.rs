use surestep_answer::number::count;

/// Why there is no comparison. That a combination has no stable step is a row of one.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each variant's message says what it means")]
pub enum Error {
    #[error(
        "a comparison needs a [td] or [lms] problem; the matrices of [lsa] are the algorithm already"
    )]
    NoAlgorithms,
    #[error("--vary: none of these algorithms has a parameter {name:?}; they have: {}", .known.join(", "))]
    NoSuchParameter { name: String, known: Vec<String> },
    #[error("--vary: {0:?} is given twice; list all its values at once, with commas")]
    VariedTwice(String),
    #[error("--vary: `{name}` must be {expected}, but is {value}")]
    OutOfRange {
        name: String,
        expected: &'static str,
        value: f64,
    },
    #[error("there are more than {} combinations; vary fewer values", count(*.0 as u64))]
    TooManyCombinations(usize),
    #[error("--step takes constant steps here, and no schedule")]
    NotConstant,
    #[error(
        "the recording is too short to replay so many steps with some of these filters; lower --steps, or leave it out"
    )]
    UnlikeErrors,
    #[error("--algorithms: {0}")]
    NoSuchRule(surestep_rule::Error),
    #[error("{algorithm}: {source}")]
    Rule {
        algorithm: String,
        source: surestep_sa::Error,
    },
    #[error(transparent)]
    Data(surestep_problem::Error),
    #[error(transparent)]
    Analysis(#[from] surestep_analysis::Error),
    #[error("cannot start the threads: {0}")]
    Threads(#[from] rayon::ThreadPoolBuildError),
}

impl Error {
    /// Whether a change to the request or to the data would cure it.
    pub fn is_bad_input(&self) -> bool {
        match self {
            Self::Analysis(error) => error.is_bad_input(),
            Self::Threads(_) => false,
            _ => true,
        }
    }
}
