//! The forward recurrence chain of Example 1.

use rand::RngExt;
use rand_distr::Exp1;
use surestep_linalg::dot;

use crate::parameter::{at_least, count_within, within};
use crate::{DriftFamily, Ergodicity, Error, Kernel, LogNumber, OutOfRange, Rng};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Law {
    Geometric { probability: f64 },
    Pareto { index: f64 },
}

/// The chain of Example 1 on `1, 2, …`: it counts down to 1, and then jumps to a fresh draw of `Y`.
///
/// With `Ā(1) = 1` and `Ā = −ε` elsewhere, the mean is Hurwitz for `ε < π(1)`. Yet with a heavy-tailed
/// `Y`, `E|θ_n|` is unbounded for every step. Neither law satisfies UE1, and as a [`DriftFamily`] the
/// chain returns the reason.
///
/// ```
/// use surestep_markov::ForwardRecurrence;
///
/// let heavy = ForwardRecurrence::heavy_tailed(2.0)?;
/// let light = ForwardRecurrence::geometric(heavy.renewal_rate())?;
/// assert!(heavy.mean_magnitudes(0.1, 0.3, 2000)?[2000].value() > 1e15);
/// assert!(light.mean_magnitudes(0.1, 0.3, 2000)?[2000].value() < 1e-15);
/// # Ok::<(), surestep_markov::OutOfRange>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ForwardRecurrence(Law);

impl ForwardRecurrence {
    /// The most steps of [`mean_magnitudes`](Self::mean_magnitudes), whose work is quadratic.
    pub const MAX_STEPS: usize = 200_000;

    /// The chain with `P(Y > k) = (1 − probability)^k`.
    ///
    /// # Errors
    /// `probability` is not in `(0, 1)`.
    pub fn geometric(probability: f64) -> Result<Self, OutOfRange> {
        within("the probability of a renewal", probability, 0.0, 1.0, "()")?;
        Ok(Self(Law::Geometric { probability }))
    }

    /// The chain with `P(Y ≥ k) = k^(−index)`.
    ///
    /// # Errors
    /// `index` is not in `(1, 30]`. Up to 1, `Y` has no mean.
    pub fn heavy_tailed(index: f64) -> Result<Self, OutOfRange> {
        within("the tail index", index, 1.0, 30.0, "(]")?;
        Ok(Self(Law::Pareto { index }))
    }

    /// `P(Y > k)`.
    pub fn tail(&self, k: u64) -> f64 {
        match self.0 {
            Law::Geometric { probability } => (k as f64 * (-probability).ln_1p()).exp(),
            Law::Pareto { index } => (k as f64 + 1.0).powf(-index),
        }
    }

    /// `π(1) = 1/E[Y]`. The stationary law is `π(z) = π(1)·P(Y ≥ z)`.
    pub fn renewal_rate(&self) -> f64 {
        match self.0 {
            Law::Geometric { probability } => probability,
            Law::Pareto { index } => {
                // ζ(index), with the Euler–Maclaurin formula for the terms from the 1,000th on.
                let head: f64 = (0..999).rev().map(|k| self.tail(k)).sum();
                (head + self.tail(999) * (1e3 / (index - 1.0) + 0.5 + index / 12e3)).recip()
            }
        }
    }

    /// The mean `A = π(1) − ε·(1 − π(1))` of Example 1, for `ε = push`.
    pub fn mean_gain(&self, push: f64) -> f64 {
        self.renewal_rate() * (1.0 + push) - push
    }

    /// The exact `E|θ_n|` of Example 1 for `n = 0, …, steps`, from `θ_0 = 1` and `Z_0 = 1`, with the
    /// step `α = step` and `ε = push`. Simulation misses it, as rare long excursions carry the mean.
    ///
    /// # Errors
    /// Unless `0 < α ≤ 2`, `ε ≥ 0`, and `steps` is at most [`MAX_STEPS`](Self::MAX_STEPS).
    pub fn mean_magnitudes(
        &self,
        step: f64,
        push: f64,
        steps: usize,
    ) -> Result<Vec<LogNumber>, OutOfRange> {
        let shrink = (1.0 - within("the step α", step, 0.0, 2.0, "(]")?).abs();
        let grow = 1.0 + step * at_least("the push ε", push, 0.0)?;
        count_within("the number of steps", steps, 0..=Self::MAX_STEPS)?;
        let powers = |factor: f64| (0..=steps).map(move |n| LogNumber::new(factor).powf(n as f64));
        if let Law::Geometric { probability } = self.0 {
            // Without memory, the visits to 1 are independent.
            return Ok(powers(probability * shrink + (1.0 - probability) * grow).collect());
        }
        // In units of grow^n, by the first renewal: v_n = P(Y > n) + (shrink/grow)·Σ P(Y = y)·v_(n−y).
        let reversed: Vec<f64> = (0..steps as u64)
            .rev()
            .map(|k| self.tail(k) - self.tail(k + 1))
            .collect();
        let mut scaled = Vec::with_capacity(steps + 1);
        for n in 0..=steps {
            scaled.push(self.tail(n as u64) + shrink / grow * dot(&reversed[steps - n..], &scaled));
        }
        Ok(powers(grow)
            .zip(scaled)
            .map(|(power, scaled)| power * scaled)
            .collect())
    }
}

impl Kernel for ForwardRecurrence {
    type State = u64;

    #[inline]
    fn step(&self, state: &mut u64, rng: &mut Rng) {
        if *state > 1 {
            *state -= 1;
            return;
        }
        let exponential: f64 = rng.sample(Exp1);
        *state = match self.0 {
            Law::Geometric { probability } => 1.0 - exponential / (-probability).ln_1p(),
            Law::Pareto { index } => (exponential / index).exp(),
        } as u64;
    }
}

impl DriftFamily for ForwardRecurrence {
    fn default_shares(&self) -> Vec<f64> {
        Vec::new()
    }

    fn ergodicity(&self, _: &[f64]) -> Result<Ergodicity, Error> {
        Err(match self.0 {
            Law::Geometric { .. } => Error::BoundedDescent,
            Law::Pareto { index } => Error::HeavyTail { index },
        })
    }
}
