//! The part `simulation` of an answer: how many runs, and for how long.

use std::ops::Range;
use std::time::Instant;

use surestep_answer::number::round_down;
use surestep_answer::{
    Answer, Limit, Limits, Loss, Note, Plan, Shard, Share, Simulated, Stage, Tails,
};
use surestep_sa::Schedule;
use surestep_sim::{MAX_RECORDED_VALUES, geometric_checkpoints};

use crate::context::Context;
use crate::error::Error;
use crate::limits;
use crate::runner::{Record, Runner};
use crate::summarise::{Runs, add_simulation};

/// The points of a learning curve.
const CURVE_POINTS: usize = 25;
const MOST_REPLICAS: usize = 1000;
/// Fewer runs than this give no useful standard error.
const FEWEST_REPLICAS: usize = 32;

/// The times at which learning curves have a point.
pub fn checkpoints(steps: u64) -> Vec<u64> {
    geometric_checkpoints(steps, CURVE_POINTS)
}

/// Refuses, before any long work, more replicas than a simulation of two steps can record.
pub fn check_replicas(context: &Context<'_>) -> Result<(), Error> {
    let limit = MAX_RECORDED_VALUES / (4 * (CURVE_POINTS + 1));
    let replicas = context.given_replicas().unwrap_or(0);
    Ok(surestep_sa::check::check_limit(
        "the number of replicas",
        replicas,
        limit,
    )?)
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
            steps: context.steps(),
        }
    }

    /// The same, stopped at an earlier checkpoint if the horizon is too long for a mere check.
    pub fn shortened(self, answer: &mut Answer) -> Self {
        let allowed = self.context.budget.seconds(Stage::Search);
        let fits = |&steps: &u64| Self { steps, ..self }.least_seconds() <= allowed;
        let steps = checkpoints(self.steps).into_iter().rfind(fits).unwrap_or(1);
        if steps == self.steps || self.context.given_replicas().is_some() {
            return self;
        }
        answer.note(Note::ShortCheck { steps });
        Self { steps, ..self }
    }

    /// The runs that give the parameter error, and those on folds that give a log's value error.
    fn runners(&self) -> Vec<Runner<'a>> {
        let context = self.context;
        let runner = |loss| Runner {
            context,
            loss,
            steps: self.steps,
            seed: context.seed(),
            record: Record::Curve(checkpoints(context.steps())),
            stage: Stage::Simulation,
        };
        let needs_both = context.lsa().is_some() && !context.held_out.is_empty();
        needs_both
            .then(|| runner(Loss::Parameter))
            .into_iter()
            .chain([runner(Loss::Prediction)])
            .collect()
    }

    fn seconds_per_replica(&self) -> f64 {
        self.runners()
            .iter()
            .map(|runner| runner.seconds_per_replica(self.schedules))
            .sum()
    }

    fn least_seconds(&self) -> f64 {
        FEWEST_REPLICAS as f64 * self.seconds_per_replica()
    }

    /// Refuses a simulation that would take very long, unless the user chose its size.
    pub fn check_length(&self) -> Result<(), Error> {
        let seconds = self.least_seconds();
        let is_too_long =
            seconds > self.context.budget.last_resort() && self.context.given_replicas().is_none();
        if is_too_long {
            Err(Error::TooLong { seconds })
        } else {
            Ok(())
        }
    }

    /// The user's number of runs, or a round one that fits the budget.
    fn replicas(&self) -> usize {
        let budget = self.context.budget;
        let stage = budget
            .question()
            .filter(|&stage| stage == Stage::Prediction)
            .unwrap_or(Stage::Simulation);
        let affordable = round_down(budget.seconds(stage) / self.seconds_per_replica(), 1) as usize;
        self.context
            .given_replicas()
            .unwrap_or(affordable.clamp(FEWEST_REPLICAS, MOST_REPLICAS))
    }

    fn run(&self, replicas: Range<usize>, total: usize) -> Result<Runs, Error> {
        self.context.monitor.begin(Stage::Simulation)?;
        let start = Instant::now();
        let runners = self.runners();
        let samples = runners[0].run(self.schedules, replicas.clone(), total)?;
        let held_out = runners
            .get(1)
            .map(|runner| runner.run(self.schedules, replicas, total))
            .transpose()?;
        Ok(Runs {
            samples,
            held_out,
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
        if replicas < share.count() {
            return Err(Error::TooManyShards {
                replicas,
                shards: share.count(),
            });
        }
        let Runs {
            samples,
            held_out,
            seconds,
        } = self.run(share.replicas(replicas), replicas)?;
        answer.shard = Some(Shard {
            share,
            version: env!("CARGO_PKG_VERSION").to_owned(),
            fingerprint: self.context.problem.fingerprint.clone(),
            replicas,
            plans: self.plans(answer),
            seconds,
            samples,
            held_out,
        });
        Ok(())
    }

    fn plans(&self, answer: &Answer) -> Vec<Plan> {
        let limits = answer
            .limits
            .clone()
            .unwrap_or_else(|| limits::for_warnings(self.context));
        let plan = |schedule: &Schedule| Plan {
            step: schedule.into(),
            tails: tails(&limits, schedule, self.context.steps()),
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
    } else if limits
        .fourth_moment
        .is_some_and(|limit| limit.lower > Some(first))
    {
        Tails::Light
    } else {
        Tails::Unknown
    }
}
