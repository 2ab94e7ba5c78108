//! A simulation whose sizes have been checked.

use std::num::NonZeroU64;
use std::ops::Range;

use surestep_kernels::{Job, Smoothing};
use surestep_linalg::dot;
use surestep_sa::check::{
    check_count, check_finite, check_limit, check_range, check_size, checked_start,
};
use surestep_sa::{Error, Source, Span};

use crate::episodes::episode_length;
use crate::samples::{Header, Quantity};
use crate::simulation::{Loss, Simulation};

/// The most numbers that one run may record: replicas × schedules × (checkpoints + 1), and twice
/// that with a prediction loss. They fill 1 GiB.
pub const MAX_RECORDED_VALUES: usize = 1 << 27;

/// The most steps of a run. Every step's index is then exact as an `f64`.
pub const MAX_STEPS: u64 = 1 << 53;

/// A replica has diverged once `‖θ − θ*‖` is a million times the largest of 1, `‖θ_0‖` and `‖θ*‖`.
const DIVERGENCE_FACTOR: f64 = 1e12;

/// A simulation whose sizes have been checked, as a [`Backend`](crate::Backend) is given it.
pub struct Checked<'a> {
    pub(crate) plan: &'a Simulation<'a>,
    pub(crate) job: Job<'a>,
    pub(crate) header: Header,
}

impl<'a> Checked<'a> {
    pub(crate) fn new(plan: &'a Simulation<'a>) -> Result<Self, Error> {
        let schedules = plan.schedules.len();
        let replicas = plan.replicas.len();
        check_count("the number of schedules", schedules)?;
        check_count("the number of replicas", replicas)?;
        let valid = (1..=MAX_STEPS).contains(&plan.steps);
        check_range(
            "the number of steps",
            plan.steps as f64,
            "between 1 and 2^53",
            valid,
        )?;
        let valid = plan.average_from < plan.steps;
        check_range(
            "the start of the average",
            plan.average_from as f64,
            "before the last step",
            valid,
        )?;
        let is_endless = plan.in_episodes && episode_length(plan.source).is_none();
        check_range(
            "the share of steps that end an episode",
            0.0,
            "positive",
            !is_endless,
        )?;

        let dimension = plan.source.dimension();
        let start = checked_start(plan.start.map(Vec::from), dimension)?;
        let origin = match (plan.origin, plan.lsa) {
            (None, Some(lsa)) => lsa.theta_star()?.to_vec(),
            (given, _) => given.map_or_else(|| vec![0.0; dimension], Vec::from),
        };
        check_size("the length of the origin", origin.len(), dimension)?;
        check_finite("an entry of the origin", &origin)?;
        match (plan.loss, plan.source) {
            (Some(Loss::Quadratic(loss)), _) => {
                check_size("the dimension of the loss", loss.slope().len(), dimension)?;
            }
            (Some(_), source) if plan.in_episodes || matches!(source, Source::Dense(_)) => {
                return Err(Error::NoOutput);
            }
            _ => {}
        }

        let scale = dot(&start, &start).max(dot(&origin, &origin)).max(1.0);
        let header = Header {
            seed: plan.seed,
            schedules,
            checkpoints: plan.checkpoints.clone(),
            prediction_loss: plan.loss.is_some(),
            divergence_threshold: (DIVERGENCE_FACTOR * scale).min(f64::MAX),
            without_loss_curve: plan.loss.is_some() && !plan.loss_curve,
            peaks: plan.peaks,
            average_from: NonZeroU64::new(plan.average_from),
        };
        let values = header.values_of(replicas);
        check_limit(
            "the number of values to record",
            values,
            MAX_RECORDED_VALUES,
        )?;
        Ok(Self {
            plan,
            job: Job {
                plan: plan.plan(),
                start,
                origin,
            },
            header,
        })
    }

    /// The data, the sizes, the start and the origin.
    pub fn job(&self) -> &Job<'a> {
        &self.job
    }

    /// The indices of the replicas.
    pub fn replicas(&self) -> Range<usize> {
        self.plan.replicas.clone()
    }

    /// Whether the steps and the checkpoints count episodes. The average is then recorded as infinite.
    pub fn is_in_episodes(&self) -> bool {
        self.plan.in_episodes
    }

    /// What is recorded beside the squared error.
    pub fn loss(&self) -> Option<Loss<'a>> {
        self.plan.loss
    }

    /// The span of the updates, if some of its directions are updated only at first. The squared
    /// error is then that along the [recurrent](Span::recurrent) ones.
    pub fn transient_span(&self) -> Option<&'a Span> {
        let span = self.plan.lsa?.span();
        (span.recurrent() < span.dimension()).then_some(span)
    }

    /// The steps between two looks for a [peak](Quantity::PeakError), if there are any. It is a
    /// power of two.
    pub fn peak_interval(&self) -> Option<u64> {
        self.plan.peak_interval()
    }

    /// The checkpoints at which a filter's output error is a mean over several data.
    pub fn smoothings(&self) -> Vec<Smoothing> {
        Smoothing::all(&self.job.plan)
    }

    /// The numbers that one run records.
    pub fn record_len(&self) -> usize {
        self.header.record_len()
    }

    /// Where a quantity lies among them, if it is recorded.
    pub fn offset(&self, quantity: Quantity) -> Option<usize> {
        self.header.offset(quantity)
    }

    /// Whether the caller wants the runs to stop.
    pub fn is_cancelled(&self) -> bool {
        (self.plan.cancelled.0)()
    }

    pub(crate) fn dimension(&self) -> usize {
        self.job.dimension()
    }

    pub(crate) fn schedules(&self) -> usize {
        self.plan.schedules.len()
    }
}
