//! The best schedule `scale/(n + offset)^power`, with a power between 0.1 and 1.

use surestep_answer::{Judge, Outcome, Stage, TunedSchedule};
use surestep_predict::Precision;

use super::caps::Caps;
use super::constant::Advice;
use super::exact::{Exact, Shape};
use super::judge::{self, BURST_MARGIN, Sampled};
use super::ties::Ties;
use crate::budget::Effort;
use crate::context::Context;
use crate::error::Error;
use crate::request::Goal;
use crate::search::{Objective, Position, Search, Space, Trial};

/// The share of the time that may go into trying every start on exact errors.
const SURVEY_SHARE: f64 = 0.1;
/// The surrogate is right if the logarithm of its error is this close to the exact one.
const AGREEMENT: f64 = 0.2;
/// At this cost of an exact error, the hundreds that several descents take add up to a second.
const COSTLY_SECONDS: f64 = 0.004;

/// The best schedule, given the best `constant` step. Where none beats that step, it is that step.
pub fn best_schedule(
    context: &Context<'_>,
    goal: Goal,
    caps: Caps,
    constant: &Advice,
) -> Result<TunedSchedule, Error> {
    context.monitor.begin(Stage::Schedule)?;
    let seconds = context.budget.seconds(Stage::Schedule);
    let exact = (constant.judge == Judge::Exact)
        .then(|| Exact::new(context, goal, caps.limit, Shape::Polynomial))
        .flatten();
    let ties = Ties::new(context, goal, constant.judge);
    let is_tied = (constant.outcome.error).is_some_and(|error| ties.include(error));
    let found = match exact.filter(|exact| exact.least_seconds <= seconds) {
        _ if is_tied => None,
        Some(exact) => {
            let starts = starts(&exact.space, constant.step, goal.steps);
            Some(by_expectation(context, &exact, caps, starts, seconds)?)
        }
        None if judge::least_seconds(context, goal) > seconds => None,
        None => {
            let sampled = Sampled::new(context, goal, 0.1 * seconds)?;
            by_sampling(&sampled, caps, constant, goal.steps, seconds)?
        }
    };
    let unchanged = TunedSchedule {
        scale: constant.step,
        offset: 0.0,
        power: 0.0,
        outcome: constant.outcome,
    };
    Ok(found
        .filter(|found| found.outcome.error < constant.outcome.error)
        .unwrap_or(unchanged))
}

/// Schedules that start above a good constant step and end below it, and one that hardly falls at all.
fn starts(space: &Space, constant: f64, steps: u64) -> Vec<Position> {
    let [level, ..] = space.constant(constant);
    let mut starts = vec![space.clamp([level, f64::INFINITY, 0.0])];
    for power in [1.0, 0.6, 0.25] {
        for rise in [0.7, 2.0, 3.5, 6.0] {
            // The last step is the constant one times e to the power of minus `fall`.
            for fall in [0.3, 1.2, 2.2] {
                let [first, ..] = space.clamp([level + rise, 0.0, 0.0]);
                let ratio = space.first_step([first, 0.0, 0.0]) / constant;
                let delay = steps as f64 / ((ratio.ln() + fall) / power).exp_m1();
                starts.push(space.clamp([first, delay.ln(), power]));
            }
        }
    }
    starts
}

/// The surrogate's best is a good start. It can be far off on a short horizon, but there exact errors are cheap.
fn by_expectation(
    context: &Context<'_>,
    exact: &Exact<'_>,
    caps: Caps,
    mut starts: Vec<Position>,
    seconds: f64,
) -> Result<TunedSchedule, Error> {
    let space = exact.space;
    let mut rough = None;
    if let Some(surrogate) = exact.surrogate()? {
        let mut search = Search::new(&surrogate, space, f64::INFINITY);
        let best = search.polynomial(&starts)?;
        rough = Some((best, search.visit(&[best])?[0]));
    }
    if starts.len() as f64 * exact.seconds() > SURVEY_SHARE * seconds {
        starts.truncate(2);
    }
    let mut search = Search::new(exact, space, seconds);
    let is_costly = context.request.effort != Effort::Thorough && exact.seconds() > COSTLY_SECONDS;
    if let Some((best, foreseen)) = rough {
        let score = search.visit(&[best])?[0];
        let is_unbeaten = search.visit(&starts)?.iter().all(|&other| score <= other);
        // The surrogate has compared the local minima already. Where the exact error confirms it,
        // further descents seldom gain 1%, so they are skipped unless errors are cheap.
        if is_costly && is_unbeaten && (score - foreseen).abs() < AGREEMENT {
            starts.clear();
        }
        starts.push(best);
    }
    let best = search.polynomial(&starts)?;
    let trial = Trial::expected(exact.error(&space.schedule(best)?, Precision::Full)?);
    let outcome = caps.outcome(space.first_step(best), &trial, context.exact_method());
    Ok(tuned(&space, best, outcome))
}

/// No schedule starts where a constant step could not be recommended.
fn by_sampling(
    sampled: &Sampled<'_>,
    caps: Caps,
    constant: &Advice,
    steps: u64,
    seconds: f64,
) -> Result<Option<TunedSchedule>, Error> {
    let mut space = sampled.space;
    let largest = match constant.outcome.past_limit {
        true => constant.step,
        false => caps.below_limit().min(constant.ceiling),
    };
    space.highest[0] = space.highest[0].min(space.constant(largest.max(constant.step))[0]);
    let mut search = Search::new(&*sampled.searching, space, seconds).trusting(caps.stable);
    let best = search.polynomial(&starts(&space, constant.step, steps))?;
    let first = space.first_step(best);
    let larger = [best[0] - BURST_MARGIN.ln(), best[1], best[2]];
    let trials = sampled.confirming.trials(&space, &[best, larger])?;
    let is_safe = first <= caps.stable || !trials.iter().any(|trial| trial.bursts);
    Ok(is_safe.then(|| tuned(&space, best, sampled.outcome(caps, first, &trials[0]))))
}

fn tuned(space: &Space, position: Position, outcome: Outcome) -> TunedSchedule {
    let [scale, offset, power] = space.parameters(position);
    TunedSchedule {
        scale,
        offset,
        power,
        outcome,
    }
}
