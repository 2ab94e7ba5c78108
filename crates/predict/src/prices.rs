//! The work and memory of the two basic operations.

use surestep_markov::total_variation;
use surestep_moments::operator::{Cost, Moment, step_work};
use surestep_sa::EdgeModel;
use surestep_sa::source::StartedChain;

use crate::options::Precision;
use crate::parts::{LEVELS, Parts};

/// The steps that a solve spends on coupling its parts and on its vectors.
pub(crate) const HANDLING: u64 = 10;

/// The single steps and the solves of a leap, and the sets of moments that it holds at once.
pub(crate) struct LeapCost {
    pub steps: u64,
    pub solves: f64,
    pub vectors: f64,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Prices {
    /// A step of all moments.
    pub step: f64,
    /// A solve for all moments, with the handling of its vectors.
    pub solve: f64,
    /// Factoring the equations of all moments, after which a solve of them takes a few steps.
    factoring: f64,
    /// Finding out whether a step is stable.
    pub stability: f64,
    /// The memory of all moments.
    pub moments_bytes: f64,
    pub solver_bytes: f64,
}

impl Prices {
    pub fn of(
        model: &EdgeModel,
        feedback_nodes: usize,
        parts: Parts,
        precision: Precision,
    ) -> Self {
        let chain = model.chain().kernel();
        let numbers = (chain.states() * parts.block) as f64;
        let moments_bytes = 8.0 * numbers;
        let outputs = model.outputs().filter(|_| parts.mean_loss);
        let scored = outputs.map_or(0, <[_]>::len);
        // Moments that outgrow the cache take longer to pass over.
        let passes = if moments_bytes > 2e6 { 2.5 } else { 1.0 };
        let step = 0.6 * step_work(model, &parts.shape())
            + passes * numbers
            + (scored * parts.dimension.pow(2)) as f64
            + 1000.0;
        let kept = LEVELS.into_iter().flat_map(|level| parts.kept(level));
        let costs: Vec<Cost> = kept
            .map(|part| Cost::of(model, parts.moment(part)))
            .collect();
        let total = |of: &dyn Fn(&Cost) -> f64| costs.iter().map(of).sum::<f64>();
        // The solver's own estimates are for the worst chain, so its work is scaled down and its
        // memory capped.
        let solves = total(&|cost| cost.solve) * (0.15 + precision.digits() / 25.0);
        Self {
            step,
            solve: solves + HANDLING as f64 * step,
            factoring: total(&|cost| cost.factoring(feedback_nodes)),
            stability: 0.5 * Cost::of(model, Moment::Second).solve,
            moments_bytes,
            solver_bytes: total(&|cost| cost.solve_bytes).min(6.0 * moments_bytes + 1e8),
        }
    }

    /// The prices on a chain with this [`slowdown`].
    pub fn slowed(self, slowdown: f64) -> Self {
        Self {
            solve: slowdown * self.solve,
            stability: slowdown * self.stability,
            ..self
        }
    }

    /// The work of this many solves of one equation.
    pub fn repeated(&self, solves: f64) -> f64 {
        let factored = self.solve + self.factoring + solves * (HANDLING + 4) as f64 * self.step;
        factored.min(solves * self.solve)
    }

    /// The steps that cost as much as this many solves.
    pub fn steps_for(&self, solves: f64) -> u64 {
        (solves * self.solve / self.step).ceil() as u64
    }
}

/// How many times the usual work a solve takes on this chain, from 1 to 4.5. On grids and corridors
/// it grows as the cube root of the mixing time.
pub(crate) fn slowdown(chain: &StartedChain) -> f64 {
    /// The steps in which a chain of the usual cost mixes, when it is made lazy.
    const USUAL_MIXING: usize = 16;
    const MOST_EDGE_VISITS: usize = 20_000_000;
    let kernel = chain.kernel();
    let states = kernel.states();
    let edges = kernel.edges().len();
    // A chain that hardly branches, such as a log, is solved by one sweep along its paths.
    if 4 * edges < 5 * states {
        return 1.0;
    }
    let mut law = vec![0.0; states];
    law[chain.start().states()[0]] = 1.0;
    // A solve on few states ends early, however slowly they mix.
    let longest = (90 * USUAL_MIXING)
        .min(states.saturating_mul(states))
        .min(MOST_EDGE_VISITS / edges);
    let mut steps = 0;
    while steps < longest && total_variation(&law, chain.stationary()) >= 0.05 {
        let next = kernel.advance(&law);
        for (share, next) in law.iter_mut().zip(next) {
            *share = share.midpoint(next);
        }
        steps += 1;
    }
    (steps as f64 / USUAL_MIXING as f64).cbrt().max(1.0)
}
