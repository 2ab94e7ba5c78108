//! Upper ends from rare bursts of the data, which are simulated under the law of a [`Guide`].

use surestep_markov::stream;
use surestep_particles::{Burst, Factors, Guide, Particles, Population};
use surestep_sa::{Estimate, Source};

use crate::budget::Budget;
use crate::search::{Search, Verdict};
use crate::sizes::{rule_work, state_size};
use crate::{Bracket, Unstable};

/// The independent runs of a probe.
const RUNS: u64 = 8;
/// The probes that the best guide's own search takes, and how much longer they are than the others.
const LAST_PROBES: f64 = 10.0;
const LONGER: u64 = 12;

/// The work of one step under a guide.
pub(crate) fn step_work(source: &Source) -> f64 {
    let is_td = source.data().sampler().gaussian_td().is_some();
    let per_feature = if is_td { 30.0 } else { 5.0 };
    500.0 + per_feature * source.dimension() as f64 + rule_work(source)
}

/// The guide that shows the moment to grow at the least step, and that step.
///
/// The guides are compared on short runs. The best is then measured afresh, so that its luck in the
/// comparison does not count.
pub(crate) fn witness(
    source: &Source,
    power: f64,
    start: f64,
    seed: u64,
    budget: &Budget,
) -> Option<(Guide, Bracket)> {
    let guides = Guide::candidates(source, power);
    let probes = guides.len() as f64 + 30.0 + LAST_PROBES * LONGER as f64;
    let affordable = 0.25 * budget.left() / probes / RUNS as f64 / step_work(source);
    let steps = (affordable as u64).clamp(16, 400);
    let delay = Factors::new(source).delay() as u64;
    // A run that ends before its data have acted shows nothing about a burst.
    (steps >= delay).then_some(())?;
    // A run draws its start, and copies all that it holds between its first few blocks.
    let filling = 200.0 * state_size(source);
    let for_particles = 0.4 * budget.left();
    let growth = |guide: &Guide, step: f64, steps: u64, seed: u64| {
        let run = |index: u64| {
            let mut path = Population::guided(guide, 0.0, 1, stream(seed, index)).ok()?;
            path.advance(step, 8 + delay + steps / 4);
            Some(power * path.advance(step, steps) / steps as f64 - guide.cost())
        };
        let work = filling + (8 + delay + steps + steps / 4) as f64 * step_work(source);
        (budget.left() > for_particles && budget.try_spend(RUNS as f64 * work)).then_some(())?;
        let rates: Option<Vec<f64>> = (0..RUNS).map(run).collect();
        Some(Estimate::of_mean(&rates?))
    };

    let reserve = 0.7 * budget.left();
    let mut best: Option<(f64, Guide)> = None;
    for guide in guides {
        let least = best.as_ref().map_or(f64::INFINITY, |best| best.0);
        if best.is_some() && budget.left() <= reserve {
            break;
        }
        let search = Search {
            start: if best.is_some() { 0.99 * least } else { start },
            stride: if best.is_some() { 1.05 } else { 2.0 },
            resolution: 1.015,
        };
        let found = search.run(|step| match step < least {
            true => growth(&guide, step, steps, seed).map_or(Verdict::Spent, |rate| {
                Verdict::unstable_if(rate.value > 0.0)
            }),
            false => Verdict::Spent,
        });
        if found.unstable < least {
            best = Some((found.unstable, guide));
        }
    }

    let (start, guide) = best?;
    let search = Search {
        start,
        stride: 1.02,
        resolution: 1.003,
    };
    let affordable = 0.15 * budget.left() / LAST_PROBES / RUNS as f64 / step_work(source);
    let steps = (affordable as u64).clamp(steps, LONGER * steps);
    let found = search.run(|step| {
        // The rate must exceed 1.5 times the margin of its 95% interval, because this step is
        // reported as unstable.
        let grows = |rate: Estimate| Verdict::unstable_if(3.0 * rate.lower > rate.value);
        growth(&guide, step, steps, !seed).map_or(Verdict::Spent, grows)
    });
    let evidence = match guide.burst() {
        Burst::RaisedMean => Unstable::RaisedMean,
        Burst::Tone => Unstable::Tone,
        Burst::LoudInput => Unstable::LoudInput,
        Burst::Symbols => Unstable::RunOfSymbols,
    };
    Some((guide, Bracket::unstable(found.unstable, evidence)))
}
