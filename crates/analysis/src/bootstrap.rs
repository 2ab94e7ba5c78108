//! Bootstrap intervals: how much a limit or a best step would vary with another log or recording.

use std::sync::atomic::{AtomicUsize, Ordering};

use rayon::prelude::*;
use statrs::statistics::{Data, Median};
use surestep_answer::{Answer, Limit, Limits, Note, Reason, Stage};
use surestep_limits::{Finder, Wanted};
use surestep_markov::stream;
use surestep_moments::limits::mean_square_near;
use surestep_moments::operator::{Cost, Moment};
use surestep_predict::WORK_PER_SECOND;
use surestep_sa::{EdgeModel, Estimate, Lsa};

use crate::context::Context;
use crate::error::Error;
use crate::expected;
use crate::request::Goal;
use crate::search::{Space, Surrogate};

/// The fewest resamples. Limits other than the mean square's always get this many.
const FEWEST: usize = 10;
const MOST: usize = 100;
/// The linear solves in one search for a limit near a guess.
const SOLVES: f64 = 6.0;
/// The least and the most seconds in which a resample's limit is bracketed, where it is too costly to
/// solve for. A quick estimate adds its own noise to the interval, so spare time goes into better
/// estimates before more resamples.
const BRACKET_SECONDS: [f64; 2] = [0.03, 0.3];
/// The numbers of the data that the resamples in progress may hold between them.
const NUMBERS_AT_ONCE: usize = 20_000_000;
/// Keeps the resamples' random streams apart from those of the simulator's replicas.
const FIRST_STREAM: u64 = 1 << 62;

/// The factors that take a positive estimate to the ends of its 95% interval.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Spread {
    lower: f64,
    upper: f64,
}

impl Spread {
    /// Student's interval for the logarithm, which needs far fewer resamples than percentiles do.
    /// Each side has the deviation of its own half of the resamples: those that miss a loud passage are
    /// far higher, which says nothing of how low the rest go.
    /// It reaches down to zero if more than one resample in 40 gave zero.
    fn of(resampled: &[f64]) -> Option<Self> {
        let positive = resampled.iter().filter(|&&value| value > 0.0);
        let logs: Vec<f64> = positive.map(|value| value.ln()).collect();
        let median = Data::new(logs.clone()).median();
        let factor = |side: f64| {
            let square = |log: &f64| (side * (log - median)).max(0.0).powi(2);
            let squares: f64 = logs.iter().map(square).sum();
            let deviation = (2.0 * squares / (logs.len() as f64 - 1.0)).sqrt();
            (side * Estimate::margin(deviation, logs.len() as u64)).exp()
        };
        let reaches_zero = 40 * (resampled.len() - logs.len()) > resampled.len();
        let lower = if reaches_zero { 0.0 } else { factor(-1.0) };
        let upper = factor(1.0);
        (logs.len() > 1 && upper.is_finite()).then_some(Self { lower, upper })
    }

    pub fn around(self, value: f64) -> [f64; 2] {
        [self.lower * value, self.upper * value]
    }
}

/// What one resample gave.
struct Resampled {
    /// In the order of [`Limits::named`].
    limits: [Option<f64>; 5],
    best_step: Option<f64>,
}

/// Gives the limits of a fitted model their intervals over the data. With a `goal`, returns how far the
/// best step moves.
pub fn add_data_intervals(
    context: &Context<'_>,
    answer: &mut Answer,
    limits: &mut Limits,
    goal: Option<Goal>,
) -> Result<Option<Spread>, Error> {
    let observations = context.problem.data().observations();
    let Some((observations, known)) = observations.zip(limits.mean_square) else {
        return Ok(None);
    };
    let Some(bootstrap) = Bootstrap::new(context, limits, known, goal) else {
        answer.note(Note::NoDataInterval);
        return Ok(None);
    };
    let resamples = bootstrap.run(observations)?;
    if resamples.len() < bootstrap.count {
        answer.note(Note::FailedResamples {
            failed: bootstrap.count - resamples.len(),
            count: bootstrap.count,
        });
    }
    for (index, (name, limit)) in limits.named().into_iter().enumerate() {
        let values: Vec<f64> = resamples
            .iter()
            .filter_map(|one| one.limits[index])
            .collect();
        let Some(limit) = limit.as_mut().filter(|_| !values.is_empty()) else {
            continue;
        };
        limit.data_interval = match limit.value {
            0.0 => Some([0.0, values.into_iter().fold(0.0, f64::max)]),
            value => Spread::of(&values).map(|spread| spread.around(value)),
        };
        if limit.data_interval.is_none() {
            let part = format!("limits.{name}");
            answer.explain_in(&part, &["data_interval"], Reason::FewResamples);
        }
    }
    let best_steps: Vec<f64> = resamples.iter().filter_map(|one| one.best_step).collect();
    Ok(Spread::of(&best_steps))
}

struct Bootstrap<'a> {
    context: &'a Context<'a>,
    count: usize,
    /// The data's own mean-square limit, if the resamples' are solved for from it.
    guess: Option<f64>,
    /// The seconds for each resample whose limit is not solved for.
    bracketing: f64,
    /// The limits other than the mean square's. The first resamples find them, for the command
    /// `limits`.
    other_limits: Wanted,
    goal: Option<Goal>,
}

impl<'a> Bootstrap<'a> {
    /// The plan, unless even the fewest resamples are far past the budget.
    fn new(
        context: &'a Context<'a>,
        limits: &Limits,
        known: Limit,
        goal: Option<Goal>,
    ) -> Option<Self> {
        context.lsa()?;
        let seconds = context.budget.seconds(Stage::Resampling);
        let fitting = context.problem.resample_seconds();
        let model = context
            .model()
            .ok()
            .filter(|_| known.is_solved() && known.value > 0.0);
        let solving = model.map(|model| {
            (SOLVES * Cost::of(model, Moment::Second).solve + Surrogate::work(model))
                / WORK_PER_SECOND
        });
        let solving = solving.filter(|solving| FEWEST as f64 * (fitting + solving) <= seconds);
        let [least, most] = BRACKET_SECONDS;
        let bracketing = (seconds / FEWEST as f64 - fitting).clamp(least, most);
        let affordable = seconds / (fitting + solving.unwrap_or(bracketing));
        let other_limits = match context.budget.question {
            Some(Stage::Limits) => Wanted {
                mean: limits.mean.is_some(),
                fourth_moment: limits.fourth_moment.is_some(),
                almost_sure: limits.almost_sure.is_some(),
                independent: limits.independent.is_some(),
                ..Wanted::NONE
            },
            _ => Wanted::NONE,
        };
        (affordable >= 0.5 * FEWEST as f64).then_some(Self {
            context,
            count: (affordable as usize).clamp(FEWEST, MOST),
            guess: solving.map(|_| known.value),
            bracketing,
            other_limits,
            goal: goal.filter(|goal| {
                solving.is_some()
                    && goal.criterion.is_named()
                    && expected::model(context, *goal).is_ok()
            }),
        })
    }

    /// The resamples that gave a model.
    fn run(&self, observations: usize) -> Result<Vec<Resampled>, Error> {
        let problem = &self.context.problem;
        let monitor = self.context.monitor;
        let done = AtomicUsize::new(0);
        let resample = |&index: &usize| {
            monitor.check().ok()?;
            let rng = &mut stream(self.context.seed(), FIRST_STREAM + index as u64);
            let resampled = problem.resample(rng).map(|lsa| self.measure(&lsa, index));
            let done = done.fetch_add(1, Ordering::Relaxed) + 1;
            monitor.report(Stage::Resampling, done as f64 / self.count as f64);
            resampled
        };
        let at_once = (NUMBERS_AT_ONCE / (observations * (problem.dimension() + 16))).max(1);
        let indices: Vec<usize> = (0..self.count).collect();
        let batches = indices
            .chunks(at_once)
            .flat_map(|batch| batch.par_iter().filter_map(resample).collect::<Vec<_>>());
        let resamples = batches.collect();
        monitor.check().map(|()| resamples)
    }

    fn measure(&self, lsa: &Lsa, index: usize) -> Resampled {
        let resampling = self.context.budget.seconds(Stage::Resampling);
        let (other_limits, seconds) = if index < FEWEST && self.other_limits != Wanted::NONE {
            (self.other_limits, resampling / FEWEST as f64)
        } else {
            (Wanted::NONE, self.bracketing)
        };
        let wanted = Wanted {
            mean_square: self.guess.is_none(),
            ..other_limits
        };
        let finder = Finder::new(lsa).wanted(wanted).seconds(seconds);
        let found = match wanted == Wanted::NONE {
            true => Default::default(),
            false => finder.seed(self.context.seed()).find().unwrap_or_default(),
        };
        let brackets = [
            found.mean,
            found.mean_square,
            found.fourth_moment,
            found.almost_sure,
            found.independent,
        ];
        let mut limits = brackets.map(|bracket| Some(bracket?.value()));
        let mut best_step = None;
        if let Some(guess) = self.guess
            && let Ok(model) = self.context.model_of(lsa)
        {
            limits[1] = mean_square_near(&model, guess).ok();
            best_step = self
                .goal
                .and_then(|goal| rough_step(&model, goal, limits[1]?));
        }
        Resampled { limits, best_step }
    }
}

/// The best step by the theory of small steps. It can be off by a factor of two, but it follows changes
/// in the problem well, and only its ratios between resamples are used.
fn rough_step(model: &EdgeModel, goal: Goal, limit: f64) -> Option<f64> {
    if limit == 0.0 {
        return Some(0.0);
    }
    let space = Space::new(limit, 0.99 * limit, limit, goal.steps);
    let surrogate = Surrogate::new(model, goal, space).ok()?;
    Some(space.first_step(surrogate.best_constant().ok()?.best()))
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
