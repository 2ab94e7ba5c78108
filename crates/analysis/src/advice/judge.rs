//! Sets up a search on runs or on a replay: where it starts, and how many runs it needs.

use surestep_answer::{Judge, Method, Outcome, Stage};
use surestep_linalg::frobenius_norm;
use surestep_markov::stream;
use surestep_sa::{Source, Update};

use super::caps::Caps;
use super::replayed::{BURST_OVER_DESIRED, Replayed};
use super::simulated::{Simulated, WIDTH};
use crate::context::Context;
use crate::error::Error;
use crate::request::Goal;
use crate::runner::{Record, Runner};
use crate::search::{Objective, Search, Space, Trial, spaced};

/// A step that is not known to be stable is at most this share of the least step that has a burst.
pub const BURST_MARGIN: f64 = 0.8;
/// A check tries a full batch of steps if that costs at most this many times as much as two steps.
const CHEAP_BATCH: f64 = 1.5;
/// The first scan reaches from the typical step times the first of these to that times the second.
const SCAN: [f64; 2] = [2e-3, 1.9];
/// No search goes past this many typical steps.
const LARGEST: f64 = 1000.0;
/// The updates from which the typical step is judged.
const UPDATES_SEEN: usize = 4096;
/// The runs of a first scan. Kernels take replicas in groups that divide this.
const FEWEST_REPLICAS: usize = 24;
const MOST_REPLICAS: usize = 4000;
/// A comparison plots the errors of its search as curves, which takes more runs than placing a step
/// does.
const CURVE_REPLICAS: f64 = 200.0;
/// The standard error, as a share of the error, at which shared paths place the best step well.
const PRECISION: f64 = 0.025;
/// The batches after the first scan in a usual search.
const USUAL_BATCHES: f64 = 2.5;
/// The runs that bound the risk of a burst at 0.003.
const CONFIRMING_REPLICAS: usize = 1008;
/// The search and its check draw other paths than each other, and than the answer's own simulation.
const SEARCH_PATHS: u64 = 0x7475_6e65;
const CONFIRMING_PATHS: u64 = 0x0066_7265_7368;

/// The errors of one goal by runs or by a replay.
pub struct Sampled<'a> {
    pub judge: Judge,
    pub space: Space,
    /// The first coordinates from which the search starts.
    pub firsts: Vec<f64>,
    /// The error without learning, unless a scan has allowed for it already.
    pub start_error: Option<f64>,
    /// What the search compares.
    pub searching: Box<dyn Objective + 'a>,
    /// What then checks its choice: on the paths that chose it, a step looks better than it is.
    pub confirming: Box<dyn Objective + 'a>,
    /// The 95% upper bound on the chance of a burst that none of its runs showed, if it has any.
    risk: Option<f64>,
    /// The multiples of the chosen step that are checked, where it is not known to be stable and where it is.
    pub factors: Vec<f64>,
    pub stable_factors: Vec<f64>,
}

/// The least that a search by simulation takes. A replay is never refused, so it counts as nothing.
pub fn least_seconds(context: &Context<'_>, goal: Goal) -> f64 {
    match goal.replayed {
        true => 0.0,
        false => (1.0 + USUAL_BATCHES) * WIDTH as f64 * pilot(context, goal).seconds(),
    }
}

/// The few runs of a first scan.
pub fn pilot<'a>(context: &'a Context<'a>, goal: Goal) -> Simulated<'a> {
    let runner = Runner {
        context,
        goal,
        seed: context.seed() ^ SEARCH_PATHS,
        record: Record::Peaks,
        stage: Stage::Search,
    };
    Simulated {
        runner,
        replicas: FEWEST_REPLICAS,
        tolerance: f64::INFINITY,
    }
}

impl<'a> Sampled<'a> {
    pub fn new(context: &'a Context<'a>, goal: Goal, seconds: f64) -> Result<Self, Error> {
        let recording = context.recording().filter(|_| goal.replayed);
        let typical = recording.map_or_else(
            || typical_step(&context.source),
            |recording| 0.5 * recording.trace_step(),
        );
        let space = Space::new(typical, LARGEST * typical, f64::INFINITY, goal.steps);
        let [low, high] = SCAN.map(|share| space.constant(share * typical)[0]);
        let firsts = spaced(low, high, WIDTH).collect();
        let Some(recording) = recording else {
            return Self::simulated(pilot(context, goal), space, firsts, seconds);
        };
        let replayed = Replayed {
            replay: context.replay(recording, goal.steps)?,
            burst: BURST_OVER_DESIRED * recording.desired_peak(),
            monitor: context.monitor,
        };
        Ok(Self {
            judge: Judge::Replay,
            space,
            firsts,
            start_error: Some(replayed.replay.error_without_learning()),
            searching: Box::new(replayed.clone()),
            confirming: Box::new(replayed),
            risk: None,
            // A replay is not random, so its check instead tries larger steps, to find the first
            // burst.
            factors: (0..WIDTH as i32)
                .map(|index| BURST_MARGIN.powi(-index))
                .collect(),
            stable_factors: Vec::new(),
        })
    }

    /// The outcome of a schedule that starts at `step`, and has been through the check.
    pub fn outcome(&self, caps: Caps, step: f64, trial: &Trial) -> Outcome {
        let method = match self.judge {
            Judge::Replay => Method::Exact,
            Judge::Exact | Judge::Simulation => Method::Estimate,
        };
        Outcome {
            risk: self.risk.filter(|_| step > caps.stable),
            ..caps.outcome(step, trial, method)
        }
    }

    /// A scan with few runs shows where the best step is, and how many runs it takes to place it.
    fn simulated(
        pilot: Simulated<'a>,
        space: Space,
        firsts: Vec<f64>,
        seconds: f64,
    ) -> Result<Self, Error> {
        let context = pilot.runner.context;
        let spacing = firsts[1] - firsts[0];
        let start_error = context.goal_at_start(pilot.runner.goal);
        let mut scan = Search::new(&pilot, space, seconds).starting_at(start_error);
        let [best, ..] = scan.constant(firsts)?;
        let noise = scan
            .best_up_to(f64::INFINITY)
            .map_or(0.0, |(_, trial)| trial.standard_error / trial.error.abs());
        let needed = FEWEST_REPLICAS as f64 * (noise / PRECISION).powi(2);
        let needed = needed.max(context.row.map_or(0.0, |_| CURVE_REPLICAS));
        let affordable = seconds / (USUAL_BATCHES * pilot.seconds_per_replica(WIDTH));
        let replicas = |runs: f64, most: usize| {
            (runs as usize / FEWEST_REPLICAS * FEWEST_REPLICAS).clamp(FEWEST_REPLICAS, most)
        };
        let searching = Simulated {
            replicas: replicas(needed.min(affordable), MOST_REPLICAS),
            tolerance: 0.02,
            ..pilot.clone()
        };
        // The batch includes slightly smaller steps, so that after a burst one of them is already
        // checked.
        let price = |schedules: usize| pilot.seconds_per_replica(schedules);
        let factor = |index: usize| BURST_MARGIN.powf(index as f64 / 3.0 - 1.0);
        let factors = match price(WIDTH) <= CHEAP_BATCH * price(2) {
            true => (0..WIDTH).map(factor).collect(),
            false => vec![1.0, BURST_MARGIN.recip()],
        };
        let affordable = context.budget.seconds(Stage::Confirming) / price(factors.len());
        let runs = replicas(affordable, CONFIRMING_REPLICAS);
        let mut confirming = Simulated {
            replicas: runs,
            ..pilot.clone()
        };
        confirming.runner.seed ^= CONFIRMING_PATHS;
        confirming.runner.stage = Stage::Confirming;
        Ok(Self {
            judge: Judge::Simulation,
            space,
            firsts: spaced(best - 0.8 * spacing, best + 0.8 * spacing, WIDTH).collect(),
            start_error: None,
            searching: Box::new(searching),
            confirming: Box::new(confirming),
            risk: Some(1.0 - 0.05f64.powf((runs as f64).recip())),
            factors,
            stable_factors: vec![1.0],
        })
    }
}

/// The step at which an average update removes all of the error that it sees.
fn typical_step(source: &Source) -> f64 {
    let rng = &mut stream(0, 0);
    let mut path = source.path(rng);
    let gain: f64 = (0..UPDATES_SEEN).map(|_| size(&path.advance(rng))).sum();
    Some(UPDATES_SEEN as f64 / gain)
        .filter(|step| step.is_normal())
        .unwrap_or(1.0)
}

/// About the norm of `Ā`.
fn size(update: &Update<'_>) -> f64 {
    match update {
        Update::Dense { matrix, .. } => frobenius_norm(matrix.as_ref()),
        Update::RankOne {
            direction,
            observation,
        } => {
            observation.weight
                * direction.squared_norm().sqrt()
                * observation.features.squared_norm().sqrt()
        }
    }
}
