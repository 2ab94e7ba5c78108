//! From a command and its options to the answer.

use std::sync::atomic::AtomicBool;

use super::arguments::{Common, Goal, OneStep, Question};
use crate::analysis::{Analysis, BoundsOptions, Error, Progress, Request};
use crate::answer::Answer;
use crate::problem::Problem;

/// What the caller of a command chooses, beside the options.
#[derive(Clone, Copy)]
pub struct Setting<'a> {
    /// Whether to add what only a report shows, as `--html` and `--csv` do.
    pub report: bool,
    /// Hears of each stage.
    pub progress: &'a Progress<'a>,
    /// Stops the work soon after it is set.
    pub cancel: &'a AtomicBool,
}

impl Question {
    pub fn common(&self) -> &Common {
        match self {
            Self::Analyze { common, .. }
            | Self::Limits { common, .. }
            | Self::Predict { common, .. }
            | Self::Tune { common, .. }
            | Self::Simulate { common, .. }
            | Self::Bounds { common, .. } => common,
        }
    }

    pub fn ask(&self, problem: &Problem, setting: Setting<'_>) -> Result<Answer, Error> {
        let common = self.common();
        let mut request = Request {
            steps: common.steps,
            seed: common.seed,
            effort: common.effort,
            report: setting.report,
            ..Request::default()
        };
        let analysis = |request| {
            Analysis::new(problem, request)
                .with_progress(setting.progress)
                .with_cancel(setting.cancel)
        };
        match self {
            Self::Analyze {
                step,
                goal,
                sampling,
                ..
            } => {
                step.add_to(&mut request);
                goal.add_to(&mut request);
                request.replicas = sampling.replicas;
                analysis(request).analyze()
            }
            Self::Limits { step, .. } => {
                step.add_to(&mut request);
                analysis(request).limits()
            }
            Self::Predict {
                step,
                goal,
                sampling,
                ..
            } => {
                goal.add_to(&mut request);
                step.add_to(&mut request);
                request.replicas = sampling.replicas;
                analysis(request).predict()
            }
            Self::Tune { goal, target, .. } => {
                goal.add_to(&mut request);
                analysis(request).tune(*target)
            }
            Self::Simulate {
                step,
                sampling,
                shard,
                goal,
                ..
            } => {
                goal.add_to(&mut request);
                request.schedules.clone_from(step);
                request.replicas = sampling.replicas;
                analysis(request).simulate(*shard)
            }
            Self::Bounds {
                step,
                moment,
                printed,
                no_optimise,
                ..
            } => {
                step.add_to(&mut request);
                analysis(request).bounds(BoundsOptions {
                    moment: *moment,
                    printed: *printed,
                    optimise: !no_optimise,
                })
            }
        }
    }
}

impl OneStep {
    fn add_to(&self, request: &mut Request) {
        request.schedules.extend(self.step.clone());
    }
}

impl Goal {
    fn add_to(&self, request: &mut Request) {
        request.loss = self.loss;
        request.iterate = self.iterate;
        request.measure = self.measure;
        request.root = self.root;
        request.episodes = self.episodes;
        request.checkpoints = self.checkpoints;
    }
}
