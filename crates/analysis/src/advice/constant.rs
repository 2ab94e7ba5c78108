//! The best constant step for a budget.
//!
//! It is the best below the mean-square limit, unless a larger one lowers the error by more than a tenth
//! and stays well clear of the steps at which the error has bursts.

use std::time::{Duration, Instant};

use surestep_answer::number::{round, round_down};
use surestep_answer::{AtStep, Judge, Outcome, Reason, Stage};
use surestep_predict::Precision;
use surestep_sa::Schedule;

use super::caps::Caps;
use super::exact::{Exact, Shape};
use super::judge::{self, BURST_MARGIN, Sampled};
use super::simulated::WIDTH;
use super::ties::Ties;
use super::{spread, sweep};
use crate::context::Context;
use crate::error::Error;
use crate::request::Goal;
use crate::search::{Search, Trial, spaced};

/// A larger, less safe step must lower the error by this share to be preferred.
const WORTHWHILE: f64 = 0.1;
/// The limit may be what holds back a best step above this share of it.
const NEAR_LIMIT: f64 = 0.7;
/// The most times that a burst in the check may lower the step.
const MOST_CHECKS: usize = 10;

/// A recommended constant step.
#[derive(Clone, Debug)]
pub struct Advice {
    pub step: f64,
    pub outcome: Outcome,
    pub judge: Judge,
    /// The best step below the limit and its error, where the recommended one is past it.
    pub stable: Option<(f64, f64)>,
    /// The least step that was seen to have a burst.
    pub burst_step: Option<f64>,
    /// The largest step that keeps the margin to bursts, as far as the search saw.
    pub ceiling: f64,
    pub interval: Option<[f64; 2]>,
    pub sweep: Vec<AtStep>,
    pub seconds: f64,
}

/// The best constant step that the budget finds, or why there is none.
pub fn best_constant(
    context: &Context<'_>,
    goal: Goal,
    mut caps: Caps,
) -> Result<Result<Advice, Reason>, Error> {
    context.monitor.begin(Stage::Search)?;
    let start = Instant::now();
    let seconds = context.budget.seconds(Stage::Search);
    let last_resort = context.budget.last_resort();
    let simulating = judge::least_seconds(context, goal);
    let mut below = None;
    if caps.is_solved
        && caps.limit > 0.0
        && let Some(exact) = Exact::new(context, goal, caps.limit, Shape::Constant)
        && exact.least_seconds <= seconds.max(simulating.min(last_resort))
    {
        match by_expectation(context, goal, &exact, caps, seconds) {
            Err(Error::Moments(surestep_moments::Error::TooCostly { .. })) => {}
            advice => below = Some(advice?),
        }
    }
    let may_pass_limit = simulating <= seconds && context.row.is_none_or(|row| row.past_limit);
    let needs_samples = match &below {
        Some(below) => {
            // Runs only have to show whether a step past the limit does better than this one.
            caps.stable = below.step;
            below.step >= NEAR_LIMIT * caps.limit && may_pass_limit
        }
        None if simulating > last_resort => {
            return Ok(Err(Reason::TooLong {
                seconds: simulating,
            }));
        }
        None => true,
    };
    if needs_samples
        && let Some(advice) = by_sampling(context, goal, caps, seconds, start)?
        && (below.is_none() || advice.outcome.past_limit)
    {
        return Ok(Ok(advice));
    }
    let seconds = start.elapsed().as_secs_f64();
    let timed = below.map(|below| Advice { seconds, ..below });
    Ok(timed.ok_or(Reason::EveryStepBursts))
}

fn by_expectation(
    context: &Context<'_>,
    goal: Goal,
    exact: &Exact<'_>,
    caps: Caps,
    seconds: f64,
) -> Result<Advice, Error> {
    let mut search = exact.best_constant(seconds)?;
    let ties = Ties::new(context, goal, Judge::Exact);
    let ceilings = [caps.data.unwrap_or(0.0), f64::INFINITY];
    let (step, _) = choose(&mut search, &ties, &ceilings)?;
    let largest = step.max(0.95 * caps.limit);
    let error = exact.error(&Schedule::constant(step)?, Precision::Full)?;
    let method = context.exact_method();
    Ok(Advice {
        step,
        outcome: caps.outcome(step, &Trial::expected(error), method),
        judge: Judge::Exact,
        stable: None,
        burst_step: None,
        ceiling: caps.stable,
        interval: None,
        sweep: sweep::around(context, &mut search, step, largest, method)?,
        seconds: 0.0,
    })
}

fn by_sampling(
    context: &Context<'_>,
    goal: Goal,
    caps: Caps,
    seconds: f64,
    start: Instant,
) -> Result<Option<Advice>, Error> {
    let sampled = Sampled::new(context, goal, seconds)?;
    let Sampled { space, judge, .. } = sampled;
    let mut search = Search::new(&*sampled.searching, space, seconds)
        .trusting(caps.stable)
        .starting_at(sampled.start_error);
    // The largest stable step is often the choice, so it takes the place of its neighbour in the scan.
    let [stable, ..] = space.constant(caps.stable);
    let reach = 0.5 * (sampled.firsts[1] - sampled.firsts[0]);
    let snapped = |&first: &f64| match (first - stable).abs() < reach {
        true => stable,
        false => first,
    };
    search.constant(sampled.firsts.iter().map(snapped))?;
    // In a replay, bursts begin at one definite step. If that limits the choice, locate it more
    // closely.
    if judge == Judge::Replay
        && let Some(burst) = least_burst(&search)
        && clear_of_bursts(&search).max(caps.stable) < space.first_step(search.best())
    {
        let calm = clear_of_bursts(&search) / BURST_MARGIN;
        let [low, high] = [calm, burst].map(|step| space.constant(step)[0]);
        let between = spaced(low, high, WIDTH + 2).map(|first| [first, 0.0, 0.0]);
        search.visit(&between.collect::<Vec<_>>())?;
    }
    let ties = Ties::new(context, goal, judge);
    let mut check = Search::new(&*sampled.confirming, space, f64::INFINITY);
    let mut ceiling = clear_of_bursts(&search).max(caps.stable);
    // Fresh runs bound the risk, which is no part of the search. A replay's check is one more batch.
    let mut checking = Duration::ZERO;
    for _ in 0..MOST_CHECKS {
        let below_limit = caps.below_limit().min(ceiling);
        let on_data = caps.data.unwrap_or(0.0).min(below_limit);
        let (step, trial) = choose(&mut search, &ties, &[on_data, below_limit, ceiling])?;
        let is_below = step <= below_limit;
        let step = as_round_number(step, if is_below { below_limit } else { ceiling });
        if step == 0.0 {
            break;
        }
        let is_known_stable = step <= caps.stable;
        let factors = match is_known_stable {
            true => &sampled.stable_factors,
            false => &sampled.factors,
        };
        if near(&check, step).is_none() || clear_of_bursts(&check) < step {
            let began = Instant::now();
            check.visit_steps(factors.iter().map(|factor| factor * step))?;
            if judge == Judge::Simulation {
                checking += began.elapsed();
            }
        }
        if !is_known_stable && clear_of_bursts(&check) * (1.0 + 1e-9) < step {
            ceiling = clear_of_bursts(&check).max(caps.stable);
            continue;
        }
        let seconds = (start.elapsed() - checking).as_secs_f64();
        let outcome = sampled.outcome(caps, step, near(&check, step).unwrap_or(&trial));
        let stable = search
            .best_up_to(below_limit)
            .filter(|_| outcome.past_limit);
        let bursts = [&search, &check].into_iter().filter_map(least_burst);
        let burst_step = bursts.reduce(f64::min);
        let first_burst = burst_step.unwrap_or(f64::INFINITY);
        let largest = first_burst.clamp(step, 5.0 * step);
        return Ok(Some(Advice {
            step,
            outcome,
            judge,
            stable: stable.map(|(position, trial)| (space.first_step(*position), trial.error)),
            burst_step,
            ceiling: ceiling.min(BURST_MARGIN * first_burst).max(step),
            interval: spread::over_parts(&search, context.seed())
                .map(|[low, high]| [low.min(step), high.max(step)]),
            sweep: sweep::around(context, &mut search, step, largest, outcome.method)?,
            seconds,
        }));
    }
    Ok(None)
}

/// Finds the best step under each of the increasing `caps`, and returns the first whose error is
/// within a tenth of the last one's. It is 0 if every cap is.
fn choose(search: &mut Search<'_>, ties: &Ties<'_>, caps: &[f64]) -> Result<(f64, Trial), Error> {
    let space = search.space;
    let best = space.first_step(search.best());
    search.visit_steps(caps.iter().copied().filter(|&cap| cap > 0.0 && cap < best))?;
    let options: Vec<_> = caps
        .iter()
        .filter_map(|&cap| Some((cap, search.best_up_to(cap)?)))
        .collect();
    let of_highest_cap = options.last().map_or(0.0, |(_, (_, trial))| trial.error);
    let is_outdone = |trial: &Trial| {
        let is_worse = of_highest_cap < trial.error - WORTHWHILE * trial.error.abs();
        (is_worse && !ties.include(trial.error)) || !trial.error.is_finite()
    };
    let choice = options.iter().find(|(_, (_, trial))| !is_outdone(trial));
    let Some((cap, (mut position, trial))) = choice.map(|&(cap, best)| (cap, best.clone())) else {
        return Ok((0.0, Trial::expected(f64::NAN)));
    };
    if ties.include(trial.error) {
        position = ties.settle(search, position, cap)?;
    }
    let trial = search.trial_at(position).cloned().unwrap_or(trial);
    Ok((space.first_step(position).min(cap), trial))
}

/// The trial of this step, or of one that rounds down to it.
fn near<'a>(search: &'a Search<'_>, step: f64) -> Option<&'a Trial> {
    let is_near = |&(tried, _): &(f64, _)| (tried / step - 1.0).abs() < 0.01;
    search.tried().find(is_near).map(|(_, trial)| trial)
}

fn least_burst(search: &Search<'_>) -> Option<f64> {
    let bursting = search.tried().filter(|(_, trial)| trial.bursts);
    bursting.map(|(step, _)| step).reduce(f64::min)
}

/// The largest step that keeps the margin wherever, between the steps tried, the bursts begin.
fn clear_of_bursts(search: &Search<'_>) -> f64 {
    let Some(burst) = least_burst(search) else {
        return f64::INFINITY;
    };
    let steps = search.tried().map(|(step, _)| step);
    let calm = steps.filter(|&step| step < burst).reduce(f64::max);
    BURST_MARGIN * calm.unwrap_or(BURST_MARGIN * burst)
}

/// Rounds to two digits, as the error is flat around the best step. Near the `cap`, rounds down to
/// three.
pub fn as_round_number(step: f64, cap: f64) -> f64 {
    match step {
        0.0 => 0.0,
        _ if step < 0.5 * cap => round(step, 2),
        _ => round_down(step * (1.0 + 1e-12), 3),
    }
}
