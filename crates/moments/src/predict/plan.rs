//! The choice between single steps and leaps, and what it will cost.

use surestep_sa::model::Coefficients;
use surestep_sa::{EdgeModel, Schedule, ScheduleShape};

use super::layout::Layout;
use super::rhythm::SMOOTH;
use super::{Effort, Predictor, WORK_PER_SECOND, krylov, multistep};
use crate::operator::{Cost, Moment};

/// The seconds that may go into single steps so that a curve shows every ripple.
const RIPPLE_SECONDS: f64 = 2.0;
/// The steps that are always taken singly. They leave the moments smoother.
const WARM_UP: u64 = 16;

/// The passes that a solve spends on coupling its parts and on its vectors.
pub(super) const HANDLING: u64 = 10;

/// How closely leaps follow the recursion.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Tolerances {
    /// The relative error allowed in one leap.
    pub(super) tolerance: f64,
}

impl Tolerances {
    /// For results.
    pub const FULL: Self = Self { tolerance: 1e-8 };
    /// For comparing schedules.
    pub const SEARCH: Self = Self { tolerance: 1e-4 };

    pub(super) fn digits(self) -> f64 {
        -self.tolerance.log10()
    }

    /// The tolerance for a leap of this many steps, each of which has its rounding.
    pub(super) fn over(self, steps: u64) -> f64 {
        self.tolerance + 4.0 * f64::EPSILON * steps as f64
    }
}

/// The work of the basic operations on one layout.
#[derive(Clone, Copy, Debug)]
pub(super) struct Prices {
    pub pass: f64,
    /// A solve for all moments, with the handling of its vectors.
    pub solve: f64,
    family_bytes: f64,
    solver_bytes: f64,
}

impl Prices {
    pub fn of(model: &EdgeModel, layout: Layout, precision: Tolerances) -> Self {
        let chain = model.chain().kernel();
        let (states, edges) = (chain.states() as f64, chain.edges().len() as f64);
        let (block, d) = (layout.block() as f64, layout.dimension as f64);
        let draws: usize = chain.restarts().iter().map(|law| law.states().len()).sum();
        let updates = match model.coefficients() {
            Coefficients::Dense { matrices, .. } => {
                edges * (0.5 * block + 20.0) + matrices.len() as f64 * block * (0.6 * d + 4.0)
            }
            Coefficients::RankOne { .. } => edges * (1.2 * block + 100.0),
        };
        let family_bytes = 8.0 * states * block;
        let memory = if family_bytes > 2e6 { 2.5 } else { 1.0 };
        let pass = updates + (memory * states + 0.5 * draws as f64) * block + 200.0;
        let [vector, second, cross] = [
            Moment::First { columns: 1 },
            Moment::Second,
            Moment::First {
                columns: layout.dimension,
            },
        ]
        .map(|moment| Cost::of(model, moment));
        let (solves, solver_bytes) = if layout.averaged {
            (
                6.0 * vector.solve + second.solve + cross.solve,
                second.solve_bytes + cross.solve_bytes,
            )
        } else {
            (2.0 * vector.solve + second.solve, second.solve_bytes)
        };
        // The solver's own estimate is for the worst chain. Its basis is bounded apart from it.
        let solve = solves * (0.2 + precision.digits() / 20.0) + HANDLING as f64 * pass;
        Self {
            pass,
            solve,
            family_bytes,
            solver_bytes: solver_bytes.min(6.0 * family_bytes + 1e8),
        }
    }

    pub fn of_one_solve(&self) -> Effort {
        Effort {
            work: self.solve,
            bytes: 3.0 * self.family_bytes + self.solver_bytes,
        }
    }

    /// The steps that cost as much as this many solves.
    pub fn steps_for(&self, solves: f64) -> u64 {
        (solves * self.solve / self.pass).ceil() as u64
    }
}

/// How a horizon is crossed.
#[derive(Clone, Copy, Debug)]
pub(super) struct Plan {
    /// The steps taken singly at the start. It may be all of them.
    pub warm_up: u64,
    /// The time from which the chain has no ripple.
    pub settled: u64,
    /// The step after the warm-up, if it is constant.
    pub constant: Option<f64>,
    pub prices: Prices,
    pub effort: Effort,
}

impl Predictor<'_> {
    /// The plan for these increasing times, of which there is at least one.
    pub(super) fn plan(
        &self,
        schedule: &Schedule,
        times: &[u64],
        layout: Layout,
        precision: Tolerances,
    ) -> Plan {
        let (prices, end) = (
            Prices::of(self.model, layout, precision),
            times[times.len() - 1],
        );
        let (head, constant) = match schedule.shape() {
            ScheduleShape::Constant(step) => (0, Some(*step)),
            ScheduleShape::Listed(steps) => (steps.len() as u64, steps.last().copied()),
            ScheduleShape::Polynomial { .. } => (0, None),
        };
        let totals = 8.0 * (times.len() * layout.block()) as f64;
        let effort = Effort {
            work: end as f64 * prices.pass,
            bytes: 2.0 * prices.family_bytes + totals,
        };
        let stepwise = Plan {
            warm_up: end,
            settled: end,
            constant,
            prices,
            effort,
        };
        let stage = prices.steps_for(krylov::usual_solves(precision, self.spin()));
        if end <= head + stage {
            return stepwise;
        }
        let rhythm = self.rhythm();
        let Some(settled) = rhythm
            .settles_after(SMOOTH.max(10.0 * precision.tolerance))
            .map(|time| head + time)
        else {
            return stepwise;
        };
        let mut warm_up = head + WARM_UP;
        if rhythm.period > 1 {
            let smooth = (rhythm.period as f64 * 20.0 / precision.tolerance.powf(1.0 / 6.0)) as u64;
            warm_up = settled.max(head + smooth);
        }
        if end < settled.max(2 * warm_up) {
            return stepwise;
        }
        let (passes, solves, families) = if constant.is_some() {
            let affordable = settled as f64 * prices.pass <= RIPPLE_SECONDS * WORK_PER_SECOND;
            let cheap = (head + stage / 4).max(if affordable { settled } else { 0 });
            warm_up = times
                .iter()
                .copied()
                .filter(|&time| time <= cheap)
                .fold(warm_up, u64::max);
            let next = |&time: &u64| (time < end).then(|| krylov::stage_end(time, times, settled));
            let stages = std::iter::successors(Some(warm_up), next).count() - 1;
            let solves = krylov::usual_solves(precision, self.spin());
            (
                warm_up,
                stages as f64 * solves + 1.0,
                (1.3 * solves).min(krylov::largest_space(prices.family_bytes) as f64) + 4.0,
            )
        } else {
            let growth = multistep::usual_growth(precision);
            let first = (multistep::shortest_hop(&prices) as f64 / growth) as u64;
            let first = first.max(settled).max(warm_up).min(end);
            (
                first,
                multistep::HOP_SOLVES * (end as f64 / first as f64).ln() / growth,
                14.0,
            )
        };
        let work = rhythm.phases(self.model.chain()) as f64 * solves * prices.solve
            + passes as f64 * prices.pass;
        let bytes = families * prices.family_bytes + prices.solver_bytes + totals;
        if work >= effort.work {
            return stepwise;
        }
        Plan {
            warm_up,
            settled,
            effort: Effort { work, bytes },
            ..stepwise
        }
    }

    /// The largest ratio of turning to decay among the modes of `A`, up to 4.
    pub(super) fn spin(&self) -> f64 {
        self.rates
            .iter()
            .map(|rate| (rate.im / rate.re).abs().min(4.0))
            .fold(0.0, f64::max)
    }
}
