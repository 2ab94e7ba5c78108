//! What a sweep hardly damps: the average over states, and the slow modes of the chain itself.

use surestep_markov::PoissonSolver;
use surestep_sa::source::StartedChain;
use surestep_sa::{EdgeModel, Row};

use super::coarse::Coarse;
use super::map::Operator;
use super::network::Network;
use super::sweep::Sweep;

/// Turns a residual on the feedback nodes into a guess at its correction.
#[derive(Clone, Debug)]
pub(super) struct Preconditioner {
    pub coarse: Coarse,
    /// For each feedback node, its weight in the average of a residual.
    inflow: Vec<f64>,
    /// For each feedback node, its share of a correction that is even over the states.
    share: Vec<f64>,
    chain: StartedChain,
    /// Factored when first needed. The inner `None` is a chain too large for that.
    poisson: Option<Option<PoissonSolver>>,
    pub with_poisson: bool,
}

impl Preconditioner {
    pub fn new(model: &EdgeModel, network: &Network, sweep: &Sweep) -> Self {
        let states = network.states;
        // The left and right fixed vectors of the mixing, carried on to the junctions.
        let mut left = model.chain().stationary().to_vec();
        let mut right = vec![1.0; states];
        if network.forward {
            std::mem::swap(&mut left, &mut right);
        }
        left.resize(network.nodes(), 0.0);
        right.resize(network.nodes(), 0.0);
        for node in 0..network.nodes() {
            for link in network.links(node) {
                if node >= states {
                    right[node] += link.probability * right[link.source];
                } else if link.source >= states {
                    left[link.source] += left[node] * link.probability;
                }
            }
        }
        let mut inflow = vec![0.0; sweep.feedback.len()];
        for link in &sweep.back_links {
            inflow[link.slot] += left[link.node] * link.probability;
        }
        Self {
            coarse: Coarse::new(network.oriented(model.mean()).to_owned()),
            inflow,
            share: sweep.feedback.iter().map(|&node| right[node]).collect(),
            chain: model.chain().clone(),
            poisson: None,
            with_poisson: false,
        }
    }

    /// Turns the chain's Poisson equation off if it is on, and on if it is off and can be solved.
    pub fn switch(&mut self) {
        let factor = || PoissonSolver::new(self.chain.kernel(), self.chain.stationary()).ok();
        self.with_poisson = !self.with_poisson && self.poisson.get_or_insert_with(factor).is_some();
    }

    /// Writes the guess for the residual `x` of so many `sweeps`.
    pub fn apply(
        &self,
        operator: &Operator,
        sweep: &Sweep,
        step: f64,
        sweeps: usize,
        x: &[f64],
        out: &mut [f64],
    ) {
        let packing = &operator.packing;
        let parts = x.chunks_exact(packing.packed);
        let mut average = vec![0.0; packing.packed];
        for (part, &inflow) in parts.clone().zip(&self.inflow) {
            Row::Dense(part).add_to(inflow, &mut average);
        }
        let mut block = vec![0.0; packing.block];
        packing.unpack(&average, &mut block);
        self.coarse.solve(packing, &mut block);
        packing.pack(&block, &mut average);
        let per_sweep = (sweeps as f64).recip();
        for ((out, x), share) in out
            .chunks_exact_mut(packing.packed)
            .zip(parts)
            .zip(&self.share)
        {
            let scale = per_sweep * share / step;
            for ((out, x), slow) in out.iter_mut().zip(x).zip(&average) {
                *out = x + scale * slow;
            }
        }
        if let (Some(Some(poisson)), true) = (&self.poisson, self.with_poisson) {
            add_poisson(&operator.map.network, sweep, poisson, per_sweep, x, out);
        }
    }
}

/// Adds to `out` this `share` of what the chain alone makes of a residual on the feedback nodes:
/// the solution of its Poisson equation, entry by entry.
fn add_poisson(
    network: &Network,
    sweep: &Sweep,
    poisson: &PoissonSolver,
    share: f64,
    residual: &[f64],
    out: &mut [f64],
) {
    let states = network.states;
    let width = residual.len() / sweep.feedback.len();
    let at = |index: usize| index * width..(index + 1) * width;
    let mut values = vec![0.0; network.nodes() * width];
    for link in &sweep.back_links {
        let part = Row::Dense(&residual[at(link.slot)]);
        part.add_to(share * link.probability, &mut values[at(link.node)]);
    }
    let (own, junctions) = values.split_at_mut(states * width);
    for (state, own) in own.chunks_exact_mut(width).enumerate() {
        let links = network.links(state).iter();
        for link in links.filter(|link| link.source >= states) {
            Row::Dense(&junctions[at(link.source - states)]).add_to(link.probability, own);
        }
    }
    match network.forward {
        true => poisson.solve_many_transposed(own),
        false => poisson.solve_many(own),
    }
    for (&node, out) in sweep.feedback.iter().zip(out.chunks_exact_mut(width)) {
        Row::Dense(&values[at(node)]).add_to(1.0, out);
        for link in network.links(node).iter().filter(|_| node >= states) {
            Row::Dense(&values[at(link.source)]).add_to(link.probability, out);
        }
    }
}
