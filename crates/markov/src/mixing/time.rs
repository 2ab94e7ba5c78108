//! The mixing time of a finite chain.

use std::borrow::Cow;
use std::fmt;

use crate::finite::Power;
use crate::parameter::within;
use crate::{ChainError, Distribution, Edge, FiniteChain, LogNumber, Target, total_variation};

/// The default work, in multiplications: a few tenths of a second.
const BUDGET: f64 = 4e9;
/// The starts that are followed where all of them would cost too much.
const FEW_STARTS: usize = 8;
/// Where those could be followed for fewer steps than this, one start is followed for longer.
const FEW_STEPS: f64 = 200.0;

/// The fewest steps after which the law is within a tolerance of `π` in total variation, from the
/// worst state within reach. It prints as `12 steps` or `at least 3400 steps`.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize)]
pub struct MixingTime {
    /// The number of steps, which can exceed any integer type.
    pub steps: f64,
    /// Whether that is the mixing time, and not only a lower bound on it.
    pub exact: bool,
    /// The chain's period. Above 1 the law never settles, and `steps` is that of the lazy chain
    /// `(I + P)/2`, which rests at every other step on average.
    pub period: usize,
}

impl FiniteChain {
    /// The mixing time, usually quoted at `tolerance = 0.25`, with a fraction of a second's
    /// work beyond that of the stationary distribution.
    ///
    /// It is exact up to about 600 states, or fewer where mixing is slow. Beyond, it is a lower
    /// bound, from the worst of a few starts and as many steps as there is time for.
    ///
    /// # Errors
    /// `tolerance` is not in `[1e-10, 1)`, or as [`FiniteChain::stationary`].
    pub fn mixing_time(
        &self,
        start: &Distribution,
        tolerance: f64,
    ) -> Result<MixingTime, ChainError> {
        self.mixing_time_within(start, tolerance, BUDGET)
    }

    /// [`FiniteChain::mixing_time`] with about this many `multiplications`. An exact time `t` takes
    /// `2·log₂(t)·states³` of them, and at most 4,096 states.
    ///
    /// # Errors
    /// As [`FiniteChain::mixing_time`].
    pub fn mixing_time_within(
        &self,
        start: &Distribution,
        tolerance: f64,
        multiplications: f64,
    ) -> Result<MixingTime, ChainError> {
        within(
            "the tolerance of a mixing time",
            tolerance,
            1e-10,
            1.0,
            "[)",
        )?;
        let (chain, period) = self.visited(start)?;
        let law = chain.stationary(&Distribution::point(0))?;
        let chain = if period > 1 {
            Cow::Owned(chain.lazy()?)
        } else {
            chain
        };
        let squarings = multiplications / (2.0 * (chain.states() as f64).powi(3));
        let whole = (squarings >= 8.0)
            .then(|| Power::identity(chain.states()).ok())
            .flatten();
        let (steps, exact) = match whole {
            Some(identity) => by_squaring(&chain, identity, &law, tolerance, squarings.min(600.0)),
            None => (
                from_few_starts(&chain, &law, tolerance, multiplications),
                false,
            ),
        };
        Ok(MixingTime {
            steps,
            exact,
            period,
        })
    }

    fn lazy(&self) -> Result<Self, ChainError> {
        let moves = self.edges().iter().map(|edge| Edge {
            probability: edge.probability / 2.0,
            ..*edge
        });
        let rests = (0..self.states()).map(|from| Edge {
            from,
            to: Target::State(from),
            probability: 0.5,
        });
        Self::new(
            self.states(),
            moves.chain(rests).collect(),
            self.restarts().to_vec(),
        )
    }
}

/// Doubles the time until the chain has mixed, and then bisects, as the distance never grows.
fn by_squaring(
    chain: &FiniteChain,
    mut power: Power,
    law: &[f64],
    tolerance: f64,
    squarings: f64,
) -> (f64, bool) {
    let mixed = |power: &Power| {
        power
            .rows()
            .all(|row| total_variation(row, law) <= tolerance)
    };
    if mixed(&power) {
        return (0.0, true);
    }
    power.step(chain);
    let mut unmixed = Vec::new();
    while !mixed(&power) {
        if unmixed.len() as f64 >= squarings {
            return (power.steps + 1.0, false);
        }
        let square = power.times(&power);
        unmixed.push(std::mem::replace(&mut power, square));
    }
    let longest = unmixed.into_iter().rev().reduce(|longest, part| {
        Some(longest.times(&part))
            .filter(|longer| !mixed(longer))
            .unwrap_or(longest)
    });
    (longest.map_or(0.0, |longest| longest.steps) + 1.0, true)
}

/// A lower bound, from the least likely state and a few others.
fn from_few_starts(chain: &FiniteChain, law: &[f64], tolerance: f64, multiplications: f64) -> f64 {
    let states = chain.states();
    let rarest = (0..states)
        .min_by(|&x, &y| law[x].total_cmp(&law[y]))
        .unwrap_or(0);
    let spread = (0..FEW_STARTS - 1).map(|index| index * (states - 1) / (FEW_STARTS - 2));
    let mut laws = Power::columns(states, &spread.chain([rarest]).collect::<Vec<_>>());
    let last = multiplications / laws.step_cost(chain);
    if last < FEW_STEPS {
        laws = Power::columns(states, &[rarest]);
    }
    let last = last.max(multiplications / laws.step_cost(chain) / 2.0);
    loop {
        let mut distances = [0.0; FEW_STARTS];
        for (row, mass) in laws.rows().zip(law) {
            distances
                .iter_mut()
                .zip(row)
                .for_each(|(distance, entry)| *distance += (entry - mass).abs());
        }
        if distances.iter().all(|distance| distance / 2.0 <= tolerance) {
            return laws.steps;
        } else if laws.steps >= last {
            return laws.steps + 1.0;
        }
        laws.step_laws(chain);
    }
}

impl fmt::Display for MixingTime {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.exact {
            formatter.write_str("at least ")?;
        }
        match self.steps {
            1.0 => formatter.write_str("1 step")?,
            ..1e9 => write!(formatter, "{} steps", self.steps)?,
            steps => write!(formatter, "{:.1} steps", LogNumber::new(steps))?,
        }
        if self.period > 1 {
            write!(formatter, " once made lazy (it has period {})", self.period)?;
        }
        Ok(())
    }
}
