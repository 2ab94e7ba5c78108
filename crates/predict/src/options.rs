//! What a prediction is asked for, and what it costs.

use surestep_moments::Error;
use surestep_moments::operator::WORK_PER_SECOND;

/// The longest horizon. Rounding grows with it, to about `1e-4` here.
pub const MAX_STEPS: u64 = 1_000_000_000_000;

/// The most memory that a prediction may plan to use.
pub const MAX_BYTES: f64 = 1.5e9;

/// A callback that gets the share of a job that is done, from 0 to 1.
pub type Progress<'a> = dyn Fn(f64) + Sync + 'a;

/// How closely a long horizon is followed. Single steps are exact but for rounding.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Precision {
    /// To about `1e-6`, for results.
    Full,
    /// To about `1e-3` at half the cost, for comparing schedules. A loss's transient is then counted
    /// in its bias.
    Search,
}

impl Precision {
    /// The relative error allowed in one leap.
    pub(crate) fn tolerance(self) -> f64 {
        match self {
            Self::Full => 1e-8,
            Self::Search => 1e-4,
        }
    }

    pub(crate) fn digits(self) -> f64 {
        -self.tolerance().log10()
    }

    /// The tolerance for a leap of this many steps, each of which has its rounding.
    pub(crate) fn over(self, steps: u64) -> f64 {
        self.tolerance() + 4.0 * f64::EPSILON * steps as f64
    }
}

/// What to predict beside the last error, and at what cost. The default is everything, in full.
#[derive(Clone)]
pub struct Options<'a> {
    /// The numbers of steps at which the curve has a point. Any past the horizon are dropped.
    pub checkpoints: Vec<u64>,
    /// The most work to start on, in the units of [`Workload`]. The default is about a minute.
    pub budget: f64,
    /// How closely a long horizon is followed.
    pub precision: Precision,
    /// Whether to find the errors of the averaged iterate, which doubles the cost.
    pub average: bool,
    /// The average is that of the iterates after this step, and until then the last iterate. Half the
    /// horizon gives the tail average.
    pub average_from: u64,
    /// Whether to find the means of the errors over steps `1…n`.
    pub mean_loss: bool,
    /// Whether a constant step, and one 1% larger, are known to be mean-square stable. That saves
    /// two solves. If they are not, a long horizon's result can be wrong.
    pub known_stable: bool,
    /// Called as the work proceeds.
    pub progress: Option<&'a Progress<'a>>,
    /// Asked after every step and every solve whether to stop, with [`Error::Cancelled`].
    pub cancelled: Option<&'a (dyn Fn() -> bool + Sync)>,
}

impl Default for Options<'_> {
    fn default() -> Self {
        Self {
            checkpoints: Vec::new(),
            budget: 60.0 * WORK_PER_SECOND,
            precision: Precision::Full,
            average: true,
            average_from: 0,
            mean_loss: true,
            known_stable: false,
            progress: None,
            cancelled: None,
        }
    }
}

/// The cost of a job. It is counted from sizes, so it is the same on every machine.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Workload {
    /// The work, in vectorised multiply-adds.
    pub work: f64,
    /// The most memory held at once.
    pub bytes: f64,
}

impl Workload {
    /// The time on one core, to a factor of about 3.
    pub fn seconds(&self) -> f64 {
        self.work / WORK_PER_SECOND
    }

    /// Fails unless the job takes at most this work, and [`MAX_BYTES`].
    pub(crate) fn check(self, budget: f64) -> Result<(), Error> {
        let Self { work, bytes } = self;
        let fits = work <= budget && bytes <= MAX_BYTES;
        fits.then_some(()).ok_or(Error::TooCostly { work, bytes })
    }
}
