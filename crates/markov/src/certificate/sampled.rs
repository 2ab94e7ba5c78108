//! The check of a user's own `V` on any kernel, by sampling.

use rayon::prelude::*;
use statrs::distribution::{ContinuousCDF, Normal};
use surestep_linalg::dot;
use surestep_simd::{Lanes, Real};

use crate::parameter::{at_least, within};
use crate::{
    Basis, Drift, Ergodicity, Error, Kernel, LogNumber, OutOfRange, Rng, SmallSet, stream,
};

/// The probability that some interval of one check misses, by the normal approximation.
const FALSE_ALARM: f64 = 0.001;
/// With fewer effective draws, a few values carry the mean, and that approximation fails.
const LEAST_EFFECTIVE_DRAWS: f64 = 100.0;
/// The draws whose exponentials are taken together.
const BLOCK: usize = 512;

/// An estimate of `ln PV` less the logarithm of its bound in (4), at one state. The drift holds
/// there if the true value is not positive.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct DriftEstimate {
    /// The estimate.
    pub excess: f64,
    /// The lower end of its interval.
    pub lower: f64,
    /// The upper end, which is infinite where a few draws carry the mean of `V`.
    pub upper: f64,
}

/// What sampling says about a drift condition. A state is an index into those checked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DriftVerdict {
    /// Every interval lies on the right side. That says nothing of the states not checked.
    Supported,
    /// The interval at this state lies on the wrong side.
    Refuted(usize),
    /// At this state a few draws carry the mean of `V`: its tail is heavy, and `PV` may be infinite.
    HeavyTail(usize),
    /// The interval at this state holds 0.
    Undecided(usize),
}

/// Sampled evidence about (4). It can refute or support a drift, but never proves one, and becomes an
/// [`Ergodicity`] only through [`DriftEvidence::assume`].
#[derive(Clone, Debug)]
pub struct DriftEvidence {
    drift: Drift,
    estimates: Vec<DriftEstimate>,
}

impl DriftEvidence {
    /// Estimates both sides of (4) for `V = exp(w)` at each of `states`, from `draws` steps each.
    ///
    /// The intervals hold together with probability 99.9%. The result does not depend on the threads.
    ///
    /// # Errors
    /// There is no state, there are under 1,000 draws, or a value of `w` is not finite and at least 1.
    pub fn sample<K: Kernel>(
        kernel: &K,
        w: impl Fn(&K::State) -> f64 + Sync,
        drift: Drift,
        states: &[K::State],
        draws: usize,
        seed: u64,
    ) -> Result<Self, OutOfRange> {
        let count = at_least("the number of states", states.len() as f64, 1.0)?;
        within("the number of draws", draws as f64, 1e3, 1e12, "[]")?;
        let miss = FALSE_ALARM / count;
        let estimate = |(index, state): (usize, &K::State)| {
            let mut next = state.clone();
            let draw = |rng: &mut Rng| {
                next.clone_from(state);
                kernel.step(&mut next, rng);
                w(&next)
            };
            let bound = drift.next_bound(checked(w(state))?);
            estimate(draw, draws, bound, miss, &mut stream(seed, index as u64))
        };
        let estimates: Vec<_> = states.par_iter().enumerate().map(estimate).collect();
        Ok(Self {
            drift,
            estimates: estimates.into_iter().collect::<Result<_, _>>()?,
        })
    }

    /// The estimate at each state, in the order given.
    pub fn estimates(&self) -> &[DriftEstimate] {
        &self.estimates
    }

    /// The worst finding, at the first state that has it.
    pub fn verdict(&self) -> DriftVerdict {
        let find = |test: fn(&DriftEstimate) -> bool| self.estimates.iter().position(test);
        (find(|estimate| estimate.lower > 0.0).map(DriftVerdict::Refuted))
            .or(find(|estimate| estimate.upper.is_infinite()).map(DriftVerdict::HeavyTail))
            .or(find(|estimate| estimate.upper > 0.0).map(DriftVerdict::Undecided))
            .unwrap_or(DriftVerdict::Supported)
    }

    /// Takes the drift, and the caller's `small_sets`, as true. The result is [`Basis::Assumed`].
    ///
    /// # Errors
    /// The evidence refutes the drift, or as [`GeometricRate::harris`](crate::GeometricRate::harris).
    pub fn assume(
        &self,
        small_sets: impl Fn(LogNumber) -> SmallSet + Send + Sync + 'static,
    ) -> Result<Ergodicity, Error> {
        if let DriftVerdict::Refuted(state) = self.verdict() {
            return Err(Error::DriftFails {
                state,
                excess: self.estimates[state].excess,
            });
        }
        Ergodicity::by_harris(Basis::Assumed, self.drift, small_sets)
    }
}

#[inline]
pub(super) fn checked(w: f64) -> Result<f64, OutOfRange> {
    if (1.0..f64::INFINITY).contains(&w) {
        return Ok(w);
    }
    at_least("W = ln V", w, 1.0)
}

/// Compares the mean of `exp(draw)` with `bound`, by an interval that misses with probability `miss`.
fn estimate(
    mut draw: impl FnMut(&mut Rng) -> f64,
    draws: usize,
    bound: LogNumber,
    miss: f64,
    rng: &mut Rng,
) -> Result<DriftEstimate, OutOfRange> {
    // The sums are in units of the largest value so far.
    let mut top = f64::NEG_INFINITY;
    let mut sum = 0.0;
    let mut squares = 0.0;
    let mut block = [0.0; BLOCK];
    for done in (0..draws).step_by(BLOCK) {
        let values = &mut block[..BLOCK.min(draws - done)];
        let before = top;
        for value in values.iter_mut() {
            *value = checked(draw(rng))?;
            top = top.max(*value);
        }
        Lanes::apply(
            values,
            #[inline(always)]
            |w| (w - top).exp(),
        );
        let scale = (before - top).exp();
        sum = sum * scale + dot(values, &[1.0; BLOCK][..values.len()]);
        squares = squares * scale * scale + dot(values, values);
    }
    let draws = draws as f64;
    let excess = top + (sum / draws).ln() - bound.ln();
    let effective = sum * sum / squares;
    if effective < LEAST_EFFECTIVE_DRAWS {
        // Markov's inequality needs no tail: a mean of draws is rarely far above the true one.
        return Ok(DriftEstimate {
            excess,
            lower: excess + (miss / 2.0).ln(),
            upper: f64::INFINITY,
        });
    }
    let error = (1.0 / effective - 1.0 / draws).max(0.0).sqrt();
    let width = -Normal::standard().inverse_cdf(miss / 2.0) * error;
    let rounding = 1e-13 * top;
    Ok(DriftEstimate {
        excess,
        lower: excess - width - rounding,
        upper: excess + width - rounding,
    })
}
