//! Steps judged by their exact expected errors.

use rayon::prelude::*;
use surestep_predict::{self as predict, MAX_BYTES, Precision, Predictor, WORK_PER_SECOND};
use surestep_sa::{EdgeModel, Schedule};

use super::caps::SHARE_OF_LIMIT;
use super::sweep;
use crate::context::Context;
use crate::error::Error;
use crate::expected;
use crate::request::Goal;
use crate::search::{Objective, Position, Search, Space, Surrogate, Trial, spaced};

/// The fewest errors in a search for a constant step, and for a schedule.
const FEWEST_CONSTANTS: f64 = 7.0;
const FEWEST_SCHEDULES: f64 = 30.0;
/// The share of a search's time that may go into a fine scan, and its points in each unit of `ln α`.
const SCAN_SHARE: f64 = 0.05;
const SCAN_DENSITY: f64 = 4.0;
/// A step is worth an exact look if the surrogate puts its error within this factor of the best.
const RIVAL: f64 = 5.0;

/// Without a surrogate, a first scan has this many points, over this range of `ln α` below the limit.
const FALLBACK_POINTS: usize = 7;
const FALLBACK_RANGE: f64 = 7.0;

/// Which schedules a search is among.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Shape {
    Constant,
    Polynomial,
}

pub struct Exact<'a> {
    context: &'a Context<'a>,
    predictor: Predictor<'a>,
    goal: Goal,
    pub space: Space,
    /// The cost of one error during a search.
    price: predict::Workload,
    /// The least that a whole search takes.
    pub least_seconds: f64,
}

impl<'a> Exact<'a> {
    /// The exact errors of the schedules under a solved `limit`, where the goal has any.
    pub fn new(context: &'a Context<'a>, goal: Goal, limit: f64, shape: Shape) -> Option<Self> {
        let model = expected::model(context, goal).ok()?;
        Self::of_model(context, model, goal, limit, shape)
    }

    /// The same for another algorithm's `model`.
    pub fn of_model(
        context: &'a Context<'a>,
        model: &'a EdgeModel,
        goal: Goal,
        limit: f64,
        shape: Shape,
    ) -> Option<Self> {
        let space = Space::new(limit, SHARE_OF_LIMIT * limit, limit, goal.steps);
        let [middle, ..] = space.constant(0.5 * limit);
        let (power, fewest) = match shape {
            Shape::Constant if model.is_proportional() => (0.0, FEWEST_CONSTANTS),
            Shape::Constant => (0.0, FEWEST_CONSTANTS + FALLBACK_POINTS as f64),
            Shape::Polynomial => (1.0, FEWEST_SCHEDULES),
        };
        let predictor = Predictor::new(model).ok()?;
        let schedule = space.schedule([middle, 0.0, power]).ok()?;
        let [price, full] = [Precision::Search, Precision::Full]
            .map(|precision| expected::options(goal, precision))
            .map(|options| predictor.workload(&schedule, goal.steps, &options));
        let least_seconds =
            (fewest * price.work + full.work + Surrogate::work(model)) / WORK_PER_SECOND;
        (full.bytes <= MAX_BYTES).then_some(Self {
            context,
            predictor,
            goal,
            space,
            price,
            least_seconds,
        })
    }

    pub fn error(&self, schedule: &Schedule, precision: Precision) -> Result<f64, Error> {
        let monitor = self.context.monitor;
        monitor.check()?;
        let options = predict::Options {
            cancelled: Some(&|| monitor.is_cancelled()),
            // A prediction that costs far more than was estimated stops, and simulation takes over.
            budget: self.least_seconds.max(1.0) * WORK_PER_SECOND,
            ..expected::options(self.goal, precision)
        };
        let found = self.predictor.errors(schedule, self.goal.steps, &options)?;
        expected::error(self.goal.criterion, &found.last).ok_or(Error::NothingPredicted)
    }

    /// There is none for a rule with momentum, a delay or any other fast variable.
    pub fn surrogate(&self) -> Result<Option<Surrogate<'a>>, Error> {
        let model = self.predictor.model();
        let build = || Surrogate::new(model, self.goal, self.space);
        model.is_proportional().then(build).transpose()
    }

    /// A finished search for the best constant step. There may be several local minima, so where
    /// errors are cheap, the scan covers all steps from well under the surrogate's best. Otherwise
    /// it keeps to the steps that the surrogate rates near the best.
    pub fn best_constant(&self, seconds: f64) -> Result<Search<'_>, Error> {
        let [lowest, high] = [self.space.lowest[0], self.space.highest[0]];
        let mut search = Search::new(self, self.space, seconds);
        let Some(surrogate) = self.surrogate()? else {
            search = search.starting_at(self.context.goal_at_start(self.goal));
            let low = lowest.max(high - FALLBACK_RANGE);
            search.constant(spaced(low, high, FALLBACK_POINTS))?;
            return Ok(search);
        };
        let mut rough = surrogate.best_constant()?;
        let best = rough.best();
        let low = (best[0].min(self.space.pole.ln()) - 2.5).max(lowest);
        let cheap = (SCAN_SHARE * seconds / self.seconds()).min(SCAN_DENSITY * (high - low));
        let firsts: Vec<f64> = if self.context.row.is_some() {
            // A comparison's curve needs these errors anyway, so they serve as the scan.
            let step = self.space.first_step(best);
            let grid = sweep::grid(self.context, self.space, step, self.space.pole);
            let firsts = grid.into_iter().map(|step| self.space.constant(step)[0]);
            firsts.chain([best[0]]).collect()
        } else if cheap >= high - low {
            spaced(low, high, cheap as usize).collect()
        } else {
            let others: Vec<Position> = spaced(low, high - 1.0, (high - low) as usize)
                .map(|first| [first, 0.0, 0.0])
                .collect();
            let bar = rough.visit(&[best])?[0] + RIVAL.ln();
            let rivals = std::iter::zip(&others, rough.visit(&others)?)
                .filter(|(other, score)| *score < bar && (other[0] - best[0]).abs() > 0.6);
            let spare = ((seconds - self.least_seconds) / self.seconds() / 2.0) as usize;
            let centre = best[0].clamp(lowest + 0.15, high - 0.15);
            let rivals = rivals.map(|(other, _)| other[0]).take(spare);
            rivals
                .chain([centre - 0.15, centre, centre + 0.15])
                .collect()
        };
        search.constant(firsts)?;
        Ok(search)
    }
}

impl Objective for Exact<'_> {
    fn width(&self) -> usize {
        1
    }

    fn tolerance(&self) -> f64 {
        1e-3
    }

    fn seconds(&self) -> f64 {
        self.price.seconds()
    }

    fn trials(&self, space: &Space, positions: &[Position]) -> Result<Vec<Trial>, Error> {
        let trial =
            |schedule: &Schedule| self.error(schedule, Precision::Search).map(Trial::expected);
        let at_once = ((0.5 * MAX_BYTES / self.price.bytes) as usize).max(1);
        let mut trials = Vec::new();
        for batch in space.schedules(positions)?.chunks(at_once) {
            let found: Result<Vec<Trial>, Error> = batch.par_iter().map(trial).collect();
            trials.extend(found?);
        }
        Ok(trials)
    }
}
