//! What is known of one limit.

use surestep_moments::certificate::Certificate;

use crate::{Stable, Unstable};

/// A limit is proved or exact if its ends are within this factor. A certificate covers 99% of a
/// limit.
pub const TIGHT: f64 = 1.0102;

/// One end of a [`Bracket`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct End<Evidence> {
    /// The step size.
    pub step: f64,
    /// How it is known.
    pub evidence: Evidence,
}

/// How well the value of a [`Bracket`] is known.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    /// The ends are within 1%, and the lower one is a theorem or a checked certificate.
    Proved,
    /// The ends are within 1%, and the lower one is solved for.
    Exact,
    /// The value lies somewhere between the ends. Each end may still be proved.
    Estimate,
}

/// The first step at which stability is lost, between two ends that carry their evidence.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Bracket {
    /// The highest lower end, which may be estimated: see [`Stable::is_proved`].
    pub lower: End<Stable>,
    /// The highest lower end that is proved or solved for. Only steps below it are *safe*.
    pub proved: End<Stable>,
    /// The least step that was shown to be unstable, if any was.
    pub upper: Option<End<Unstable>>,
    /// The solved or simulated value, held between the ends.
    pub estimate: Option<f64>,
    /// The certificate, where one was wanted and found.
    pub certificate: Option<Certificate>,
}

impl Default for Bracket {
    fn default() -> Self {
        Self::UNKNOWN
    }
}

impl Bracket {
    /// Nothing is known.
    pub const UNKNOWN: Self = Self::stable(0.0, Stable::Nothing);

    /// A bracket with only a lower end, to [`join`](Self::join) with others.
    pub const fn stable(step: f64, evidence: Stable) -> Self {
        let lower = End { step, evidence };
        let nothing = End {
            step: 0.0,
            evidence: Stable::Nothing,
        };
        Self {
            lower,
            proved: if evidence.is_proved() { lower } else { nothing },
            upper: None,
            estimate: None,
            certificate: None,
        }
    }

    /// A bracket with only an upper end, or with none if `step` is infinite.
    pub fn unstable(step: f64, evidence: Unstable) -> Self {
        Self {
            upper: step.is_finite().then_some(End { step, evidence }),
            ..Self::UNKNOWN
        }
    }

    /// A bracket with only an estimate.
    pub fn estimated(value: f64) -> Self {
        Self {
            estimate: Some(value),
            ..Self::UNKNOWN
        }
    }

    /// The bracket of a value that is solved to a relative `tolerance`.
    pub fn solved(value: f64, tolerance: f64) -> Self {
        Self::stable((1.0 - tolerance) * value, Stable::Solved)
            .join(Self::unstable((1.0 + tolerance) * value, Unstable::Solved))
            .join(Self::estimated(value))
    }

    /// The highest lower end and the least upper end of the two, with the smaller estimate, because
    /// simulation tends to put a limit too high. An estimated lower end that the rest contradicts
    /// is dropped.
    #[must_use]
    pub fn join(self, other: Self) -> Self {
        let higher = |a: End<Stable>, b: End<Stable>| if b.step > a.step { b } else { a };
        let proved = higher(self.proved, other.proved);
        let uppers = self.upper.into_iter().chain(other.upper);
        let upper = uppers
            .min_by(|a, b| a.step.total_cmp(&b.step))
            .map(|end| End {
                step: end.step.max(proved.step),
                ..end
            });
        let ceiling = upper.map_or(f64::INFINITY, |end| end.step);
        let estimate = self
            .estimate
            .into_iter()
            .chain(other.estimate)
            .reduce(f64::min);
        let is_credible = |end: &End<Stable>| {
            let is_undercut = estimate.is_some_and(|value| value < end.step);
            end.step < ceiling && !(end.evidence == Stable::Simulation && is_undercut)
        };
        let lower = [self.lower, other.lower]
            .into_iter()
            .filter(is_credible)
            .fold(proved, higher);
        Self {
            lower,
            proved,
            upper,
            estimate: estimate.map(|value| value.clamp(lower.step, ceiling)),
            certificate: self.certificate.or(other.certificate),
        }
    }

    /// If the value is a step that was solved and found unstable, replaces it by the largest step
    /// that was solved and found stable.
    pub(crate) fn with_stable_value(self) -> Self {
        let is_on_solve = (self.upper)
            .is_some_and(|end| end.evidence == Unstable::Solved && self.value() >= end.step);
        match is_on_solve && self.lower.evidence == Stable::SingleSolve {
            true => self.join(Self::estimated(self.lower.step)),
            false => self,
        }
    }

    /// What this says of a limit that is at least as high.
    pub(crate) fn as_floor(self) -> Self {
        Self {
            lower: self.lower,
            proved: self.proved,
            ..Self::UNKNOWN
        }
    }

    /// What this says of a limit that is no higher.
    pub(crate) fn as_ceiling(self) -> Self {
        Self {
            upper: self.upper,
            ..Self::UNKNOWN
        }
    }

    /// The best value: the estimate, or without one the upper end, or without that the lower.
    ///
    /// Every step below a proved or exact value is stable, so only a solve puts it above the lower end.
    pub fn value(&self) -> f64 {
        match (self.method(), self.upper) {
            (Method::Estimate, upper) => self
                .estimate
                .unwrap_or(upper.map_or(self.lower.step, |end| end.step)),
            (
                _,
                Some(End {
                    evidence: Unstable::Solved | Unstable::Quadrature,
                    ..
                }),
            ) => self.estimate.unwrap_or(self.lower.step),
            _ => self.proved.step,
        }
    }

    /// The step of the upper end, which is infinite where none is known.
    pub fn upper_step(&self) -> f64 {
        self.upper.map_or(f64::INFINITY, |end| end.step)
    }

    /// Whether the value is proved, exact or an estimate.
    pub fn method(&self) -> Method {
        match self.proved.evidence {
            _ if self.upper_step() > TIGHT * self.proved.step => Method::Estimate,
            Stable::Certificate | Stable::NoUpdateLengthens | Stable::LargestErrorShrinks => {
                Method::Proved
            }
            _ => Method::Exact,
        }
    }

    /// Whether `step` lies between the ends.
    pub fn holds(&self, step: f64) -> bool {
        (self.lower.step..=self.upper_step()).contains(&step)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_estimate_that_a_solve_refutes_gives_way_to_the_stable_solve() {
        let solves = Bracket::stable(0.8, Stable::SingleSolve)
            .join(Bracket::unstable(1.2, Unstable::Solved));
        for (estimate, value) in [(1.5, 0.8), (1.0, 1.0)] {
            let found = solves.join(Bracket::estimated(estimate));
            assert_eq!(found.with_stable_value().value(), value);
        }
    }
}
