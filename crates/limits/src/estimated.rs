//! The step at which a simulated growth rate is zero.
//!
//! Below the limit the rate is that of the slowest mode, all but zero, and the bursts that will
//! overtake it are too rare to be seen. So each run lights them at a step that is plainly unstable,
//! and carries the same particles down. Feedback on the step then holds the moment level, which
//! keeps the bursts alive, and the mean of that step is the run's result.

use std::sync::atomic::{AtomicUsize, Ordering};

use surestep_linalg::{frobenius_norm, norm};
use surestep_markov::stream;
use surestep_sa::{Estimate, FeatureLayout, Lsa, Source, Update};
use surestep_sim::particles::{Effort, Population, Sampling};

use super::unseen::steps_to_see_all;
use surestep_moments::Error;

const RUNS: usize = 8;
const EPOCHS: u64 = 100;
const SETTLING_EPOCHS: u64 = 20;
/// The share of the apparent error in the step that one epoch corrects.
const GAIN: f64 = 0.15;
/// A probe of the search is as long as this many epochs. A run is some 170 epochs in all.
const PROBE_EPOCHS: u64 = 4;
const MAX_RUNGS: usize = 200;
/// The bias of the feedback itself is below this share.
const RESOLUTION: f64 = 1e-3;
const POPULATION_BYTES: f64 = 3e7;

/// The work of one step of one particle.
fn step_work(lsa: &Lsa) -> f64 {
    let d = lsa.dimension() as f64;
    match lsa.source() {
        Source::Dense(_) => 150.0 + d * (20.0 + d),
        Source::RankOne(source) => {
            let features = source.features();
            let trace = if source.trace().is_none() {
                0.0
            } else {
                100.0 + 4.0 * d
            };
            trace
                + 130.0
                + match features.layout() {
                    FeatureLayout::OneHot => 0.0,
                    FeatureLayout::Dense { .. } => 4.0 * d,
                    FeatureLayout::Sparse { values, .. } => {
                        10.0 * values.len() as f64 / features.rows() as f64
                    }
                }
        }
        Source::Signal(_) => 400.0 + 6.0 * d,
        Source::Custom(_) => 600.0 + 30.0 * d,
    }
}

/// The most work that the almost-sure limit is worth. It needs no rare paths, only long ones.
pub(super) fn almost_sure_work(lsa: &Lsa) -> f64 {
    step_work(lsa) * 2e5 * (10.0 + lsa.span().recurrent() as f64)
}

/// Splits the work between more particles, against bias, and longer runs, against slow modes.
fn effort(lsa: &Lsa, power: f64, work: f64, seed: u64) -> Effort {
    let per_run = work / step_work(lsa) / RUNS as f64 / 1.7;
    let length_per_particle = 4.0 + lsa.span().recurrent() as f64 / 10.0;
    let held = POPULATION_BYTES / 8.0 / lsa.dimension() as f64;
    let most = held.min(per_run / 1.25 / steps_to_see_all(lsa)).max(8.0);
    let (particles, sizes) = if power == 0.0 {
        (1.0, 1.0)
    } else {
        (
            (per_run / length_per_particle).sqrt().clamp(8.0, most),
            1.25,
        )
    };
    let steps = ((per_run / particles / sizes) as u64).max(5 * EPOCHS);
    Effort {
        particles: particles as usize,
        steps,
        runs: RUNS,
        seed,
    }
}

/// The steps of each run, which bound how rare a thing it can meet.
pub(super) fn run_length(lsa: &Lsa, power: f64, work: f64) -> u64 {
    effort(lsa, power, work, 0).steps
}

/// The limit of the moment of this `power`, or for 0 the almost-sure one.
pub(super) fn limit(
    lsa: &Lsa,
    power: f64,
    work: f64,
    seed: u64,
    progress: &(dyn Fn(f64) + Sync),
) -> Result<Estimate, Error> {
    let effort = effort(lsa, power, work, seed);
    let (start, epoch) = (small_step(lsa, seed), effort.steps / EPOCHS);
    let population = |sampling, particles, index| {
        Population::new(lsa, power, particles, sampling, stream(seed, index))
    };
    // The negative logarithm of the step is what too few particles understate.
    let run = |sampling, particles, index| {
        Ok::<_, Error>(-zero(
            population(sampling, particles, index)?,
            start,
            epoch,
        )?)
    };
    let sampling = Sampling::best(lsa, power, |sampling| {
        run(sampling, effort.particles.div_ceil(4), u64::MAX)
    })?;
    let finished = AtomicUsize::new(0);
    let mut found = effort.estimate(|particles, index| {
        let outcome = run(sampling, particles, index);
        let done = finished.fetch_add(particles, Ordering::Relaxed) + particles;
        progress(done as f64 / (RUNS * (effort.particles + effort.particles / 4)) as f64);
        outcome
    })?;
    // Almost every path leaves the transient states, but a moment can blow up while it waits.
    if power > 0.0
        && lsa
            .source()
            .finite_chain()
            .is_some_and(|chain| chain.reachable() != chain.recurrent())
    {
        let mut transient = population(Sampling::Transient, effort.particles, u64::MAX)?;
        if rate(
            &mut transient,
            (-found.lower).exp() * 1.2,
            PROBE_EPOCHS * epoch,
        ) > 0.0
        {
            let other =
                effort.estimate(|particles, index| run(Sampling::Transient, particles, index))?;
            found = Estimate {
                value: found.value.max(other.value),
                lower: found.lower.max(other.lower),
                upper: found.upper.max(other.upper),
            };
        }
    }
    Ok(Estimate {
        value: -found.value,
        lower: -found.upper - RESOLUTION,
        upper: -found.lower + RESOLUTION,
    }
    .map(f64::exp))
}

/// A quarter of the inverse of the typical `‖Ā‖`.
fn small_step(lsa: &Lsa, seed: u64) -> f64 {
    const DRAWS: usize = 1000;
    let rng = &mut stream(seed, u64::MAX - 1);
    let (mut path, mut regressor) = (lsa.source().path(rng), vec![0.0; lsa.dimension()]);
    let sizes = (0..DRAWS).map(|_| match path.advance(rng) {
        Update::Dense { matrix, .. } => frobenius_norm(matrix.as_ref()),
        Update::RankOne {
            direction,
            observation,
        } => {
            regressor.fill(0.0);
            observation.add_regressor_to(observation.weight, &mut regressor);
            direction.squared_norm().sqrt() * norm(&regressor)
        }
    });
    let step = 0.25 * DRAWS as f64 / sizes.sum::<f64>();
    if step.is_normal() { step } else { 1.0 }
}

/// The growth rate over `steps` steps, after half as many to settle.
fn rate(population: &mut Population<'_>, step: f64, steps: u64) -> f64 {
    population.advance(step, steps / 2);
    (population.advance(step, steps) / steps as f64).max(-100.0)
}

/// The logarithm of the step at which the rate is zero.
fn zero(mut population: Population<'_>, start: f64, epoch: u64) -> Result<f64, Error> {
    let probe = PROBE_EPOCHS * epoch * 2 / 3;
    let mut rungs = std::iter::successors(Some(start), |step| Some(1.3 * step)).take(MAX_RUNGS);
    let lit = rungs.find_map(|step| {
        let found = rate(&mut population, step, probe / 2);
        (found * (probe / 2) as f64 > 4.0).then_some((step, found))
    });
    let (mut upper, mut growth) = lit.ok_or(Error::NoCrossing {
        lower: start,
        upper: f64::INFINITY,
    })?;

    let (mut lower, mut halvings) = (0.0, 0);
    for rung in 0..MAX_RUNGS {
        let step = if lower > 0.0 {
            lower * f64::sqrt(upper / lower)
        } else {
            upper * 0.9f64.powi(1 + rung as i32 / 8)
        };
        let mut trial = population.clone();
        match rate(&mut trial, step, probe) {
            found if found > 0.0 => (upper, growth, population) = (step, found, trial),
            _ => lower = step,
        }
        halvings += usize::from(lower > 0.0);
        if halvings > 2 {
            break;
        }
    }
    if lower == 0.0 {
        return Err(Error::NoCrossing { lower, upper });
    }
    let above = rate(&mut population.clone(), 1.05 * upper, probe);
    let slope = ((above - growth) / 0.05).max(above.max(growth) / (1.05 * upper / lower).ln());

    let (mut ln_step, mut sum) = (upper.ln(), 0.0);
    for index in 0..EPOCHS {
        let excess =
            (population.advance(ln_step.exp(), epoch) / epoch as f64 / slope).clamp(-1.0, 1.0);
        if index >= SETTLING_EPOCHS {
            sum += ln_step - excess;
        }
        ln_step -= GAIN * excess;
    }
    Ok(sum / (EPOCHS - SETTLING_EPOCHS) as f64)
}
