//! The extended chain (44), cut down to what the trace can tell apart.

use std::collections::HashMap;

use surestep_markov::{Distribution, Edge, FiniteChain, Target};

use crate::TraceRule;
use crate::error::Error;
use crate::source::{RankOneEdge, StartedChain};

/// The mean number of terms that the windows may hold. It bounds the work on a long, thin past.
const TERMS_PER_WINDOW: usize = 64;

/// What a past step leaves in the trace. Steps that differ only in their reward leave the same.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct PastTerm {
    pub(super) row: u32,
    weight_bits: u64,
}

impl PastTerm {
    pub(super) fn weight(self) -> f64 {
        f64::from_bits(self.weight_bits)
    }
}

/// A state of the base chain, and the steps still in its trace, oldest first.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Window {
    pub(super) state: usize,
    pub(super) past: Vec<PastTerm>,
}

/// The windows within reach of the start. Without a trace they are the reachable states.
pub(super) struct Windows {
    pub(super) chain: StartedChain,
    pub(super) states: Vec<Window>,
    /// The base edge behind each edge. Edges are grouped by their origin.
    pub(super) base_edges: Vec<usize>,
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
        let number = if window.past.is_empty() {
            *self.bare[window.state].get_or_insert(next)
        } else {
            *self.traced.entry(window.clone()).or_insert(next)
        };
        if number == next {
            self.terms += window.past.len();
            if next >= self.limit || self.terms / TERMS_PER_WINDOW >= self.limit {
                return Err(Error::TooManyWindows { limit: self.limit });
            }
            self.windows.push(window);
        }
        Ok(number)
    }

    fn lift(&mut self, law: &Distribution) -> Result<Distribution, Error> {
        let numbered = law.iter().map(|(state, share)| {
            Ok((
                self.number(Window {
                    state,
                    past: Vec::new(),
                })?,
                share,
            ))
        });
        Ok(Distribution::new(
            numbered.collect::<Result<Vec<_>, Error>>()?,
        )?)
    }
}

impl Windows {
    /// `data` may be empty where there is no trace.
    pub(super) fn enumerate(
        base: &StartedChain,
        data: &[RankOneEdge],
        rule: TraceRule,
        limit: usize,
    ) -> Result<Self, Error> {
        let kernel = base.kernel();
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
                numbering.number(Window {
                    state,
                    past: Vec::new(),
                })?;
            }
        }
        let start = numbering.lift(base.start())?;
        let (mut edges, mut base_edges, mut restarts) = (Vec::new(), Vec::new(), Vec::new());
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
                        let past = data
                            .get(index)
                            .map_or(Vec::new(), |datum| slide(&window.past, datum, rule));
                        Target::State(numbering.number(Window { state, past })?)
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
        let kernel = FiniteChain::new(states.len(), edges, restarts)?;
        let stationary = lift_stationary(&kernel, &states, base.stationary());
        Ok(Self {
            chain: StartedChain::with_stationary(kernel, start, stationary),
            states,
            base_edges,
        })
    }
}

fn slide(past: &[PastTerm], datum: &RankOneEdge, rule: TraceRule) -> Vec<PastTerm> {
    if rule.is_none() || datum.weight == 0.0 {
        return Vec::new();
    }
    let kept = rule
        .length()
        .map_or(past.len(), |length| past.len().min(length - 2));
    let newest = PastTerm {
        row: datum.row,
        weight_bits: datum.weight.to_bits(),
    };
    [&past[past.len() - kept..], &[newest]].concat()
}

/// A window forgets its start once it has slid past it, so any law over the base `π` turns
/// stationary after that many steps, with no linear solve.
fn lift_stationary(kernel: &FiniteChain, windows: &[Window], base: &[f64]) -> Vec<f64> {
    let mut unplaced = base.to_vec();
    let law = windows
        .iter()
        .map(|window| std::mem::take(&mut unplaced[window.state]))
        .collect();
    let depth = windows
        .iter()
        .map(|window| window.past.len())
        .max()
        .unwrap_or(0);
    (0..depth).fold(law, |law: Vec<f64>, _| kernel.advance(&law))
}
