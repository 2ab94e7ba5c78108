//! Any number of logged rewards and weights, summed up as at most two outcomes.

use crate::process::{Next, Transition};

/// Weights that agree in this many bits after the leading one share a bin, at most 3% wide.
const WEIGHT_BITS: u32 = 5;

/// The bin of a weight, so that continuous ratios do not make a transition each.
///
/// A bin's rows count with their mean weight. That keeps `A` and `b` exact, and `E[ρ²]` to 0.03%.
#[inline]
pub(super) fn weight_bin(weight: f64) -> u32 {
    let bits = weight.abs().to_bits();
    // Subnormal weights stay apart from 0, which clears the trace.
    (bits >> (f64::MANTISSA_DIGITS - 1 - WEIGHT_BITS)) as u32 + u32::from(bits > 0)
}

/// The running moments of the rewards on one transition, each counted by its weight.
///
/// The updates are those of Welford and Pébay, which lose no digits to a large mean.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Outcomes {
    rows: f64,
    weight: f64,
    mass: f64,
    mean: f64,
    second: f64,
    third: f64,
}

impl Outcomes {
    #[inline]
    pub(super) fn add(&mut self, reward: f64, weight: f64) {
        self.rows += 1.0;
        if weight != self.weight {
            self.weight += (weight - self.weight) / self.rows;
        }
        if weight == 0.0 {
            return;
        }
        let before = self.mass;
        let gap = reward - self.mean;
        self.mass += weight;
        let share = weight / self.mass;
        let shift = gap * share;
        let spread = before * shift * gap;
        self.third += spread * gap * (1.0 - 2.0 * share) - 3.0 * shift * self.second;
        self.second += spread;
        self.mean += shift;
    }

    /// One or two transitions whose rewards have the mean, variance and skewness of all, and whose
    /// probabilities are numbers of rows. Rewards that take only two values are recovered as they were.
    pub(super) fn summary(&self, from: usize, to: Next) -> impl Iterator<Item = Transition> {
        let outcome = |offset: f64, share: f64| Transition {
            weight: self.weight,
            ..Transition::new(from, to, share * self.rows, self.mean + offset)
        };
        let pair = if self.second > 0.0 {
            // The offsets multiply to minus the variance, and add up to `offset_sum`.
            let variance = self.second / self.mass;
            let offset_sum = self.third / self.second;
            let far = (0.5 * offset_sum.abs() + (0.5 * offset_sum).hypot(variance.sqrt()))
                .copysign(offset_sum);
            let near = -variance / far;
            [
                Some(outcome(near, far / (far - near))),
                Some(outcome(far, near / (near - far))),
            ]
        } else {
            [Some(outcome(0.0, 1.0)), None]
        };
        pair.into_iter().flatten()
    }
}
