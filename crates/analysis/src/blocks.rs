//! The default block length of a bootstrap. Short blocks hide dependence and overstate the limit.

use surestep_moments::limits::{independent, mean_square_near};
use surestep_sa::Lsa;

/// A length is long enough once doubling it lowers the mean-square limit by less than this share.
///
/// A rise does not count: as blocks near the whole data, the limit climbs to that of one fixed loop.
const SETTLED: f64 = 0.05;

/// The most `states·(d² + 50)` for which the limits take about a second.
const AFFORDABLE: usize = 2_000_000;

/// A mean block length, and whether it was found too costly to check.
#[derive(Clone, Copy)]
pub(super) struct Block {
    pub length: f64,
    unchecked: bool,
}

impl Block {
    /// The length that the user gave, or else `first` doubled until the limit settles.
    ///
    /// `model` builds the recursion for a length. It is not called if the check would cost too much.
    pub fn choose(
        given: Option<f64>,
        first: f64,
        (observations, dimension): (usize, usize),
        model: impl Fn(f64) -> Option<Lsa>,
    ) -> Self {
        if let Some(length) = given {
            return Self {
                length,
                unchecked: false,
            };
        }
        let (whole, max_states) = (
            observations as f64,
            AFFORDABLE / (dimension * dimension + 50),
        );
        let limit = |length: f64, guess: Option<f64>| {
            let model = model(length)?.edge_model(max_states).ok()?;
            match guess.or_else(|| independent(&model).ok())? {
                0.0 => Some(0.0),
                guess => mean_square_near(&model, guess).ok(),
            }
        };
        match (observations <= max_states)
            .then(|| settle(first, whole, limit))
            .flatten()
        {
            Some(length) => Self {
                length,
                unchecked: false,
            },
            // An error needs about `d` steps to grow, so a block should hold many times that.
            None => Self {
                length: first.max((20.0 * dimension as f64).min(whole / 10.0).ceil()),
                unchecked: true,
            },
        }
    }

    /// Says what the results are about, where `data` names the observations.
    pub fn note(self, data: &str) -> String {
        let advice = if self.unchecked {
            " To check that length, double it with the key `block`."
        } else {
            ""
        };
        format!(
            "The results are about {data} resampled in blocks of mean length {:.0}, not the process behind them.{advice}",
            self.length
        )
    }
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
        // Each limit is solved to half a percent.
        if current - doubled <= (SETTLED - 0.01) * current {
            break;
        }
        (length, known) = (2.0 * length, Some(doubled));
    }
    Some(length.min(whole))
}
