//! What a [`Finder`](crate::Finder) returns.

use std::fmt;

use surestep_moments::limits::WORK_PER_SECOND;

use crate::{Bracket, Method, Obstacle};

/// The limits of a problem. One that was not wanted, or has no value, is `None`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Limits {
    /// Why no step is stable for ever. If [the mean is at fault](Obstacle::is_in_the_mean) every
    /// limit is 0, and otherwise those of the mean square and the fourth moment are.
    pub obstacle: Option<Obstacle>,
    /// Where `E[θ_n]` stops converging.
    pub mean: Option<Bracket>,
    /// Where `E‖θ_n − θ*‖²` stops being bounded.
    pub mean_square: Option<Bracket>,
    /// Where `E‖θ_n − θ*‖⁴` does, and the error becomes heavy-tailed.
    pub fourth_moment: Option<Bracket>,
    /// Where a typical run diverges.
    pub almost_sure: Option<Bracket>,
    /// The mean-square limit that independent draws of the same coefficients would have.
    pub independent: Option<Bracket>,
    /// Why a limit is missing, or weaker than it might be.
    pub notes: Vec<Note>,
}

impl Limits {
    pub(crate) fn slot(&mut self, limit: Limit) -> &mut Option<Bracket> {
        match limit {
            Limit::MeanSquare => &mut self.mean_square,
            Limit::Mean => &mut self.mean,
            Limit::FourthMoment => &mut self.fourth_moment,
            Limit::AlmostSure => &mut self.almost_sure,
            Limit::Independent => &mut self.independent,
        }
    }

    pub(crate) fn map(self, change: impl Fn(Bracket) -> Bracket) -> Self {
        Self {
            mean: self.mean.map(&change),
            mean_square: self.mean_square.map(&change),
            fourth_moment: self.fourth_moment.map(&change),
            almost_sure: self.almost_sure.map(&change),
            independent: self.independent.map(&change),
            ..self
        }
    }

    /// Applies fourth moment ≤ mean square ≤ mean, and mean square ≤ single runs.
    pub(crate) fn ordered(mut self) -> Self {
        let pairs = [
            (Limit::MeanSquare, Limit::Mean),
            (Limit::MeanSquare, Limit::AlmostSure),
            (Limit::FourthMoment, Limit::MeanSquare),
        ];
        for (lesser, greater) in pairs {
            let (Some(low), Some(high)) = (*self.slot(lesser), *self.slot(greater)) else {
                continue;
            };
            // A limit that is proved or exact is left as it is.
            if low.method() == Method::Estimate {
                let cap = Bracket::estimated(high.value()).join(high.as_ceiling());
                let is_news = high.upper.is_some() && high.value() < low.value();
                *self.slot(lesser) = Some(low.join(if is_news { cap } else { high.as_ceiling() }));
            }
            if high.method() == Method::Estimate {
                *self.slot(greater) = Some(high.join(low.as_floor()));
            }
        }
        self
    }
}

/// One of the limits, as the subject of a note or of progress.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Limit {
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

impl fmt::Display for Limit {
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

/// Why a method gave no answer.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Cause {
    /// It would take at least this many seconds of one core.
    #[error("solving for it would take longer than its budget allows")]
    Time(f64),
    /// It would take this many bytes.
    #[error("solving for it would take {:.1} GB of memory", .0 / 1e9)]
    Memory(f64),
    /// The state is continuous.
    #[error("the data do not come from a finite chain")]
    NotFinite,
    /// The trace makes the chain too large, or infinite.
    #[error("the trace takes too many different values")]
    LongTrace,
    /// The algorithm is a rule that the method does not cover.
    #[error("the method does not cover this rule")]
    Rule,
    /// Only a source was given, or solves were turned off.
    #[error("no exact solve was tried")]
    NotTried,
    /// The error grows so much before it decays that a solve cannot tell whether it does.
    #[error("the error can grow 1e14 times before it decays, which rounding hides from a solve")]
    Rounding,
    /// A solver did not converge.
    #[error("the solver did not reach the accuracy that it needs")]
    Accuracy,
    /// No step that was tried is unstable.
    #[error("no unstable step was found")]
    NoInstability,
}

impl From<surestep_sa::Error> for Cause {
    fn from(error: surestep_sa::Error) -> Self {
        match error {
            surestep_sa::Error::NotFinite => Self::NotFinite,
            surestep_sa::Error::Unsupported(_) => Self::Rule,
            surestep_sa::Error::TooManyWindows { .. } => Self::LongTrace,
            surestep_sa::Error::TooLarge { size, .. } => Self::Memory(8.0 * (size as f64).powi(2)),
            _ => Self::Accuracy,
        }
    }
}

impl From<surestep_moments::Error> for Cause {
    fn from(error: surestep_moments::Error) -> Self {
        match error {
            surestep_moments::Error::TooCostly { work, .. } => Self::Time(work / WORK_PER_SECOND),
            surestep_moments::Error::NotProportional => Self::Rule,
            surestep_moments::Error::Rounding { .. } => Self::Rounding,
            surestep_moments::Error::Sa(error) => error.into(),
            _ => Self::Accuracy,
        }
    }
}

/// Why a limit is missing, or weaker than it might be.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Note {
    /// The limit could not be solved for, and is only bracketed.
    Unsolved(Limit, Cause),
    /// The limit has no value.
    Missing(Limit, Cause),
    /// The mean-square limit is exact, but only a grid of steps says that it is the first crossing.
    NotProved(Cause),
    /// The closed class reads directions that only transient states update. The certificate is
    /// about runs that agree in those directions.
    FrozenDirections,
}

impl Note {
    /// The limit that the note is about.
    pub fn limit(&self) -> Limit {
        match *self {
            Self::Unsolved(limit, _) | Self::Missing(limit, _) => limit,
            Self::NotProved(_) | Self::FrozenDirections => Limit::MeanSquare,
        }
    }
}

impl fmt::Display for Note {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unsolved(limit, cause) => write!(f, "The {limit} is not exact: {cause}."),
            Self::Missing(limit, cause) => write!(f, "The {limit} is not known: {cause}."),
            Self::NotProved(cause) => write!(f, "The mean-square limit has no proof: {cause}."),
            Self::FrozenDirections => f.write_str(
                "The closed class reads directions that only transient states update, so the point \
                 that θ settles at depends on the path. The certificate bounds the distance between \
                 runs that agree in those directions, not the distance from θ*.",
            ),
        }
    }
}

/// Why there are no limits at all.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The caller asked to stop.
    #[error("the search for the limits was cancelled")]
    Cancelled,
    /// The budget is not positive, or the eigenvalues of `A` cannot be computed.
    #[error(transparent)]
    Moments(#[from] surestep_moments::Error),
}
