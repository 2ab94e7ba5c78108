//! Steps whose errors differ only below rounding.
//!
//! Without noise, many steps end at the solution, and some get there only after a vast growth. The
//! least area under the learning curve decides among them.

use surestep_answer::{Judge, Measure};

use super::exact::{Exact, Shape};
use super::judge;
use crate::context::Context;
use crate::error::Error;
use crate::measure;
use crate::request::Goal;
use crate::search::{Objective, Position, Search, spaced};

/// The share of the start's squared error that rounding can leave: twelve digits of `θ` are right.
const ROUNDING: f64 = 1e-24;
/// The search for the least area starts from this many steps, over this range of `ln α`.
const SCAN_POINTS: usize = 8;
const SCAN_RANGE: f64 = 5.0;
/// The steps that are tried from the one with the least area to the tied one.
const STEPS_TRIED: usize = 4;

/// Tells which errors of a goal are tied, and chooses among their steps.
pub struct Ties<'a> {
    context: &'a Context<'a>,
    goal: Goal,
    judge: Judge,
    /// The error that counts as none, where there is a solution to reach.
    floor: Option<f64>,
}

impl<'a> Ties<'a> {
    pub fn new(context: &'a Context<'a>, goal: Goal, judge: Judge) -> Self {
        let is_final = goal.criterion.measure == Measure::Final && !goal.replayed;
        let floor = context
            .start_error(goal.criterion.loss)
            .map(|square| measure::of_square(goal.criterion, ROUNDING * square));
        Self {
            context,
            goal,
            judge,
            floor: floor.filter(|_| is_final),
        }
    }

    /// Whether no other error counts as less than this one.
    pub fn include(&self, error: f64) -> bool {
        self.floor.is_some_and(|floor| error.abs() <= floor)
    }

    /// Of the steps up to `cap` that tie with `tied`, the nearest to the one with the least area.
    pub fn settle(
        &self,
        search: &mut Search<'_>,
        tied: Position,
        cap: f64,
    ) -> Result<Position, Error> {
        let space = search.space;
        let mut goal = self.goal.plain(self.goal.criterion.loss);
        goal.criterion.measure = Measure::Mean;
        let exact = (self.judge == Judge::Exact)
            .then(|| Exact::new(self.context, goal, space.pole, Shape::Constant))
            .flatten();
        let runs = judge::pilot(self.context, goal);
        let areas: &dyn Objective = match &exact {
            Some(exact) => exact,
            None => &runs,
        };
        let mut by_area = Search::new(areas, space, 2.0 * SCAN_POINTS as f64 * areas.seconds());
        let top = space.first_step(tied).ln();
        let scan = spaced(top - SCAN_RANGE, top, SCAN_POINTS);
        by_area.constant(scan.map(|log| space.constant(log.exp())[0]))?;
        let [aim, ..] = by_area.best_up_to(cap).map_or(tied, |best| best.0);
        for first in spaced(aim, tied[0], STEPS_TRIED) {
            let position = [first, 0.0, 0.0];
            search.visit(&[position])?;
            let trial = search.trial_at(position);
            if trial.is_some_and(|trial| self.include(trial.error) && !trial.bursts) {
                return Ok(position);
            }
        }
        Ok(tied)
    }
}
