//! Planning and running Monte Carlo.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Instant;

use surestep_sa::Schedule;
use surestep_sim::{MAX_RECORDED_VALUES, Samples, Simulation};

use super::summary::lacks_solution;
use super::{Analysis, Error, add_simulation, budget};
use surestep_answer::number::{count, round_down};
use surestep_answer::{Answer, Figure, Limits, Plan, Tails};
use surestep_answer::{Shard, Share};

const MOST_REPLICAS: usize = 1000;
/// Fewer runs than this give no useful standard error.
const FEWEST_REPLICAS: usize = 32;

impl Analysis<'_> {
    /// Adds one simulation of these schedules. A mere `check` of exact errors gets less time, and
    /// stops at an earlier checkpoint if the horizon is too long.
    pub(super) fn add_runs(
        &self,
        answer: &mut Answer,
        schedules: &[Schedule],
        check: bool,
    ) -> Result<(), Error> {
        if lacks_solution(answer, "simulation", |answer| &mut answer.simulation) {
            return Ok(());
        }
        let mut steps = self.steps();
        if check && self.given_replicas().is_none() {
            steps = self
                .checkpoints()
                .into_iter()
                .rfind(|&steps| self.least_seconds(schedules, steps) <= budget::SIMULATION / 2.0)
                .unwrap_or(1);
        }
        if steps < self.steps() {
            answer.note(format!(
                "To save time the simulated check stops after {} steps; --replicas runs them all.",
                count(steps)
            ));
        }
        let simulation = self.simulation(schedules, steps);
        let replicas = self.replicas(
            &simulation,
            if check {
                budget::CHECK
            } else {
                budget::SIMULATION
            },
        );
        let (samples, seconds) = self.run(simulation, 0..replicas, steps)?;
        let plans = self.plans(answer, schedules);
        add_simulation(answer, &plans, &samples, seconds);
        Ok(())
    }

    /// Refuses to fall back on a simulation of these schedules if it would take very long.
    pub(super) fn check_fallback(&self, schedules: &[Schedule]) -> Result<(), Error> {
        let seconds = self.least_seconds(schedules, self.steps());
        let too_long = seconds > budget::LONGEST_FALLBACK && self.given_replicas().is_none();
        if too_long {
            Err(Error::TooLong { seconds })
        } else {
            Ok(())
        }
    }

    /// Refuses, before any long work, more replicas than a simulation of two steps can record.
    pub(super) fn check_replicas(&self) -> Result<(), Error> {
        let limit = MAX_RECORDED_VALUES / (4 * (self.checkpoints().len() + 1));
        match self.given_replicas() {
            Some(size) if size > limit => Err(surestep_sa::Error::TooLarge {
                name: "the number of replicas",
                size,
                limit,
            }
            .into()),
            _ => Ok(()),
        }
    }

    fn least_seconds(&self, schedules: &[Schedule], steps: u64) -> f64 {
        FEWEST_REPLICAS as f64 * self.simulation(schedules, steps).seconds_per_replica()
    }

    /// Adds one share of the simulation of the user's steps.
    pub(super) fn add_shard(&self, answer: &mut Answer, share: Share) -> Result<(), Error> {
        let simulation = self.simulation(self.schedules(), self.steps());
        let replicas = self.replicas(&simulation, budget::SIMULATION);
        if replicas < share.count() {
            return Err(Error::TooManyShards {
                replicas,
                shards: share.count(),
            });
        }
        let (samples, seconds) = self.run(simulation, share.replicas(replicas), self.steps())?;
        answer.shard = Some(Shard {
            share,
            version: env!("CARGO_PKG_VERSION").to_owned(),
            fingerprint: self.problem.fingerprint.clone(),
            replicas,
            plans: self.plans(answer, self.schedules()),
            seconds,
            samples,
        });
        Ok(())
    }

    pub(super) fn simulation(&self, schedules: &[Schedule], steps: u64) -> Simulation<'_> {
        Simulation::new(self.lsa(), schedules.to_vec(), steps)
            .seed(self.seed())
            .checkpoints(self.checkpoints())
    }

    fn given_replicas(&self) -> Option<usize> {
        self.request.replicas.or(self.problem.run.replicas)
    }

    fn replicas(&self, simulation: &Simulation<'_>, seconds: f64) -> usize {
        self.given_replicas()
            .unwrap_or_else(|| affordable_replicas(simulation, seconds))
    }

    /// The samples and their wall time.
    pub(super) fn run(
        &self,
        simulation: Simulation<'_>,
        replicas: Range<usize>,
        steps: u64,
    ) -> Result<(Samples, f64), Error> {
        let (done, total) = (AtomicU64::new(0), replicas.len() as f64 * steps as f64);
        (self.progress)("simulating", 0.0);
        let start = Instant::now();
        let samples = simulation.replicas(replicas).run_with_progress(&|batch| {
            let before = done.fetch_add(batch, Ordering::Relaxed);
            let [was, is] = [before, before.wrapping_add(batch)]
                .map(|done| (1000.0 * done as f64 / total) as u64);
            if is > was {
                (self.progress)("simulating", is as f64 / 1000.0);
            }
        })?;
        Ok((samples, start.elapsed().as_secs_f64()))
    }

    fn plans(&self, answer: &Answer, schedules: &[Schedule]) -> Vec<Plan> {
        let limits = self.limits_for_warning(answer);
        let plan = |schedule: &Schedule| Plan {
            step: schedule.into(),
            tails: tails(&limits, schedule, self.steps()),
        };
        schedules.iter().map(plan).collect()
    }
}

/// A round number of replicas that takes about so many `seconds`.
pub(super) fn affordable_replicas(simulation: &Simulation<'_>, seconds: f64) -> usize {
    (round_down(seconds / simulation.seconds_per_replica(), 1) as usize)
        .clamp(FEWEST_REPLICAS, MOST_REPLICAS)
}

fn tails(limits: &Limits, schedule: &Schedule, steps: u64) -> Tails {
    let past = |limit: Option<Figure>, step: f64| limit.map(|limit| step >= limit.value);
    let (first, last) = (schedule.largest_step(), schedule.step(steps));
    match (
        past(limits.mean_square, last),
        past(limits.mean_square, first),
        past(limits.fourth_moment, first),
    ) {
        (Some(true), ..) => Tails::Unstable,
        (_, Some(true), _) | (.., Some(true)) => Tails::Heavy,
        _ if limits.fourth_moment.and_then(|limit| limit.admits(first)) == Some(true) => {
            Tails::Light
        }
        _ => Tails::Unknown,
    }
}
