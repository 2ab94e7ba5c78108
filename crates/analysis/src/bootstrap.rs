//! How much a limit or a best step owes to the luck of one log or series.

use std::sync::atomic::{AtomicUsize, Ordering};

use crate::tune::{Goal, rough_step};
use rayon::prelude::*;
use statrs::distribution::{ContinuousCDF, StudentsT};
use statrs::statistics::Statistics;
use surestep_limits::Wanted;
use surestep_markov::stream;
use surestep_moments::limits::{mean_above, mean_square_near};
use surestep_moments::operator::{Cost, Moment};
use surestep_sa::Lsa;

use super::limits::{figures, find};
use super::{Analysis, budget, edge_model};
use surestep_answer::{Answer, Limits, Method};
use surestep_problem::Problem;

/// The fewest resamples, which is also how many the lesser limits get.
const FEWEST: usize = 10;
const MOST: usize = 100;
/// The linear solves in one search for a limit near a guess.
const SOLVES: f64 = 6.0;
/// The numbers of the data that the resamples in progress may hold between them.
const NUMBERS_AT_ONCE: usize = 20_000_000;
/// Keeps the resamples' random streams apart from those of the simulator's replicas.
const FIRST_STREAM: u64 = 1 << 62;

/// The factors that take a positive estimate to the ends of its 95% interval.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Spread {
    lower: f64,
    upper: f64,
}

impl Spread {
    /// Student's interval for the logarithm, which needs far fewer resamples than percentiles do.
    /// It reaches down to zero if more than one resample in 40 gave zero.
    fn of(resampled: &[f64]) -> Option<Self> {
        let logs: Vec<f64> = resampled
            .iter()
            .filter(|&&value| value > 0.0)
            .map(|value| value.ln())
            .collect();
        let law = StudentsT::new(0.0, 1.0, logs.len() as f64 - 1.0).ok()?;
        let upper = (law.inverse_cdf(0.975) * logs.as_slice().std_dev()).exp();
        let zeros = resampled.len() - logs.len();
        Some(Self {
            lower: if 40 * zeros > resampled.len() {
                0.0
            } else {
                1.0 / upper
            },
            upper,
        })
    }

    pub fn around(self, value: f64) -> [f64; 2] {
        [self.lower * value, self.upper * value]
    }
}

/// What one resample gave.
struct Resampled {
    limits: [Option<f64>; 5],
    best_step: Option<f64>,
}

impl Analysis<'_> {
    /// Makes every limit an estimate with a bootstrap interval. Returns the spread of the best step.
    pub(super) fn bootstrap(
        &self,
        answer: &mut Answer,
        fitted: &Problem,
        limits: &mut Limits,
        goal: Option<&Goal>,
    ) -> Option<Spread> {
        let resamples = self.resamples(answer, fitted, limits, goal);
        for (position, (name, limit)) in limits.named().into_iter().enumerate() {
            let Some(limit) = limit else { continue };
            let values: Vec<f64> = resamples
                .iter()
                .filter_map(|resampled| resampled.limits[position])
                .collect();
            let interval = match limit.value {
                0.0 => values
                    .into_iter()
                    .reduce(f64::max)
                    .map(|largest| [0.0, largest]),
                value => Spread::of(&values).map(|spread| spread.around(value)),
            };
            // A simulated limit keeps its own interval too, which allows for a bias that resamples share.
            let own = limit
                .lower
                .zip(limit.upper)
                .filter(|_| limit.method == Method::Estimate);
            let interval = interval.map(|[lower, upper]| {
                own.map_or([lower, upper], |own| [lower.min(own.0), upper.max(own.1)])
            });
            limit.method = Method::Estimate;
            [limit.lower, limit.upper] = interval.map_or([None; 2], |ends| ends.map(Some));
            if interval.is_none() {
                let ends = ["lower", "upper"].map(|end| format!("limits.{name}.{end}"));
                answer.explain(
                    &[&ends[0], &ends[1]],
                    "too few resamples of the data gave that limit",
                );
            }
        }
        // The fourth moment is never stable past the mean square.
        if let (Some(fourth), Some(square)) = (&mut limits.fourth_moment, limits.mean_square) {
            fourth.lower = fourth.lower.map(|end| end.min(square.lower.unwrap_or(end)));
            fourth.upper = fourth.upper.map(|end| end.min(square.upper.unwrap_or(end)));
        }
        if limits
            .mean_square
            .is_some_and(|limit| limit.lower == Some(0.0) && limit.upper > Some(0.0))
        {
            answer.note("Some resamples of the data have a safe step and some have none: only more data can tell.");
        }
        Spread::of(
            &resamples
                .iter()
                .filter_map(|resampled| resampled.best_step)
                .collect::<Vec<_>>(),
        )
    }

    fn resamples(
        &self,
        answer: &mut Answer,
        fitted: &Problem,
        known: &Limits,
        goal: Option<&Goal>,
    ) -> Vec<Resampled> {
        let solved = known
            .mean_square
            .is_some_and(|limit| limit.method != Method::Estimate && limit.value > 0.0);
        let work = self
            .model()
            .ok()
            .filter(|_| solved)
            .map(|model| SOLVES * Cost::of(model, Moment::Second).solve);
        let affordable = work.map_or(0, |work| (budget::work(budget::BOOTSTRAP) / work) as usize);
        let (count, quick) = (affordable.clamp(FEWEST, MOST), affordable >= FEWEST / 2);
        let done = AtomicUsize::new(0);
        let resample = |&index: &usize| {
            let lsa = fitted.resample(&mut stream(self.seed(), FIRST_STREAM + index as u64));
            let resampled = lsa.map(|lsa| self.measure(&lsa, index, known, quick, goal));
            (self.progress)(
                "resampling the data",
                (done.fetch_add(1, Ordering::Relaxed) + 1) as f64 / count as f64,
            );
            resampled
        };
        let at_once = (NUMBERS_AT_ONCE
            / (fitted.data().observations().unwrap_or(1) * (self.lsa().dimension() + 16)))
            .max(1);
        let indices: Vec<usize> = (0..count).collect();
        let resamples: Vec<Resampled> = indices
            .chunks(at_once)
            .flat_map(|batch| batch.par_iter().filter_map(resample).collect::<Vec<_>>())
            .collect();
        if resamples.len() < count {
            let failed = count - resamples.len();
            answer.note(format!("{failed} of {count} resamples of the data gave no model, so the intervals may be too narrow."));
        }
        resamples
    }

    /// The limits of one resample that are `known` of the data itself. The `quick` search solves for
    /// the mean-square limit from the known one.
    fn measure(
        &self,
        lsa: &Lsa,
        index: usize,
        known: &Limits,
        quick: bool,
        goal: Option<&Goal>,
    ) -> Resampled {
        // Within its share of a resample's time, the mean would start from a simulated limit.
        let quick_mean = quick
            && known
                .mean
                .is_some_and(|limit| limit.method == Method::Exact);
        let wanted = Wanted {
            mean: !quick_mean && known.mean.is_some(),
            mean_square: !quick && known.mean_square.is_some(),
            certificate: false,
            fourth_moment: known.fourth_moment.is_some(),
            almost_sure: known.almost_sure.is_some(),
            independent: known.independent.is_some(),
        };
        // With no step to tune, the limits are the question and get more time.
        let seconds =
            if goal.is_some() && quick { 1.0 } else { 2.5 } * budget::BOOTSTRAP / FEWEST as f64;
        let seed = self.seed().wrapping_add(1 + index as u64);
        let found = (index < FEWEST)
            .then(|| find(lsa, wanted, seconds, seed, &|_, _| {}).ok())
            .flatten();
        let mut found = found.as_ref().map(figures).unwrap_or_default();
        let mut limits = found
            .named()
            .map(|(_, limit)| limit.map(|limit| limit.value));
        let model = edge_model(lsa).ok();
        let [mean, mean_square, ..] = &mut limits;
        if let (true, Some(model), Some(guess)) = (quick, &model, known.mean_square) {
            *mean_square = mean_square_near(model, guess.value).ok();
            if quick_mean && index < FEWEST {
                let work = budget::work(seconds);
                *mean = mean_square.and_then(|limit| mean_above(model, limit, work).ok());
            }
        }
        let best_step = goal
            .zip(*mean_square)
            .and_then(|(goal, limit)| match limit {
                0.0 => Some(0.0),
                _ => rough_step(model.as_ref()?, goal, limit).ok(),
            });
        Resampled { limits, best_step }
    }
}

#[cfg(test)]
mod tests {
    use approx::assert_relative_eq;

    use super::Spread;

    #[test]
    fn the_interval_is_students_for_the_logarithm() {
        // The logarithms −1, 0 and 1 have the deviation 1, and t(0.975) is 4.3027 at 2 degrees.
        let [lower, upper] = Spread::of(&[(-1f64).exp(), 1.0, 1f64.exp()])
            .unwrap()
            .around(2.0);
        assert_relative_eq!(upper, 2.0 * 4.3027f64.exp(), max_relative = 1e-4);
        assert_relative_eq!(lower * upper, 4.0, max_relative = 1e-12);
    }

    #[test]
    fn unstable_resamples_take_it_to_zero_and_one_resample_gives_none() {
        assert_eq!(
            Spread::of(&[0.0, 1.0, 1.1, 0.9]).unwrap().around(1.0)[0],
            0.0
        );
        assert_eq!(Spread::of(&[1.0]), None);
    }
}
