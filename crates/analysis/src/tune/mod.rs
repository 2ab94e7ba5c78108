//! The best step or schedule for a number of steps, and the fewest steps for an error.
//!
//! ```
//! use surestep_linalg::{Matrix, from_rows};
//! use surestep_markov::FiniteChain;
//! use surestep_analysis::tune::{Goal, Iterate, Loss, Options, StepLimits, Tuner};
//! use surestep_sa::Lsa;
//! use surestep_sa::source::{DenseChain, StartedChain};
//!
//! // θ += α·(±1 − θ) estimates a mean. No schedule does much better than 1/n, with the error 1/n.
//! let coin = FiniteChain::from_matrix(from_rows(&[vec![0.5; 2], vec![0.5; 2]])?.as_ref())?;
//! let (matrices, vectors) = (vec![Matrix::identity(1, 1); 2], vec![vec![1.0], vec![-1.0]]);
//! let source = DenseChain::new(StartedChain::new(coin, None)?, matrices, vectors)?;
//! let lsa = Lsa::finite(source, Some(vec![10.0]))?;
//! let model = lsa.edge_model(100)?;
//!
//! let limits = StepLimits { mean_square: 2.0, fourth_moment: Some(2.0) };
//! let tuner = Tuner::new(&lsa, Some(&model), limits, Options::default())?;
//! let goal = Goal { steps: 1000, loss: Loss::Parameter, iterate: Iterate::Last };
//! assert!(tuner.best_constant(&goal)?.error.value() > 3e-3);
//! assert!((tuner.best_polynomial(&goal)?.error.value() - 1e-3).abs() < 1e-5);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod exact;
mod minimise;
mod simulated;
mod space;
mod surrogate;
mod target;

use surestep_sa::{EdgeModel, Estimate, Lsa, QuadraticLoss, Schedule};

use self::exact::ExactSearch;
use self::minimise::Line;
use self::simulated::SimulatedSearch;
use self::space::{Position, Space};
use self::surrogate::Surrogate;
use surestep_moments::Error;
use surestep_moments::check_positive;
use surestep_moments::predict::{Predictor, Progress, WORK_PER_SECOND};

/// Which error is to be small.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Loss {
    /// `E‖θ − θ*‖²`.
    Parameter,
    /// The error of what is predicted: TD's values, or a filter's output.
    Prediction,
}

impl Loss {
    /// The problem's own loss, if that is the one meant.
    fn of(self, own: Option<&QuadraticLoss>) -> Result<Option<&QuadraticLoss>, Error> {
        match self {
            Loss::Parameter => Ok(None),
            Loss::Prediction => own.map(Some).ok_or(Error::NoPredictionLoss),
        }
    }
}

/// Which estimate of `θ*` is used.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Iterate {
    /// `θ_n`.
    Last,
    /// The Polyak–Ruppert average of `θ_1 … θ_n`.
    Averaged,
}

/// What to tune for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Goal {
    /// The number of steps, at least 1.
    pub steps: u64,
    /// The error to make small.
    pub loss: Loss,
    /// The estimate whose error it is.
    pub iterate: Iterate,
}

/// The critical steps of the problem.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct StepLimits {
    /// The mean-square limit, or the lower end of its estimate. Every step under it has to be
    /// stable. No recommended step reaches it.
    pub mean_square: f64,
    /// The fourth-moment limit, where it is known.
    pub fourth_moment: Option<f64>,
}

/// How much a search may cost.
#[derive(Clone)]
pub struct Options<'a> {
    /// The work of one search, in the units of [`WORK_PER_SECOND`]. The default is about 20 seconds.
    /// A search is exact where that fits, and simulated otherwise.
    pub budget: f64,
    /// The seed of a simulated search.
    pub seed: u64,
    /// Hears of the progress of each search.
    pub progress: Option<&'a Progress<'a>>,
}

impl Default for Options<'_> {
    fn default() -> Self {
        Self {
            budget: 20.0 * WORK_PER_SECOND,
            seed: 0,
            progress: None,
        }
    }
}

/// The error of a tuned schedule, and how it is known.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum TunedError {
    /// From the recursion of the moments.
    Exact(f64),
    /// From paths that had no part in the choice of the schedule.
    Simulated(Estimate),
}

impl TunedError {
    /// The error, or its point estimate.
    pub fn value(&self) -> f64 {
        match self {
            TunedError::Exact(value) => *value,
            TunedError::Simulated(estimate) => estimate.value,
        }
    }
}

/// The best schedule found.
#[derive(Clone, Debug, PartialEq)]
pub struct Tuned {
    /// The schedule.
    pub schedule: Schedule,
    /// Its error.
    pub error: TunedError,
    /// Whether its first step is past the fourth-moment limit. A few runs are then far worse than
    /// the rest, and the interval of a simulated error is too narrow.
    pub heavy_tails: bool,
    /// Whether its first step is the largest that the search allows: 99% of the mean-square limit,
    /// or 90% when simulating.
    pub at_limit: bool,
    /// The constant steps tried, increasing, with their errors to the accuracy of the search. It is
    /// empty for a polynomial schedule.
    pub tried: Vec<(f64, f64)>,
}

#[derive(Clone, Copy)]
enum Family {
    Constant,
    Polynomial,
}

/// The outcome of either kind of search. The line holds the constant steps tried.
struct Found {
    space: Space,
    position: Position,
    error: TunedError,
    line: Line,
}

/// Tunes the steps of one problem.
pub struct Tuner<'a> {
    lsa: &'a Lsa,
    predictor: Option<Predictor<'a>>,
    limits: StepLimits,
    options: Options<'a>,
}

impl<'a> Tuner<'a> {
    /// Takes the problem and, where it has one, its [model](Lsa::edge_model) for exact analysis.
    ///
    /// # Errors
    /// The mean-square limit is not positive, so that no step is safe.
    pub fn new(
        lsa: &'a Lsa,
        model: Option<&'a EdgeModel>,
        limits: StepLimits,
        options: Options<'a>,
    ) -> Result<Self, Error> {
        check_positive("the mean-square limit", limits.mean_square)?;
        let predictor = model.and_then(|model| Predictor::new(model).ok());
        Ok(Self {
            lsa,
            predictor,
            limits,
            options,
        })
    }

    /// The best constant step.
    ///
    /// # Errors
    /// The goal has no steps, or asks for a prediction loss that the problem lacks.
    /// [`Error::TooCostly`] if even a simulation is past the budget.
    pub fn best_constant(&self, goal: &Goal) -> Result<Tuned, Error> {
        self.search((*goal, Family::Constant), self.options.budget, &|done| {
            self.report(done)
        })
    }

    /// The best schedule `scale/(n + offset)^power`, with a power between 0.1 and 1. Where a
    /// constant step is best, the offset is far above the number of steps.
    ///
    /// # Errors
    /// As [`best_constant`](Self::best_constant).
    pub fn best_polynomial(&self, goal: &Goal) -> Result<Tuned, Error> {
        self.search((*goal, Family::Polynomial), self.options.budget, &|done| {
            self.report(done)
        })
    }

    fn report(&self, done: f64) {
        self.options.progress.inspect(|progress| progress(done));
    }

    fn search(
        &self,
        (goal, family): (Goal, Family),
        budget: f64,
        progress: &Progress<'_>,
    ) -> Result<Tuned, Error> {
        check_positive("the number of steps", goal.steps as f64)?;
        goal.loss.of(self.lsa.prediction_loss())?;
        let limit = self.limits.mean_square;
        let exact = match &self.predictor {
            Some(predictor) => {
                ExactSearch::new(predictor, (goal, family), limit, budget, progress)?
            }
            None => None,
        };
        let Found {
            space,
            position,
            error,
            line,
        } = match exact.map(|search| search.run(family)) {
            None | Some(Err(Error::TooCostly { .. } | Error::Chain(_))) => SimulatedSearch::new(
                self.lsa,
                (goal, family),
                limit,
                (budget, self.options.seed),
                progress,
            )?
            .run(family)?,
            Some(found) => found?,
        };
        progress(1.0);
        let tried =
            |&(first, value): &(f64, f64)| (space.first_step(Space::constant(first)), value.exp());
        Ok(Tuned {
            schedule: space.schedule(position)?,
            error,
            heavy_tails: self
                .limits
                .fourth_moment
                .is_some_and(|limit| space.first_step(position) > limit),
            at_limit: position[0] > space.highest[0] - 0.05,
            tried: line.points().iter().map(tried).collect(),
        })
    }
}

/// The best constant step under `limit`, by the theory of small steps, in milliseconds.
///
/// It can be off by a factor of two where the best step is large, but it follows changes in the
/// problem well. For a bootstrap, scale the tuned step by its ratio between a resample and the original.
///
/// # Errors
/// As [`Tuner::new`] and [`Tuner::best_constant`].
pub fn rough_step(model: &EdgeModel, goal: &Goal, limit: f64) -> Result<f64, Error> {
    check_positive("the number of steps", goal.steps as f64)?;
    let space = Space::new(
        check_positive("the mean-square limit", limit)?,
        exact::SHARE_OF_LIMIT,
        goal.steps,
    );
    Ok(space.first_step(Space::constant(
        Surrogate::new(model, *goal, space)?.best_constant(),
    )))
}

/// Searches compare logarithms, which have to be finite.
fn ln_error(error: f64) -> f64 {
    if error.is_nan() {
        f64::MAX.ln()
    } else {
        error.clamp(f64::MIN_POSITIVE, f64::MAX).ln()
    }
}
