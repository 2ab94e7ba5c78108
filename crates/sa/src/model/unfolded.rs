//! The chain of pairs of a state and what an algorithm remembers there.

use std::hash::Hash;

use foldhash::fast::FixedState;
use indexmap::IndexSet;
use surestep_markov::{Distribution, Edge, FiniteChain, Target};

use crate::Error;
use crate::source::StartedChain;

/// The values of an algorithm's memory, as far as they matter.
pub trait Memory {
    /// One value.
    type Value: Clone + Eq + Hash;

    /// The value after the `edge` with this index, which leaves `state` with the value `before`.
    fn after(&mut self, state: usize, before: &Self::Value, edge: usize) -> Self::Value;

    /// Hears of each new pair, after `earlier` others, and refuses it if they are too many.
    fn admit(&mut self, earlier: usize, value: &Self::Value) -> Result<(), Error>;
}

/// The pairs of a state and a memory's value that are within reach of the start.
#[derive(Debug)]
pub struct Unfolded<V> {
    /// The transitions between the pairs. Its edges are grouped by their origin.
    pub kernel: FiniteChain,
    /// The law of the first pair.
    pub start: Distribution,
    /// The pair behind each state of the kernel.
    pub pairs: Vec<(usize, V)>,
    /// The edge of the base chain behind each edge of the kernel.
    pub base_edges: Vec<usize>,
}

type Pairs<V> = IndexSet<(usize, V), FixedState>;

impl<V: Clone + Eq + Hash> Unfolded<V> {
    /// Follows `base` from its start, where the memory has the value `first`. The `leading` states are
    /// numbered before all others, with that value.
    pub fn new(
        base: &StartedChain,
        mut memory: impl Memory<Value = V>,
        first: V,
        leading: &[usize],
    ) -> Result<Self, Error> {
        let kernel = base.kernel();
        let mut pairs = Pairs::default();
        for &state in leading {
            number(&mut pairs, &mut memory, (state, first.clone()))?;
        }
        let start = lift(&mut pairs, &mut memory, base.start(), &first)?;
        let mut edges = Vec::new();
        let mut base_edges = Vec::new();
        let mut restarts = Vec::new();
        let mut restart_pairs = Pairs::default();
        let mut from = 0;
        while let Some((state, before)) = pairs.get_index(from).cloned() {
            for index in kernel.edges_from(state).iter().map(|&index| index as usize) {
                let edge = kernel.edges()[index];
                if edge.probability == 0.0 {
                    continue;
                }
                let after = memory.after(state, &before, index);
                let to = match edge.to {
                    Target::State(to) => {
                        Target::State(number(&mut pairs, &mut memory, (to, after))?)
                    }
                    Target::Restart(restart) => {
                        let (number, is_new) = restart_pairs.insert_full((restart, after.clone()));
                        if is_new {
                            let law = &kernel.restarts()[restart];
                            restarts.push(lift(&mut pairs, &mut memory, law, &after)?);
                        }
                        Target::Restart(number)
                    }
                };
                edges.push(Edge { from, to, ..edge });
                base_edges.push(index);
            }
            from += 1;
        }
        Ok(Self {
            kernel: FiniteChain::new(pairs.len(), edges, restarts)?,
            start,
            pairs: pairs.into_iter().collect(),
            base_edges,
        })
    }
}

fn number<M: Memory>(
    pairs: &mut Pairs<M::Value>,
    memory: &mut M,
    pair: (usize, M::Value),
) -> Result<usize, Error> {
    let (number, is_new) = pairs.insert_full(pair);
    if is_new {
        memory.admit(number, &pairs[number].1)?;
    }
    Ok(number)
}

/// The law of the pairs that have this `value`, and a state drawn from `law`.
fn lift<M: Memory>(
    pairs: &mut Pairs<M::Value>,
    memory: &mut M,
    law: &Distribution,
    value: &M::Value,
) -> Result<Distribution, Error> {
    let mut numbered = Vec::new();
    for (state, share) in law.iter() {
        numbered.push((number(pairs, memory, (state, value.clone()))?, share));
    }
    Ok(Distribution::new(numbered)?)
}
