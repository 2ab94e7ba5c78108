//! A limit that no exact solve reaches: witnesses first, then particles.
//!
//! Every kind of particles errs upwards, by missing paths, so the least estimate is the best.

use surestep_markov::stream;
use surestep_particles::{Burst, Factors, Population, Strata, Subchain};
use surestep_sa::{FeatureLayout, Lsa, Source};

use crate::budget::Budget;
use crate::particles::{self, EPOCHS, Epoch};
use crate::sizes::{loudest_states, typical_step, update_work};
use crate::{Bracket, Method, Stable, bursts, cycles, part, proofs, quadrature, rare, transient};

/// Estimated lower ends lie at these shares of the value. The coverage study holds them to account.
const STRATA_MARGIN: f64 = 0.75;
const GUIDED_MARGIN: f64 = 0.7;
/// The fewest sweeps or steps in an epoch, and the most work that a sweep is worth.
const FEWEST_SWEEPS: f64 = 2.0;
const FEWEST_STEPS: u64 = 8;
const LONGEST_SWEEP: f64 = 5e7;
/// Where more than `θ` is learned, growth depends less steeply on the step, and on more directions. Particles
/// at a state then come before sweeps, up to this many.
const DIRECTIONS_PER_STATE: f64 = 8.0;
/// The sweeps in an epoch, and the particles under a guide, from which a lower end is given.
const TRUSTED_SWEEPS: u64 = 8;
const TRUSTED_PARTICLES: usize = 16;

/// The updates that an estimate of the almost-sure limit is worth, for each feature and ten more.
const TYPICAL_RUN: f64 = 5e4;
const FEW_RUNS: usize = 4;
/// A simulated upper end must be below this share of a witnessed one to replace it.
const DECISIVE: f64 = 0.88;

/// An even moment of one problem, or for the power 0 its typical runs.
#[derive(Clone, Copy)]
pub(crate) struct Unsolved<'a> {
    pub source: &'a Source,
    pub lsa: Option<&'a Lsa>,
    pub power: f64,
    /// Whether a part of a chain, or a grid, may be solved exactly.
    pub solves: bool,
    pub seed: u64,
    pub budget: &'a Budget<'a>,
}

impl Unsolved<'_> {
    /// Narrows what is `known`, with about this `share` of the budget.
    pub fn bracket(&self, mut known: Bracket, share: f64) -> Bracket {
        let reserve = (1.0 - share) * self.budget.left();
        if let Some(value) = self.of_rare_coordinates(0.25 * share) {
            known = known.join(Bracket::estimated(value));
        }
        let work = (self.budget.left() - reserve).max(0.0);
        let start = typical_step(self.source, self.seed);
        let (mut found, margin) = match self.source.data().finite_chain() {
            _ if self.power == 0.0 => (known, None),
            Some(_) => self.on_chain(known, start, work),
            None => self.under_guide(known, start, work),
        };
        if found.method() != Method::Estimate {
            return found;
        }
        // Plain particles are best at a slow growth that is spread over the whole of the data, and
        // the slowest takes a few long runs.
        let left = 0.9 * (self.budget.left() - reserve).max(0.0);
        let updates = TYPICAL_RUN * (10.0 + self.source.dimension() as f64);
        let populations = match self.power {
            0.0 => vec![(1, left.min(updates * update_work(self.source)))],
            _ if margin.is_some() => vec![(usize::MAX, left.min(0.25 * work))],
            _ => vec![(usize::MAX, 0.5 * left), (FEW_RUNS, 0.5 * left)],
        };
        for (most, work) in populations {
            found = with_simulated(found, self.plain(most, start_above(found, start), work));
        }
        match margin {
            Some(margin) => found.join(Bracket::stable(margin * found.value(), Stable::Simulation)),
            None => found,
        }
    }

    /// At `most` this many particles under the data's own law.
    fn plain(&self, most: usize, start: f64, work: f64) -> Bracket {
        let (size, epoch) = particles::split(self.source, update_work(self.source), work, most);
        let population = Population::new(
            self.source,
            self.power,
            size,
            stream(self.seed, size as u64),
        );
        population.map_or(Bracket::UNKNOWN, |population| {
            let found = particles::limit(population, start, epoch, self.budget);
            self.past_transient(found, epoch)
        })
    }

    /// What particles `found`, less the upper end if the growth that they saw may yet die away.
    fn past_transient(&self, found: Bracket, epoch: Epoch) -> Bracket {
        let outlasts = |_: &_| epoch.settling() >= transient::duration(self.source);
        Bracket {
            upper: found.upper.filter(outlasts),
            ..found
        }
    }

    /// The limit of the coordinates that only rare updates touch, if there are any.
    fn of_rare_coordinates(&self, share: f64) -> Option<f64> {
        // Each sample of a series passes through every tap.
        if let Source::RankOne(source) = self.source
            && matches!(
                source.features().layout(),
                FeatureLayout::Dense { stride: 1, .. }
            )
        {
            return None;
        }
        let source = rare::without_waits(self.source)?;
        let rare = Unsolved {
            source: &source,
            lsa: None,
            ..*self
        };
        let found = rare.bracket(proofs::on_every_path(&source), share);
        found.upper.map(|_| found.value())
    }

    /// Cycles, and particles at each state. On a large chain both keep to the largest updates.
    fn on_chain(&self, known: Bracket, start: f64, work: f64) -> (Bracket, Option<f64>) {
        let factors = Factors::new(self.source);
        let copied = 4 * factors.dimension() + factors.memory_size();
        let link_work = update_work(self.source) + 400.0 + copied as f64;
        let epoch_work = 0.6 * work / EPOCHS;
        let sweep_work = (epoch_work / FEWEST_SWEEPS).min(LONGEST_SWEEP);
        let counts = [
            part::LINKS,
            0.1 * work / (cycles::LINK_WORK + link_work),
            sweep_work / link_work,
        ];
        let Some([few, for_cycles, subchain]) = loudest_states(self.source.data(), counts) else {
            return (known, None);
        };
        let mut found = known.join(cycles::witness(
            self.source,
            &for_cycles,
            self.power,
            self.budget,
        ));
        if self.solves && found.method() == Method::Estimate && !self.is_whole(&few) {
            let unstable = found.upper_step().min(10.0 * start);
            let solved = part::witness(self.source, few.states(), unstable, self.budget);
            found = found.join(solved.unwrap_or(Bracket::UNKNOWN));
        }
        if found.method() != Method::Estimate {
            return (found, None);
        }

        let sweep_work = subchain.links().len().max(1) as f64 * link_work;
        let affordable = epoch_work / sweep_work;
        let learns_more = factors.dimension() > self.source.dimension();
        let wanted = match learns_more {
            true => DIRECTIONS_PER_STATE.min(affordable / FEWEST_SWEEPS),
            false => 1.0,
        };
        let per_state = (affordable / 8.0)
            .sqrt()
            .max(wanted)
            .min(LONGEST_SWEEP / sweep_work)
            .max(1.0)
            .floor();
        let sweeps = (epoch_work / sweep_work / per_state).max(1.0).floor();
        let epoch = Epoch {
            steps: sweeps as u64,
            work: sweeps * per_state * sweep_work,
        };
        let rng = stream(self.seed, 1);
        let Ok(strata) = Strata::new(self.source, &subchain, self.power, per_state as usize, rng)
        else {
            return (found, None);
        };
        let swept = particles::limit(strata, start_above(found, start), epoch, self.budget);
        // The value for a filter with momentum or batches can be a half too high.
        let is_covered = !(learns_more && self.source.rule().is_some_and(|rule| rule.is_filter()));
        let is_trusted = is_covered
            && self.is_whole(&subchain)
            && particles::is_resolved(&swept)
            && epoch.steps >= TRUSTED_SWEEPS
            && self
                .lsa
                .is_some_and(|lsa| !rare::has_rare_direction(lsa, 10.0 * sweeps, self.budget));
        (
            with_simulated(found, self.past_transient(swept, epoch)),
            is_trusted.then_some(STRATA_MARGIN),
        )
    }

    fn is_whole(&self, subchain: &Subchain) -> bool {
        let chain = self.source.data().finite_chain();
        chain.is_some_and(|chain| chain.visited_states() == subchain.states().len())
    }

    /// Another law of the data, and particles that follow it.
    fn under_guide(&self, known: Bracket, start: f64, work: f64) -> (Bracket, Option<f64>) {
        let before = self.budget.spent();
        let Some((guide, witnessed)) =
            bursts::witness(self.source, self.power, start, self.seed, self.budget)
        else {
            return (known, None);
        };
        let found = known.join(witnessed);
        if self.solves
            && let Some(solved) = quadrature::mean_square(self.source, found.value(), self.budget)
        {
            return (solved, None);
        }
        let work = 0.75 * work - (self.budget.spent() - before);
        let (size, epoch) = particles::split(
            self.source,
            bursts::step_work(self.source),
            work,
            usize::MAX,
        );
        if found.method() != Method::Estimate || epoch.steps < FEWEST_STEPS {
            return (found, None);
        }
        let Ok(population) = Population::guided(&guide, self.power, size, stream(self.seed, 1))
        else {
            return (found, None);
        };
        let guided = particles::limit(population, start_above(found, start), epoch, self.budget);
        // With symbols, or features that are bounded or cubic, no one burst outweighs all other paths.
        let is_covered = match self.source.data().sampler().gaussian_td() {
            Some(td) => (1.0..=2.0).contains(&td.degree) && td.kernel.dimension() == 1,
            None => guide.burst() != Burst::Symbols,
        };
        // The coverage is measured against quadrature, which needs a rule without memory.
        let factors = Factors::new(self.source);
        let is_covered = is_covered && factors.memory_size() == 0 && factors.period() == 1;
        let is_trusted = is_covered && size >= TRUSTED_PARTICLES && particles::is_resolved(&guided);
        (
            with_simulated(found, guided),
            is_trusted.then_some(GUIDED_MARGIN),
        )
    }
}

/// Joins what particles found, but keeps a witness that is nearly as low, as that is better evidence.
fn with_simulated(known: Bracket, simulated: Bracket) -> Bracket {
    let upper = simulated
        .upper
        .filter(|end| end.step < DECISIVE * known.upper_step());
    known.join(Bracket { upper, ..simulated })
}

/// A step at which particles should grow at once.
fn start_above(known: Bracket, typical: f64) -> f64 {
    (1.1 * known.upper_step()).min((4.0 * typical).max(1.5 * known.lower.step))
}
