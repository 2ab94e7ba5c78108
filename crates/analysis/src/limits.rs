//! The critical steps and their certificate.

use crate::tune::Goal;
use surestep_limits::{self as limits, Bracket, Limit, Obstacle, Wanted};
use surestep_moments::certificate::{self, certify};
use surestep_sa::{Lsa, Schedule};

use super::bootstrap::Spread;
use super::{Analysis, Error, Progress, budget};
use surestep_answer::{Answer, Certificate, ErrorBound, Figure, Limits, Method, Part};

impl Analysis<'_> {
    /// Adds the limits. Where the model is fitted, their intervals are the bootstrap's, and with a
    /// `goal` the result is how far the best step moves between resamples.
    pub(super) fn add_limits(
        &self,
        answer: &mut Answer,
        wanted: Wanted,
        seconds: f64,
        goal: Option<&Goal>,
    ) -> Result<Option<Spread>, Error> {
        let found = find(self.lsa(), wanted, seconds, self.seed(), self.progress)?;
        let mut limits = figures(&found);
        answer.obstacle = found.obstacle.map(in_words);
        // Why a lesser limit is estimated or missing matters only where the limits are the question.
        found
            .notes
            .iter()
            .filter(|note| goal.is_none() || note.limit() == Limit::MeanSquare)
            .for_each(|note| answer.note(note));
        if wanted.certificate {
            answer.certificate = found
                .mean_square
                .as_ref()
                .and_then(|limit| limit.certificate.as_ref())
                .map(stated)
                .into();
            if answer.certificate == Part::Null {
                let reason = no_safe_step(answer)
                    .unwrap_or_else(|| "the mean-square limit is not proved".to_owned());
                answer.explain(&["certificate"], &reason);
            }
        }
        let spread = self
            .problem
            .data()
            .observations()
            .and_then(|_| self.bootstrap(answer, self.problem, &mut limits, goal));
        let asked = [
            wanted.mean,
            wanted.mean_square,
            wanted.fourth_moment,
            wanted.almost_sure,
            wanted.independent,
        ];
        for ((name, limit), asked) in limits.named().into_iter().zip(asked) {
            if limit.is_none() {
                let reason = if asked {
                    "it is out of reach for this problem"
                } else {
                    "it is left to `surestep limits`"
                };
                answer.explain(&[&format!("limits.{name}")], reason);
            }
        }
        answer.limits = Some(limits);
        Ok(spread)
    }

    /// Replaces the certificate by one for the schedule's first step, with the bound that follows.
    pub(super) fn certify(&self, answer: &mut Answer, schedule: &Schedule) -> Result<(), Error> {
        let (step, steps) = (schedule.largest_step(), self.steps());
        let model = match (answer.certificate.get(), self.model()) {
            _ if answer.safe_limit().is_some_and(|limit| step >= limit.value) => {
                Err("it is past the mean-square limit")
            }
            (Some(widest), Ok(model)) if step <= widest.step => Ok(model),
            (Some(_), Ok(_)) => Err("it is too near the mean-square limit"),
            _ => Err("no proof is within reach for this problem"),
        };
        match model {
            Ok(model) => {
                (self.progress)("certifying the step", 0.0);
                let proof = certify(model, step)?;
                let error_bound = match proof.error_bound(model, schedule, steps) {
                    Err(reason @ surestep_moments::Error::PathDependent) => {
                        answer.note(format!("There is no error bound, as {reason}."));
                        None
                    }
                    mse => Some(ErrorBound {
                        step: schedule.into(),
                        steps,
                        mse: Some(mse?),
                    }),
                };
                answer.certificate = Part::Present(Certificate {
                    error_bound,
                    ..stated(&proof)
                });
            }
            Err(reason) => answer.note(format!(
                "The step {step} has no certificate and no error bound, as {reason}."
            )),
        }
        Ok(())
    }

    /// The limits that decide on warnings, as far as they are known or cheap to find.
    pub(super) fn limits_for_warning(&self, answer: &Answer) -> Limits {
        answer.limits.clone().unwrap_or_else(|| {
            if !self.is_small() {
                return Limits::default();
            }
            let wanted = Wanted {
                mean_square: true,
                fourth_moment: true,
                ..Wanted::NONE
            };
            let found = find(
                self.lsa(),
                wanted,
                budget::LIMITS_FOR_WARNING,
                self.seed(),
                self.progress,
            );
            found.as_ref().map(figures).unwrap_or_default()
        })
    }
}

pub(super) fn in_words(obstacle: Obstacle) -> String {
    match obstacle {
        Obstacle::NotHurwitz { .. } => {
            format!("{obstacle}. The average update does not pull θ to the solution")
        }
        _ => obstacle.to_string(),
    }
}

/// The obstacle, as the reason for a `null`.
pub(super) fn no_safe_step(answer: &Answer) -> Option<String> {
    answer
        .obstacle
        .as_ref()
        .map(|obstacle| format!("no step is safe: {obstacle}"))
}

pub(super) fn find(
    lsa: &Lsa,
    wanted: Wanted,
    seconds: f64,
    seed: u64,
    progress: &Progress<'_>,
) -> Result<limits::Limits, limits::Error> {
    limits::Finder::new(lsa)
        .wanted(wanted)
        .seconds(seconds / 8.0)
        .seed(seed)
        .progress(&|limit, share| progress(&format!("finding the {limit}"), share))
        .find()
}

pub(super) fn figures(found: &limits::Limits) -> Limits {
    let figure = |limit: &Option<Bracket>| {
        let limit = limit.as_ref().filter(|limit| limit.value().is_finite())?;
        let method = match limit.method() {
            limits::Method::Proved => Method::Proved,
            limits::Method::Exact => Method::Exact,
            limits::Method::Estimate => Method::Estimate,
        };
        Some(Figure {
            value: limit.value(),
            lower: Some(limit.lower.step),
            upper: limit.upper.map(|end| end.step),
            method,
        })
    };
    Limits {
        mean: figure(&found.mean),
        mean_square: figure(&found.mean_square),
        fourth_moment: figure(&found.fourth_moment),
        almost_sure: figure(&found.almost_sure),
        independent: figure(&found.independent),
    }
}

fn stated(proof: &certificate::Certificate) -> Certificate {
    Certificate {
        step: proof.step(),
        rate: proof.rate(),
        constant: Some(proof.constant()),
        error_bound: None,
    }
}
