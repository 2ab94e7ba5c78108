//! From a command and its options to the answer.

use std::sync::atomic::AtomicBool;

use itertools::Itertools;
use surestep_sim::{Backend, Processor};

use super::arguments::{Common, Question};
use super::device::WatchedGpu;
use crate::analysis::{Analysis, BoundsOptions, Progress, Reading, Request};
use crate::answer::Answer;
use crate::compare::Study;
use crate::problem::Problem;
use crate::{analysis, compare, problem};

/// Why a question has no answer.
#[derive(Debug, thiserror::Error)]
pub enum Unanswered {
    /// The analysis of the problem failed.
    #[error(transparent)]
    Analysis(#[from] analysis::Error),
    /// The comparison failed.
    #[error(transparent)]
    Comparison(#[from] compare::Error),
    /// The problem cannot be read with a value that is to be compared.
    #[error("{options} does not suit {}: {}", .error.place().file, .error.cause())]
    Varied {
        /// The values, as options of the command.
        options: String,
        /// Its line is that of the file's own value, which is not at fault.
        error: problem::Error,
    },
    /// A GPU was asked for, and none can be used.
    #[error(transparent)]
    Gpu(#[from] surestep_gpu::Error),
}

impl Unanswered {
    /// Whether a change to the options or to the data would cure it.
    pub fn is_bad_input(&self) -> bool {
        match self {
            Self::Analysis(error) => error.is_bad_input(),
            Self::Comparison(error) => error.is_bad_input(),
            Self::Varied { error, .. } => error.is_bad_input(),
            Self::Gpu(_) => false,
        }
    }
}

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
            | Self::Compare { common, .. }
            | Self::Bounds { common, .. } => common,
        }
    }

    /// The GPU, if the options ask for it.
    pub fn gpu(&self) -> Result<Option<WatchedGpu>, Unanswered> {
        match self {
            Self::Tune { hardware, .. }
            | Self::Simulate { hardware, .. }
            | Self::Compare { hardware, .. } => Ok(hardware.gpu()?),
            _ => Ok(None),
        }
    }

    pub fn ask(&self, problem: &Problem, setting: Setting<'_>) -> Result<Answer, Unanswered> {
        let Some(gpu) = self.gpu()? else {
            return self.ask_on(&Processor, problem, setting);
        };
        let mut answer = self.ask_on(&gpu, problem, setting)?;
        gpu.add_notes(&mut answer);
        Ok(answer)
    }

    fn ask_on(
        &self,
        backend: &dyn Backend,
        problem: &Problem,
        setting: Setting<'_>,
    ) -> Result<Answer, Unanswered> {
        let request = Request {
            report: setting.report,
            ..self.request()
        };
        let analysis = Analysis::new(problem, request.clone())
            .with_backend(backend)
            .with_progress(setting.progress)
            .with_cancel(setting.cancel);
        Ok(match *self {
            Self::Analyze { .. } => analysis.analyze()?,
            Self::Limits { .. } => analysis.limits()?,
            Self::Predict { .. } => analysis.predict()?,
            Self::Tune { target, .. } => analysis.tune(target)?,
            Self::Simulate { shard, .. } => analysis.simulate(shard)?,
            Self::Bounds {
                moment,
                printed,
                no_optimise,
                ..
            } => analysis.bounds(BoundsOptions {
                moment,
                reading: if printed {
                    Reading::Printed
                } else {
                    Reading::Corrected
                },
                optimise: !no_optimise,
            })?,
            Self::Compare { ref design, .. } => {
                let candidates = design.grid().candidates(problem, |changes| {
                    let options = format!("--vary {}", changes.iter().join(" --vary "));
                    let varied = |error| Unanswered::Varied { options, error };
                    problem.with_changes(changes).map_err(varied)
                })?;
                let study = Study::new(problem, candidates, request)
                    .with_backend(backend)
                    .with_progress(setting.progress)
                    .with_cancel(setting.cancel);
                (design.shard).map_or_else(|| study.run(), |share| study.shard(share))?
            }
        })
    }

    /// What the options ask for.
    fn request(&self) -> Request {
        let common = self.common();
        let mut request = Request {
            steps: common.steps,
            seed: common.seed,
            effort: common.effort,
            ..Request::default()
        };
        request.schedules = match self {
            Self::Analyze { step, .. }
            | Self::Limits { step, .. }
            | Self::Predict { step, .. }
            | Self::Bounds { step, .. } => step.step.as_slice().to_vec(),
            Self::Simulate { step, .. } => step.clone(),
            Self::Compare { design, .. } => design.step.clone(),
            Self::Tune { .. } => Vec::new(),
        };
        let (goal, replicas) = match self {
            Self::Analyze { goal, sampling, .. }
            | Self::Predict { goal, sampling, .. }
            | Self::Simulate { goal, sampling, .. }
            | Self::Compare { goal, sampling, .. } => (goal, sampling.replicas),
            Self::Tune { goal, .. } => (goal, None),
            Self::Limits { .. } | Self::Bounds { .. } => return request,
        };
        Request {
            replicas,
            loss: goal.loss,
            iterate: goal.iterate,
            measure: goal.measure,
            root: goal.root,
            episodes: goal.episodes,
            checkpoints: goal.checkpoints,
            ..request
        }
    }
}
