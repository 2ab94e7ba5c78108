//! The extended chain (44), cut down to what the trace can tell apart.

use surestep_markov::{Edge, Target};

use super::unfolded::{Memory, Unfolded};
use crate::error::Error;
use crate::source::{RankOneChain, StartedChain};
use crate::{Row, TraceRule};

/// The mean number of terms that the windows may hold. It bounds the work on a long, thin past.
const TERMS_PER_WINDOW: usize = 64;
/// The passes over as many windows as are allowed that their stationary law may take.
const PASSES: usize = 4096;

/// What the past has left in the trace. Numbers are kept as bits, so that they can be hashed.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) enum Past {
    Empty,
    /// The row and the weight of each step that a cut trace still holds, oldest first.
    Terms(Vec<(u32, u64)>),
    /// A full trace drops nothing, so its sum is all that matters. Many pasts can share one.
    Sum(Vec<u64>),
}

impl Past {
    /// Adds `λγ·z`, the part of the next direction that comes from the past, to `out`.
    pub(crate) fn add_to(&self, source: &RankOneChain, out: &mut [f64]) {
        match self {
            Past::Empty => {}
            Past::Terms(terms) => {
                let mut scale = 1.0;
                for &(row, weight) in terms.iter().rev() {
                    scale *= source.trace().decay() * f64::from_bits(weight);
                    source.features().row(row as usize).add_to(scale, out);
                }
            }
            Past::Sum(bits) => {
                let sum: Vec<f64> = bits.iter().copied().map(f64::from_bits).collect();
                Row::Dense(&sum).add_to(1.0, out);
            }
        }
    }
}

/// The trace as a memory. Data that are matrices have no `source`, and no trace.
struct TraceMemory<'a> {
    source: Option<&'a RankOneChain>,
    /// The most windows.
    limit: usize,
    /// The terms in all the windows so far.
    terms: usize,
}

impl Memory for TraceMemory<'_> {
    type Value = Past;

    fn after(&mut self, _: usize, before: &Past, edge: usize) -> Past {
        let Some(source) = self.source.filter(|source| !source.trace().is_none()) else {
            return Past::Empty;
        };
        let rule = source.trace();
        let datum = source.edges()[edge];
        let seen = source.observation(edge);
        match (rule.length(), before) {
            _ if seen.reset || datum.weight == 0.0 => Past::Empty,
            (None, _) => {
                let mut sum = seen.features.to_vec(source.features().dimension());
                before.add_to(source, &mut sum);
                let scale = rule.decay() * datum.weight;
                Past::Sum(sum.iter().map(|entry| (scale * entry).to_bits()).collect())
            }
            (Some(length), past) => {
                let earlier = match past {
                    Past::Terms(terms) => &terms[terms.len().saturating_sub(length - 2)..],
                    _ => &[],
                };
                Past::Terms([earlier, &[(datum.row, datum.weight.to_bits())]].concat())
            }
        }
    }

    fn admit(&mut self, earlier: usize, past: &Past) -> Result<(), Error> {
        if let Past::Terms(terms) = past {
            self.terms += terms.len();
        }
        if earlier.max(self.terms / TERMS_PER_WINDOW) >= self.limit {
            return Err(Error::TooManyWindows { limit: self.limit });
        }
        Ok(())
    }
}

/// The windows within reach of the start. Without a trace they are the reachable states.
pub(crate) struct Windows {
    pub(crate) chain: StartedChain,
    /// Each window's state of the base chain, and what is in its trace.
    pub(crate) states: Vec<(usize, Past)>,
    /// The base edge behind each edge. Edges are grouped by their origin.
    pub(crate) base_edges: Vec<usize>,
}

impl Windows {
    /// `source` holds the trace and the data on `base`, where the updates have rank one.
    pub(crate) fn enumerate(
        base: &StartedChain,
        source: Option<&RankOneChain>,
        limit: usize,
    ) -> Result<Self, Error> {
        let rule = source.map_or(TraceRule::NONE, RankOneChain::trace);
        let too_many = || Error::TooManyWindows { limit };
        let memory = match (source.and_then(longest_trace), rule.length()) {
            (longest, Some(length)) => longest.unwrap_or(length).min(length - 1),
            (longest, None) => longest.ok_or_else(too_many)?,
        };
        // Without a trace the states keep the user's order, which is the order in memory.
        let is_leading = |&state: &usize| rule.is_none() && base.reachable()[state];
        let leading: Vec<usize> = (0..base.kernel().states()).filter(is_leading).collect();
        let trace = TraceMemory {
            source,
            limit,
            terms: 0,
        };
        let found = Unfolded::new(base, trace, Past::Empty, &leading)?;
        if memory * found.pairs.len() / PASSES > limit {
            return Err(too_many());
        }
        // A window forgets its start within `memory` steps, so any law over the base `π` is stationary
        // after that many, with no linear solve.
        let mut unplaced = base.stationary().to_vec();
        let place = |pair: &(usize, Past)| std::mem::take(&mut unplaced[pair.0]);
        let law: Vec<f64> = found.pairs.iter().map(place).collect();
        let stationary = (0..memory).fold(law, |law, _| found.kernel.advance(&law));
        Ok(Self {
            chain: StartedChain::with_stationary(found.kernel, found.start, stationary),
            states: found.pairs,
            base_edges: found.base_edges,
        })
    }
}

/// The most steps for which a trace lives on, unless it can go round a cycle. Without one, a full
/// trace takes finitely many values.
fn longest_trace(source: &RankOneChain) -> Option<usize> {
    if source.trace().is_none() {
        return Some(0);
    }
    let chain = source.chain();
    let kernel = chain.kernel();
    let onward = |edge: usize| match kernel.edges()[edge] {
        Edge {
            from,
            to: Target::State(to),
            probability,
        } if chain.reachable()[from] && probability > 0.0 && source.edges()[edge].weight > 0.0 => {
            Some(to)
        }
        _ => None,
    };
    // Kahn's order, a layer at a time.
    let mut entering = vec![0; kernel.states()];
    (0..kernel.edges().len())
        .filter_map(onward)
        .for_each(|to| entering[to] += 1);
    let mut layer: Vec<usize> = (0..kernel.states())
        .filter(|&state| entering[state] == 0)
        .collect();
    let mut layers = 0;
    while !layer.is_empty() {
        let edges = layer.iter().flat_map(|&state| kernel.edges_from(state));
        let is_last = |&to: &usize| {
            entering[to] -= 1;
            entering[to] == 0
        };
        layer = edges
            .filter_map(|&edge| onward(edge as usize))
            .filter(is_last)
            .collect();
        layers += 1;
    }
    entering.iter().all(|&count| count == 0).then(|| layers - 1)
}
