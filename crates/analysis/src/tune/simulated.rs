//! The search on simulated errors. All schedules share their paths, so comparisons are far sharper
//! than the errors themselves.

use std::sync::atomic::{AtomicU64, Ordering};

use surestep_sa::{Lsa, Schedule};
use surestep_sim::{Simulation, Statistics};

use super::minimise::Line;
use super::space::{Position, STRIDE, Space, spaced};
use super::{Family, Found, Goal, Iterate, Loss, TunedError, ln_error};
use surestep_moments::Error;
use surestep_moments::predict::{Progress, WORK_PER_SECOND};

/// Nearer the limit, rare paths carry the error, and a simulation understates it.
const SHARE_OF_LIMIT: f64 = 0.9;
/// The replicas of a comparison. The final estimate has four times as many, and a first scan a half.
const FEWEST_REPLICAS: usize = 16;
const MOST_REPLICAS: usize = 2048;
/// The share of the budget to use, where that buys more than the fewest replicas.
const USUAL_SHARE: f64 = 0.25;
const SCAN: usize = 16;
const ZOOM: usize = 8;
const ROUNDS: usize = 7;
/// The coordinates, and the valley along which the late steps stay as they are.
const DIRECTIONS: [Position; 4] = [
    [1.0, 0.0, 0.0],
    [0.0, 0.5, 0.0],
    [0.0, 0.0, 0.5],
    [1.0, -0.5, 0.0],
];
/// Keeps these paths apart from those of a simulation that checks the result with the same seed.
const OWN_PATHS: u64 = 0x7475_6e69_6e67;

pub(super) struct SimulatedSearch<'a> {
    lsa: &'a Lsa,
    goal: Goal,
    space: Space,
    seed: u64,
    replicas: usize,
    progress: &'a Progress<'a>,
    /// The updates made, and those planned.
    done: AtomicU64,
    planned: f64,
}

impl<'a> SimulatedSearch<'a> {
    pub fn new(
        lsa: &'a Lsa,
        (goal, family): (Goal, Family),
        limit: f64,
        (budget, seed): (f64, u64),
        progress: &'a Progress<'a>,
    ) -> Result<Self, Error> {
        let space = Space::new(limit, SHARE_OF_LIMIT, goal.steps);
        let runs = match family {
            Family::Constant => SCAN / 2 + ZOOM + 4,
            Family::Polynomial => SCAN / 2 + 3 * ZOOM + ROUNDS * 2 * DIRECTIONS.len() + 4,
        } as f64;
        let batch = Simulation::new(lsa, vec![Schedule::constant(limit)?; ZOOM], goal.steps);
        let per_replica = runs / ZOOM as f64 * batch.seconds_per_replica() * WORK_PER_SECOND;
        let affordable = (USUAL_SHARE * budget / per_replica) as usize;
        let replicas =
            (affordable - affordable % FEWEST_REPLICAS).clamp(FEWEST_REPLICAS, MOST_REPLICAS);
        let work = replicas as f64 * per_replica;
        if work > budget {
            return Err(Error::TooCostly { work, bytes: 0.0 });
        }
        let planned = runs * replicas as f64 * goal.steps as f64;
        Ok(Self {
            lsa,
            goal,
            space,
            seed: seed ^ OWN_PATHS,
            replicas,
            progress,
            done: AtomicU64::new(0),
            planned,
        })
    }

    pub fn run(self, family: Family) -> Result<Found, Error> {
        let (low, high) = (self.space.lowest[0] + 3.0, self.space.highest[0]);
        let mut line = self.scan(spaced(low, high, SCAN), self.replicas / 2)?;
        let (rough, reach) = (line.best().0, (high - low) / (SCAN - 1) as f64);
        let position = match family {
            Family::Constant => {
                let (from, to) = (rough - reach, (rough + reach).min(high));
                let near = self.scan(spaced(from, to, ZOOM), self.replicas)?;
                let first = near.vertex(near.lowest()).unwrap_or(near.best().0);
                let far: Vec<_> = line
                    .points()
                    .iter()
                    .copied()
                    .filter(|point| !(from..=to).contains(&point.0))
                    .collect();
                line = near;
                line.extend(far);
                Space::constant(first)
            }
            Family::Polynomial => {
                line = Line::default();
                self.best_polynomial(rough)?
            }
        };
        // On the paths that chose it, a schedule looks better than it is.
        let error = self.simulate(&[position], self.replicas..5 * self.replicas)?[0].estimate();
        Ok(Found {
            space: self.space,
            position,
            error: TunedError::Simulated(error),
            line,
        })
    }

    fn simulate(
        &self,
        positions: &[Position],
        replicas: std::ops::Range<usize>,
    ) -> Result<Vec<Statistics>, Error> {
        let schedules = positions
            .iter()
            .map(|&position| self.space.schedule(position))
            .collect::<Result<_, _>>()?;
        let simulation = Simulation::new(self.lsa, schedules, self.goal.steps)
            .seed(self.seed)
            .replicas(replicas)
            .checkpoints(Vec::new());
        let samples = simulation.run_with_progress(&|steps| {
            let done = self
                .done
                .fetch_add(steps * positions.len() as u64, Ordering::Relaxed);
            (self.progress)((done as f64 / self.planned).min(0.99));
        })?;
        let statistics = samples.summaries().into_iter().map(|summary| {
            match (self.goal.loss, self.goal.iterate) {
                (Loss::Parameter, Iterate::Last) => Some(summary.error),
                (Loss::Parameter, Iterate::Averaged) => Some(summary.averaged_error),
                (Loss::Prediction, Iterate::Last) => summary.loss,
                (Loss::Prediction, Iterate::Averaged) => summary.averaged_loss,
            }
        });
        statistics
            .collect::<Option<_>>()
            .ok_or(Error::NoPredictionLoss)
    }

    fn scan(&self, firsts: impl Iterator<Item = f64>, replicas: usize) -> Result<Line, Error> {
        let (positions, mut line) = (
            firsts.map(Space::constant).collect::<Vec<_>>(),
            Line::default(),
        );
        let found = self.simulate(&positions, 0..replicas)?;
        line.extend(
            positions
                .iter()
                .zip(found)
                .map(|(position, error)| (position[0], ln_error(error.mean))),
        );
        Ok(line)
    }

    fn best_of(&self, positions: Vec<Position>) -> Result<(Position, f64), Error> {
        let errors = self.simulate(&positions, 0..self.replicas)?;
        let pairs = positions
            .into_iter()
            .zip(errors.iter().map(|error| ln_error(error.mean)));
        Ok(pairs.fold(([0.0; 3], f64::INFINITY), |best, next| {
            if next.1 <= best.1 { next } else { best }
        }))
    }

    /// A pattern search from the best of some schedules that start above a good constant step.
    fn best_polynomial(&self, constant: f64) -> Result<Position, Error> {
        let mut starts = vec![self.space.nearly_constant(constant)];
        for power in [1.0, 0.6] {
            for rise in [0.7, 2.0, 3.5, 5.0] {
                // The last step is the constant one times e to the power of minus `fall`.
                for fall in [0.3, 1.2, 2.2] {
                    let first = (constant + rise).min(self.space.highest[0]);
                    let ratio = self.space.first_step(Space::constant(first))
                        / self.space.first_step(Space::constant(constant));
                    let delay = self.goal.steps as f64 / ((ratio.ln() + fall) / power).exp_m1();
                    starts.push(self.space.clamp([first, delay.ln(), power]));
                }
            }
        }
        let (mut best, mut size) = (self.best_of(starts)?, 0.7);
        for _ in 0..ROUNDS {
            let moved = |direction: Position, size: f64| {
                self.space.clamp(std::array::from_fn(|k| {
                    best.0[k] + size * direction[k] * STRIDE[k]
                }))
            };
            let next = self.best_of(
                DIRECTIONS
                    .iter()
                    .flat_map(|&direction| [moved(direction, size), moved(direction, -size)])
                    .collect(),
            )?;
            if next.1 < best.1 {
                best = next
            } else {
                size /= 2.0
            }
        }
        Ok(best.0)
    }
}
