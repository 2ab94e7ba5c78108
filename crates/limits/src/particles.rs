//! The step at which a simulated moment starts to grow.
//!
//! Below the limit the measured rate is that of the slowest mode. It is nearly zero, and does not
//! show how near the limit is. So the limit is approached from above. Each probe (a trial of one
//! step) starts from the particles of the smallest step that showed growth, and the last two rates
//! are extrapolated to zero.

use surestep_particles::Particles;
use surestep_sa::{Estimate, Source};

use crate::budget::Budget;
use crate::search::{Search, Verdict};
use crate::sizes::state_size;
use crate::{Bracket, Unstable};

/// A probe discards this many epochs while the particles settle, and then measures this many.
const SETTLING: u64 = 3;
const MEASURED: u64 = 6;
/// The probes of a search, and how many times longer than a probe the two final measurements are.
const PROBES: u64 = 12;
const LAST: u64 = 3;
/// The epochs of a whole estimate.
pub(crate) const EPOCHS: f64 = ((PROBES + 2 * LAST) * (SETTLING + MEASURED)) as f64;
/// The least logarithm of a growth that counts. Less could be a stable error gathering in slow
/// modes.
const EVIDENT: f64 = 1.2;
/// The factor between the two last steps.
const APART: f64 = 1.12;
const POPULATION_BYTES: f64 = 3e7;

/// The unit of time in which particles are run and measured, and the work that it takes.
#[derive(Clone, Copy)]
pub(crate) struct Epoch {
    pub steps: u64,
    pub work: f64,
}

impl Epoch {
    /// The steps that a probe takes before it measures.
    pub fn settling(self) -> f64 {
        (SETTLING * self.steps) as f64
    }
}

/// Chooses the number of particles, up to `most`, and the epoch that `work` allows. More particles
/// lower the bias, and longer epochs outlast slow modes.
pub(crate) fn split(source: &Source, update_work: f64, work: f64, most: usize) -> (usize, Epoch) {
    let d = source.dimension() as f64;
    // A vector that holds its own past changes slowly, so it is copied less often.
    let lag = source.rule().map(|rule| rule.program().lag() as f64);
    let copying = lag.map_or(0.0, |lag| 0.5 * state_size(source) / (1.0 + lag).sqrt());
    let step_work = update_work + 100.0 + copying;
    let updates = work / EPOCHS / step_work;
    let size = (30.0 * updates / (4.0 + d / 10.0)).sqrt();
    let size = size
        .min(POPULATION_BYTES / 8.0 / state_size(source))
        .min(updates / (8.0 + lag.unwrap_or(0.0)))
        .max(2.0)
        .min(most as f64)
        .floor();
    let steps = (updates / size).max(1.0) as u64;
    let work = steps as f64 * size * step_work;
    (size as usize, Epoch { steps, work })
}

/// The estimate and the upper end that `particles` give, searched from the step `start`.
pub(crate) fn limit(
    mut particles: impl Particles,
    start: f64,
    epoch: Epoch,
    budget: &Budget,
) -> Bracket {
    let mut probes = 0;
    let mut has_grown = false;
    let search = Search {
        start,
        stride: 1.4,
        resolution: 1.04,
    };
    let found = search.run(|step| {
        probes += 1;
        let mut trial = particles.clone();
        let Some(growth) = (probes <= PROBES)
            .then(|| measure(&mut trial, step, 1, epoch, budget))
            .flatten()
        else {
            return Verdict::Spent;
        };
        let grows = growth.lower > 0.0 && growth.value * MEASURED as f64 > EVIDENT;
        if grows || !has_grown {
            particles = trial;
        }
        has_grown |= grows;
        Verdict::unstable_if(grows)
    });
    let low = found.unstable;
    if !has_grown {
        return Bracket::UNKNOWN;
    }
    let [near, far] = [1.0, APART]
        .map(|factor| measure(&mut particles.clone(), factor * low, LAST, epoch, budget));
    let share = near.zip(far).map_or(1.0, |(near, far)| {
        // Where bursts set the limit, the rate is linear in the step. For independent data, the
        // rate over the step is. Dividing by the root of the step is a compromise. Both rates are
        // moved within their intervals, so that noisy ones are extrapolated less far.
        let near = 0.7 * near.value + 0.3 * near.lower;
        let far = (0.7 * far.value + 0.3 * far.upper) / APART.sqrt();
        if far > near {
            1.0 - (APART - 1.0) * near / (far - near)
        } else {
            1.0
        }
    });
    let value = low * share.clamp(0.5, APART);
    Bracket::unstable(search.resolution * value.max(low), Unstable::Simulation)
        .join(Bracket::estimated(value))
}

/// The logarithm of the growth in `length` epochs, unless the budget is spent.
fn measure(
    particles: &mut impl Particles,
    step: f64,
    length: u64,
    epoch: Epoch,
    budget: &Budget,
) -> Option<Estimate> {
    let work = (length * (SETTLING + MEASURED)) as f64 * epoch.work;
    budget.try_spend(work).then(|| {
        let steps = length * epoch.steps;
        particles.advance(step, SETTLING * steps);
        let growths: Vec<f64> = (0..MEASURED)
            .map(|_| particles.advance(step, steps).max(-100.0 * steps as f64))
            .collect();
        Estimate::of_mean(&growths)
    })
}
