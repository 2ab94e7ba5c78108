//! The edges, arranged so that each node gathers its new block from those of others.
//!
//! The forward map is the adjoint one of the reversed edges with transposed coefficients, so one
//! arrangement serves both. With `M_e = I − α·A_e`, let `N` be `A_e` for the adjoint map and `A_eᵀ`
//! for the forward one. A link substitutes `(I − α·N)·y` for `y` in the linear, quadratic or quartic
//! form that its source holds. Where an update is not proportional to the step, `N` depends on `α`.
//!
//! After the states come *junctions*, which take no time step: they hold what several states share,
//! and read only states.

use std::collections::HashMap;
use std::sync::Arc;

use surestep_linalg::MatRef;
use surestep_markov::{FiniteChain, Target};
use surestep_sa::FeatureTable;
use surestep_sa::model::{Coefficients, EdgeTerms, RankOneTerm};

use super::moment::Direction;

/// A matrix is applied entry by entry if at most one entry in this many is not zero.
const SPARSE_SHARE: usize = 5;

/// One summand of a node. Every way from a state to a state has exactly one link with an update.
#[derive(Clone, Debug)]
pub(super) struct Link {
    pub source: usize,
    pub probability: f64,
    pub has_update: bool,
    /// Empty without an update.
    pub update: EdgeTerms,
}

/// The row, column and value of each entry that is not zero, if they are few.
pub(super) fn sparse_entries(matrix: MatRef<'_, f64>) -> Option<Vec<(usize, usize, f64)>> {
    let size = matrix.nrows();
    let most = size * size / SPARSE_SHARE;
    let entries = (0..size).flat_map(|j| (0..size).map(move |i| (i, j, matrix[(i, j)])));
    let entries: Vec<_> = entries
        .filter(|entry| entry.2 != 0.0)
        .take(most + 1)
        .collect();
    (entries.len() <= most).then_some(entries)
}

/// The edges of a chain with their updates, arranged for one direction.
#[derive(Clone, Debug)]
pub struct Network {
    pub(super) states: usize,
    starts: Vec<usize>,
    links: Vec<Link>,
    /// The probability of leaving each state.
    pub(super) exits: Vec<f64>,
    pub(super) coefficients: Arc<Coefficients>,
    pub(super) forward: bool,
    /// The most rank-one terms of an update, unless some update has a matrix.
    pub(super) rank: Option<usize>,
    /// The [`sparse_entries`] of each matrix term's share of `N`.
    pub(super) sparse: Vec<Option<Vec<(usize, usize, f64)>>>,
}

impl Network {
    /// Takes time and memory proportional to the number of edges.
    pub fn new(chain: &FiniteChain, coefficients: Arc<Coefficients>, direction: Direction) -> Self {
        let forward = direction == Direction::Forward;
        let states = chain.states();
        let mut nodes = states + chain.restarts().len();
        let mut links = Vec::new();
        let mut exits = vec![0.0; states];
        let mut connect = |from: usize, to: usize, probability: f64, update: Option<&EdgeTerms>| {
            let (node, source) = if forward { (to, from) } else { (from, to) };
            let link = Link {
                source,
                probability,
                has_update: update.is_some(),
                update: update.cloned().unwrap_or_default(),
            };
            links.push((node, link));
        };
        let mut shared = HashMap::new();
        for (edge, update) in chain.edges().iter().zip(coefficients.edges()) {
            let (to, stay) = match edge.to {
                Target::State(state) => (state, f64::from(state == edge.from)),
                Target::Restart(restart) => (
                    states + restart,
                    chain.restarts()[restart].probability(edge.from),
                ),
            };
            exits[edge.from] += edge.probability * (1.0 - stay);
            if !forward && to < states && update.terms.is_empty() {
                // All edges into a state may have one matrix, which a junction then applies once.
                let junction = *shared.entry((update, to)).or_insert(nodes);
                if junction == nodes {
                    nodes += 1;
                    connect(junction, to, 1.0, Some(update));
                }
                connect(edge.from, junction, edge.probability, None);
            } else {
                connect(edge.from, to, edge.probability, Some(update));
            }
        }
        for (restart, law) in chain.restarts().iter().enumerate() {
            law.iter()
                .for_each(|(to, share)| connect(states + restart, to, share, None));
        }
        // Neighbours share work: a product with the same matrices, or a pass over one source.
        links.sort_by_key(|(node, link)| (*node, link.update.matrices.start, link.source));
        let starts = (0..=nodes)
            .map(|node| links.partition_point(|link| link.0 < node))
            .collect();
        let links = links.into_iter().map(|(_, link)| link).collect();
        let terms = coefficients.edges().iter().map(|edge| edge.terms.len());
        let rank = terms
            .max()
            .filter(|_| coefficients.all_matrices().is_empty());
        let mut network = Self {
            rank,
            states,
            starts,
            links,
            exits,
            coefficients,
            forward,
            sparse: Vec::new(),
        };
        let matrices = network.coefficients.all_matrices().iter();
        network.sparse = matrices
            .map(|term| sparse_entries(network.oriented(term.matrix.as_ref())))
            .collect();
        network
    }

    pub(super) fn nodes(&self) -> usize {
        self.starts.len() - 1
    }

    #[inline]
    pub(super) fn links(&self, node: usize) -> &[Link] {
        &self.links[self.starts[node]..self.starts[node + 1]]
    }

    /// The share of `N` that a share of `A_e` gives.
    pub(super) fn oriented<'m>(&self, matrix: MatRef<'m, f64>) -> MatRef<'m, f64> {
        match self.forward {
            true => matrix.transpose(),
            false => matrix,
        }
    }

    /// The tables of the rows `l` and `r`, where a rank-one term's share of `N` is `weight·l·rᵀ`.
    #[inline(always)]
    pub(super) fn tables(&self) -> [&FeatureTable; 2] {
        let tables = [
            self.coefficients.directions(),
            self.coefficients.regressors(),
        ];
        self.ordered(tables)
    }

    /// The term's row in each of the [`tables`](Self::tables).
    #[inline(always)]
    pub(super) fn rows(&self, term: &RankOneTerm) -> [usize; 2] {
        self.ordered([term.direction, term.regressor])
    }

    #[inline(always)]
    fn ordered<T>(&self, [direction, regressor]: [T; 2]) -> [T; 2] {
        match self.forward {
            true => [regressor, direction],
            false => [direction, regressor],
        }
    }
}
