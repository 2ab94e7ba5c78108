//! Tunes the step of every candidate.

use std::sync::Mutex;
use std::sync::atomic::AtomicBool;

use surestep_analysis::{Allowance, Analysis, Outline, Progress, Request};
use surestep_answer::{
    Answer, BestStep, ComparisonShard, Limits, Method, Share, Stage, Step, Tuned, Unranked,
};
use surestep_problem::Problem;
use surestep_sim::{Backend, Processor};
use twox_hash::XxHash3_128;

use crate::candidate::Candidate;
use crate::error::Error;
use crate::{ranking, workers};

/// Up to this many rows, each has the whole budget of `tune`. More rows share that many budgets,
/// until each has the least share of one. With still more rows, an exact row no longer simulates
/// steps past its limit.
const FULL_BUDGETS: f64 = 8.0;
const LEAST_SHARE: f64 = 0.2;

/// Some candidates, and the one request by which all are judged.
pub struct Study<'a> {
    problem: &'a Problem,
    candidates: Vec<Candidate>,
    request: Request,
    progress: &'a Progress<'a>,
    cancel: Option<&'a AtomicBool>,
    backend: &'a dyn Backend,
}

impl<'a> Study<'a> {
    /// The answer describes `problem`, whose size also sets the number of runs of a simulated row.
    /// The request's steps, if it has any, are those of each row's sweep.
    pub fn new(problem: &'a Problem, candidates: Vec<Candidate>, request: Request) -> Self {
        Self {
            problem,
            candidates,
            request,
            progress: &|_, _| (),
            cancel: None,
            backend: &Processor,
        }
    }

    /// Runs the rows' simulations on this back end, as far as it takes them.
    #[must_use]
    pub fn with_backend(self, backend: &'a dyn Backend) -> Self {
        Self { backend, ..self }
    }

    /// Tells `progress` the share of the rows that are done.
    #[must_use]
    pub fn with_progress(self, progress: &'a Progress<'a>) -> Self {
        Self { progress, ..self }
    }

    /// Stops soon after `flag` is set.
    #[must_use]
    pub fn with_cancel(self, flag: &'a AtomicBool) -> Self {
        Self {
            cancel: Some(flag),
            ..self
        }
    }

    /// Every row, the best first. It uses as many threads as rayon's current pool has.
    pub fn run(&self) -> Result<Answer, Error> {
        self.shard(Share::WHOLE).map(ranking::ranked)
    }

    /// One share of the rows, for [`merge`](crate::merge).
    pub fn shard(&self, share: Share) -> Result<Answer, Error> {
        let is_constant = |schedule| matches!(Step::from(schedule), Step::Constant(_));
        if !self.request.schedules.iter().all(is_constant) {
            return Err(Error::NotConstant);
        }
        (self.progress)(Stage::Comparing, 0.0);
        let outline = self.analysis(self.problem, &self.request).outline()?;
        // Rows share their paths if they share the seed and the number of runs.
        let request = Request {
            replicas: Some(outline.replicas),
            seed: Some(outline.seed),
            report: false,
            ..self.request.clone()
        };
        let indices: Vec<usize> = share.rows(self.candidates.len()).collect();
        let done = Mutex::new(0.0);
        let rows = workers::map(&indices, |&index| {
            let candidate = &self.candidates[index];
            let tuned = self.tune(candidate, &request, &outline)?;
            if let Ok(mut done) = done.lock() {
                *done += 1.0;
                (self.progress)(Stage::Comparing, *done / indices.len() as f64);
            }
            Ok(Unranked {
                index,
                algorithm: candidate.algorithm.clone(),
                parameters: candidate.parameters.clone(),
                tuned,
            })
        })?;
        let identities: Vec<String> = self.candidates.iter().map(Candidate::identity).collect();
        let design = (identities, request, self.request.replicas, outline.steps);
        let design = XxHash3_128::oneshot(format!("{design:?}").as_bytes());
        let shard = ComparisonShard {
            share,
            version: env!("CARGO_PKG_VERSION").to_owned(),
            fingerprint: self.problem.fingerprint.clone(),
            design: format!("{design:032x}"),
            combinations: self.candidates.len(),
            rows,
        };
        Ok(Answer {
            comparison_shard: Some(shard),
            ..outline.answer
        })
    }

    fn analysis<'b>(&'b self, problem: &'b Problem, request: &Request) -> Analysis<'b> {
        let analysis = Analysis::new(problem, request.clone()).with_backend(self.backend);
        match self.cancel {
            Some(flag) => analysis.with_cancel(flag),
            None => analysis,
        }
    }

    /// Tunes one candidate. The request is known to be valid, so a failure becomes a row with a
    /// reason, and the other rows go on.
    fn tune(
        &self,
        candidate: &Candidate,
        request: &Request,
        outline: &Outline,
    ) -> Result<Tuned, Error> {
        let failed = |reason: String| {
            let best = BestStep::new(Limits::default(), outline.steps, Method::Estimate);
            Tuned::without_step(best, reason)
        };
        let problem = match candidate.problem() {
            Ok(problem) => problem,
            Err(error) => return Ok(failed(error.to_string())),
        };
        let share = FULL_BUDGETS / self.candidates.len() as f64;
        let allowance = Allowance {
            share: share.clamp(LEAST_SHARE, 1.0),
            past_limit: share >= LEAST_SHARE,
            fresh_sweep: self.request.replicas.is_some(),
        };
        match self.analysis(&problem, request).best_step(allowance) {
            Ok((criterion, _)) if Some(criterion) != outline.answer.criterion => {
                Err(Error::UnlikeErrors)
            }
            Ok((_, tuned)) => Ok(tuned),
            Err(error) if error.is_interruption() => Err(error.into()),
            Err(error) => Ok(failed(error.to_string())),
        }
    }
}
