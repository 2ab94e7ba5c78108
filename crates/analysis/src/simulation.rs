//! The part `simulation` of an answer: how many runs, and for how long.

use std::cell::LazyCell;
use std::ops::Range;
use std::time::Instant;

use surestep_answer::number::round_down;
use surestep_answer::{
    Answer, Limit, Limits, Loss, Note, PlannedStep, Shard, Share, Simulated, Stage, Tails,
};
use surestep_lms::Recording;
use surestep_sa::Schedule;
use surestep_sa::check::check_limit;
use surestep_sim::MAX_RECORDED_VALUES;

use crate::context::Context;
use crate::error::Error;
use crate::limits;
use crate::measure::{curve_times, times_for_mean};
use crate::request::Goal;
use crate::runner::Runner;
use crate::summarise::{Runs, add_simulation};

const MOST_REPLICAS: usize = 1000;
/// Fewer runs than this give no useful standard error.
const FEWEST_REPLICAS: usize = 32;

/// Refuses, before any long work, more replicas than a simulation of two steps can record.
pub fn check_replicas(context: &Context<'_>) -> Result<(), Error> {
    let criterion = context.goal.criterion;
    let steps = context.goal.steps;
    let times = curve_times(criterion, steps).len() + times_for_mean(criterion, steps).len();
    let limit = MAX_RECORDED_VALUES / (4 * (times + 1));
    let replicas = context.given_replicas().unwrap_or(0);
    Ok(check_limit("the number of replicas", replicas, limit)?)
}

/// One simulation of some schedules, with their learning curves.
pub struct Curves<'a> {
    context: &'a Context<'a>,
    schedules: &'a [Schedule],
    steps: u64,
}

impl<'a> Curves<'a> {
    pub fn new(context: &'a Context<'a>, schedules: &'a [Schedule]) -> Self {
        Self {
            context,
            schedules,
            steps: context.goal.steps,
        }
    }

    /// The same, stopped at an earlier checkpoint if the horizon is too long for a mere check.
    pub fn shortened(self, answer: &mut Answer) -> Self {
        let allowed = self.context.budget.seconds(Stage::Search);
        let fits = |&steps: &u64| Self { steps, ..self }.least_seconds() <= allowed;
        let criterion = self.context.goal.criterion;
        let times = curve_times(criterion, self.steps);
        let steps = times.into_iter().rfind(fits).unwrap_or(1);
        // Only `mse`, `value_error` and their averaged forms are predicted at earlier checkpoints.
        if steps == self.steps || !criterion.is_named() || self.context.given_replicas().is_some() {
            return self;
        }
        answer.note(Note::ShortCheck { steps });
        Self { steps, ..self }
    }

    /// Up to three sets of runs: for `mse` and `value_error`; on folds, for a log's value error;
    /// and for a chosen error that neither records.
    fn runners(&self) -> (Runner<'a>, [Option<Runner<'a>>; 2]) {
        let context = self.context;
        let goal = Goal {
            steps: self.steps,
            ..context.goal
        };
        let runner = |goal| Runner::shown(context, goal);
        let plain = |loss| runner(goal.plain(loss));

        let chosen = goal.needs_own_work().then(|| runner(goal));
        if context.lsa().is_some() && context.holds_out() {
            (
                plain(Loss::Parameter),
                [Some(plain(Loss::Prediction)), chosen],
            )
        } else {
            (plain(Loss::Prediction), [None, chosen])
        }
    }

    fn seconds_per_replica(&self) -> f64 {
        let (first, others) = self.runners();
        let seconds = |runner: Runner<'_>| runner.seconds_per_replica(self.schedules);
        others.into_iter().flatten().map(seconds).sum::<f64>() + seconds(first)
    }

    fn least_seconds(&self) -> f64 {
        FEWEST_REPLICAS as f64 * self.seconds_per_replica()
    }

    /// The seconds that it takes, if they are too many to start on without the user choosing its size.
    pub fn too_long(&self) -> Option<f64> {
        let allowed = self.context.budget.last_resort();
        let is_chosen = self.context.given_replicas().is_some();
        Some(self.least_seconds()).filter(|&seconds| seconds > allowed && !is_chosen)
    }

    /// The user's number of runs, or a round one that fits the budget.
    fn replicas(&self) -> usize {
        let seconds = self.context.budget.seconds(Stage::Simulation);
        let affordable = round_down(seconds / self.seconds_per_replica(), 1) as usize;
        let usual = affordable.clamp(FEWEST_REPLICAS, MOST_REPLICAS);
        self.context.given_replicas().unwrap_or(usual)
    }

    fn run(&self, replicas: Range<usize>, total: usize) -> Result<Runs, Error> {
        self.context.monitor.begin(Stage::Simulation)?;
        let start = Instant::now();
        let (first, others) = self.runners();
        let run = |runner: Runner<'_>| runner.run(self.schedules, replicas.clone(), total);
        let samples = run(first)?;
        let [held_out, chosen] = others.map(|runner| runner.map(run).transpose());
        Ok(Runs {
            chosen: chosen?,
            samples,
            held_out: held_out?,
            seconds: start.elapsed().as_secs_f64(),
        })
    }

    /// Adds the whole simulation, and returns its entry for each schedule.
    pub fn add(&self, answer: &mut Answer) -> Result<Vec<Simulated>, Error> {
        let replicas = self.replicas();
        let runs = self.run(0..replicas, replicas)?;
        let plans = self.plans(answer);
        Ok(add_simulation(answer, &plans, &runs))
    }

    /// Adds one share of it.
    pub fn add_shard(&self, answer: &mut Answer, share: Share) -> Result<(), Error> {
        let replicas = self.replicas();
        let shards = share.count();
        if replicas < shards {
            return Err(Error::TooManyShards { replicas, shards });
        }
        let runs = self.run(share.replicas(replicas), replicas)?;
        answer.shard = Some(Shard {
            share,
            version: env!("CARGO_PKG_VERSION").to_owned(),
            fingerprint: self.context.problem.fingerprint.clone(),
            replicas,
            plans: self.plans(answer),
            seconds: runs.seconds,
            samples: runs.samples,
            held_out: runs.held_out,
            chosen: runs.chosen,
        });
        Ok(())
    }

    fn plans(&self, answer: &Answer) -> Vec<PlannedStep> {
        let context = self.context;
        // Below this step no update lengthens the error, so no search for the limits is needed.
        let harmless = (context.recording())
            .filter(|_| context.source.rule().is_none())
            .map_or(0.0, Recording::any_order_step);
        let limits = LazyCell::new(|| {
            let known = answer.limits.clone();
            known.unwrap_or_else(|| limits::for_warnings(context))
        });
        let plan = |schedule: &Schedule| PlannedStep {
            step: schedule.into(),
            tails: if schedule.largest_step() < harmless && answer.obstacle.is_none() {
                Tails::Light
            } else {
                tails(&limits, schedule, context.goal.steps)
            },
        };
        self.schedules.iter().map(plan).collect()
    }
}

fn tails(limits: &Limits, schedule: &Schedule, steps: u64) -> Tails {
    let is_past = |limit: Option<Limit>, step: f64| limit.is_some_and(|limit| step >= limit.value);
    let first = schedule.largest_step();
    if is_past(limits.mean_square, schedule.step(steps)) {
        Tails::Unstable
    } else if is_past(limits.mean_square, first) || is_past(limits.fourth_moment, first) {
        Tails::Heavy
    } else if limits.fourth_moment.and_then(|limit| limit.lower) > Some(first) {
        Tails::Light
    } else {
        Tails::Unknown
    }
}
