//! The edges of a finite chain, and its action on laws and functions.

use std::sync::OnceLock;

use surestep_linalg::{MatRef, Matrix};

use crate::alias::{self, AliasSlot};
use crate::groups::Groups;
use crate::{ChainError, Distribution, Kernel, Rng};

/// How far from 1 the sum of a row may be.
pub(super) const ROW_TOLERANCE: f64 = 1e-9;

/// Where an edge leads.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Target {
    /// To this state.
    State(usize),
    /// To a draw from this entry of [`FiniteChain::restarts`], within the same step.
    Restart(usize),
}

/// One way to leave a state.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Edge {
    /// The state that it leaves.
    pub from: usize,
    /// Where it leads.
    pub to: Target,
    /// Its probability, given `from`.
    pub probability: f64,
}

/// A sparse Markov chain on the states `0..states`, sampled in O(1).
///
/// Edges keep the order in which they were given, so that callers can index rewards or matrices by
/// it. Parallel edges are fine. An edge of probability 0 is never drawn, and connects nothing.
/// A restart costs one edge per state that takes it, however many states it leads to.
///
/// Methods that take a state, an edge index or a vector over the states index with it, as a slice does.
#[derive(Clone, Debug)]
pub struct FiniteChain {
    edges: Vec<Edge>,
    restarts: Vec<Distribution>,
    /// The indices of the edges that leave each state.
    by_state: Groups<u32>,
    /// Each state's alias table, in the layout of `by_state`. They are built on the first draw, since
    /// exact analysis never samples.
    slots: OnceLock<Vec<AliasSlot>>,
}

impl FiniteChain {
    /// The most states, and the most edges, that a chain can have.
    pub const MAX_SIZE: usize = crate::chain_error::MAX_SIZE;

    /// Builds the chain. Each row must sum to 1 within 1e-9, and is then normalised.
    ///
    /// # Errors
    /// A state or restart that does not exist, a bad probability, or a row with another sum.
    pub fn new(
        states: usize,
        mut edges: Vec<Edge>,
        restarts: Vec<Distribution>,
    ) -> Result<Self, ChainError> {
        let size = edges.len().max(states.saturating_add(restarts.len()));
        if states == 0 {
            return Err(ChainError::NoStates);
        } else if size > Self::MAX_SIZE {
            return Err(ChainError::TooManyItems(size));
        }
        restarts
            .iter()
            .try_for_each(|restart| check_states(restart.states(), states))?;
        let mut sums = vec![0.0; states];
        for (index, edge) in edges.iter().enumerate() {
            check_edge(index, edge, states, restarts.len())?;
            sums[edge.from] += edge.probability;
        }
        if let Some(state) = sums
            .iter()
            .position(|sum| (sum - 1.0).abs() > ROW_TOLERANCE)
        {
            return Err(ChainError::RowSum {
                state,
                sum: sums[state],
            });
        }
        for edge in &mut edges {
            edge.probability /= sums[edge.from];
        }
        let origins = edges.iter().map(|edge| edge.from as u32);
        Ok(Self {
            by_state: Groups::new(states, origins.zip(0..)),
            edges,
            restarts,
            slots: OnceLock::new(),
        })
    }

    /// The chain with this transition matrix: an edge for each nonzero entry, row by row.
    ///
    /// # Errors
    /// The matrix is not square, or as [`FiniteChain::new`].
    pub fn from_matrix(transition: MatRef<'_, f64>) -> Result<Self, ChainError> {
        let (rows, columns) = transition.shape();
        if rows != columns {
            return Err(ChainError::NotSquare { rows, columns });
        }
        let mut edges = Vec::new();
        for (from, row) in transition.row_iter().enumerate() {
            let entries = row.iter().enumerate().filter(|entry| *entry.1 != 0.0);
            edges.extend(entries.map(|(to, &probability)| Edge {
                from,
                to: Target::State(to),
                probability,
            }));
        }
        Self::new(rows, edges, Vec::new())
    }

    /// The number of states.
    #[inline]
    pub fn states(&self) -> usize {
        self.by_state.starts.len() - 1
    }

    /// The edges, in the order given.
    #[inline]
    pub fn edges(&self) -> &[Edge] {
        &self.edges
    }

    /// The indices of the edges that leave `state`, in increasing order.
    #[inline]
    pub fn edges_from(&self, state: usize) -> &[u32] {
        self.by_state.get(state)
    }

    /// The distributions that [`Target::Restart`] indexes.
    #[inline]
    pub fn restarts(&self) -> &[Distribution] {
        &self.restarts
    }

    /// Draws the index of an edge that leaves `state`.
    #[inline]
    pub fn sample_edge(&self, state: usize, rng: &mut Rng) -> usize {
        alias::sample(self.alias_slots(state), rng)
    }

    /// The alias table from which [`FiniteChain::sample_edge`] draws. Its outcomes are edge indices.
    #[inline]
    pub fn alias_slots(&self, state: usize) -> &[AliasSlot] {
        &self.slots.get_or_init(|| self.build_slots())[self.by_state.range(state)]
    }

    fn build_slots(&self) -> Vec<AliasSlot> {
        let mut slots = Vec::with_capacity(self.edges.len());
        let outcome = |&edge: &u32| (edge, self.edges[edge as usize].probability);
        let mut builder = alias::Builder::default();
        for state in 0..self.states() {
            builder.append(self.edges_from(state).iter().map(outcome), &mut slots);
        }
        slots
    }

    /// The state to which edge number `edge` leads; a restart draws it.
    #[inline]
    pub fn follow(&self, edge: usize, rng: &mut Rng) -> usize {
        match self.edges[edge].to {
            Target::State(state) => state,
            Target::Restart(restart) => self.restarts[restart].sample(rng),
        }
    }

    /// The law one step later, `law·P`.
    ///
    /// # Panics
    /// If `law` has fewer entries than the chain has states.
    pub fn advance(&self, law: &[f64]) -> Vec<f64> {
        let states = self.states();
        let mut next = vec![0.0; self.nodes()];
        for edge in &self.edges {
            next[self.node(edge.to)] += law[edge.from] * edge.probability;
        }
        for (restart, mass) in self.restarts.iter().zip(next.split_off(states)) {
            restart
                .iter()
                .for_each(|(state, probability)| next[state] += mass * probability);
        }
        next
    }

    /// The expectation of `f` one step later, `P·f`.
    ///
    /// # Panics
    /// If `f` has fewer entries than the chain has states.
    pub fn expectation(&self, f: &[f64]) -> Vec<f64> {
        let mean = |restart: &Distribution| restart.iter().map(|(state, p)| p * f[state]).sum();
        let after_restart: Vec<f64> = self.restarts.iter().map(mean).collect();
        let mut result = vec![0.0; self.states()];
        for edge in self.edges.iter().filter(|edge| edge.probability > 0.0) {
            result[edge.from] += edge.probability
                * match edge.to {
                    Target::State(state) => f[state],
                    Target::Restart(restart) => after_restart[restart],
                };
        }
        result
    }

    /// The dense transition matrix.
    pub fn to_matrix(&self) -> Matrix {
        let mut matrix = Matrix::zeros(self.states(), self.states());
        for edge in &self.edges {
            match edge.to {
                Target::State(state) => matrix[(edge.from, state)] += edge.probability,
                Target::Restart(restart) => {
                    for (state, probability) in self.restarts[restart].iter() {
                        matrix[(edge.from, state)] += edge.probability * probability;
                    }
                }
            }
        }
        matrix
    }

    /// The chain on the states that `keep` marks, renumbered in order, and the old index of each of
    /// its edges.
    ///
    /// Edges of probability 0 are dropped. Restarts keep their indices; one that no kept edge takes
    /// and that leads outside becomes a point mass.
    ///
    /// # Errors
    /// [`ChainError::RowSum`] if the chain can leave the kept states.
    pub fn restrict(&self, keep: &[bool]) -> Result<(Self, Vec<usize>), ChainError> {
        self.check_length(keep.len())?;
        let mut kept = 0..;
        let renumbered: Vec<Option<usize>> = keep
            .iter()
            .map(|&keep| if keep { kept.next() } else { None })
            .collect();
        let restrict_restart = |restart: &Distribution| {
            let pairs = restart
                .iter()
                .map(|(state, p)| Some((renumbered[state]?, p)));
            Distribution::new(pairs.collect::<Option<Vec<_>>>()?).ok()
        };
        let restarts: Vec<_> = self.restarts.iter().map(restrict_restart).collect();
        let restrict_edge = |(index, edge): (usize, &Edge)| {
            let to = match edge.to {
                Target::State(state) => Target::State(renumbered[state]?),
                Target::Restart(restart) => restarts[restart].as_ref().and(Some(edge.to))?,
            };
            let from = renumbered[edge.from]?;
            (edge.probability > 0.0).then_some((Edge { from, to, ..*edge }, index))
        };
        let (edges, indices) = self
            .edges
            .iter()
            .enumerate()
            .filter_map(restrict_edge)
            .unzip();
        let restarts = restarts
            .into_iter()
            .map(|restart| restart.unwrap_or_else(|| Distribution::point(0)));
        Ok((Self::new(kept.start, edges, restarts.collect())?, indices))
    }

    pub(crate) fn check_length(&self, found: usize) -> Result<(), ChainError> {
        let expected = self.states();
        (found == expected)
            .then_some(())
            .ok_or(ChainError::WrongLength { expected, found })
    }
}

impl Kernel for FiniteChain {
    type State = usize;

    #[inline]
    fn step(&self, state: &mut usize, rng: &mut Rng) {
        *state = self.follow(self.sample_edge(*state, rng), rng);
    }
}

pub(crate) fn check_states(named: &[usize], states: usize) -> Result<(), ChainError> {
    let missing = named.iter().find(|&&state| state >= states);
    missing.map_or(Ok(()), |&state| {
        Err(ChainError::StateOutOfRange { state, states })
    })
}

fn check_edge(index: usize, edge: &Edge, states: usize, restarts: usize) -> Result<(), ChainError> {
    let from = edge.from;
    let probability = edge.probability;
    match edge.to {
        Target::State(to) => check_states(&[from, to], states)?,
        Target::Restart(restart) if restart < restarts => check_states(&[from], states)?,
        Target::Restart(restart) => {
            return Err(ChainError::RestartOutOfRange { restart, restarts });
        }
    }
    if probability >= 0.0 && probability.is_finite() {
        Ok(())
    } else {
        Err(ChainError::InvalidProbability {
            edge: index,
            from,
            probability,
        })
    }
}
