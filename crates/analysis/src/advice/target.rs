//! The fewest steps that reach a target error.

use surestep_answer::Judge;

use super::constant::Advice;
use crate::error::Error;

/// The horizon that is tried first.
const FIRST_HORIZON: u64 = 100;
/// The most by which the horizon grows from one trial to the next.
const FASTEST_GROWTH: f64 = 30.0;

/// A horizon, and the logarithm of its best error over the target.
type Miss = (u64, f64);

/// The fewest steps, up to `most`, after which the `best` constant step has an error of at most `target`.
///
/// The number is within 0.5% of the fewest where errors are exact, and else within 5%. `best` gives
/// `None` for a horizon that is out of reach.
pub fn fewest_steps(
    target: f64,
    most: u64,
    best: impl Fn(u64) -> Result<Option<Advice>, Error>,
) -> Result<Option<(u64, Advice)>, Error> {
    let mut short: Option<Miss> = None;
    let mut long: Option<Miss> = None;
    let mut found = None;
    let mut steps = most.min(FIRST_HORIZON);
    let mut last_reached = false;
    while let Some(advice) = best(steps)? {
        let error = advice.outcome.error.unwrap_or(f64::INFINITY);
        let miss = (error / target).clamp(1e-300, 1e300).ln();
        let reached = error <= target;
        let is_exact = advice.judge == Judge::Exact;
        let accuracy = if is_exact { 0.005 } else { 0.05 };
        // The Illinois rule: an end of the bracket that stays in place counts for less.
        let discount = if reached == last_reached { 0.5 } else { 1.0 };
        let earlier = short;
        let discounted = |(steps, miss): Miss| (steps, discount * miss);
        if reached {
            long = Some((steps, miss));
            short = short.map(discounted);
            found = Some((steps, advice));
        } else {
            short = Some((steps, miss));
            long = long.map(discounted);
        }
        last_reached = reached;
        steps = match (short, long) {
            (_, None) if steps >= most => break,
            (_, None) => {
                let falling = earlier.filter(|earlier| earlier.1 > miss);
                let aim = falling.map_or(f64::INFINITY, |earlier| crossing(earlier, (steps, miss)));
                ((1.2 * aim).clamp(2.0 * steps as f64, FASTEST_GROWTH * steps as f64) as u64)
                    .min(most)
            }
            (None, Some((1, _))) => break,
            (None, Some(_)) => 1,
            (Some(short), Some(long))
                if long.0 - short.0 <= ((accuracy * short.0 as f64) as u64).max(1) =>
            {
                break;
            }
            (Some(short), Some(long)) => {
                let margin = ((0.5 * accuracy * short.0 as f64) as u64).max(1);
                (crossing(short, long).round() as u64).clamp(short.0 + margin, long.0 - margin)
            }
        };
    }
    Ok(found)
}

/// The horizon at which a power law through two misses meets the target.
fn crossing(first: Miss, second: Miss) -> f64 {
    first.0 as f64 * (second.0 as f64 / first.0 as f64).powf(first.1 / (first.1 - second.1))
}
