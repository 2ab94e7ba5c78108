//! What a reader should know beside the numbers. In JSON a note is its sentence.

use itertools::Itertools;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::errors::Tails;
use crate::number::{count, significant};
use crate::step::Step;

/// How much a note matters to someone who reads only a few.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Importance {
    /// A number could mislead.
    Warning,
    /// How the data were read.
    Data,
    /// How a number was found.
    Method,
    /// Why a field of the JSON is `null`, which the text has no use for.
    Field,
}

/// Why a value is missing, or weaker than it could be.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each variant's sentence says what it means")]
pub enum Reason {
    #[error("it is left to `surestep limits`")]
    LeftToLimits,
    #[error("it is left to `surestep tune`")]
    LeftToTune,
    #[error("it would take more than this `--effort` allows")]
    PastBudget,
    #[error("even a simulation would take about {} s of one core", significant(*.seconds, 1))]
    TooLong { seconds: f64 },
    #[error("no step is stable")]
    NoStableStep,
    #[error("the mean-square limit is not proved")]
    NotProved,
    #[error("the step is past the mean-square limit")]
    PastLimit,
    #[error("the step is too near the mean-square limit")]
    NearLimit,
    #[error("the step is not stable")]
    NotStable,
    #[error("the step is not known to be stable")]
    NotKnownStable,
    #[error("the step is not past the mean-square limit")]
    BelowLimit,
    #[error("it is given only for a simulated step that is not known to be stable")]
    NoRunsAtRisk,
    #[error("no unstable step was found")]
    NoUnstableStep,
    #[error("the step is not constant")]
    NotConstant,
    #[error("there is no θ* to measure an error from")]
    NoSolution,
    #[error("no step is given and none is recommended")]
    NoStep,
    #[error("there is no tuned step")]
    NoTunedStep,
    #[error("the error had bursts at every step that was tried")]
    EveryStepBursts,
    #[error("no constant step was found to reach the target")]
    TargetMissed,
    #[error("the state is continuous")]
    ContinuousState,
    #[error("the problem has no true values to predict")]
    NothingPredicted,
    #[error("the value error on held-out episodes comes only from runs")]
    HeldOut,
    #[error("a root error, or one after a number of episodes, comes only from runs")]
    OnlyFromRuns,
    #[error("runs that are counted in episodes keep no average")]
    InEpisodes,
    #[error("the recording is replayed in order, and not resampled")]
    Replayed,
    #[error("the errors are simulated")]
    Simulated,
    #[error("it overflows, as do the other errors that are null")]
    Overflow,
    #[error("one run says nothing of the spread")]
    OneRun,
    #[error("too few resamples of the data gave that limit")]
    FewResamples,
    #[error("it does not apply, is undecided or overflows, wherever it is")]
    Undecided,
    /// The message of a library that could not give the value.
    #[error("{0}")]
    Failed(String),
}

impl Reason {
    /// A library's error, as the reason.
    pub fn failed(error: impl std::error::Error) -> Self {
        Self::Failed(error.to_string())
    }
}

/// One thing that a reader should know.
#[derive(Clone, Debug, PartialEq, derive_more::Display)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each variant's sentence says what it means")]
pub enum Note {
    /// A sentence from a library or from a stored result.
    #[display("{_1}")]
    Text(Importance, String),
    /// Why these fields of the JSON are `null`.
    #[display("`{}`: null, as {_1}.", _0.join("`, `"))]
    Null(Vec<String>, Reason),
    #[display(
        "The limits and simulations are about the data resampled in blocks of mean length {length:.0}, \
         not the process behind them.{}",
        if *checked { "" } else { " To check that length, double it with the key `block`." }
    )]
    Blocks { length: f64, checked: bool },
    #[display(
        "The results are about the {} logged transitions, not the process behind them.",
        count(*transitions as u64)
    )]
    FittedToLog { transitions: usize },
    #[display(
        "The input windows span {span} of the {dimension} dimensions. θ* is the limit reached from \
         theta0, and errors are measured in that span."
    )]
    Span { span: usize, dimension: usize },
    #[display("Silent windows, which make no update: {}.", count(*_0 as u64))]
    SilentWindows(usize),
    #[display(
        "{failed} of {count} resamples of the data gave no model, so the intervals may be too narrow."
    )]
    FailedResamples { failed: usize, count: usize },
    #[display(
        "The limit has no interval over resamples of the data, as {}.",
        Reason::PastBudget
    )]
    NoDataInterval,
    #[display("The step {_0} has no certificate and no error bound, as {_1}.")]
    NoCertificate(f64, Reason),
    #[display("There is no error bound, as {_0}.")]
    NoErrorBound(Reason),
    #[display("No error is predicted, as {_0}.")]
    NoPrediction(Reason),
    #[display("The errors are simulated and not exact, as {_0}.")]
    NotExact(Reason),
    #[display("The steps are compared by simulation on shared paths.")]
    SimulatedSearch,
    #[display("A simulation ran on the processor, because {_0}.")]
    OnProcessor(String),
    #[display(
        "Nothing ran on the GPU: it takes simulations, and exact errors, limits and replays of a recording are found on the processor."
    )]
    GpuIdle,
    #[display(
        "The step {_0} is not stable: its error grows without bound. `surestep limits` gives the stable steps."
    )]
    UnstableStep(Step),
    #[display(
        "Early points of the predicted curve give the trend, without the ripple of a nearly periodic chain."
    )]
    SmoothedCurve,
    #[display("To save time the simulated check stops after {} steps; --replicas runs them all.", count(*steps))]
    ShortCheck { steps: u64 },
    #[display("{}", tails_in_words(*_0, _1))]
    Tails(Tails, Vec<Step>),
    #[display("At the step {step}, {} of {} runs diverged. They stay in every mean.", count(*runs as u64), count(*of as u64))]
    Diverged { step: Step, runs: usize, of: usize },
    #[display("At the step {step}, one run carries {:.0}% of the mean, so its interval may be too narrow.", 100.0 * share)]
    OneRunDominates { step: Step, share: f64 },
}

impl Note {
    /// How much it matters.
    pub fn importance(&self) -> Importance {
        match self {
            Self::Text(importance, _) => *importance,
            Self::Null(..) => Importance::Field,
            Self::NoCertificate(..)
            | Self::NoErrorBound(_)
            | Self::NoPrediction(_)
            | Self::OnProcessor(_)
            | Self::GpuIdle
            | Self::UnstableStep(_)
            | Self::Tails(Tails::Heavy | Tails::Unstable, _)
            | Self::Diverged { .. }
            | Self::OneRunDominates { .. } => Importance::Warning,
            Self::Span { .. } | Self::FittedToLog { .. } => Importance::Data,
            _ => Importance::Method,
        }
    }
}

fn tails_in_words(tails: Tails, steps: &[Step]) -> String {
    let (heading, warning) = match tails {
        Tails::Unstable => (
            "Past the mean-square limit",
            "There the expected error can grow without bound while most runs look calm, and the standard error of a simulated mean means nothing.",
        ),
        Tails::Heavy => (
            "Past the fourth-moment limit",
            "There the tails are heavy, so a simulated mean is usually too low and its standard error means nothing. Trust the quantiles.",
        ),
        Tails::Unknown => (
            "Not known to be below the fourth-moment limit",
            "Past it a standard error means nothing; `surestep limits` takes the time to look for it.",
        ),
        Tails::Light => (
            "Below the fourth-moment limit",
            "There a standard error means what it says.",
        ),
    };
    let noun = if steps.len() == 1 { "step" } else { "steps" };
    let steps = steps.iter().join(", ");
    format!("{heading}: the {noun} {steps}. {warning}")
}

impl Serialize for Note {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Note {
    /// The format says that a note on a field starts with the field's name in backticks.
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = String::deserialize(deserializer)?;
        let importance = if text.starts_with('`') {
            Importance::Field
        } else {
            Importance::Data
        };
        Ok(Self::Text(importance, text))
    }
}
