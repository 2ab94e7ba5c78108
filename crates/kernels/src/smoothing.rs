//! The steps over which a filter's output error is averaged, since one datum shows it with much noise.

use surestep_sa::rule::RuleSource;
use surestep_sa::{Schedule, ScheduleShape, Source};

use crate::job::Plan;

/// A long filter's points reach this far at least. Fewer gain too little for the copy of the run
/// that scores them.
const LEAST_REACH: u64 = 4;
/// Past this, the spread between runs is most of the noise that is left.
const MOST_REACH: u64 = 128;

/// The points lie within this share of the steps before their checkpoint.
const SHARE: u64 = 32;

/// A rule's last output error is averaged over about this many points, within this many steps.
const RULE_POINTS: u64 = 64;
const RULE_REACH: u64 = 512;

/// Points that lie evenly on both sides of a checkpoint, so that a steady change of the error cancels.
/// The mean of the output errors there is recorded in place of the one at the checkpoint.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Smoothing {
    /// The steps before the middle point.
    pub checkpoint: u64,
    /// The points on each side of it.
    pub side: u64,
    /// The steps between two points.
    pub stride: u64,
    /// Whether it holds for the averaged iterate too. That of a short tail changes too quickly.
    pub of_average: bool,
    /// Whether it holds for runs whose steps are listed, and so may change at any step.
    pub of_listed: bool,
}

impl Smoothing {
    /// Those of a plan, in the order of their checkpoints.
    pub fn all(plan: &Plan<'_>) -> Vec<Self> {
        match (plan.source, plan.source.rule()) {
            _ if !plan.scores_output => Vec::new(),
            (_, Some(rule)) => Self::of_rule(rule, plan.steps).into_iter().collect(),
            (Source::Signal(signal), _) => Self::of_long_filter(plan, signal.taps() as u64),
            _ => Vec::new(),
        }
    }

    /// With `d` taps, the error falls by a factor of `e` in no fewer than about `d` steps, once the first
    /// transient has passed. So the mean over the steps from `n − k` to `n + k`, with `k` at most `d/8`
    /// and `n/32`, is within about 0.3% of the error at `n`.
    fn of_long_filter(plan: &Plan<'_>, taps: u64) -> Vec<Self> {
        let is_scored = |checkpoint: &&u64| plan.loss_curve || **checkpoint == plan.steps;
        let around = |&checkpoint: &u64| Self {
            checkpoint,
            side: (taps / 8).min(checkpoint / SHARE).min(MOST_REACH),
            stride: 1,
            of_average: plan.average_from <= plan.steps.div_ceil(2),
            of_listed: false,
        };
        let all = plan.checkpoints.iter().filter(is_scored).map(around);
        all.filter(|own| own.side >= LEAST_REACH).collect()
    }

    fn of_rule(rule: &RuleSource, steps: u64) -> Option<Self> {
        let reach = Some((steps / SHARE).min(RULE_REACH)).filter(|&reach| reach > 0)?;
        let stride = (2 * reach).div_ceil(RULE_POINTS);
        // Within the pattern of `every`, the error does not change steadily.
        let is_steady = rule.program().period() <= steps / SHARE / RULE_POINTS + 1;
        is_steady.then_some(Self {
            checkpoint: steps,
            side: reach / stride,
            stride,
            of_average: false,
            of_listed: true,
        })
    }

    /// The steps before the first point.
    pub fn first(&self) -> u64 {
        self.checkpoint - self.side * self.stride
    }

    /// Whether it holds for the last or the `averaged` iterate under this schedule.
    pub(crate) fn suits(&self, schedule: &Schedule, averaged: bool) -> bool {
        let is_listed = matches!(schedule.shape(), ScheduleShape::Listed(_));
        (self.of_listed || !is_listed) && (self.of_average || !averaged)
    }

    /// The weight in the mean of the error after this many steps, where the stride is 1.
    pub(crate) fn share(&self, done: u64) -> Option<f64> {
        (done.abs_diff(self.checkpoint) <= self.side).then(|| ((2 * self.side + 1) as f64).recip())
    }
}
