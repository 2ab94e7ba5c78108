//! The questions that can be asked, each as a sequence of stages.

use std::sync::atomic::AtomicBool;

use surestep_answer::{Answer, Criterion, Part, Reason, Share, Stage, Tuned};
use surestep_limits::Wanted;
use surestep_problem::Problem;
use surestep_sa::check::check_positive;
use surestep_sim::{Backend, Processor};

use crate::advice::{Depth, add_tuning, best_alternative, best_step, fresh_replicas};
use crate::bounds::{self, BoundsOptions};
use crate::budget::Allowance;
use crate::context::Context;
use crate::describe::{add_conditioning_and_mixing, begin};
use crate::error::Error;
use crate::filter::{add_filter, add_replayed_predictions};
use crate::growth::add_growth;
use crate::limits::{Stability, WITH_TAILS, add_limits, add_obstacle, certify_schedule};
use crate::monitor::{Monitor, Progress};
use crate::prediction::{self, add_checked_predictions, add_prediction};
use crate::request::{Goal, Request};
use crate::simulation::{Curves, check_replicas};

/// What a request comes to on a problem, once every default is filled in.
#[derive(Clone, Debug)]
pub struct Outline {
    /// An answer with only the problem, the criterion and the notes on the data.
    pub answer: Answer,
    /// The budget, in steps or in episodes.
    pub steps: u64,
    /// The seed.
    pub seed: u64,
    /// The fresh runs that [`Analysis::best_step`] would make.
    pub replicas: usize,
}

/// One problem and one request. Each command of `surestep` is one of its methods.
pub struct Analysis<'a> {
    problem: &'a Problem,
    request: Request,
    monitor: Monitor<'a>,
    backend: &'a dyn Backend,
}

impl<'a> Analysis<'a> {
    /// Prepares, and computes nothing yet. Parallel work will use rayon's current pool.
    pub fn new(problem: &'a Problem, request: Request) -> Self {
        Self {
            problem,
            request,
            monitor: Monitor::default(),
            backend: &Processor,
        }
    }

    /// Runs simulations on this back end, as far as it takes them. The budget, and so every choice of
    /// a method or of a number of runs, stays that of the processor.
    #[must_use]
    pub fn with_backend(self, backend: &'a dyn Backend) -> Self {
        Self { backend, ..self }
    }

    /// Tells `progress` of each stage.
    #[must_use]
    pub fn with_progress(mut self, progress: &'a Progress<'a>) -> Self {
        self.monitor.progress = Some(progress);
        self
    }

    /// Stops with [`Error::Cancelled`] soon after `flag` is set.
    #[must_use]
    pub fn with_cancel(mut self, flag: &'a AtomicBool) -> Self {
        self.monitor.cancel = Some(flag);
        self
    }

    fn context(&self, question: Option<Stage>) -> Result<Context<'_>, Error> {
        Context::new(
            self.problem,
            &self.request,
            self.monitor,
            self.backend,
            question,
        )
    }

    /// Runs the `stages` of a command that is about this `question`, or about the best step.
    fn answer(
        &self,
        question: Option<Stage>,
        stages: impl FnOnce(&Context<'_>, &mut Answer) -> Result<(), Error>,
    ) -> Result<Answer, Error> {
        let context = self.context(question)?;
        let mut answer = begin(&context);
        let done = stages(&context, &mut answer);
        // A stage that was cancelled may have left out a part, or failed in its own words.
        self.monitor.check().and(done).map(|()| answer)
    }

    /// The best constant step, its error and that of the user's step, and the limits.
    pub fn analyze(&self) -> Result<Answer, Error> {
        self.answer(None, |context, answer| {
            let goal = context.goal;
            check_replicas(context)?;
            add_conditioning_and_mixing(context, answer);
            let wanted = Wanted {
                almost_sure: self.request.report,
                ..Wanted::ALL
            };
            let stability = add_stability(context, answer, wanted, Some(goal))?;
            let best = add_tuning(context, answer, goal, &stability, Depth::Constant)?;
            add_filter(context, answer, best.as_ref())?;
            if goal.replayed {
                add_replayed_predictions(context, answer, best.as_ref(), goal.steps);
            } else {
                add_checked_predictions(context, answer, best.as_ref())?;
            }
            add_growth(context, answer)?;
            if self.request.report && context.lsa().is_some() {
                bounds::add_bounds(context, answer, BoundsOptions::default())?;
            }
            Ok(())
        })
    }

    /// The critical steps. If the request has a step, the certificate is for that step.
    pub fn limits(&self) -> Result<Answer, Error> {
        self.answer(Some(Stage::Limits), |context, answer| {
            add_stability(context, answer, Wanted::ALL, None)?;
            if let Some(schedule) = self.request.schedules.first() {
                certify_schedule(context, answer, schedule)?;
            }
            // A stable step can be useless, so its error comes with it where that is cheap.
            if let Some(schedule) = context.schedules().first() {
                let exact = prediction::solve(context, answer, "prediction", schedule, true);
                answer.prediction = exact.map_or(Part::Absent, Part::Present);
            }
            add_filter(context, answer, None)?;
            add_growth(context, answer)
        })
    }

    /// The error of the step or schedule: exact where that is affordable, and else simulated.
    pub fn predict(&self) -> Result<Answer, Error> {
        self.answer(Some(Stage::Prediction), |context, answer| {
            let schedule = context.schedules().first().ok_or(Error::NoStep)?;
            add_obstacle(context, answer)?;
            if context.is_singular() {
                answer.prediction = Part::Null;
                answer.explain(&["prediction"], Reason::NoSolution);
            } else {
                add_prediction(context, answer, schedule)?;
            }
            add_filter(context, answer, None)
        })
    }

    /// The best constant step and the best schedule, and the fewest steps that reach a `target` error.
    pub fn tune(&self, target: Option<f64>) -> Result<Answer, Error> {
        self.answer(None, |context, answer| {
            let goal = context.goal;
            if let Some(target) = target {
                check_positive("the target error", target)?;
            }
            let stability = add_stability(context, answer, WITH_TAILS, Some(goal))?;
            let depth = Depth::Schedule { target };
            let best = add_tuning(context, answer, goal, &stability, depth)?;
            add_filter(context, answer, best.as_ref())
        })
    }

    /// Checks the request, and fills in its defaults.
    pub fn outline(&self) -> Result<Outline, Error> {
        let context = self.context(None)?;
        check_replicas(&context)?;
        Ok(Outline {
            answer: begin(&context),
            steps: context.goal.steps,
            seed: context.seed(),
            replicas: fresh_replicas(&context)?,
        })
    }

    /// The best constant step alone with its curves, within this `allowance`, and the error
    /// that it makes small. It finds only the mean-square limit, and resamples nothing.
    pub fn best_step(&self, allowance: Allowance) -> Result<(Criterion, Tuned), Error> {
        check_positive("the share of the work", allowance.share)?;
        let mut context = self.context(None)?;
        context.budget.scale(allowance.share);
        context.row = Some(allowance);
        let tuned = best_step(&context);
        self.monitor.check()?;
        Ok((context.goal.criterion, tuned?))
    }

    /// Runs every step or schedule on shared paths. With a `share`, runs only its replicas, and the
    /// answer is a shard for [`merge`](crate::merge).
    pub fn simulate(&self, share: Option<Share>) -> Result<Answer, Error> {
        self.answer(Some(Stage::Simulation), |context, answer| {
            context.schedules().first().ok_or(Error::NoStep)?;
            add_obstacle(context, answer)?;
            let runs = Curves::new(context, context.schedules());
            match share {
                Some(share) => runs.add_shard(answer, share),
                None if context.is_singular() => {
                    answer.simulation = Part::Null;
                    answer.explain(&["simulation"], Reason::NoSolution);
                    Ok(())
                }
                None => runs.add(answer).map(drop),
            }
        })
    }

    /// The paper's assumptions and constants, beside the true limit.
    pub fn bounds(&self, options: BoundsOptions) -> Result<Answer, Error> {
        self.answer(Some(Stage::Constants), |context, answer| {
            let wanted = Wanted {
                certificate: true,
                ..Wanted::MEAN_SQUARE
            };
            add_stability(context, answer, wanted, None)?;
            bounds::add_bounds(context, answer, options)
        })
    }
}

/// Adds the limits and, where the mean diverges, an algorithm that has a safe step.
fn add_stability(
    context: &Context<'_>,
    answer: &mut Answer,
    wanted: Wanted,
    goal: Option<Goal>,
) -> Result<Stability, Error> {
    let stability = add_limits(context, answer, wanted, goal)?;
    if stability.mean_diverges {
        answer.alternative = best_alternative(context);
    }
    Ok(stability)
}
