//! Probabilities as people round them.

use surestep_formats::{Error, Place, TOLERANCE};

#[derive(Debug, thiserror::Error)]
#[error("the probabilities {of} sum to {}, not 1", (sum * 1e9).round() / 1e9)]
struct WrongSum {
    of: String,
    sum: f64,
}

/// A sum this near 1 is the computer's rounding, and needs no note.
const UNNOTICED: f64 = 1e-9;

/// Accepts or refuses the sums of distributions, and remembers the worst for a note.
#[derive(Default)]
pub(crate) struct Rounding {
    count: usize,
    worst: Option<(f64, String)>,
}

impl Rounding {
    /// Accepts a `sum` that is near 1. `of` says whose it is, in words such as "out of state 3".
    pub fn accept(
        &mut self,
        sum: f64,
        of: impl FnOnce() -> String,
        place: impl FnOnce() -> Place,
    ) -> Result<(), Error> {
        let gap = (sum - 1.0).abs();
        if gap > TOLERANCE {
            return Err(place().error(WrongSum { of: of(), sum }));
        }
        if gap > UNNOTICED {
            self.count += 1;
            let worst = self.worst.as_ref().map_or(1.0, |(sum, _)| *sum);
            if gap > 2.0 * (worst - 1.0).abs() {
                self.worst = Some((sum, of()));
            }
        }
        Ok(())
    }

    pub fn note(self) -> Option<String> {
        let (sum, of) = self.worst?;
        let others = match self.count - 1 {
            0 => String::new(),
            1 => ", as was 1 other row".to_owned(),
            more => format!(", as were {more} other rows"),
        };
        let sum = (sum * 1e9).round() / 1e9;
        Some(format!(
            "The probabilities {of} sum to {sum} and were renormalised{others}."
        ))
    }
}
