//! The fewest steps that reach a target error.

use super::{Family, Goal, Iterate, Loss, Tuned, TunedError, Tuner, ln_error};
use surestep_moments::Error;
use surestep_moments::check_positive;
use surestep_moments::predict::MAX_STEPS;

/// The horizons that a search usually tunes for. Each gets this share of the budget.
const USUAL_TRIALS: f64 = 6.0;
/// The most by which the horizon grows from one trial to the next.
const FASTEST_GROWTH: f64 = 30.0;

impl Tuner<'_> {
    /// The fewest steps after which the best constant step has an error of at most `target`, with
    /// that step. `None` if `max_steps` are too few.
    ///
    /// The number is within 0.5% of the fewest where errors are exact. Where they are simulated it is
    /// the estimate that meets the target, and the search stops within 5%.
    ///
    /// # Errors
    /// The target is not positive, or as [`best_constant`](Self::best_constant).
    pub fn fewest_steps(
        &self,
        loss: Loss,
        iterate: Iterate,
        target: f64,
        max_steps: u64,
    ) -> Result<Option<(u64, Tuned)>, Error> {
        let goal = check_positive("the target error", target)?.ln();
        let max_steps = max_steps.min(MAX_STEPS);
        // Horizons, each with the logarithm of its error over the target.
        let (mut short, mut long) = (None::<(u64, f64)>, None::<(u64, f64, Tuned)>);
        let (mut steps, mut trials, mut last_reached) = (max_steps.min(100), 0, false);
        let found = loop {
            let progress = |done: f64| self.report(1.0 - 0.8f64.powf(f64::from(trials) + done));
            let request = (
                Goal {
                    steps,
                    loss,
                    iterate,
                },
                Family::Constant,
            );
            let tuned = self.search(request, self.options.budget / USUAL_TRIALS, &progress)?;
            let (miss, reached) = (
                ln_error(tuned.error.value()) - goal,
                tuned.error.value() <= target,
            );
            let accuracy = if matches!(tuned.error, TunedError::Exact(_)) {
                0.005
            } else {
                0.05
            };
            // The Illinois rule: an end of the bracket that stays in place counts for less.
            let discount = if reached == last_reached { 0.5 } else { 1.0 };
            let earlier = short;
            if reached {
                long = Some((steps, miss, tuned));
                short = short.map(|(steps, miss)| (steps, discount * miss));
            } else {
                short = Some((steps, miss));
                long = long.map(|(steps, miss, tuned)| (steps, discount * miss, tuned));
            }
            (trials, last_reached) = (trials + 1, reached);
            steps = match (short, &long) {
                (_, None) if steps >= max_steps => break None,
                (_, None) => {
                    let aim = earlier
                        .filter(|earlier| earlier.1 > miss)
                        .map_or(f64::INFINITY, |earlier| crossing(earlier, (steps, miss)));
                    ((1.2 * aim).clamp(2.0 * steps as f64, FASTEST_GROWTH * steps as f64) as u64)
                        .min(max_steps)
                }
                (None, Some((1, ..))) => break long,
                (None, Some(_)) => 1,
                (Some(short), Some((high, miss, _))) => {
                    let margin = ((0.5 * accuracy * short.0 as f64) as u64).max(1);
                    if high - short.0 <= 1 || high - short.0 <= (accuracy * short.0 as f64) as u64 {
                        break long;
                    }
                    (crossing(short, (*high, *miss)).round() as u64)
                        .clamp(short.0 + margin, high - margin)
                }
            };
        };
        self.report(1.0);
        Ok(found.map(|(steps, _, tuned)| (steps, tuned)))
    }
}

/// The horizon at which a power law through two misses meets the target.
fn crossing((first, above): (u64, f64), (second, below): (u64, f64)) -> f64 {
    first as f64 * (second as f64 / first as f64).powf(above / (above - below))
}
