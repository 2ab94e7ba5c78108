//! The entry point.

use std::sync::{Arc, OnceLock};

use surestep_linalg::{Lu, Matrix, is_positive_stable, least_real_part, product, symmetric_part};
use surestep_moments::Error;
use surestep_moments::limits::is_mean_square_stable;
use surestep_moments::operator::{Direction, Network};
use surestep_sa::check::{check_positive, check_range};
use surestep_sa::{EdgeModel, Schedule};

use crate::noise::LongRunNoise;
use crate::options::{MAX_STEPS, Options, Precision, Workload};
use crate::parts::{Moments, Parts};

use crate::point::{LossSplit, Point};
use crate::prices::Prices;
use crate::recursion::Recursion;
use crate::resolvent::Resolvent;
use crate::strategy::Strategy;
use crate::stretch::Stretch;
use crate::survey::Survey;
use crate::trajectory::Trajectory;

/// The errors of one schedule.
#[derive(Clone, Debug, PartialEq)]
pub struct Prediction {
    /// The errors at the horizon.
    pub last: Point,
    /// The errors at the checkpoints and at the horizon, in order.
    pub curve: Vec<Point>,
    /// The work that they took, in the units of [`Workload`].
    pub work: f64,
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

/// Predicts the errors of any schedule on one model. Threads can share it.
#[derive(Debug)]
pub struct Predictor<'m> {
    survey: Survey<'m>,
    /// The forward updates of the error with a constant 1 after it. They are built on first use, so
    /// that a job past the budget is refused without them.
    network: OnceLock<Arc<Network>>,
}

impl<'m> Predictor<'m> {
    /// Arranges the edges of `model`, in time and memory proportional to its own size.
    ///
    /// # Errors
    /// [`Error::TooCostly`] if a few sets of moments are already past [`MAX_BYTES`](crate::MAX_BYTES).
    pub fn new(model: &'m EdgeModel) -> Result<Self, Error> {
        let states = model.chain().kernel().states();
        let work = states as f64 * ((model.dimension() + 1) as f64).powi(2);
        let bytes = 32.0 * work;
        Workload { work, bytes }.check(f64::INFINITY)?;
        Ok(Self {
            survey: Survey::new(model),
            network: OnceLock::new(),
        })
    }

    /// The model.
    pub fn model(&self) -> &'m EdgeModel {
        self.survey.model
    }

    fn recursion(&self, parts: Parts) -> Result<Recursion<'m>, Error> {
        let model = self.model();
        let network = match self.network.get() {
            Some(network) => network,
            None => {
                let updates = model.coefficients().homogeneous()?.into();
                let network = Network::new(model.chain().kernel(), updates, Direction::Forward);
                self.network.get_or_init(|| network.into())
            }
        };
        Ok(Recursion::new(model, network.clone(), parts))
    }

    /// What [`errors`](Self::errors) would cost. Past the options' budget it is only a lower bound.
    ///
    /// Asking costs a small share of the answer, and nothing where that is far past the budget.
    pub fn workload(&self, schedule: &Schedule, steps: u64, options: &Options<'_>) -> Workload {
        let mut whole = Workload::default();
        for stretch in Stretch::all(&self.survey, schedule, steps, options) {
            let own = Strategy::new(&self.survey, &stretch).workload;
            whole.work += own.work;
            whole.bytes = whole.bytes.max(own.bytes);
        }
        whole
    }

    /// The errors after `steps` steps, and at the checkpoints on the way. The schedule need not be
    /// stable.
    ///
    /// # Errors
    /// The horizon is past [`MAX_STEPS`], [`Error::Cancelled`], or [`Error::TooCostly`]. That comes at
    /// once if the [`workload`](Self::workload) does not fit the budget, and later if the work reaches
    /// three times the budget.
    pub fn errors(
        &self,
        schedule: &Schedule,
        steps: u64,
        options: &Options<'_>,
    ) -> Result<Prediction, Error> {
        let name = "the number of steps";
        check_range(name, steps as f64, "at most 10^12", steps <= MAX_STEPS)?;
        let workload = self.workload(schedule, steps, options);
        workload.check(options.budget)?;
        let mut curve = Vec::new();
        let mut work = 0.0;
        let mut earlier: Option<(Recursion<'_>, Moments)> = None;
        for stretch in Stretch::all(&self.survey, schedule, steps, options) {
            let recursion = self.recursion(stretch.parts)?;
            let moments = match earlier {
                Some((earlier, moments)) => recursion.resume(&earlier, &moments),
                None => recursion.start(),
            };
            let mut trajectory = Trajectory::new(&recursion, &stretch, moments, workload);
            trajectory.work = work;
            Strategy::new(&self.survey, &stretch).follow(&mut trajectory)?;
            let wanted = |point: &Point| {
                point.steps == steps
                    || point.steps != options.average_from
                    || options.checkpoints.contains(&point.steps)
            };
            curve.extend(trajectory.points().filter(wanted));
            work = trajectory.spent();
            let moments = trajectory.moments;
            earlier = Some((recursion, moments));
        }
        options.progress.inspect(|progress| progress(1.0));
        Ok(Prediction {
            last: curve[curve.len() - 1].clone(),
            curve,
            work,
        })
    }

    /// The errors at which this constant step settles, or `None` if its mean square diverges.
    ///
    /// # Errors
    /// The step is not positive, the model is too large, or a solve does not converge, as at the
    /// critical step itself. Also [`Error::PathDependent`].
    pub fn stationary(&self, step: f64) -> Result<Option<Stationary>, Error> {
        check_positive("the step", step)?;
        let model = self.model();
        if model.reads_frozen_directions() {
            return Err(Error::PathDependent);
        }
        // These options leave out the sums over time, which never settle, and the transient, which is 0.
        let options = Options {
            precision: Precision::Search,
            mean_loss: false,
            ..Options::default()
        };
        let parts = Parts::new(model, &options, false);
        let prices = Prices::of(model, self.survey.feedback_nodes, parts, Precision::Full);
        let work = 2.0 * prices.solve + prices.stability;
        let bytes = 3.0 * prices.moments_bytes + prices.solver_bytes;
        Workload { work, bytes }.check(f64::INFINITY)?;
        if !is_mean_square_stable(model, step)? {
            return Ok(None);
        }
        let recursion = self.recursion(parts)?;
        let moments = Resolvent::new(&recursion, f64::INFINITY).stationary(step)?;
        let point = Point::new(&recursion, &recursion.total(&moments, |_| true), 0, None);
        Ok(Some(Stationary {
            mse: point.mse,
            bias: point.mean_error,
            loss: point.loss,
        }))
    }

    /// `A⁻¹ΣA⁻ᵀ` in the user's coordinates, with `Σ` the long-run covariance of the noise: the
    /// limit of `n` times the covariance of the average, as the step goes to zero.
    ///
    /// # Errors
    /// `−A` is not Hurwitz, so that the average does not converge. Also [`Error::NotProportional`].
    pub fn asymptotic_covariance(&self) -> Result<Matrix, Error> {
        let mean = self.model().mean();
        let span = self.model().span();
        if !is_positive_stable(mean)? {
            return Err(surestep_linalg::Error::NotPositiveStable(least_real_part(mean)?).into());
        }
        let noise = LongRunNoise::new(self.model())?;
        let mut basis = Matrix::zeros(span.ambient(), mean.nrows());
        (0..span.recurrent()).for_each(|j| span.vector(j).add_to(1.0, basis.col_as_slice_mut(j)));
        let gain = product(basis.as_ref(), Lu::new(mean)?.inverse().as_ref());
        let half = product(gain.as_ref(), noise.covariance.as_ref());
        let whole = product(half.as_ref(), gain.transpose());
        Ok(symmetric_part(whole.as_ref()))
    }
}
