//! What [`find`](super::find) returns.

use std::fmt;

use surestep_sa::Estimate;

use super::Obstacle;
use surestep_moments::certificate::Certificate;

/// The first step at which stability is lost, and how that is known.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum CriticalStep {
    /// Solved to tolerance, and every step up to the certificate's is proved stable.
    Proved {
        /// The critical step.
        value: f64,
        /// The value plus its tolerance.
        upper: f64,
        /// The proof, which reaches at least 99% of the value.
        certificate: Certificate,
    },
    /// Solved to tolerance.
    Exact {
        /// The critical step.
        value: f64,
        /// Its absolute error.
        tolerance: f64,
    },
    /// Simulated, with a 95% interval.
    Estimated(Estimate),
}

impl CriticalStep {
    /// The best value.
    pub fn value(&self) -> f64 {
        match *self {
            Self::Proved { value, .. }
            | Self::Exact { value, .. }
            | Self::Estimated(Estimate { value, .. }) => value,
        }
    }

    /// The certified step, or the lower end of the tolerance or of the interval.
    pub fn lower(&self) -> f64 {
        match self {
            Self::Proved { certificate, .. } => certificate.step(),
            Self::Exact { value, tolerance } => value - tolerance,
            Self::Estimated(estimate) => estimate.lower,
        }
    }

    /// The upper end of the tolerance or of the interval.
    pub fn upper(&self) -> f64 {
        match *self {
            Self::Proved { upper, .. } | Self::Estimated(Estimate { upper, .. }) => upper,
            Self::Exact { value, tolerance } => value + tolerance,
        }
    }

    /// `"proved"`, `"exact"` or `"estimate"`.
    pub fn method(&self) -> &'static str {
        match self {
            Self::Proved { .. } => "proved",
            Self::Exact { .. } => "exact",
            Self::Estimated(_) => "estimate",
        }
    }

    /// The proof, if there is one.
    pub fn certificate(&self) -> Option<&Certificate> {
        match self {
            Self::Proved { certificate, .. } => Some(certificate),
            _ => None,
        }
    }
}

/// The critical steps of a problem. One that was not asked for, or has no answer, is `None`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Limits {
    /// Why no step is safe. Every limit is then exactly 0, but a runaway trace says that only of the
    /// mean square and the fourth moment.
    pub obstacle: Option<Obstacle>,
    /// Where `E[θ_n]` stops converging.
    pub mean: Option<CriticalStep>,
    /// Where `E‖θ_n − θ*‖²` stops being bounded. This is the largest safe step.
    pub mean_square: Option<CriticalStep>,
    /// Where `E‖θ_n − θ*‖⁴` does, and the error becomes heavy-tailed.
    pub fourth_moment: Option<CriticalStep>,
    /// Where a typical path diverges.
    pub almost_sure: Option<CriticalStep>,
    /// The mean-square limit that independent draws of the same coefficients would have.
    pub independent: Option<CriticalStep>,
    /// Why a limit is missing, or weaker than it might be.
    pub notes: Vec<Note>,
}

/// One of the limits, as the subject of a note or of progress.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    /// [`Limits::mean_square`], with its certificate.
    MeanSquare,
    /// [`Limits::mean`].
    Mean,
    /// [`Limits::fourth_moment`].
    FourthMoment,
    /// [`Limits::almost_sure`].
    AlmostSure,
    /// [`Limits::independent`].
    Independent,
}

impl fmt::Display for Stage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::MeanSquare => "mean-square limit",
            Self::Mean => "limit of the mean",
            Self::FourthMoment => "fourth-moment limit",
            Self::AlmostSure => "almost-sure limit",
            Self::Independent => "limit for independent data",
        })
    }
}

/// Why a limit is missing, or weaker than it might be.  A string is the cause, in words.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Note {
    /// The limit is simulated, as it could not be solved for.
    Estimated(Stage, String),
    /// The limit of the mean could not be solved for. Its interval reaches from the lower end of the
    /// mean-square limit to a step that was solved to be unstable.
    Enclosed(String),
    /// The limit has no answer.
    Missing(Stage, String),
    /// The mean-square limit is exact, but only a grid of steps says that it is the first crossing.
    NotProved(String),
    /// The closed class reads directions that only transient states update. The certificate is
    /// about runs that agree in those directions.
    FrozenDirections,
    /// Some features, states or traces are too rare for the simulation to see them diverge, so the
    /// estimate may be high. On a finite chain, the interval reaches down to a step that was solved
    /// to be stable, or else to one at which no update overshoots.
    SlowModes(Stage),
}

impl Note {
    /// The limit that the note is about.
    pub fn stage(&self) -> Stage {
        match *self {
            Self::Estimated(stage, _) | Self::Missing(stage, _) | Self::SlowModes(stage) => stage,
            Self::Enclosed(_) => Stage::Mean,
            Self::NotProved(_) | Self::FrozenDirections => Stage::MeanSquare,
        }
    }
}

impl fmt::Display for Note {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Estimated(stage, cause) => {
                write!(f, "The {stage} is estimated by simulation: {cause}.")
            }
            Self::Enclosed(cause) => write!(f, "The limit of the mean is only enclosed, between a safe step and one at which the mean \
                 diverges: {cause}."),
            Self::Missing(stage, cause) => write!(f, "The {stage} is not known: {cause}."),
            Self::SlowModes(stage) => write!(
                f,
                "The {stage} may be below its estimate: some updates are too rare to simulate well."
            ),
            Self::FrozenDirections => f.write_str(
                "The closed class reads directions that only transient states update, so the point \
                 that θ settles at depends on the path. The certificate bounds the distance between \
                 runs that agree in those directions, not the distance from θ*.",
            ),
            Self::NotProved(cause) => write!(f, "The mean-square limit has no proof: {cause}."),
        }
    }
}
