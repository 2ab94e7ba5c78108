//! Chooses between single steps and leaps over many steps, estimates the cost, and follows the
//! plan.

use surestep_linalg::Complex;
use surestep_moments::Error;
use surestep_moments::operator::WORK_PER_SECOND;

use crate::history::lagrange_weights;
use crate::options::Workload;
use crate::parts::{Moments, add};
use crate::periodicity::{Periodicity, Phase, SMOOTH};
use crate::rotation::Rotation;
use crate::stretch::Stretch;
use crate::trajectory::Trajectory;
use crate::{krylov, multistep};

/// The seconds that may go into single steps so that a curve shows the chain's early oscillations.
const OSCILLATION_SECONDS: f64 = 2.0;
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
    /// The cheapest strategy. `periodicity`, `slowdown` and `rates` take work, so they are asked for only if a
    /// leap could pay and fit the budget. `rates` gives the eigenvalues of `A` where they describe
    /// all slow modes.
    pub fn new(
        stretch: &Stretch<'_>,
        periodicity: impl FnOnce() -> &'a Periodicity<'a>,
        slowdown: impl FnOnce() -> f64,
        rates: impl FnOnce() -> Option<&'a [Complex]>,
    ) -> Self {
        let Stretch {
            ref times,
            options,
            prices,
            ..
        } = *stretch;
        let totals_bytes = 8.0 * (times.len() * stretch.parts.block) as f64;
        let precision = options.precision;
        let end = stretch.length();
        let by_steps = Workload {
            work: end as f64 * prices.step,
            bytes: 2.0 * prices.moments_bytes + totals_bytes,
        };
        let stepwise = Self {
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
        if least_work > options.budget {
            return Self {
                workload: Workload {
                    work: least_work,
                    ..by_steps
                },
                ..stepwise
            };
        }

        let prices = prices.slowed(slowdown());
        let periodicity = periodicity();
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
                rates: rates()?,
                step,
                precision,
            })
        });
        let cost = match rotation {
            Some(rotation) => {
                let solves = krylov::usual_solves(precision, rotation.spin(), 0.0);
                let affordable =
                    settled as f64 * prices.step <= OSCILLATION_SECONDS * WORK_PER_SECOND;
                let cheap =
                    (head + prices.steps_for(solves) / 4).max(if affordable { settled } else { 0 });
                warm_up = times
                    .iter()
                    .copied()
                    .filter(|&time| time <= cheap)
                    .fold(warm_up, u64::max);
                let next =
                    |&time: &u64| (time < end).then(|| krylov::stage_end(time, times, settled));
                let ends: Vec<u64> = std::iter::successors(Some(warm_up), next).collect();
                let sizes = ends.windows(2).map(|stage| {
                    let first = times[times.partition_point(|&time| time <= stage[0])];
                    let angle = rotation.angle(stage[0], first.max(settled), stage[1]);
                    krylov::usual_solves(precision, rotation.spin(), angle)
                });
                let checks = if options.known_stable {
                    0.0
                } else {
                    2.0 * prices.stability / prices.solve
                };
                let largest = sizes.clone().fold(solves, f64::max);
                let space = (1.3 * largest).min(krylov::largest_space(prices.moments_bytes) as f64);
                LeapCost {
                    steps: warm_up,
                    solves: sizes.map(|size| prices.repeated(size)).sum::<f64>() / prices.solve
                        + 1.0
                        + checks,
                    vectors: space + 4.0,
                }
            }
            None => {
                let growth = multistep::usual_growth(precision);
                let first = (multistep::shortest_hop(&prices) as f64 / growth) as u64;
                let first = first.max(settled).max(warm_up).min(end);
                let hops = (end as f64 / first as f64).ln() / growth;
                LeapCost {
                    steps: first,
                    solves: multistep::HOP_SOLVES * hops,
                    vectors: 14.0,
                }
            }
        };
        let workload = Workload {
            work: periodicity.phases() as f64 * cost.solves * prices.solve
                + cost.steps as f64 * prices.step,
            bytes: cost.vectors * prices.moments_bytes + prices.solver_bytes + totals_bytes,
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

/// The single steps and the solves of a leap, and the sets of moments that it holds at once.
struct LeapCost {
    steps: u64,
    solves: f64,
    vectors: f64,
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
        let parts = trajectory.recursion.parts;
        let start = trajectory.time;
        let whole = trajectory.moments.clone();
        trajectory.step_to(start + REACH * period)?;
        if trajectory.is_done() {
            return Ok(());
        }
        let passed = trajectory.passed;
        let mut at_end = trajectory.recursion.zeros();
        for phase in self.periodicity.all_phases() {
            if parts.law(
                &trajectory
                    .recursion
                    .total(&whole, |state| phase.occupies(state, start)),
            ) <= 0.0
            {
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
    let blocks = trajectory
        .moments
        .chunks_exact_mut(trajectory.recursion.parts.block);
    for (_, block) in blocks
        .enumerate()
        .filter(|(state, _)| !phase.occupies(*state, trajectory.time))
    {
        block.fill(0.0);
    }
}

/// Replaces the moments of one phase by their envelope, [`REACH`] periods later.
fn move_to_envelope(trajectory: &mut Trajectory<'_>, period: u64) -> Result<(), Error> {
    let centre = REACH * period;
    let mut envelope = Moments::zeros(trajectory.moments.len());
    for offset in 0..2 * centre {
        let turn_at = |turn: u64| (offset % period + turn * period) as f64 - centre as f64;
        let weights = lagrange_weights(&(0..2 * REACH).map(turn_at).collect::<Vec<_>>());
        add(
            &mut envelope,
            weights[(offset / period) as usize],
            &trajectory.moments,
        );
        trajectory.step()?;
    }
    trajectory.moments = envelope;
    trajectory.time -= centre;
    Ok(())
}
