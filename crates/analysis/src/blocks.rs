//! The default block length of a bootstrap. Short blocks hide dependence and overstate the limit.

use surestep_moments::limits::{independent, mean_square_near};
use surestep_problem::Problem;

/// A length is long enough once doubling it lowers the mean-square limit by less than this share.
///
/// A rise does not count: as blocks near the whole data, the limit climbs to that of one fixed loop.
const SETTLED: f64 = 0.05;
/// The accuracy of each limit.
const ACCURACY: f64 = 0.005;
/// The `states·(d² + 50)` for which the limits at a few lengths take about a second.
const SIZE_PER_SECOND: f64 = 2e6;

/// A mean block length, and whether the limit was seen to settle there.
#[derive(Clone, Copy)]
pub struct Block {
    pub length: f64,
    pub checked: bool,
}

/// The length that the user gave, or else the suggested one doubled until the limit settles. It is
/// `None` for data that are not resampled in blocks.
pub fn choose(problem: &Problem, seconds: f64) -> Option<Block> {
    let first = problem.block()?;
    if problem.given_block().is_some() {
        return Some(Block {
            length: first,
            checked: true,
        });
    }
    let observations = problem.data().observations()?;
    let whole = observations as f64;
    let dimension = problem.dimension() as f64;
    let limit = |length: f64, guess: Option<f64>| {
        problem.solution().ok()?;
        let blocked = problem.clone().with_block(Some(length));
        let model = blocked.lsa().ok()?.edge_model(observations).ok()?;
        match guess.or_else(|| independent(&model).ok())? {
            0.0 => Some(0.0),
            guess => mean_square_near(&model, guess).ok(),
        }
    };
    let affordable = whole * (dimension * dimension + 50.0) <= seconds * SIZE_PER_SECOND;
    let settled = affordable.then(|| settle(first, whole, limit)).flatten();
    // An error needs about `d` steps to grow, so a block should hold many times that.
    let cautious = first.max((20.0 * dimension).min(whole / 10.0).ceil());
    Some(Block {
        length: settled.unwrap_or(cautious),
        checked: settled.is_some(),
    })
}

/// Blocks longer than the `whole` data would show nothing new.
fn settle(
    mut length: f64,
    whole: f64,
    limit: impl Fn(f64, Option<f64>) -> Option<f64>,
) -> Option<f64> {
    let mut known = None;
    while length < whole {
        let current = known.or_else(|| limit(length, None))?;
        let doubled = limit(2.0 * length, Some(current))?;
        if current - doubled <= (SETTLED - 2.0 * ACCURACY) * current {
            break;
        }
        length *= 2.0;
        known = Some(doubled);
    }
    Some(length.min(whole))
}
