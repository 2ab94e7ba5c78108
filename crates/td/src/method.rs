use surestep_sa::check::check_size;
use surestep_sa::{Learner, Lsa, MAX_TRACE_LENGTH, Schedule, TraceRule};

use crate::error::{Error, check, check_share};
use crate::note::Note;
use crate::state_weights::StateWeights;

/// The algorithm (40): its discount, its trace and its start `θ_0`.
///
/// The `on_…` methods apply it to data, and give a [`TdProblem`].
#[derive(Clone, Debug, PartialEq)]
pub struct Td {
    discount: f64,
    trace: TraceRule,
    theta0: Option<Vec<f64>>,
    pub(crate) state_weights: StateWeights,
}

impl Td {
    /// TD(0) from `θ_0 = 0`. A discount of 1 is allowed where episodes end.
    pub fn new(discount: f64) -> Result<Self, Error> {
        check_share("discount", discount)?;
        Ok(Self {
            discount,
            trace: TraceRule::NONE,
            theta0: None,
            state_weights: StateWeights::Visits,
        })
    }

    /// TD(λ), with the trace (41) cut to `length` terms (`τ`), or else the full trace.
    pub fn with_trace(self, lambda: f64, length: Option<usize>) -> Result<Self, Error> {
        check_share("lambda", lambda)?;
        if let Some(length) = length {
            let valid = (1..=MAX_TRACE_LENGTH).contains(&length);
            check("trace_length", length as f64, "between 1 and 10000", valid)?;
        }
        Ok(Self {
            trace: TraceRule::new(lambda * self.discount, length)?,
            ..self
        })
    }

    /// Starts from `theta0`, or else from zeros.
    pub fn with_theta0(self, theta0: Option<Vec<f64>>) -> Self {
        Self { theta0, ..self }
    }

    /// Weighs the states in the value error of a finite process, or of a log of states.
    pub fn with_state_weights(self, state_weights: StateWeights) -> Self {
        Self {
            state_weights,
            ..self
        }
    }

    /// `γ`.
    pub fn discount(&self) -> f64 {
        self.discount
    }

    /// The eligibility trace.
    pub fn trace(&self) -> TraceRule {
        self.trace
    }

    /// Runs this algorithm one step at a time on a user's own stream of `dimension` features.
    pub fn learner(&self, dimension: usize, schedule: Schedule) -> Result<Learner, Error> {
        Ok(Learner::new(self.theta0(dimension)?, schedule)?.with_trace(self.trace))
    }

    /// `θ_0`, for features of this `dimension`.
    pub fn theta0(&self, dimension: usize) -> Result<Vec<f64>, Error> {
        let theta0 = self.theta0.clone().unwrap_or_else(|| vec![0.0; dimension]);
        check_size("the length of theta0", theta0.len(), dimension)?;
        Ok(theta0)
    }

    /// Without a discount, the values are finite only if episodes end.
    pub(crate) fn check_ending(
        &self,
        episodes_end: bool,
        state: Option<usize>,
    ) -> Result<(), Error> {
        if self.discount < 1.0 || episodes_end {
            Ok(())
        } else {
            Err(Error::EndlessEpisodes { state })
        }
    }
}

/// What the values `ψ(x)ᵀθ` are compared with in a value error.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorTarget {
    /// The true values of the process, or of the one fitted to a log of states.
    TrueValues,
    /// The discounted returns in a log. The error then includes their noise.
    Returns,
    /// The values of `θ*`. The error then leaves out that of the approximation.
    FixedPoint,
}

/// TD on some data, as a linear stochastic approximation.
#[derive(Clone, Debug)]
pub struct TdProblem {
    /// The recursion, with `A`, `b` and `θ*`. Wherever there is a `θ*`, its prediction loss is the
    /// value error `Σ π(x)·(ψ(x)ᵀθ − v(x))²`.
    pub lsa: Lsa,
    /// What its user should be told.
    pub notes: Vec<Note>,
    /// The target policy's values `v` by state, for a finite process that has them. NaN marks a
    /// state that plays no part.
    pub values: Option<Vec<f64>>,
}

impl TdProblem {
    pub(crate) fn new(lsa: Lsa, mut notes: Vec<Note>, values: Option<Vec<f64>>) -> Self {
        notes.extend(Note::of_span(lsa.span()));
        Self { lsa, notes, values }
    }

    /// What the value error is measured against, if there is one.
    pub fn error_target(&self) -> Option<ErrorTarget> {
        self.lsa.prediction_loss()?;
        let stated = self.notes.iter().find_map(|note| match note {
            Note::ErrorAgainstReturns => Some(ErrorTarget::Returns),
            Note::ErrorAgainstFit => Some(ErrorTarget::FixedPoint),
            _ => None,
        });
        Some(stated.unwrap_or(ErrorTarget::TrueValues))
    }
}
