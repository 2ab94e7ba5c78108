//! The extended chain (44), cut down to what the trace can tell apart.

use std::collections::HashMap;

use surestep_markov::{Distribution, Edge, FiniteChain, Target};

use crate::error::Error;
use crate::source::{RankOneChain, StartedChain};
use crate::{Row, TraceRule};

/// The mean number of terms that the windows may hold. It bounds the work on a long, thin past.
const TERMS_PER_WINDOW: usize = 64;
/// The passes over as many windows as are allowed that their stationary law may take.
const PASSES: usize = 4096;

/// What the past has left in the trace. Numbers are kept as bits, so that they can be hashed.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Past {
    Empty,
    /// The row and the weight of each step that a cut trace still holds, oldest first.
    Terms(Vec<(u32, u64)>),
    /// A full trace drops nothing, so its sum is all that matters. Many pasts can share one.
    Sum(Vec<u64>),
}

/// A state of the base chain, and what is in its trace.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Window {
    pub(crate) state: usize,
    past: Past,
}

impl Window {
    fn bare(state: usize) -> Self {
        Self {
            state,
            past: Past::Empty,
        }
    }

    /// Adds `λγ·z`, the part of the next direction that comes from the past, to `out`.
    pub(crate) fn add_past(&self, source: &RankOneChain, out: &mut [f64]) {
        match &self.past {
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

    /// The window after `edge`, which leads to `state`.
    fn after(&self, source: &RankOneChain, edge: usize, state: usize) -> Self {
        let rule = source.trace();
        let datum = source.edges()[edge];
        let past = match (rule.length(), &self.past) {
            _ if rule.is_none() || datum.weight == 0.0 => Past::Empty,
            (None, _) => {
                let features = source.features();
                let mut sum = features
                    .row(datum.row as usize)
                    .to_vec(features.dimension());
                self.add_past(source, &mut sum);
                Past::Sum(
                    sum.iter()
                        .map(|entry| (rule.decay() * datum.weight * entry).to_bits())
                        .collect(),
                )
            }
            (Some(length), past) => {
                let earlier = match past {
                    Past::Terms(terms) => &terms[terms.len().saturating_sub(length - 2)..],
                    _ => &[],
                };
                Past::Terms([earlier, &[(datum.row, datum.weight.to_bits())]].concat())
            }
        };
        Self { state, past }
    }
}

/// The windows within reach of the start. Without a trace they are the reachable states.
pub(crate) struct Windows {
    pub(crate) chain: StartedChain,
    pub(crate) states: Vec<Window>,
    /// The base edge behind each edge. Edges are grouped by their origin.
    pub(crate) base_edges: Vec<usize>,
}

struct Numbering {
    windows: Vec<Window>,
    /// Windows with no past are the common case, and need no hashing.
    bare: Vec<Option<usize>>,
    traced: HashMap<Window, usize>,
    terms: usize,
    limit: usize,
}

impl Numbering {
    fn number(&mut self, window: Window) -> Result<usize, Error> {
        let next = self.windows.len();
        let number = if window.past == Past::Empty {
            *self.bare[window.state].get_or_insert(next)
        } else {
            *self.traced.entry(window.clone()).or_insert(next)
        };
        if number == next {
            if let Past::Terms(terms) = &window.past {
                self.terms += terms.len();
            }
            if next >= self.limit || self.terms / TERMS_PER_WINDOW >= self.limit {
                return Err(Error::TooManyWindows { limit: self.limit });
            }
            self.windows.push(window);
        }
        Ok(number)
    }

    fn lift(&mut self, law: &Distribution) -> Result<Distribution, Error> {
        let numbered = law
            .iter()
            .map(|(state, share)| Ok((self.number(Window::bare(state))?, share)));
        Ok(Distribution::new(
            numbered.collect::<Result<Vec<_>, Error>>()?,
        )?)
    }
}

impl Windows {
    /// `source` holds the trace and the data on `base`, where the updates have rank one.
    pub(crate) fn enumerate(
        base: &StartedChain,
        source: Option<&RankOneChain>,
        limit: usize,
    ) -> Result<Self, Error> {
        let kernel = base.kernel();
        let rule = source.map_or(TraceRule::NONE, RankOneChain::trace);
        let too_many = || Error::TooManyWindows { limit };
        let memory = match (source.and_then(longest_trace), rule.length()) {
            (longest, Some(length)) => longest.unwrap_or(length).min(length - 1),
            (longest, None) => longest.ok_or_else(too_many)?,
        };
        let mut numbering = Numbering {
            windows: Vec::new(),
            bare: vec![None; kernel.states()],
            traced: HashMap::new(),
            terms: 0,
            limit,
        };
        if rule.is_none() {
            // Keeps the user's order, which is the order in memory.
            for state in (0..kernel.states()).filter(|&state| base.reachable()[state]) {
                numbering.number(Window::bare(state))?;
            }
        }
        let start = numbering.lift(base.start())?;
        let mut edges = Vec::new();
        let mut base_edges = Vec::new();
        let mut restarts = Vec::new();
        let mut restart_numbers = vec![None; kernel.restarts().len()];
        let mut from = 0;
        while let Some(window) = numbering.windows.get(from).cloned() {
            for index in kernel
                .edges_from(window.state)
                .iter()
                .map(|&index| index as usize)
            {
                let Edge {
                    to, probability, ..
                } = kernel.edges()[index];
                if probability == 0.0 {
                    continue;
                }
                let to = match to {
                    Target::State(state) => {
                        let next = source.map_or(Window::bare(state), |source| {
                            window.after(source, index, state)
                        });
                        Target::State(numbering.number(next)?)
                    }
                    Target::Restart(restart) => {
                        let number = *restart_numbers[restart].get_or_insert(restarts.len());
                        if number == restarts.len() {
                            restarts.push(numbering.lift(&kernel.restarts()[restart])?);
                        }
                        Target::Restart(number)
                    }
                };
                edges.push(Edge {
                    from,
                    to,
                    probability,
                });
                base_edges.push(index);
            }
            from += 1;
        }
        let states = numbering.windows;
        if memory * states.len() / PASSES > limit {
            return Err(too_many());
        }
        let kernel = FiniteChain::new(states.len(), edges, restarts)?;
        let stationary = lift_stationary(&kernel, &states, base.stationary(), memory);
        Ok(Self {
            chain: StartedChain::with_stationary(kernel, start, stationary),
            states,
            base_edges,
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

/// A window forgets its start within `memory` steps, so any law over the base `π` is stationary
/// after that many, with no linear solve.
fn lift_stationary(
    kernel: &FiniteChain,
    windows: &[Window],
    base: &[f64],
    memory: usize,
) -> Vec<f64> {
    let mut unplaced = base.to_vec();
    let law = windows
        .iter()
        .map(|window| std::mem::take(&mut unplaced[window.state]))
        .collect();
    (0..memory).fold(law, |law: Vec<f64>, _| kernel.advance(&law))
}
