//! The best steps.

use crate::tune::{self, Goal, StepLimits, Tuned, TunedError, Tuner};
use surestep_moments::predict::MAX_STEPS;
use surestep_sa::{Schedule, ScheduleShape};

use super::bootstrap::Spread;
use super::limits::no_safe_step;
use super::{Analysis, Error, budget};
use surestep_answer::number::{round, round_down};
use surestep_answer::{
    Answer, Iterate, Loss, Method, Outcome, Part, Target, TunedSchedule, Tuning,
};

/// Tuning draws other paths than the simulation that then checks its choice.
const OTHER_PATHS: u64 = 0x7475_6e65;

/// What to look for.
#[derive(Clone, Copy)]
pub(super) enum Search {
    Constant,
    All { target: Option<f64> },
}

impl Analysis<'_> {
    fn loss(&self) -> Loss {
        let usual = if self.lsa().prediction_loss().is_some() {
            Loss::Prediction
        } else {
            Loss::Parameter
        };
        self.request.loss.unwrap_or(usual)
    }

    pub(super) fn goal(&self) -> Result<Goal, Error> {
        let loss = match self.loss() {
            Loss::Prediction
                if self.lsa().prediction_loss().is_none() && self.lsa().theta_star().is_ok() =>
            {
                return Err(Error::NothingPredicted);
            }
            Loss::Prediction => tune::Loss::Prediction,
            Loss::Parameter => tune::Loss::Parameter,
        };
        let iterate = match self.request.iterate {
            Iterate::Last => tune::Iterate::Last,
            Iterate::Averaged => tune::Iterate::Averaged,
        };
        Ok(Goal {
            steps: self.steps(),
            loss,
            iterate,
        })
    }

    /// Adds the tuning, and returns the step to recommend.
    pub(super) fn add_tuning(
        &self,
        answer: &mut Answer,
        goal: &Goal,
        spread: Option<Spread>,
        search: Search,
    ) -> Result<Option<Schedule>, Error> {
        let Some(limit) = answer.safe_limit().filter(|limit| limit.value > 0.0) else {
            answer.tuning = Part::Null;
            answer.explain(
                &["tuning"],
                &no_safe_step(answer).unwrap_or_else(|| "the safe limit is not known".to_owned()),
            );
            return Ok(None);
        };
        let fourth_moment = answer
            .limits
            .as_ref()
            .and_then(|limits| Some(limits.fourth_moment?.value));
        let limits = StepLimits {
            mean_square: limit.cautious(),
            fourth_moment,
        };
        let progress = |share| (self.progress)("tuning", share);
        progress(0.0);
        let options = tune::Options {
            budget: budget::work(budget::TUNING),
            seed: self.seed() ^ OTHER_PATHS,
            progress: Some(&progress),
        };
        let tuner = Tuner::new(self.lsa(), self.model().ok(), limits, options)?;
        let best = match (tuner.best_constant(goal), search) {
            (Err(surestep_moments::Error::TooCostly { .. }), Search::Constant) => {
                answer.tuning = Part::Null;
                answer.explain(
                    &["tuning"],
                    "even simulation cannot compare steps over so long a run",
                );
                return Ok(None);
            }
            (best, _) => best?,
        };
        let step = best.schedule.largest_step();
        let mut tuning = Tuning {
            loss: self.loss(),
            iterate: self.request.iterate,
            steps: goal.steps,
            step,
            step_interval: spread.map(|spread| spread.around(step)),
            outcome: self.outcome(&best),
            schedule: None,
            target: None,
        };
        match search {
            Search::Constant => {
                answer.explain(&["tuning.schedule"], "it is left to `surestep tune`")
            }
            Search::All { target } => {
                tuning.schedule = Some(self.tuned_schedule(&tuner.best_polynomial(goal)?));
                tuning.target = target
                    .map(|error| self.reach(answer, &tuner, goal, error))
                    .transpose()?;
            }
        }
        if let TunedError::Simulated(_) = best.error {
            answer.note("Exact tuning is out of reach here, so the steps are compared by simulation on shared paths.");
        }
        answer.tuning = Part::Present(tuning);
        // The error is flat around the best step, except against the limit.
        let rounded = if step < 0.5 * limit.cautious() {
            round(step, 2)
        } else {
            round_down(step, 3)
        };
        Ok(Some(Schedule::constant(rounded)?))
    }

    fn reach(
        &self,
        answer: &mut Answer,
        tuner: &Tuner<'_>,
        goal: &Goal,
        error: f64,
    ) -> Result<Target, Error> {
        let found = tuner.fewest_steps(goal.loss, goal.iterate, error, MAX_STEPS)?;
        if found.is_none() {
            answer.explain(
                &["tuning.target.steps", "tuning.target.step"],
                "no constant step was found to reach the target",
            );
        }
        Ok(Target {
            error,
            steps: found.as_ref().map(|(steps, _)| *steps),
            step: found.as_ref().map(|(_, tuned)| (&tuned.schedule).into()),
            method: found.map_or(self.solved(), |(_, tuned)| self.outcome(&tuned).method),
        })
    }

    fn outcome(&self, tuned: &Tuned) -> Outcome {
        let (method, error_interval) = match tuned.error {
            TunedError::Exact(_) => (self.solved(), None),
            TunedError::Simulated(estimate) => {
                (Method::Estimate, Some([estimate.lower, estimate.upper]))
            }
        };
        Outcome {
            error: Some(tuned.error.value()),
            error_interval: error_interval.filter(|ends| ends.iter().all(|end| end.is_finite())),
            method,
            heavy_tails: tuned.heavy_tails,
            at_limit: tuned.at_limit,
        }
    }

    fn tuned_schedule(&self, tuned: &Tuned) -> TunedSchedule {
        let (scale, offset, power) = match *tuned.schedule.shape() {
            ScheduleShape::Polynomial {
                scale,
                offset,
                power,
            } => (scale, offset, power),
            _ => (tuned.schedule.largest_step(), 0.0, 0.0),
        };
        TunedSchedule {
            scale,
            offset,
            power,
            outcome: self.outcome(tuned),
        }
    }
}
