#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]

pub mod number;

mod bounds;
mod comparison;
mod criterion;
mod errors;
mod filter;
mod limits;
mod note;
mod part;
mod problem;
mod shard;
mod stage;
mod step;
mod tuning;

use itertools::Itertools;
use serde::{Deserialize, Serialize};
pub use surestep_problem::Kind;

pub use self::bounds::*;
pub use self::comparison::*;
pub use self::criterion::*;
pub use self::errors::*;
pub use self::filter::*;
pub use self::limits::*;
pub use self::note::{Importance, Note, Reason};
pub use self::part::Part;
pub use self::problem::*;
pub use self::shard::*;
pub use self::stage::Stage;
pub use self::step::Step;
pub use self::tuning::*;

/// The version of the JSON that this release writes.
const FORMAT: u32 = 1;

/// Why stored JSON is not an [`Answer`].
#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    /// The text ends early.
    #[error("is cut short")]
    CutShort,
    /// A later release wrote it.
    #[error("has the format {0}, and this release of surestep reads only up to {FORMAT}")]
    Newer(u32),
    /// It is something else.
    #[error("is not a result of surestep: {0}")]
    Foreign(serde_json::Error),
}

/// All that a command computed.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Answer {
    /// The version of this layout.
    pub format: u32,
    /// What was analysed.
    pub problem: ProblemSummary,
    /// The error that the fields called `error` hold.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub criterion: Option<Criterion>,
    /// Why no step is stable for ever, if none is.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub obstacle: Option<String>,
    /// Where no step is safe for TD, a built-in rule that has one on the same problem.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub alternative: Option<Alternative>,
    /// The critical steps.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub limits: Option<Limits>,
    /// The proof behind the mean-square limit, or behind a smaller step.
    #[serde(default, skip_serializing_if = "Part::is_absent")]
    pub certificate: Part<Certificate>,
    /// The errors of the user's step or, in an analysis without one, of the recommended step.
    #[serde(default, skip_serializing_if = "Part::is_absent")]
    pub prediction: Part<Prediction>,
    /// The best step and schedule.
    #[serde(default, skip_serializing_if = "Part::is_absent")]
    pub tuning: Part<Tuning>,
    /// The errors of the recommended step, which is the best constant step as a round number.
    #[serde(default, skip_serializing_if = "Part::is_absent")]
    pub recommendation: Part<Prediction>,
    /// One entry for each simulated step or schedule.
    #[serde(default, skip_serializing_if = "Part::is_absent")]
    pub simulation: Part<Vec<Simulated>>,
    /// What is particular to an LMS filter.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub filter: Option<FilterSummary>,
    /// The growth rate of the mean square, against the step.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub growth: Vec<AtStep>,
    /// The tuned error, against the step.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub sweep: Vec<AtStep>,
    /// The paper's assumptions and constants.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub bounds: Option<Bounds>,
    /// Algorithms and their parameters, the best first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub comparison: Vec<Compared>,
    /// One share of a comparison.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub comparison_shard: Option<ComparisonShard>,
    /// One share of a simulation.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shard: Option<Shard>,
    /// What the reader should know.
    pub notes: Vec<Note>,
}

impl Answer {
    /// An answer with no part yet.
    pub fn new(problem: ProblemSummary, notes: Vec<Note>) -> Self {
        Self {
            format: FORMAT,
            problem,
            criterion: None,
            obstacle: None,
            alternative: None,
            limits: None,
            certificate: Part::Absent,
            prediction: Part::Absent,
            tuning: Part::Absent,
            recommendation: Part::Absent,
            simulation: Part::Absent,
            filter: None,
            growth: Vec::new(),
            sweep: Vec::new(),
            bounds: None,
            comparison: Vec::new(),
            comparison_shard: None,
            shard: None,
            notes,
        }
    }

    /// Reads what [`to_json`](Self::to_json) wrote, in this release or an earlier one.
    pub fn from_json(json: &[u8]) -> Result<Self, ReadError> {
        #[derive(Deserialize)]
        struct Header {
            format: u32,
        }
        // A cut inside a number is a syntax error, and not an early end.
        let unclosed = json.starts_with(b"{") && !json.trim_ascii_end().ends_with(b"}");
        let fault = |error: serde_json::Error| {
            if unclosed || error.is_eof() {
                ReadError::CutShort
            } else {
                ReadError::Foreign(error)
            }
        };
        let header: Header = serde_json::from_slice(json).map_err(fault)?;
        match header.format {
            ..=FORMAT => serde_json::from_slice(json).map_err(fault),
            newer => Err(ReadError::Newer(newer)),
        }
    }

    /// One JSON object and a newline. It is indented unless it is a shard, which only `merge` reads.
    pub fn to_json(&self) -> String {
        let write = if self.is_shard() {
            serde_json::to_string
        } else {
            serde_json::to_string_pretty
        };
        write(self).expect("every key is a string") + "\n"
    }

    /// Whether it is one share of a simulation or of a comparison.
    pub fn is_shard(&self) -> bool {
        self.shard.is_some() || self.comparison_shard.is_some()
    }

    /// The mean-square limit, where it was found.
    pub fn mean_square_limit(&self) -> Option<Limit> {
        self.limits.as_ref()?.mean_square
    }

    /// The notes that are not about the JSON, the most important first.
    pub fn remarks(&self) -> Vec<&Note> {
        let is_remark = |note: &&Note| note.importance() != Importance::Field;
        let remarks = self.notes.iter().filter(is_remark);
        remarks.sorted_by_key(|note| note.importance()).collect()
    }

    /// Why this field is `null`, where the answer was not read back from JSON.
    pub fn reason_for(&self, field: &str) -> Option<&Reason> {
        self.notes.iter().find_map(|note| match note {
            Note::Null(fields, reason) if fields.iter().any(|name| name == field) => Some(reason),
            _ => None,
        })
    }

    /// Adds a note, unless it is there already.
    pub fn note(&mut self, note: Note) {
        if !self.notes.contains(&note) {
            self.notes.push(note);
        }
    }

    /// Says why these fields are `null`.
    pub fn explain(&mut self, fields: &[&str], reason: Reason) {
        let fields = fields.iter().map(|&field| field.to_owned());
        self.note(Note::Null(fields.collect(), reason));
    }

    /// Says why these fields of one `part` are `null`.
    pub fn explain_in(&mut self, part: &str, fields: &[&str], reason: Reason) {
        let fields = fields.iter().map(|field| format!("{part}.{field}"));
        self.note(Note::Null(fields.collect(), reason));
    }
}
