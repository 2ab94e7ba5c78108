#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]

mod factors;
mod guide;
mod guided;
mod population;
mod strata;
mod subchain;
mod vector;
mod walker;

use rayon::prelude::*;
use statrs::statistics::Statistics;
use surestep_markov::stream;

pub use self::factors::{Factors, Memory, Steps};
pub use self::guide::{Burst, Guide};
pub use self::population::Population;
pub use self::strata::Strata;
pub use self::subchain::{Link, Subchain};
use surestep_sa::Error;
use surestep_sa::check::{check_positive, check_range};
use surestep_sa::{Estimate, Lsa};

/// Particles that follow `E‖Γ·v‖^p`. The step may change as they go.
pub trait Particles: Clone {
    /// Moves on `count` times at this `step`, and returns the logarithm of the moment's growth.
    fn advance(&mut self, step: f64, count: u64) -> f64;
}

/// How much to simulate.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Settings {
    /// The size of each population. The estimate is low by about its inverse.
    pub particles: usize,
    /// The steps of each run, of which the first quarter is discarded.
    pub steps: u64,
    /// The number of independent runs, which gives the interval.
    pub runs: usize,
    /// The seed. The result does not depend on the number of threads.
    pub seed: u64,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            particles: 1000,
            steps: 2000,
            runs: 8,
            seed: 0,
        }
    }
}

impl Settings {
    /// Estimates a quantity that small populations understate, from `run(particles, stream index)`.
    ///
    /// Each run is repeated with a quarter of the particles. The drop in its result measures the
    /// bias that the full population still has: the value is raised for a bias between `1/N` and
    /// `1/√N`, and the upper end for one that falls as slowly as `N^(−1/4)`.
    ///
    /// # Errors
    /// There are fewer than two runs, or a run fails.
    fn estimate<E: From<Error> + Send>(
        &self,
        run: impl Fn(usize, u64) -> Result<f64, E> + Sync,
    ) -> Result<Estimate, E> {
        check_range(
            "the number of runs",
            self.runs as f64,
            "at least 2",
            self.runs >= 2,
        )?;
        let sizes = if self.particles < 4 { 1 } else { 2 };
        let size = |index: usize| self.particles / if index < self.runs { 1 } else { 4 };
        let runs = (0..sizes * self.runs).into_par_iter().with_max_len(1);
        let values: Vec<Result<f64, E>> =
            runs.map(|index| run(size(index), index as u64)).collect();
        let values = values.into_iter().collect::<Result<Vec<f64>, E>>()?;
        if !values.iter().all(|value| value.is_finite()) {
            let lower = Statistics::min(&values);
            let upper = Statistics::max(&values);
            return Ok(Estimate {
                value: upper,
                lower,
                upper,
            });
        }
        let (full, quarter) = values.split_at(self.runs);
        let plain = Estimate::of_mean(full);
        if quarter.is_empty() {
            return Ok(plain);
        }
        let loss = (plain.value - quarter.mean()).max(0.0);
        Ok(Estimate {
            value: plain.value + 0.5 * loss,
            lower: plain.lower,
            upper: plain.upper + 2.5 * loss,
        })
    }
}

/// The limit of `ln E‖Γ_n·v‖^p / n` at a constant step, with its 95% interval.
///
/// The moment stays bounded when the rate is negative. A `power` of 0 gives the almost-sure rate,
/// the limit of `ln ‖Γ_n·v‖ / n`. The data are stationary, and `v` lies in the recurrent span.
/// Paths that are too rare for the particles to meet are missed, so the rate can be too low.
///
/// # Errors
/// The step is not positive, the power is negative, or there are too few steps or runs to give an interval.
pub fn growth_rate(
    lsa: &Lsa,
    step: f64,
    power: f64,
    settings: &Settings,
) -> Result<Estimate, Error> {
    check_positive("the step", step)?;
    check_range(
        "the number of steps",
        settings.steps as f64,
        "at least 4",
        settings.steps >= 4,
    )?;
    let run = |particles: usize, index: u64| {
        let rng = stream(settings.seed, index);
        let mut population =
            Population::new(lsa.source(), power, particles, rng)?.within(lsa.span());
        let raised = settings.steps / 32;
        let warming = settings.steps / 4;
        // Some bursts are too rare for the particles to meet at this step. They meet them at a larger one,
        // and resampling then keeps them.
        population.advance(1.25 * step, raised);
        population.advance(step, warming - raised);
        let measured = settings.steps - warming;
        Ok::<_, Error>(population.advance(step, measured) / measured as f64)
    };
    settings.estimate(run)
}
