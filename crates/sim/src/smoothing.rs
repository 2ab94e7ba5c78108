//! The steps over which a filter's output error is averaged, since one datum shows it with much noise.

use surestep_kernels::{Plan, Window};
use surestep_sa::Source;
use surestep_sa::rule::RuleSource;

/// A rule's last output error is averaged over about this many points, within this share of the run
/// and this many steps of its end.
const POINTS: u64 = 64;
const SHARE: u64 = 32;
const MOST_REACH: u64 = 512;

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
    /// Whether it holds for the averaged iterate too.
    pub of_average: bool,
    /// Whether it holds for runs whose steps are listed.
    pub of_listed: bool,
}

impl Smoothing {
    pub(crate) fn all(plan: &Plan<'_>) -> Vec<Self> {
        match (plan.source, plan.source.rule()) {
            _ if !plan.scores_output => Vec::new(),
            (_, Some(rule)) => Self::of_rule(rule, plan.steps).into_iter().collect(),
            (Source::Signal(signal), _) => Window::all(plan, signal)
                .map(|window| Self {
                    checkpoint: window.checkpoint,
                    side: window.reach,
                    stride: 1,
                    of_average: Window::suits_average(plan),
                    of_listed: false,
                })
                .collect(),
            _ => Vec::new(),
        }
    }

    fn of_rule(rule: &RuleSource, steps: u64) -> Option<Self> {
        let reach = Some((steps / SHARE).min(MOST_REACH)).filter(|&reach| reach > 0)?;
        let stride = (2 * reach).div_ceil(POINTS);
        // Within the pattern of `every`, the error does not change steadily.
        let is_steady = rule.program().period() <= steps / SHARE / POINTS + 1;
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
}
