//! The search on exact errors, guided by the surrogate.

use rayon::prelude::*;
use surestep_sa::Schedule;

use super::minimise::{Line, SURVEY, distance, good_polynomials, simplex};
use super::space::{Position, STRIDE, Space, spaced};
use super::surrogate::Surrogate;
use super::{Family, Found, Goal, Iterate, Loss, TunedError, ln_error};
use surestep_moments::Error;
use surestep_moments::predict::{
    MAX_BYTES, Precision, Predictor, Progress, Request, WORK_PER_SECOND,
};

/// The largest share of the mean-square limit that is ever recommended.
pub(super) const SHARE_OF_LIMIT: f64 = 0.99;
/// The work that may go into a finer scan than the usual one.
const FINE_SCAN_WORK: f64 = 0.06 * WORK_PER_SECOND;

/// The work that may go into a survey of all polynomial schedules on exact errors.
const SURVEY_WORK: f64 = 1.0 * WORK_PER_SECOND;
/// The work after which no descent starts from a second local minimum of the surrogate.
const SECOND_DESCENT_WORK: f64 = 4.0 * WORK_PER_SECOND;
/// A step is worth an exact look if the surrogate puts its error within this factor of the best.
const RIVAL: f64 = 5.0;

pub(super) struct ExactSearch<'a> {
    predictor: &'a Predictor<'a>,
    goal: Goal,
    space: Space,
    budget: f64,
    progress: &'a Progress<'a>,
    /// The work of one evaluation during the search.
    price: f64,
    /// Whether two evaluations fit in memory at once.
    parallel: bool,
    spent: f64,
    /// The work that the search may spend.
    allowance: f64,
    /// The evaluations made, and their usual number.
    evaluations: f64,
    expected: f64,
}

impl<'a> ExactSearch<'a> {
    /// The search, if the budget covers it.
    pub fn new(
        predictor: &'a Predictor<'a>,
        (goal, family): (Goal, Family),
        limit: f64,
        budget: f64,
        progress: &'a Progress<'a>,
    ) -> Result<Option<Self>, Error> {
        let space = Space::new(limit, SHARE_OF_LIMIT, goal.steps);
        let (sample, least, usual) = match family {
            Family::Constant => (Space::constant(0.0), 4.0, 12.0),
            Family::Polynomial => ([0.0, 0.0, 1.0], 20.0, 50.0),
        };
        let mut search = Self {
            predictor,
            goal,
            space,
            budget,
            progress,
            price: 0.0,
            parallel: false,
            spent: 0.0,
            allowance: 0.0,
            evaluations: 0.0,
            expected: usual,
        };
        let schedule = space.schedule(sample)?;
        let [rough, full] = [Precision::SEARCH, Precision::FULL]
            .map(|precision| predictor.effort_of(&search.request(&schedule, precision)));
        search.price = rough.work;
        search.parallel = rough.bytes * rayon::current_num_threads() as f64 <= 0.5 * MAX_BYTES;
        search.allowance = budget - full.work - Surrogate::work(predictor.model());

        Ok((full.fits(budget) && search.allowance >= least * rough.work).then_some(search))
    }

    pub fn run(mut self, family: Family) -> Result<Found, Error> {
        let surrogate = Surrogate::new(self.predictor.model(), self.goal, self.space)?;
        let guess = surrogate.best_constant();
        let (position, line) = match family {
            Family::Constant => {
                let line = self.scan(&surrogate, guess)?;
                let first = line
                    .vertex(line.lowest())
                    .filter(|_| self.affordable() == 0);
                (Space::constant(first.unwrap_or(line.best().0)), line)
            }
            Family::Polynomial => (self.best_polynomial(&surrogate, guess)?, Line::default()),
        };
        let error = TunedError::Exact(self.error(position, Precision::FULL)?.0);
        Ok(Found {
            space: self.space,
            position,
            error,
            line,
        })
    }

    fn request<'r>(&'r self, schedule: &'r Schedule, precision: Precision) -> Request<'r> {
        Request {
            schedule,
            times: std::slice::from_ref(&self.goal.steps),
            averaged: self.goal.iterate == Iterate::Averaged,
            split: false,
            stable: true,
            precision,
            budget: if precision == Precision::FULL {
                self.budget
            } else {
                self.budget / 4.0
            },
            progress: None,
        }
    }

    /// The error, and the work that it took.
    fn error(&self, position: Position, precision: Precision) -> Result<(f64, f64), Error> {
        let schedule = self.space.schedule(position)?;
        let (points, work) = self.predictor.run(self.request(&schedule, precision))?;
        let point = &points[0];
        let error = match (self.goal.loss, self.goal.iterate) {
            (Loss::Parameter, Iterate::Last) => Some(point.mse),
            (Loss::Parameter, Iterate::Averaged) => Some(point.averaged_mse),
            (Loss::Prediction, Iterate::Last) => point.loss.map(|split| split.total),
            (Loss::Prediction, Iterate::Averaged) => point.averaged_loss,
        };
        Ok((error.ok_or(Error::NoPredictionLoss)?, work))
    }

    fn ln_errors(&mut self, positions: &[Position]) -> Result<Vec<f64>, Error> {
        let evaluate = |&position: &Position| self.error(position, Precision::SEARCH);
        let found: Vec<(f64, f64)> = if self.parallel {
            positions
                .par_iter()
                .map(evaluate)
                .collect::<Result<_, _>>()?
        } else {
            positions.iter().map(evaluate).collect::<Result<_, _>>()?
        };
        let work: f64 = found.iter().map(|&(_, work)| work).sum();
        (self.spent, self.price) = (self.spent + work, work / positions.len() as f64);
        if self.spent > 2.0 * self.budget {
            return Err(Error::TooCostly {
                work: self.spent,
                bytes: 0.0,
            });
        }
        self.evaluations += positions.len() as f64;
        (self.progress)((self.evaluations / self.expected).min(0.95));
        Ok(found.iter().map(|&(error, _)| ln_error(error)).collect())
    }

    /// The evaluations that the budget still covers.
    fn affordable(&self) -> usize {
        ((self.allowance - self.spent) / self.price) as usize
    }

    /// The errors of constant steps. There may be several local minima, so a cheap scan covers all
    /// steps from well under `guess` to the limit. A dear one keeps to those that may compete.
    fn scan(&mut self, surrogate: &Surrogate<'_>, guess: f64) -> Result<Line, Error> {
        let (low, high, mut line) = (self.space.lowest[0], self.space.highest[0], Line::default());
        let from = (guess.min(0.0) - 2.5).max(low);
        let cheap = ((FINE_SCAN_WORK / self.price) as usize).min((6.0 * (high - from)) as usize);
        let mut next: Vec<f64> = if cheap as f64 >= high - from {
            spaced(from, high, cheap).collect()
        } else {
            let centre = guess.clamp(low + 0.15, high - 0.15);
            let rough = |first: f64| surrogate.ln_error(Space::constant(first));
            let competes = |&first: &f64| {
                (first - centre).abs() > 0.6 && rough(first) < rough(centre) + RIVAL.ln()
            };
            let rivals = spaced(from, high - 1.0, (high - from) as usize).filter(competes);
            let near = [-0.15, 0.0, 0.15].map(|shift| centre + shift);
            rivals
                .take(self.affordable().saturating_sub(8) / 2)
                .chain(near)
                .collect()
        };
        for _ in 0..25 {
            let positions: Vec<Position> = next.iter().copied().map(Space::constant).collect();
            line.extend(next.into_iter().zip(self.ln_errors(&positions)?));
            next = line.proposals(low, high);
            // A minimum that is not yet enclosed is worth going over the budget for.
            if next.is_empty() || (self.affordable() == 0 && line.vertex(line.lowest()).is_some()) {
                break;
            }
        }
        Ok(line)
    }

    fn best_polynomial(
        &mut self,
        surrogate: &Surrogate<'_>,
        guess: f64,
    ) -> Result<Position, Error> {
        // The surrogate can be far off on a short horizon, but there exact errors are cheap.
        let constant = if self.affordable() > 80 {
            self.scan(surrogate, guess)?.best().0
        } else {
            guess
        };
        let (space, steps) = (&self.space, self.goal.steps);
        let minima = if SURVEY * self.price <= SURVEY_WORK.min(0.5 * self.allowance) {
            let exact = |x| {
                ln_error(
                    self.error(x, Precision::SEARCH)
                        .map_or(f64::INFINITY, |found| found.0),
                )
            };
            good_polynomials(exact, space, constant, steps)
        } else {
            good_polynomials(|x| surrogate.ln_error(x), space, guess, steps)
        };
        let mut starts: Vec<Position> = Vec::new();
        for start in minima {
            if starts.iter().all(|&other| distance(other, start) > 0.5) {
                starts.push(start);
            }
        }
        starts.push(self.space.nearly_constant(constant));
        starts.push(self.space.clamp([
            constant + 1.0,
            (0.3 * self.goal.steps as f64).ln_1p(),
            0.8,
        ]));
        let mut ranked: Vec<(Position, f64)> = starts
            .iter()
            .copied()
            .zip(self.ln_errors(&starts)?)
            .collect();
        ranked.sort_by(|a, b| a.1.total_cmp(&b.1));
        let mut best = ranked[0];
        for start in ranked {
            if start == best || (start.1 < best.1 + 0.3 && self.spent < SECOND_DESCENT_WORK) {
                best = std::cmp::min_by(best, self.descend(surrogate, start)?, |a, b| {
                    a.1.total_cmp(&b.1)
                });
            }
        }
        Ok(best.0)
    }

    /// A trust-region descent on the surrogate, corrected at each point to the exact error's value
    /// and slope (Alexandrov and others, 1998). It therefore stops at a true local minimum.
    fn descend(
        &mut self,
        surrogate: &Surrogate<'_>,
        start: (Position, f64),
    ) -> Result<(Position, f64), Error> {
        let ((mut at, mut value), mut radius) = (start, 1.0);
        for _ in 0..12 {
            if self.affordable() < 4 {
                break;
            }
            let nudged: [Position; 3] = std::array::from_fn(|k| {
                let (mut x, nudge) = (at, 0.05 * STRIDE[k]);
                x[k] += if at[k] + nudge <= self.space.highest[k] {
                    nudge
                } else {
                    -nudge
                };
                x
            });
            let (values, gap) = (self.ln_errors(&nudged)?, value - surrogate.ln_error(at));
            let slope: Position = std::array::from_fn(|k| {
                (values[k] - surrogate.ln_error(nudged[k]) - gap) / (nudged[k][k] - at[k])
            });
            let centre = at;
            let model = |x: Position| {
                surrogate.ln_error(x)
                    + gap
                    + (0..3).map(|k| slope[k] * (x[k] - centre[k])).sum::<f64>()
            };
            while at == centre {
                let (next, hoped) = simplex(model, &self.space.around(at, radius), at);
                if value - hoped < 2e-4 || radius < 0.02 || self.affordable() == 0 {
                    return Ok((at, value));
                }
                let found = self.ln_errors(&[next])?[0];
                let success = (value - found) / (value - hoped);
                radius = if success > 0.6 {
                    (2.0 * radius).min(2.0)
                } else if success > 0.2 {
                    radius
                } else {
                    0.4 * distance(at, next)
                };
                if found < value {
                    (at, value) = (next, found);
                }
            }
        }
        Ok((at, value))
    }
}
