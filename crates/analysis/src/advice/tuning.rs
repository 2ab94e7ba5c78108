//! The part `tuning` of an answer.

use surestep_answer::{Answer, Judge, Note, Outcome, Part, Reason, Step, Target, Tuning};
use surestep_predict::MAX_STEPS;

use surestep_sa::Schedule;

use super::caps::Caps;
use super::constant::{as_round_number, best_constant};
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
    let advice = match stability.mean_diverges {
        true => Err(Reason::NoStableStep),
        false => best_constant(context, goal, caps)?,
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
    let wiener = context.wiener.as_ref().filter(|_| goal.replayed);
    let baseline = wiener.map_or(0.0, |wiener| wiener.error);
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
        doubts: caps.doubts(context, step),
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
                let found = reach(context, goal, caps, error + baseline)?;
                if found.steps.is_none() {
                    answer.explain_in("tuning.target", &["steps", "step"], Reason::TargetMissed);
                }
                tuning.target = Some(Target { error, ..found });
            }
        }
    }
    if advice.judge == Judge::Simulation {
        answer.note(Note::SimulatedSearch);
    }
    if tuning.stable_step.is_none() {
        let reason = match tuning.outcome.past_limit {
            true => Reason::NoStableStep,
            false => Reason::BelowLimit,
        };
        answer.explain(&["tuning.stable_step"], reason);
    }
    let lacks_risk = |outcome: Outcome| outcome.risk.is_none();
    if lacks_risk(tuning.outcome) || tuning.schedule.is_some_and(|best| lacks_risk(best.outcome)) {
        answer.explain(&["tuning.risk"], Reason::NoRunsAtRisk);
    }
    answer.sweep = advice.sweep;
    answer.tuning = Part::Present(tuning);
    let rounded = match advice.judge {
        Judge::Exact => as_round_number(step, caps.stable),
        Judge::Simulation | Judge::Replay => step,
    };
    Ok(Some(Schedule::constant(rounded)?))
}

/// The fewest steps with which a constant step reaches this `error`.
fn reach(context: &Context<'_>, goal: Goal, caps: Caps, error: f64) -> Result<Target, Error> {
    let replayed = context.recording().filter(|_| goal.replayed);
    let most = replayed.map_or(MAX_STEPS, |recording| recording.windows() as u64);
    let best = |steps| Ok(best_constant(context, Goal { steps, ..goal }, caps)?.ok());
    let (steps, advice) = fewest_steps(error, most, best)?.unzip();
    Ok(Target {
        error,
        steps,
        step: advice.as_ref().map(|advice| Step::Constant(advice.step)),
        method: advice.map_or(context.exact_method(), |advice| advice.outcome.method),
    })
}
