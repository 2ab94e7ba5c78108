//! Chooses between single steps and leaps over many steps, estimates the cost, and follows the
//! plan.

use surestep_moments::Error;

use crate::history::lagrange_weights;
use crate::options::Workload;
use crate::parts::{Moments, add};
use crate::periodicity::{Periodicity, Phase, SMOOTH};
use crate::rotation::Rotation;
use crate::stretch::Stretch;
use crate::survey::Survey;
use crate::trajectory::Trajectory;
use crate::{krylov, multistep};

/// The steps that are always taken singly. They leave the moments smoother.
const WARM_UP: u64 = 16;
/// The periods on either side from which an envelope is interpolated.
const REACH: u64 = 3;

/// How a stretch is crossed.
pub(crate) struct Strategy<'a> {
    /// The steps taken singly at the start. It may be all of them.
    warm_up: u64,
    leaps: Option<Leaps<'a>>,
    pub workload: Workload,
}

struct Leaps<'a> {
    periodicity: &'a Periodicity<'a>,
    /// The time from which the chain's law no longer oscillates.
    settled: u64,
    /// Set where the Krylov method applies.
    rotation: Option<Rotation<'a>>,
}

impl<'a> Strategy<'a> {
    /// The cheapest strategy. The `survey` is consulted only if a leap could pay and fit the budget.
    pub fn new(survey: &'a Survey<'_>, stretch: &Stretch<'_>) -> Self {
        let prices = stretch.prices;
        let precision = stretch.options.precision;
        let end = stretch.length();
        let by_steps = Workload {
            work: end as f64 * prices.step,
            bytes: 2.0 * prices.moments_bytes + stretch.totals_bytes(),
        };
        let mut stepwise = Self {
            warm_up: end,
            leaps: None,
            workload: by_steps,
        };
        let (head, constant) = stretch.shape();
        let least_leap = head + prices.steps_for(krylov::usual_solves(precision, 0.0, 0.0));
        if end <= least_leap {
            return stepwise;
        }
        let least_work = least_leap as f64 * prices.step;
        if least_work > stretch.options.budget {
            stepwise.workload.work = least_work;
            return stepwise;
        }

        let prices = prices.slowed(survey.slowdown());
        let periodicity = survey.periodicity();
        let Some(settled) =
            periodicity.settles_after(SMOOTH.max(10.0 * precision.tolerance()), end - head)
        else {
            return stepwise;
        };
        let settled = head + settled;
        let mut warm_up = head + WARM_UP;
        if periodicity.period > 1 {
            let smooth = periodicity.period as f64 * 20.0 / precision.tolerance().powf(1.0 / 6.0);
            warm_up = settled.max(head + smooth as u64);
        }
        if end < settled.max(2 * warm_up) {
            return stepwise;
        }
        let rotation = constant.and_then(|step| {
            Some(Rotation {
                rates: survey.rates()?,
                step,
                precision,
            })
        });
        let cost = match rotation {
            Some(rotation) => {
                let cost = krylov::cost(stretch, &prices, rotation, warm_up, settled);
                warm_up = cost.steps;
                cost
            }
            None => multistep::cost(stretch, &prices, settled.max(warm_up)),
        };
        let workload = Workload {
            work: periodicity.phases() as f64 * cost.solves * prices.solve
                + cost.steps as f64 * prices.step,
            bytes: cost.vectors * prices.moments_bytes
                + prices.solver_bytes
                + stretch.totals_bytes(),
        };
        if workload.work >= by_steps.work {
            return stepwise;
        }
        Self {
            warm_up,
            leaps: Some(Leaps {
                periodicity,
                settled,
                rotation,
            }),
            workload,
        }
    }

    /// Takes the trajectory through all its checkpoints, and leaves it with the moments at the last.
    pub fn follow(&self, trajectory: &mut Trajectory<'a>) -> Result<(), Error> {
        trajectory.step_to(self.warm_up)?;
        match &self.leaps {
            Some(leaps) if leaps.periodicity.period > 1 && !trajectory.is_done() => {
                leaps.leap_by_phase(trajectory)
            }
            Some(leaps) => leaps.leap(trajectory),
            None => Ok(()),
        }
    }
}

impl<'a> Leaps<'a> {
    fn leap(&self, trajectory: &mut Trajectory<'a>) -> Result<(), Error> {
        if let Some(rotation) = self.rotation {
            krylov::leap(trajectory, rotation, self.settled)?;
        }
        multistep::leap(trajectory)
    }

    /// On a periodic chain, the moments that start in one cyclic class go round the classes. Their
    /// envelope, which interpolates each class between its turns, is smooth and obeys the same
    /// recursion.
    fn leap_by_phase(&self, trajectory: &mut Trajectory<'a>) -> Result<(), Error> {
        let period = self.periodicity.period;
        let recursion = trajectory.recursion;
        let start = trajectory.time;
        let whole = trajectory.moments.clone();
        trajectory.step_to(start + REACH * period)?;
        if trajectory.is_done() {
            return Ok(());
        }
        let passed = trajectory.passed;
        let mut at_end = recursion.zeros();
        for phase in self.periodicity.all_phases() {
            let own = recursion.total(&whole, |state| phase.occupies(state, start));
            if own[recursion.parts.law_at()] <= 0.0 {
                continue;
            }
            trajectory.phase = Some(phase);
            trajectory.time = start;
            trajectory.passed = passed;
            trajectory.moments.copy_from_slice(&whole);
            keep_phase(trajectory, phase);
            move_to_envelope(trajectory, period)?;
            self.leap(trajectory)?;
            keep_phase(trajectory, phase);
            add(&mut at_end, 1.0, &trajectory.moments);
        }
        trajectory.moments = at_end;
        Ok(())
    }
}

/// Clears the moments of the states that the phase does not occupy now.
fn keep_phase(trajectory: &mut Trajectory<'_>, phase: Phase<'_>) {
    let length = trajectory.recursion.parts.block;
    for (state, block) in trajectory.moments.chunks_exact_mut(length).enumerate() {
        if !phase.occupies(state, trajectory.time) {
            block.fill(0.0);
        }
    }
}

/// Replaces the moments of one phase by their envelope, [`REACH`] periods later.
fn move_to_envelope(trajectory: &mut Trajectory<'_>, period: u64) -> Result<(), Error> {
    let centre = REACH * period;
    let mut envelope = Moments::zeros(trajectory.moments.len());
    for offset in 0..2 * centre {
        let turn_at = |turn: u64| (offset % period + turn * period) as f64 - centre as f64;
        let weights = lagrange_weights(&(0..2 * REACH).map(turn_at).collect::<Vec<_>>());
        let weight = weights[(offset / period) as usize];
        add(&mut envelope, weight, &trajectory.moments);
        trajectory.step()?;
    }
    trajectory.moments = envelope;
    trajectory.time -= centre;
    Ok(())
}
