//! Searches along lines, a batch of schedules at a time.

use super::line::Line;
use super::space::{Position, Space, spaced};
use crate::error::Error;

/// The most batches along one line.
const MOST_ROUNDS: usize = 30;
/// The most passes over all directions.
const MOST_SWEEPS: usize = 12;
/// The most starts from which a schedule is searched.
const MOST_DESCENTS: usize = 4;
/// Another start is tried only while less than this share of the time is spent.
const RESTART_SHARE: f64 = 0.25;
/// The points in each unit of `ln α` of a scan below the first one.
const LOWER_SCAN_DENSITY: f64 = 1.5;
/// The direction in which only the first step changes.
const FIRST_STEP: Position = [1.0, 0.0, 0.0];
/// The directions of the search, scaled to have similar effects: the three coordinates, and the
/// direction that leaves the late steps unchanged.
const DIRECTIONS: [Position; 4] = [
    FIRST_STEP,
    [1.0, -1.0, 0.0],
    [0.0, 1.0, 0.0],
    [0.0, 0.0, 0.2],
];

/// What one schedule gave.
#[derive(Clone, Debug)]
pub struct Trial {
    /// The error. It is infinite or NaN after an overflow.
    pub error: f64,
    /// Whether a run, or the replay, had a burst.
    pub bursts: bool,
    /// Its standard error over the runs, or 0 where nothing is simulated.
    pub standard_error: f64,
    /// Its 95% interval, where it is simulated.
    pub interval: Option<[f64; 2]>,
    /// The errors on separate parts of the data, where the data are judged in parts.
    pub parts: Vec<f64>,
}

impl Trial {
    /// The trial of an exact error, which has no runs and so no bursts.
    pub fn expected(error: f64) -> Self {
        Self {
            error,
            bursts: false,
            standard_error: 0.0,
            interval: None,
            parts: Vec::new(),
        }
    }

    /// A finite logarithm that keeps the order of errors. A filter's excess error can be negative.
    fn score(&self) -> f64 {
        // `min` turns a NaN into the largest number.
        let error = self.error.min(f64::MAX);
        let size = error.abs().clamp(f64::MIN_POSITIVE, f64::MAX);
        error.signum() * (size.ln() - f64::MIN_POSITIVE.ln())
    }
}

/// A way to find the errors of schedules.
pub trait Objective {
    /// The schedules that are best tried together.
    fn width(&self) -> usize;

    /// The share of the error that is not worth another batch.
    fn tolerance(&self) -> f64;

    /// The seconds of one core that each schedule costs in a full batch.
    fn seconds(&self) -> f64;

    /// One trial for each position.
    fn trials(&self, space: &Space, positions: &[Position]) -> Result<Vec<Trial>, Error>;
}

/// A search in progress, with all that it has tried.
pub struct Search<'a> {
    objective: &'a dyn Objective,
    pub space: Space,
    /// The seconds that are left.
    allowance: f64,
    tried: Vec<(Position, Trial)>,
    /// The step up to which a burst is no fault, as the step is known to be stable.
    stable: f64,
    /// The error that the smallest steps tend to, or infinity if the scan need not allow for it.
    start_error: f64,
}

impl<'a> Search<'a> {
    pub fn new(objective: &'a dyn Objective, space: Space, seconds: f64) -> Self {
        Self {
            objective,
            space,
            allowance: seconds,
            tried: Vec::new(),
            stable: 0.0,
            start_error: f64::INFINITY,
        }
    }

    /// Lets schedules that start at or below this step have bursts.
    pub fn trusting(self, stable: f64) -> Self {
        Self { stable, ..self }
    }

    /// Gives the error without learning, which tells whether a scan should reach smaller steps.
    pub fn starting_at(self, error: Option<f64>) -> Self {
        Self {
            start_error: error.unwrap_or(f64::INFINITY),
            ..self
        }
    }

    /// The first step of all that has been tried, with what it gave, in no order.
    pub fn tried(&self) -> impl Iterator<Item = (f64, &Trial)> {
        (self.tried.iter()).map(|(position, trial)| (self.space.first_step(*position), trial))
    }

    fn find(&self, position: Position) -> Option<&(Position, Trial)> {
        self.tried.iter().find(|tried| is_same(&tried.0, &position))
    }

    /// What this position gave, if it has been tried.
    pub fn trial_at(&self, position: Position) -> Option<&Trial> {
        self.find(position).map(|(_, trial)| trial)
    }

    /// The best position so far among those that start at no more than `largest`.
    pub fn best_up_to(&self, largest: f64) -> Option<&(Position, Trial)> {
        let largest = largest * (1.0 + 1e-9);
        let allowed = (self.tried.iter()).filter(|tried| self.space.first_step(tried.0) <= largest);
        allowed.min_by(|a, b| self.score(a).total_cmp(&self.score(b)))
    }

    /// The best position so far.
    pub fn best(&self) -> Position {
        self.best_up_to(f64::INFINITY)
            .map_or(self.space.lowest, |best| best.0)
    }

    fn score(&self, (position, trial): &(Position, Trial)) -> f64 {
        if trial.bursts && self.space.first_step(*position) > self.stable {
            Trial::expected(f64::MAX).score()
        } else {
            trial.score()
        }
    }

    /// The score of each position. Those that are new are tried in one batch.
    pub fn visit(&mut self, positions: &[Position]) -> Result<Vec<f64>, Error> {
        let mut new: Vec<Position> = Vec::new();
        for position in positions {
            let mut known = self.tried.iter().map(|tried| &tried.0).chain(&new);
            if !known.any(|other| is_same(other, position)) {
                new.push(*position);
            }
        }
        if !new.is_empty() {
            let trials = self.objective.trials(&self.space, &new)?;
            self.allowance -= new.len().next_multiple_of(self.objective.width()) as f64
                * self.objective.seconds();
            self.tried.extend(new.into_iter().zip(trials));
        }
        let score = |&position| {
            self.find(position)
                .map_or(f64::MAX, |tried| self.score(tried))
        };
        Ok(positions.iter().map(score).collect())
    }

    /// [`visit`](Self::visit) for constant steps.
    pub fn visit_steps(&mut self, steps: impl IntoIterator<Item = f64>) -> Result<(), Error> {
        let positions = steps.into_iter().map(|step| self.space.constant(step));
        self.visit(&positions.collect::<Vec<_>>()).map(drop)
    }

    /// The best constant step, searched from these first coordinates. There may be several local minima.
    pub fn constant(&mut self, firsts: impl IntoIterator<Item = f64>) -> Result<Position, Error> {
        let origin = [self.space.highest[0], 0.0, 0.0];
        let offsets = firsts.into_iter().map(|first| first - origin[0]).collect();
        self.along(origin, FIRST_STEP, offsets)?;
        if let Some(scan) = self.lower_scan() {
            let firsts = self.tried.iter().map(|tried| tried.0[0]).chain(scan);
            let offsets = firsts.map(|first| first - origin[0]).collect();
            self.along(origin, FIRST_STEP, offsets)?;
        }
        Ok(self.best())
    }

    /// The first coordinates below those tried, if the error passes the start's on the way to its
    /// best. It then swings with the step, and its first dip can be the deepest.
    fn lower_scan(&self) -> Option<impl Iterator<Item = f64> + use<>> {
        let [best, ..] = self.best();
        let up_to_best = self.tried.iter().filter(|tried| tried.0[0] <= best);
        let swings = (up_to_best.clone()).any(|tried| tried.1.error > self.start_error);
        let high = up_to_best.map(|tried| tried.0[0]).fold(best, f64::min);
        let low = self.space.least_learning();
        let count = (LOWER_SCAN_DENSITY * (high - low)) as usize;
        let count = count.next_multiple_of(self.objective.width());
        (swings && count > 0).then(|| spaced(low, high, count + 1))
    }

    /// The lowest of the local minima among polynomial schedules that the best few `starts` lead to.
    pub fn polynomial(&mut self, starts: &[Position]) -> Result<Position, Error> {
        let mut ranked: Vec<_> =
            std::iter::zip(starts.iter().copied(), self.visit(starts)?).collect();
        ranked.sort_by(|a, b| a.1.total_cmp(&b.1));
        let reserve = (1.0 - RESTART_SHARE) * self.allowance;
        let mut best = (self.space.lowest, f64::INFINITY);
        for start in ranked.into_iter().take(MOST_DESCENTS) {
            best = std::cmp::min_by(best, self.descend(start)?, |a, b| a.1.total_cmp(&b.1));
            if self.allowance <= reserve {
                break;
            }
        }
        Ok(best.0)
    }

    /// A local minimum and its score, by Powell's (1964) method of searching along one direction
    /// after another, and then along the whole way that was made.
    fn descend(&mut self, mut best: (Position, f64)) -> Result<(Position, f64), Error> {
        let half = self.objective.width().div_ceil(2) as i32;
        let around = |size: f64| {
            (-half..=half)
                .map(|k| size * f64::from(k) / f64::from(half).sqrt())
                .collect()
        };
        for _ in 0..MOST_SWEEPS {
            let before = best;
            for direction in DIRECTIONS {
                if self.allowance > 0.0 {
                    best = self.along(best.0, direction, around(0.4))?;
                }
            }
            if before.1 - best.1 < self.objective.tolerance() || self.allowance <= 0.0 {
                break;
            }
            let way = std::array::from_fn(|k| best.0[k] - before.0[k]);
            best = self.along(best.0, way, around(1.0))?;
        }
        Ok(best)
    }

    /// The lowest point on a line and its score, searched from these offsets along it.
    fn along(
        &mut self,
        origin: Position,
        direction: Position,
        mut offsets: Vec<f64>,
    ) -> Result<(Position, f64), Error> {
        let ends = self.space.reach(origin, direction);
        let at = |offset: f64| -> Position {
            std::array::from_fn(|k| origin[k] + offset * direction[k])
        };
        let mut line = Line::default();
        let mut best = (origin, f64::INFINITY);
        for _ in 0..MOST_ROUNDS {
            offsets
                .iter_mut()
                .for_each(|offset| *offset = offset.clamp(ends[0], ends[1]));
            let positions: Vec<Position> = offsets.iter().copied().map(at).collect();
            let scores = self.visit(&positions)?;
            for point in std::iter::zip(positions, scores.iter().copied()) {
                best = std::cmp::min_by(best, point, |a, b| a.1.total_cmp(&b.1));
            }
            line.extend(std::iter::zip(offsets, scores));
            offsets = line.proposals(ends, self.objective.width(), self.objective.tolerance());
            // A minimum that is not yet enclosed is worth going over the budget for.
            if offsets.is_empty() || (self.allowance <= 0.0 && line.is_enclosed(ends)) {
                break;
            }
        }
        Ok(best)
    }
}

fn is_same(a: &Position, b: &Position) -> bool {
    std::iter::zip(a, b).all(|(a, b)| (a - b).abs() < 1e-9)
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;

    /// A known function of the position, which counts its batches.
    struct Known<F>(F, usize, Cell<usize>);

    impl<F: Fn(Position) -> f64> Objective for Known<F> {
        fn width(&self) -> usize {
            self.1
        }

        fn tolerance(&self) -> f64 {
            1e-3
        }

        fn seconds(&self) -> f64 {
            0.0
        }

        fn trials(&self, _: &Space, positions: &[Position]) -> Result<Vec<Trial>, Error> {
            self.2.set(self.2.get() + 1);
            Ok(positions
                .iter()
                .map(|&at| Trial::expected(self.0(at)))
                .collect())
        }
    }

    fn space() -> Space {
        Space::new(1.0, 10.0, f64::INFINITY, 1000)
    }

    #[test]
    fn a_minimum_outside_the_first_scan_is_found_at_any_width() {
        // 1/α + 1e6·α is least at 0.001, where it is 2,000.
        let error = |at: Position| (-at[0]).exp() + 1e6 * at[0].exp();
        for (width, most_batches) in [(1, 20), (8, 6)] {
            let objective = Known(error, width, Cell::new(0));
            let best = Search::new(&objective, space(), 1.0)
                .constant(spaced(-2.0, 2.0, 8))
                .unwrap();
            assert!(error(best) < 2004.0, "{best:?}");
            assert!(objective.2.get() <= most_batches, "{}", objective.2.get());
        }
    }

    #[test]
    fn the_deeper_of_two_dips_wins_though_the_scan_prefers_the_other() {
        let error = |at: Position| {
            ((at[0] + 5.0).powi(2))
                .min((at[0] + 0.5).powi(2) - 0.1)
                .exp()
        };
        let objective = Known(error, 1, Cell::new(0));
        let best = Search::new(&objective, space(), 1.0)
            .constant(spaced(-7.0, 2.0, 10))
            .unwrap();
        assert!((best[0] + 0.5).abs() < 0.05, "{best:?}");
    }

    #[test]
    fn a_deeper_dip_below_the_scan_is_found_behind_a_rise_above_the_start() {
        // The error is 1 at the start. It falls to 0.1 at ln α = -7, rises to 3, and falls to 0.5.
        let bump = |at: f64, centre: f64| (-2.0 * (at - centre).powi(2)).exp();
        let error = |[a, ..]: Position| {
            1.0 - 0.9 * bump(a, -7.0) + 2.0 * bump(a, -3.0) - 0.5 * bump(a, 0.0)
        };
        for width in [1, 8] {
            let objective = Known(error, width, Cell::new(0));
            let mut search = Search::new(&objective, space(), 1.0).starting_at(Some(1.0));
            let best = search.constant(spaced(-3.0, 2.0, 8)).unwrap();
            assert!(error(best) < 0.101, "{best:?}");
        }
    }

    #[test]
    fn a_slanted_valley_is_followed_to_its_end() {
        let error = |[a, b, c]: Position| {
            ((a + 0.6 * b - 1.0).powi(2) + 0.05 * (b - 6.0).powi(2) + 4.0 * (c - 0.1 * b).powi(2))
                .exp()
        };
        let objective = Known(error, 1, Cell::new(0));
        let best = Search::new(&objective, space(), 1.0)
            .polynomial(&[[0.0, 1.0, 1.0]])
            .unwrap();
        assert!(error(best) < 1.01, "{best:?}");
    }
}
