//! A limit that no exact solve reaches: witnesses first, then particles.
//!
//! Particles of every kind miss rare paths and so put the limit too high. The smallest estimate is
//! therefore the best.

use std::cell::LazyCell;

use surestep_markov::stream;
use surestep_moments::limits::WORK_PER_SECOND;
use surestep_particles::{Burst, Factors, Population, Strata, Subchain};
use surestep_sa::{FeatureLayout, Lsa, Source};

use crate::budget::Budget;
use crate::particles::{self, EPOCHS, Epoch};
use crate::sizes::{states_with_largest_updates, typical_step, update_work};
use crate::{Bracket, Method, Stable, bursts, cycles, part, proofs, quadrature, rare, transient};

/// Estimated lower ends lie at these shares of the value. `cargo xtask reproduce` measures how
/// often they then lie below the true limit.
const STRATA_MARGIN: f64 = 0.75;
const GUIDED_MARGIN: f64 = 0.7;
/// The fewest sweeps or steps in an epoch, and the most work that a sweep is worth.
const FEWEST_SWEEPS: f64 = 2.0;
const FEWEST_STEPS: u64 = 8;
const LONGEST_SWEEP: f64 = 5e7;
/// Where more than `θ` is learned, growth depends on more directions, and less steeply on the step.
/// Work then goes first into this many particles at each state, and only after that into more
/// sweeps.
const DIRECTIONS_PER_STATE: f64 = 8.0;
/// The sweeps in an epoch, and the particles under a guide, from which a lower end is given.
const TRUSTED_SWEEPS: u64 = 8;
const TRUSTED_PARTICLES: usize = 16;

/// The updates that an estimate of the almost-sure limit is worth, for each feature and ten more.
const TYPICAL_RUN: f64 = 5e4;
const FEW_RUNS: usize = 4;
/// A simulated upper end must be below this share of a witnessed one to replace it.
const DECISIVE: f64 = 0.88;

/// Work from this size on may be cut to a quarter, which is still more than the margins above were
/// measured with.
const LONG_WORK: f64 = WORK_PER_SECOND;
/// An estimate has settled if four times the work moves it by less than its search resolves.
const SETTLED: f64 = 0.04;

/// One way to estimate a limit with a given amount of work.
struct Plan<Run> {
    epoch: Epoch,
    /// Whether the estimate is sure enough for a lower end, if it takes only a short extrapolation.
    is_trusted: bool,
    run: Run,
}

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
        // Unguided particles best detect slow growth to which all of the data contribute. The
        // slowest growth shows only in a few long runs.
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
        let plan = |work: f64| {
            let (size, epoch) = particles::split(self.source, update_work(self.source), work, most);
            let rng = stream(self.seed, size as u64);
            Plan {
                epoch,
                is_trusted: false,
                run: move || {
                    let population = Population::new(self.source, self.power, size, rng).ok()?;
                    Some(particles::limit(population, start, epoch, self.budget))
                },
            }
        };
        self.until_settled(work, plan).0
    }

    /// What the `plan` for this `work` finds, and whether that is sure enough for a lower end.
    ///
    /// A large amount of work is first tried at a sixteenth and at a quarter. The quarter's result
    /// is returned if the two agree, and if the full work could not add an end to the bracket.
    fn until_settled<Run: FnOnce() -> Option<Bracket>>(
        &self,
        work: f64,
        plan: impl Fn(f64) -> Plan<Run>,
    ) -> (Bracket, bool) {
        let transient = transient::duration(self.source);
        // Growth that may yet die away gives no upper end.
        let ends = |plan: &Plan<Run>| (plan.is_trusted, plan.epoch.settling() >= transient);
        let run = |plan: Plan<Run>| {
            let (is_trusted, outlasts) = ends(&plan);
            let mut found = (plan.run)().unwrap_or_default();
            let is_resolved =
                (found.estimate).is_some_and(|value| value > 0.8 * found.upper_step());
            found.upper = found.upper.filter(|_| outlasts);
            (found, is_trusted && is_resolved)
        };
        let whole = plan(work);
        let can_stand_in =
            |part: &Plan<Run>| part.epoch.steps >= FEWEST_STEPS && ends(part) == ends(&whole);
        if let Some(quarter) = (work >= LONG_WORK)
            .then(|| plan(work / 4.0))
            .filter(can_stand_in)
        {
            let before = self.budget.spent();
            let (rough, _) = run(plan(work / 16.0));
            let between = self.budget.spent();
            let (found, is_trusted) = run(quarter);
            let agree = (rough.estimate.zip(found.estimate))
                .is_some_and(|(rough, value)| (rough / value - 1.0).abs() < SETTLED);
            if agree && is_trusted == whole.is_trusted {
                // The saved work is counted as spent, so that later methods do not use it up.
                let as_planned = before + 4.0 * (self.budget.spent() - between);
                self.budget
                    .spend((as_planned - self.budget.spent()).max(0.0));
                return (found, is_trusted);
            }
        }
        run(whole)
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
        let Some(largest) = states_with_largest_updates(self.source.data()) else {
            return (known, None);
        };
        let few = largest(part::LINKS);
        let mut found = known.join(cycles::witness(
            self.source,
            &largest(0.1 * work / (cycles::LINK_WORK + link_work)),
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

        let start = start_above(found, start);
        let learns_more = factors.dimension() > self.source.dimension();
        // The value for a filter with momentum or batches can be a half too high.
        let is_covered = !(learns_more && self.source.rule().is_some_and(|rule| rule.is_filter()));
        let wait = |lsa| rare::longest_wait(lsa, self.budget);
        let longest_wait = LazyCell::new(|| self.lsa.map_or(f64::INFINITY, wait));
        let plan = |work: f64| {
            let epoch_work = work / EPOCHS;
            let subchain = largest((epoch_work / FEWEST_SWEEPS).min(LONGEST_SWEEP) / link_work);
            let sweep_work = subchain.links().len().max(1) as f64 * link_work;
            let (per_state, epoch) = split_sweeps(epoch_work, sweep_work, learns_more);
            Plan {
                is_trusted: is_covered
                    && self.is_whole(&subchain)
                    && epoch.steps >= TRUSTED_SWEEPS
                    && *longest_wait <= 10.0 * epoch.steps as f64,
                epoch,
                run: move || {
                    let rng = stream(self.seed, 1);
                    let strata =
                        Strata::new(self.source, &subchain, self.power, per_state, rng).ok()?;
                    Some(particles::limit(strata, start, epoch, self.budget))
                },
            }
        };
        let (swept, is_trusted) = self.until_settled(0.6 * work, plan);
        (
            with_simulated(found, swept),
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
        let step_work = bursts::step_work(self.source);
        let split = |work: f64| particles::split(self.source, step_work, work, usize::MAX);
        if found.method() != Method::Estimate || split(work).1.steps < FEWEST_STEPS {
            return (found, None);
        }
        // With symbols, or features that are bounded or cubic, no one burst outweighs all other paths.
        let is_covered = match self.source.data().sampler().gaussian_td() {
            Some(td) => (1.0..=2.0).contains(&td.degree) && td.kernel.dimension() == 1,
            None => guide.burst() != Burst::Symbols,
        };
        // The coverage is measured against quadrature, which needs a rule without memory.
        let factors = Factors::new(self.source);
        let is_covered = is_covered && factors.memory_size() == 0 && factors.period() == 1;
        let start = start_above(found, start);
        let guide = &guide;
        let plan = |work: f64| {
            let (size, epoch) = split(work);
            Plan {
                epoch,
                is_trusted: is_covered && size >= TRUSTED_PARTICLES,
                run: move || {
                    let rng = stream(self.seed, 1);
                    let population = Population::guided(guide, self.power, size, rng).ok()?;
                    Some(particles::limit(population, start, epoch, self.budget))
                },
            }
        };
        let (guided, is_trusted) = self.until_settled(work, plan);
        (
            with_simulated(found, guided),
            is_trusted.then_some(GUIDED_MARGIN),
        )
    }
}

/// Splits the work of an epoch between particles at each state and sweeps, of which one with a single
/// particle takes `sweep_work`.
fn split_sweeps(epoch_work: f64, sweep_work: f64, learns_more: bool) -> (usize, Epoch) {
    let affordable = epoch_work / sweep_work;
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
    let sweeps = (affordable / per_state).max(1.0).floor();
    let epoch = Epoch {
        steps: sweeps as u64,
        work: sweeps * per_state * sweep_work,
    };
    (per_state as usize, epoch)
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
