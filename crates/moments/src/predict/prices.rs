//! The work and memory of the two basic operations.

use surestep_sa::EdgeModel;

use super::options::{Effort, Precision};
use super::parts::{LEVELS, Parts};
use crate::operator::{Cost, Moment, step_work};

/// The steps that a solve spends on coupling its parts and on its vectors.
pub(super) const HANDLING: u64 = 10;

#[derive(Clone, Copy, Debug)]
pub(super) struct Prices {
    /// A step of all moments.
    pub step: f64,
    /// A solve for all moments, with the handling of its vectors.
    pub solve: f64,
    /// Finding out whether a step is stable.
    pub stability: f64,
    /// The memory of all moments.
    pub moments_bytes: f64,
    pub solver_bytes: f64,
}

impl Prices {
    pub fn of(model: &EdgeModel, parts: Parts, precision: Precision) -> Self {
        let chain = model.chain().kernel();
        let numbers = (chain.states() * parts.block) as f64;
        let moments_bytes = 8.0 * numbers;
        let scored = if parts.mean_loss {
            model.outputs().map_or(0, <[_]>::len)
        } else {
            0
        };
        // Moments that outgrow the cache take longer to pass over.
        let passes = if moments_bytes > 2e6 { 2.5 } else { 1.0 };
        let step = 0.6 * step_work(model, &parts.shape())
            + passes * numbers
            + (scored * parts.dimension.pow(2)) as f64
            + 1000.0;
        let kept = LEVELS
            .into_iter()
            .flatten()
            .filter(|&&part| parts.start(part).is_some());
        let costs: Vec<Cost> = kept
            .map(|&part| Cost::of(model, parts.moment(part)))
            .collect();
        // The solver's own estimate is for the worst chain. Its basis is bounded apart from it.
        let solves =
            costs.iter().map(|cost| cost.solve).sum::<f64>() * (0.15 + precision.digits() / 25.0);
        let solver_bytes = costs.iter().map(|cost| cost.solve_bytes).sum::<f64>();
        Self {
            step,
            solve: solves + HANDLING as f64 * step,
            stability: 0.5 * Cost::of(model, Moment::Second).solve,
            moments_bytes,
            solver_bytes: solver_bytes.min(6.0 * moments_bytes + 1e8),
        }
    }

    pub fn of_one_solve(&self) -> Effort {
        Effort {
            work: self.solve,
            bytes: 3.0 * self.moments_bytes + self.solver_bytes,
        }
    }

    /// The steps that cost as much as this many solves.
    pub fn steps_for(&self, solves: f64) -> u64 {
        (solves * self.solve / self.step).ceil() as u64
    }
}
