//! The part `tuning` of an answer.

use surestep_answer::{
    Answer, Doubt, Judge, Note, Outcome, Part, Reason, Stage, Step, Target, Tuning,
};
use surestep_predict::MAX_STEPS;
use surestep_problem::Data;
use surestep_sa::Schedule;
use surestep_td::MeanStability;

use super::constant::{Advice, Caps, as_round_number, best_constant};
use super::schedule::best_schedule;
use super::target::fewest_steps;
use crate::context::Context;
use crate::error::Error;
use crate::limits::Stability;
use crate::request::Goal;

/// What to look for beyond the best constant step.
#[derive(Clone, Copy)]
pub enum Depth {
    Constant,
    Schedule { target: Option<f64> },
}

/// Adds the tuning, and returns the step to recommend.
pub fn add_tuning(
    context: &Context<'_>,
    answer: &mut Answer,
    goal: Goal,
    stability: &Stability,
    depth: Depth,
) -> Result<Option<Schedule>, Error> {
    let caps = Caps::new(&stability.limits);
    let seconds = context.budget.seconds(Stage::Search);
    let advice = if stability.mean_diverges {
        Err(Reason::NoStableStep)
    } else {
        best_constant(context, goal, caps, seconds)?
    };
    let advice = match advice {
        Ok(advice) => advice,
        Err(reason) => {
            answer.tuning = Part::Null;
            answer.explain(&["tuning"], reason);
            return Ok(None);
        }
    };
    // A replay compares whole output errors, and an answer gives their excess over the Wiener filter's.
    let baseline = context
        .wiener
        .as_ref()
        .filter(|_| goal.replayed)
        .map_or(0.0, |wiener| wiener.error);
    let excess = |outcome: Outcome| Outcome {
        error: outcome.error.map(|error| error - baseline),
        ..outcome
    };
    let step = advice.step;
    let mut tuning = Tuning {
        loss: goal.criterion.loss,
        iterate: goal.criterion.iterate,
        measure: goal.criterion.measure,
        judged_by: Some(advice.judge),
        steps: goal.steps,
        step,
        step_interval: advice
            .interval
            .or(stability.step_spread.map(|spread| spread.around(step))),
        outcome: excess(advice.outcome),
        stable_step: advice.stable.map(|(step, _)| step),
        stable_error: advice.stable.map(|(_, error)| error - baseline),
        burst_step: advice.burst_step,
        doubts: doubts(context, caps, &advice),
        seconds: advice.seconds,
        schedule: None,
        target: None,
    };
    match depth {
        Depth::Constant => answer.explain(&["tuning.schedule"], Reason::LeftToTune),
        Depth::Schedule { target } => {
            let mut schedule = best_schedule(context, goal, caps, &advice)?;
            schedule.outcome = excess(schedule.outcome);
            tuning.schedule = Some(schedule);
            if let Some(error) = target {
                tuning.target = Some(Target {
                    error,
                    ..reach(context, answer, goal, caps, error + baseline)?
                });
            }
        }
    }
    if advice.judge == Judge::Simulation {
        answer.note(Note::SimulatedSearch);
    }
    if tuning.stable_step.is_none() {
        let reason = if tuning.outcome.past_limit {
            Reason::NoStableStep
        } else {
            Reason::BelowLimit
        };
        answer.explain(&["tuning.stable_step"], reason);
    }
    if tuning.outcome.risk.is_none()
        || tuning
            .schedule
            .is_some_and(|best| best.outcome.risk.is_none())
    {
        answer.explain(&["tuning.risk"], Reason::NoRunsAtRisk);
    }
    answer.sweep = advice.sweep;
    answer.tuning = Part::Present(tuning);
    let rounded = if advice.judge == Judge::Exact {
        as_round_number(step, caps.stable)
    } else {
        step
    };
    Ok(Some(Schedule::constant(rounded)?))
}

pub fn doubts(context: &Context<'_>, caps: Caps, advice: &Advice) -> Vec<Doubt> {
    let on_data = match caps.data {
        Some(0.0) if caps.limit > 0.0 => Some(Doubt::UnstableResamples),
        Some(lower) if advice.step > lower && !advice.outcome.past_limit => {
            Some(Doubt::PastDataInterval)
        }
        _ => None,
    };
    let is_unchecked = match context.problem.data() {
        _ if !context.problem.is_plain() => context.lsa().is_none(),
        Data::FeatureLog { episodes, .. } => {
            context.lsa().is_none() && episodes.mean_stability() != MeanStability::Proved
        }
        _ => false,
    };
    on_data
        .into_iter()
        .chain(is_unchecked.then_some(Doubt::MeanUnchecked))
        .collect()
}

fn reach(
    context: &Context<'_>,
    answer: &mut Answer,
    goal: Goal,
    caps: Caps,
    error: f64,
) -> Result<Target, Error> {
    let windows = context
        .recording()
        .filter(|_| goal.replayed)
        .map(|recording| recording.windows() as u64);
    let seconds = context.budget.seconds(Stage::Search);
    let best = |steps| Ok(best_constant(context, Goal { steps, ..goal }, caps, seconds)?.ok());
    let found = fewest_steps(error, windows.unwrap_or(MAX_STEPS), best)?;
    if found.is_none() {
        answer.explain_in("tuning.target", &["steps", "step"], Reason::TargetMissed);
    }
    Ok(Target {
        error,
        steps: found.as_ref().map(|(steps, _)| *steps),
        step: found
            .as_ref()
            .map(|(_, advice)| Step::Constant(advice.step)),
        method: found.map_or(context.exact_method(), |(_, advice)| advice.outcome.method),
    })
}
