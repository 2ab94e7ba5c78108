//! The exact error of a schedule on a finite chain.
//!
//! ```
//! use surestep_linalg::{Matrix, from_rows};
//! use surestep_markov::FiniteChain;
//! use surestep_moments::predict::{Options, Predictor};
//! use surestep_sa::source::{DenseChain, StartedChain};
//! use surestep_sa::{Lsa, Schedule};
//!
//! // θ += α·(±1 − θ), with independent signs, settles at the variance α/(2 − α).
//! let coin = FiniteChain::from_matrix(from_rows(&[vec![0.5; 2], vec![0.5; 2]])?.as_ref())?;
//! let (matrices, vectors) = (vec![Matrix::identity(1, 1); 2], vec![vec![1.0], vec![-1.0]]);
//! let source = DenseChain::new(StartedChain::new(coin, None)?, matrices, vectors)?;
//! let model = Lsa::finite(source, None)?.edge_model(100)?;
//!
//! let schedule = Schedule::constant(0.4)?;
//! let prediction = Predictor::new(&model)?.errors(&schedule, 1_000_000_000, &Options::default())?;
//! assert!((prediction.last.mse - 0.25).abs() < 1e-6);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! The moments of the error and of its running sum, state by state, obey a linear recursion. A short
//! horizon takes it a step at a time. A long one leaps: by a rational Krylov method at a constant
//! step, and by an implicit multistep formula under a polynomial schedule. Both check their own
//! error and fall back on single steps. Results have a relative error of at most about `1e-6`, and
//! rounding adds `n·1e-16`.
//!
//! Directions that only transient states update are left out of every error. Where the closed class
//! reads them, what they do to the other directions is counted.

mod gauge;
mod history;
mod kernel;
mod krylov;
mod layout;
mod multistep;
mod noise;
mod plan;
mod point;
mod recursion;
mod resolvent;
mod rhythm;
mod run;
mod turning;

use std::sync::OnceLock;

use surestep_linalg::{
    Complex, Lu, Matrix, eigenvalues, is_positive_stable, least_real_part, product, symmetric_part,
};
use surestep_sa::{EdgeModel, Schedule};

pub use self::noise::LongRunNoise;
use self::plan::Tolerances;
pub use self::point::{LossSplit, Point};
use self::recursion::Recursion;
use self::resolvent::Resolvent;
use self::rhythm::Rhythm;
use self::run::Request;
use self::run::Run;
use crate::Error;
use crate::error::check_positive;
pub use crate::limits::WORK_PER_SECOND;
use crate::limits::is_mean_square_stable;

/// The longest horizon. Rounding grows with it, to about `1e-4` here.
pub const MAX_STEPS: u64 = 1_000_000_000_000;

/// The most memory that a prediction may plan to use.
pub const MAX_BYTES: f64 = 1.5e9;

/// Hears the share of a job that is done, from 0 to 1.
pub type Progress<'a> = dyn Fn(f64) + Sync + 'a;

/// The cost of a job. It is counted from sizes, so it is the same on every machine.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Effort {
    /// The work, in vectorised multiply-adds.
    pub work: f64,
    /// The most memory held at once.
    pub bytes: f64,
}

impl Effort {
    /// The time on one core, to a factor of about 3.
    pub fn seconds(&self) -> f64 {
        self.work / WORK_PER_SECOND
    }

    /// Whether the job takes at most this work, and [`MAX_BYTES`].
    pub fn fits(&self, budget: f64) -> bool {
        self.work <= budget && self.bytes <= MAX_BYTES
    }

    fn check(self, budget: f64) -> Result<(), Error> {
        let Self { work, bytes } = self;
        self.fits(budget)
            .then_some(())
            .ok_or(Error::TooCostly { work, bytes })
    }
}

/// How closely errors are solved for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Precision {
    /// Closely enough to compare schedules, and with no split of the loss.
    Search,
    /// To about six digits.
    Full,
}

impl Precision {
    fn tolerances(self) -> Tolerances {
        match self {
            Self::Search => Tolerances::SEARCH,
            Self::Full => Tolerances::FULL,
        }
    }
}

/// What to predict beside the last error, and at what cost.
#[derive(Clone)]
pub struct Options<'a> {
    /// The numbers of steps at which the curve has a point. Any past the horizon are dropped.
    pub checkpoints: Vec<u64>,
    /// The most work to start on. The default is about a minute.
    pub budget: f64,
    /// How closely to solve.
    pub precision: Precision,
    /// Whether the errors of the averaged iterate are wanted too.
    pub average: bool,
    /// Whether every step up to 1% above the schedule's is known to be mean-square stable.
    pub known_stable: bool,
    /// Hears of the progress.
    pub progress: Option<&'a Progress<'a>>,
}

impl Default for Options<'_> {
    fn default() -> Self {
        Self {
            checkpoints: Vec::new(),
            budget: 60.0 * WORK_PER_SECOND,
            precision: Precision::Full,
            average: true,
            known_stable: false,
            progress: None,
        }
    }
}

/// The errors of one schedule.
#[derive(Clone, Debug, PartialEq)]
pub struct Prediction {
    /// The errors at the horizon.
    pub last: Point,
    /// The errors at the checkpoints and at the horizon, in order.
    pub curve: Vec<Point>,
}

/// The errors at which a constant step settles. On a periodic chain they are the mean over a period.
#[derive(Clone, Debug, PartialEq)]
pub struct Stationary {
    /// `E‖θ_∞ − θ*‖²`.
    pub mse: f64,
    /// `E[θ_∞] − θ*`, in the user's coordinates. It is of order `α`, and survives averaging.
    pub bias: Vec<f64>,
    /// The prediction loss, where the problem has one. It has no transient.
    pub loss: Option<LossSplit>,
}

/// Predicts the errors of any schedule on one model.
#[derive(Debug)]
pub struct Predictor<'m> {
    model: &'m EdgeModel,
    recursion: Recursion<'m>,
    /// The eigenvalues of `A`.
    rates: Vec<Complex>,
    rhythm: OnceLock<Rhythm>,
}

impl<'m> Predictor<'m> {
    /// Arranges the edges of `model`, in time and memory proportional to its own size.
    ///
    /// # Errors
    /// [`Error::TooCostly`] if a few sets of moments are already past [`MAX_BYTES`].
    pub fn new(model: &'m EdgeModel) -> Result<Self, Error> {
        let numbers = model.chain().kernel().states() as f64
            * Recursion::layout_of(model, false).block() as f64;
        Effort {
            work: numbers,
            bytes: 32.0 * numbers,
        }
        .check(f64::INFINITY)?;
        Ok(Self {
            model,
            recursion: Recursion::new(model),
            rates: eigenvalues(model.mean())?,
            rhythm: OnceLock::new(),
        })
    }

    /// What [`errors`](Self::errors) would cost with these options.
    pub fn effort(&self, schedule: &Schedule, steps: u64, options: &Options<'_>) -> Effort {
        let layout = Recursion::layout_of(self.model, options.average);
        self.plan(
            schedule,
            &times(steps, &options.checkpoints),
            layout,
            options.precision.tolerances(),
        )
        .effort
    }

    /// The errors after `steps` steps, and at the checkpoints on the way. The schedule need not be
    /// stable.
    ///
    /// # Errors
    /// The horizon is past [`MAX_STEPS`], or [`Error::TooCostly`]. That comes at once if the
    /// [`effort`](Self::effort) does not fit the budget, and later if the work proves far larger.
    pub fn errors(
        &self,
        schedule: &Schedule,
        steps: u64,
        options: &Options<'_>,
    ) -> Result<Prediction, Error> {
        let (curve, _) = self.run(Request {
            schedule,
            times: &times(steps, &options.checkpoints),
            averaged: options.average,
            split: self.model.prediction_loss().is_some() && options.precision == Precision::Full,
            stable: options.known_stable,
            precision: options.precision.tolerances(),
            budget: options.budget,
            progress: options.progress,
        })?;
        options.progress.inspect(|progress| progress(1.0));
        Ok(Prediction {
            last: curve[curve.len() - 1].clone(),
            curve,
        })
    }

    /// The errors at which this constant step settles, or `None` if its mean square diverges.
    ///
    /// # Errors
    /// The step is not positive, the model is too large, or a solve does not converge, as at the
    /// critical step itself. Also [`Error::PathDependent`].
    pub fn stationary(&self, step: f64) -> Result<Option<Stationary>, Error> {
        check_positive("the step", step)?;
        if self.recursion.thawed.is_some() {
            return Err(Error::PathDependent);
        }
        let layout = Recursion::layout_of(self.model, false);
        plan::Prices::of(self.model, layout, Tolerances::FULL)
            .of_one_solve()
            .check(f64::INFINITY)?;
        if !is_mean_square_stable(self.model, step)? {
            return Ok(None);
        }
        let mut stepper = self.recursion.stepper(layout);
        let mut resolvent = Resolvent::new(&stepper, step)?;
        let total = layout.total(&resolvent.stationary(&mut stepper, step)?, |_| true);
        let Point {
            mse,
            mean_error: bias,
            loss,
            ..
        } = self.recursion.point(layout, &total, 0);
        Ok(Some(Stationary { mse, bias, loss }))
    }

    /// `A⁻¹ΣA⁻ᵀ` in the user's coordinates, with `Σ` the long-run covariance of the noise: the
    /// limit of `n` times the covariance of the average, as the step goes to zero.
    ///
    /// # Errors
    /// `−A` is not Hurwitz, so that the average does not converge.
    pub fn asymptotic_covariance(&self) -> Result<Matrix, Error> {
        let (mean, span) = (self.model.mean(), self.model.span());
        if !is_positive_stable(mean)? {
            return Err(surestep_linalg::Error::NotPositiveStable(least_real_part(mean)?).into());
        }
        let mut basis = Matrix::zeros(span.ambient(), span.recurrent());
        (0..span.recurrent()).for_each(|j| span.vector(j).add_to(1.0, basis.col_as_slice_mut(j)));
        let gain = product(basis.as_ref(), Lu::new(mean)?.inverse().as_ref());
        let half = product(
            gain.as_ref(),
            LongRunNoise::new(self.model)?.covariance.as_ref(),
        );
        Ok(symmetric_part(
            product(half.as_ref(), gain.transpose()).as_ref(),
        ))
    }

    /// One point for each of the request's times, and the work that they took.
    fn run(&self, request: Request<'_>) -> Result<(Vec<Point>, f64), Error> {
        if let Some(&steps) = request.times.last().filter(|&&steps| steps > MAX_STEPS) {
            let (name, expected) = ("the number of steps", "at most 10^12");
            return Err(Error::OutOfRange {
                name,
                expected,
                value: steps as f64,
            });
        }
        let layout = Recursion::layout_of(self.model, request.averaged);
        let plan = self.plan(request.schedule, request.times, layout, request.precision);
        plan.effort.check(request.budget)?;
        Run::new(self, request, layout, plan).finish()
    }

    fn rhythm(&self) -> &Rhythm {
        self.rhythm.get_or_init(|| Rhythm::new(self.model.chain()))
    }
}

/// The checkpoints before the horizon and then the horizon, increasing.
fn times(steps: u64, checkpoints: &[u64]) -> Vec<u64> {
    let mut times: Vec<u64> = checkpoints
        .iter()
        .copied()
        .filter(|&time| time < steps)
        .chain([steps])
        .collect();
    times.sort_unstable();
    times.dedup();
    times
}
