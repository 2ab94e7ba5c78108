use crate::Family;
use crate::limits::{MAX_KEPT, MAX_LAG, MAX_NESTING, MAX_PERIOD, MAX_STORAGE, MAX_TERMS, MAX_TEXT};

/// Why a rule cannot be used.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A fault at one place of the rule's text.
    #[error("line {line}, column {column} of the rule: {cause}")]
    Text {
        /// The line of the text, from 1.
        line: usize,
        /// The character within the line, from 1.
        column: usize,
        /// What is wrong there.
        cause: Cause,
    },
    /// A variable or parameter has a name that it cannot have.
    #[error("`{}` cannot name a variable or a parameter: {reason}", name.escape_debug())]
    BadName {
        /// The name.
        name: String,
        /// Why not.
        reason: &'static str,
    },
    /// There are more kept variables than [`MAX_KEPT`].
    #[error("the rule keeps {0} variables, past the limit of {MAX_KEPT}")]
    TooManyKept(usize),
    /// A name in `cleared` is not a kept variable.
    #[error("`{}` is cleared, but is in neither `vectors` nor `numbers`", .0.escape_debug())]
    NotKept(String),
    /// A parameter has a value that it cannot have.
    #[error("the parameter `{}` must be {expected}", name.escape_debug())]
    BadParameter {
        /// Its name.
        name: String,
        /// What it must be.
        expected: &'static str,
    },
    /// The rule has no parameter of this name.
    #[error("the rule has no parameter `{}`{}", name.escape_debug(), listed("; it has", known))]
    NoSuchParameter {
        /// The name given.
        name: String,
        /// The parameters that it has.
        known: Vec<String>,
    },
    /// No built-in rule has this name.
    #[error("no built-in rule is called `{}`{}", name.escape_debug(), listed("; there are", known))]
    NoSuchRule {
        /// The name given.
        name: String,
        /// The names of the built-in rules.
        known: Vec<String>,
    },
    /// A built-in rule for TD was applied to a filter, or the other way round.
    #[error("`{name}` is a rule for {family}")]
    WrongFamily {
        /// The rule's name.
        name: String,
        /// What it is for.
        family: Family,
    },
    /// A rule for data on policy was applied to data with importance ratios.
    #[error("the rule is for data on policy, but these have importance ratios other than 1")]
    OffPolicy,
    /// A number of the setting, or of a sample, lies outside its range.
    #[error("{name} must be {expected}, but is {value}")]
    OutOfRange {
        /// What the number is.
        name: &'static str,
        /// The range, in words.
        expected: &'static str,
        /// The number given.
        value: f64,
    },
    /// A vector does not have the length of the weights.
    #[error("{name} must have {expected} entries, but has {found}")]
    WrongLength {
        /// What the vector is.
        name: &'static str,
        /// The length of the weights.
        expected: usize,
        /// Its own length.
        found: usize,
    },
    /// The copies of the memory that `trace_length` needs pass [`MAX_TERMS`].
    #[error("with a trace_length of {0} the rule has more terms than the limit of {MAX_TERMS}")]
    TraceTooLong(usize),
    /// One run would hold more numbers than [`MAX_STORAGE`].
    #[error("one run of the rule holds {0} numbers, past the limit of {MAX_STORAGE}")]
    TooMuchStorage(usize),
}

/// What is wrong at one place of a rule's text.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Cause {
    /// The text breaks the grammar.
    #[error("expected {0}")]
    Expected(&'static str),
    /// The text is longer than [`MAX_TEXT`].
    #[error("the rule is longer than the limit of {MAX_TEXT} bytes")]
    TooLong,
    /// Brackets lie deeper than [`MAX_NESTING`].
    #[error("brackets and signs are nested deeper than the limit of {MAX_NESTING}")]
    TooDeep,
    /// The rule, written out, passes [`MAX_TERMS`].
    #[error("written out, the rule has more terms than the limit of {MAX_TERMS}")]
    TooManyTerms,
    /// A name is read before anything gives it a value.
    #[error("`{name}` has no value here{}", hint(nearest.as_deref()))]
    UnknownName {
        /// The name.
        name: String,
        /// A known name that is spelled much like it.
        nearest: Option<String>,
    },
    /// A call names no function.
    #[error(
        "`{0}` is not a function; there are dot, conj, min, max, abs, sqrt, past, fir, every and normalizer"
    )]
    UnknownFunction(String),
    /// A call has the wrong number or kind of arguments. It holds the right form.
    #[error("the call must have the form {0}")]
    Arguments(&'static str),
    /// A datum or a parameter stands on the left.
    #[error("`{0}` is given to the rule, and cannot be changed")]
    ReadOnly(String),
    /// An operator joins shapes that it cannot join.
    #[error("cannot {verb} {left} and {right}{advice}")]
    MixedShapes {
        /// What the operator does.
        verb: &'static str,
        /// The shape on its left.
        left: &'static str,
        /// The shape on its right.
        right: &'static str,
        /// What may have been meant.
        advice: &'static str,
    },
    /// A variable is given a value of another shape.
    #[error("`{name}` is {expected}, but is given {found}")]
    WrongShape {
        /// The variable.
        name: String,
        /// Its shape.
        expected: &'static str,
        /// The shape of the value.
        found: &'static str,
    },
    /// An operation is not affine in the learned variables.
    #[error("the rule is not affine: {0}")]
    NotAffine(&'static str),
    /// No line changes `theta`.
    #[error("no line changes `theta`")]
    NothingLearned,
    /// A list multiplies something of another length.
    #[error("a list of {found} entries cannot multiply {expected} coordinates")]
    ListLength {
        /// The number of coordinates.
        expected: usize,
        /// The length of the list.
        found: usize,
    },
    /// A count of steps depends on the data, or is not a whole number in its range.
    #[error("the number of steps must be a constant whole number, {0} or more")]
    NotACount(u64),
    /// `past` and `fir` look back further than [`MAX_LAG`].
    #[error("the rule looks back further than the limit of {MAX_LAG} steps")]
    TooFarBack,
    /// The calls of `every` repeat only after more than [`MAX_PERIOD`] steps.
    #[error("the pattern of `every` is longer than the limit of {MAX_PERIOD} steps")]
    PeriodTooLong,
    /// Constants combine to an infinity or to no number.
    #[error("with these parameters the value is not a finite number")]
    NotFinite,
}

/// A place in the text of a rule.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Position {
    /// The line, from 1.
    pub line: usize,
    /// The character within the line, from 1.
    pub column: usize,
}

impl Position {
    /// The place of this byte of the text.
    pub(crate) fn of(text: &str, offset: usize) -> Self {
        let before = &text[..(0..=offset)
            .rfind(|&end| text.is_char_boundary(end))
            .unwrap_or(0)];
        Self {
            line: 1 + before.matches('\n').count(),
            column: 1 + before.chars().rev().take_while(|&c| c != '\n').count(),
        }
    }
}

impl Cause {
    /// The error at this byte of the text.
    pub(crate) fn at(self, text: &str, offset: usize) -> Error {
        let Position { line, column } = Position::of(text, offset);
        Error::Text {
            line,
            column,
            cause: self,
        }
    }
}

fn listed(lead: &str, names: &[String]) -> String {
    if names.is_empty() {
        return String::new();
    }
    format!("{lead} {}", names.join(", "))
}

fn hint(nearest: Option<&str>) -> String {
    match nearest {
        Some(name) => format!("; did you mean `{name}`?"),
        None => "; set it on an earlier line, or list it in `vectors`, `numbers` or `parameters`"
            .to_owned(),
    }
}

pub(crate) fn check_range(
    name: &'static str,
    value: f64,
    expected: &'static str,
    valid: bool,
) -> Result<(), Error> {
    if valid && value.is_finite() {
        return Ok(());
    }
    Err(Error::OutOfRange {
        name,
        expected,
        value,
    })
}
