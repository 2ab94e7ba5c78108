use std::fmt;

use surestep_linalg::{MatRef, eigenvalues, frobenius_norm};

use crate::{Error, cone};

/// A share of `‖A‖` that cannot be told from zero.
const NEGLIGIBLE: f64 = 1e-13;

/// Why even the smallest steps are not safe.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Obstacle {
    /// `−A` is not Hurwitz, as in Baird's example.
    NotHurwitz {
        /// The least real part of an eigenvalue of `A`.
        least_real_part: f64,
    },
    /// `A` is singular on the span of the updates, so there is no `θ*`.
    Singular,
    /// The full trace grows without bound around a cycle of states. Typical runs may still
    /// converge, but the rare ones that stay on the cycle make every even moment diverge.
    RunawayTrace {
        /// The geometric mean of `λγρ` around the cycle. At 1 the trace grows linearly.
        growth: f64,
    },
    /// The same of a rule's memory, such as a follow-on weight.
    RunawayMemory {
        /// The factor by which it grows in a step. At 1 it grows linearly.
        growth: f64,
    },
}

impl Obstacle {
    /// Whether the mean update is at fault, so that typical runs fail too. Otherwise only rare
    /// paths diverge, and a step can still serve a finite budget.
    pub fn is_in_the_mean(&self) -> bool {
        !matches!(self, Self::RunawayTrace { .. } | Self::RunawayMemory { .. })
    }

    /// What the eigenvalues of the mean matrix `A` rule out.
    pub fn of_mean(mean: MatRef<'_, f64>) -> Result<Option<Self>, Error> {
        if is_plainly_stable(mean) {
            return Ok(None);
        }
        let values = eigenvalues(mean)?;
        let zero = NEGLIGIBLE * frobenius_norm(mean);
        let least = values
            .iter()
            .map(|value| value.re)
            .fold(f64::INFINITY, f64::min);
        let singular =
            least >= -zero && values.iter().any(|value| value.re.hypot(value.im) <= zero);
        let least_real_part = if least < -zero { least } else { 0.0 };
        Ok((least <= zero).then_some(if singular {
            Self::Singular
        } else {
            Self::NotHurwitz { least_real_part }
        }))
    }
}

/// Two tests that need no eigenvalues, and hold however rare a state or small a feature is.
fn is_plainly_stable(mean: MatRef<'_, f64>) -> bool {
    let d = mean.nrows();
    let dominant =
        |i: usize| (2.0 - 1e-10) * mean[(i, i)] > mean.row(i).iter().map(|entry| entry.abs()).sum();
    if (0..d).all(dominant) {
        return true;
    }
    let scales: Vec<f64> = (0..d).map(|i| mean[(i, i)].sqrt()).collect();
    let mut entries = Vec::with_capacity(d * d);
    for j in 0..d {
        entries.extend((0..d).map(|i| (mean[(i, j)] + mean[(j, i)]) / scales[i] / scales[j]));
    }
    cone::exceeds(&mut entries, d, NEGLIGIBLE)
}

impl fmt::Display for Obstacle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NotHurwitz {
                least_real_part: part,
            } => {
                let plain = *part == 0.0 || (0.01..1e4).contains(&part.abs());
                let part = if plain {
                    format!("{part:.4}")
                } else {
                    format!("{part:.3e}")
                };
                write!(
                    f,
                    "the mean matrix A has an eigenvalue with real part {part}, \
                     so the error does not decay however small the step"
                )
            }
            Self::Singular => {
                f.write_str("the mean matrix A is singular, so there is no θ* to converge to")
            }
            Self::RunawayMemory { growth } => {
                let pace = match growth {
                    ..=1.0 => "without bound".to_owned(),
                    _ => format!("by a factor of {growth:.3} a step"),
                };
                write!(
                    f,
                    "the rule's memory grows {pace} around a cycle of states, so rare runs make the \
                     mean square diverge however small the step. A `trace_length`, or a faster decay, \
                     bounds that memory"
                )
            }
            Self::RunawayTrace { growth: ..=1.0 } => f.write_str(
                "the full trace does not decay around a cycle of states, so rare long episodes \
                 make the mean square diverge however small the step. Cut the trace short, or \
                 lower λ",
            ),
            Self::RunawayTrace { growth } => write!(
                f,
                "the importance ratios multiply the full trace by {growth:.3} a step around a cycle \
                 of states, so rare runs make the mean square diverge however small the step. \
                 Cut the trace short, or lower λ until λγρ has a product below 1 around every cycle"
            ),
        }
    }
}
