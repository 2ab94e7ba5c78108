//! A Gauss–Seidel sweep along the chain, and the nodes that it reads before it writes them.
//!
//! Those *feedback* nodes determine all others in one sweep. A log or a recording is a set of paths
//! joined by a restart, so it has one or two, however long it is.

use surestep_simd::{Aligned, Isa, Vectorised};

use super::kernel::Inputs;
use super::map::Operator;
use super::moment::Weights;
use super::network::Network;

/// The two numbers in `shift·I − L_step`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct System {
    pub step: f64,
    pub shift: f64,
}

/// A link that reads the old block of the feedback node in this `slot`.
#[derive(Clone, Copy, Debug)]
pub(super) struct BackLink {
    pub node: usize,
    pub slot: usize,
    pub probability: f64,
}

/// The order of a sweep, and the links that point against it.
#[derive(Clone, Debug)]
pub(super) struct Sweep {
    order: Vec<usize>,
    pub feedback: Vec<usize>,
    pub back_links: Vec<BackLink>,
}

impl Sweep {
    pub fn new(network: &Network) -> Self {
        let order = sources_first(network);
        let mut places = vec![0; order.len()];
        for (place, &node) in order.iter().enumerate() {
            places[node] = place;
        }
        let mut feedback = Vec::new();
        let mut back_links = Vec::new();
        let mut slots = vec![None; order.len()];
        for node in 0..order.len() {
            let links = network.links(node).iter();
            for link in links.filter(|link| places[link.source] >= places[node]) {
                let slot = *slots[link.source].get_or_insert_with(|| {
                    feedback.push(link.source);
                    feedback.len() - 1
                });
                back_links.push(BackLink {
                    node,
                    slot,
                    probability: link.probability,
                });
            }
        }
        Self {
            order,
            feedback,
            back_links,
        }
    }

    /// The packed blocks of the feedback nodes, given the blocks `x` of the states.
    pub fn feedback_of(&self, operator: &Operator, step: f64, x: &[f64]) -> Vec<f64> {
        let Operator { map, packing, .. } = operator;
        let kernel = map.kernel(step, Weights::step(step));
        let mut unknowns = vec![0.0; self.feedback.len() * packing.packed];
        let mut junction = vec![0.0; packing.block];
        for (packed, &node) in unknowns
            .chunks_exact_mut(packing.packed)
            .zip(&self.feedback)
        {
            if node < operator.states() {
                packing.pack(operator.at(x, node), packed);
            } else {
                kernel.fill(Inputs(x, &[]), node, &mut junction);
                packing.pack(&junction, packed);
            }
        }
        unknowns
    }
}

impl Network {
    /// The number of nodes that close the cycles of the chain. An equation reduces to their blocks.
    pub fn feedback_nodes(&self) -> usize {
        Sweep::new(self).feedback.len()
    }
}

/// Sweeps for one equation. Each sets `x ← (L·x + rhs)/shift` at one state after another.
pub(super) struct Sweeper<'a> {
    pub operator: &'a Operator,
    pub sweep: &'a Sweep,
    /// The blocks of all nodes.
    pub nodes: &'a mut [f64],
    pub system: System,
    /// Empty for a right-hand side of zeros.
    pub rhs: &'a [f64],
}

impl Sweeper<'_> {
    /// Sweeps `count` times from the packed blocks `before` of the feedback nodes, and writes their
    /// new values to `after`.
    pub fn repeat(&mut self, count: usize, before: &[f64], after: &mut [f64]) {
        let Operator { map, packing, .. } = self.operator;
        let feedback = &self.sweep.feedback;
        let at = |node: usize| node * packing.block..(node + 1) * packing.block;
        for (packed, &node) in before.chunks_exact(packing.packed).zip(feedback) {
            packing.unpack(packed, &mut self.nodes[at(node)]);
        }
        (0..count).for_each(|_| map.instructions.run(&mut *self));
        for (packed, &node) in after.chunks_exact_mut(packing.packed).zip(feedback) {
            packing.pack(&self.nodes[at(node)], packed);
        }
    }
}

impl Vectorised for &mut Sweeper<'_> {
    /// Updates the blocks of all nodes in place, each from the newest of the others.
    #[inline(always)]
    fn run<S: Isa>(self, simd: S) {
        let operator = self.operator;
        let System { step, shift } = self.system;
        let kernel = operator.map.kernel(step, Weights::step(step));
        let mut scratch = kernel.scratch();
        let sum = &mut Aligned::zeros(operator.block())[..];
        for &node in &self.sweep.order {
            let range = node * sum.len()..(node + 1) * sum.len();
            match self.rhs.get(range.clone()) {
                Some(rhs) => sum.copy_from_slice(rhs),
                None => sum.fill(0.0),
            }
            kernel.add_node(simd, node, Inputs(self.nodes, &[]), &mut scratch, sum);
            operator.truncate_node(node, sum);
            let is_state = node < operator.states();
            let scale = if is_state { shift.recip() } else { 1.0 };
            for (out, sum) in self.nodes[range].iter_mut().zip(&*sum) {
                *out = scale * sum;
            }
        }
    }
}

/// A depth-first order that puts each node after its sources, where cycles allow. It starts at
/// the junctions, and follows the likeliest links first, so that the rarer ones point back.
fn sources_first(network: &Network) -> Vec<usize> {
    let nodes = network.nodes();
    let mut order = Vec::with_capacity(nodes);
    let mut seen = vec![false; nodes];
    let mut pending: Vec<(usize, bool)> = (0..nodes).map(|node| (node, false)).collect();
    while let Some((node, finished)) = pending.pop() {
        if finished {
            order.push(node);
        } else if !std::mem::replace(&mut seen[node], true) {
            pending.push((node, true));
            let mut links: Vec<_> = network.links(node).iter().collect();
            links.retain(|link| !seen[link.source]);
            links.sort_by(|a, b| a.probability.total_cmp(&b.probability));
            pending.extend(links.iter().map(|link| (link.source, false)));
        }
    }
    order
}
