//! The edges, arranged so that each node gathers its new block from those of others.
//!
//! The forward map is the adjoint one of the reversed edges with transposed coefficients, so one
//! arrangement serves both. After the states come *junctions*, which take no time step: they hold
//! what several states share, and read only states.

use std::collections::HashMap;

use surestep_linalg::Matrix;
use surestep_markov::Target;
use surestep_sa::model::Coefficients;
use surestep_sa::{EdgeModel, FeatureTable};

use super::Direction;

/// One summand of a node. Every way from a state to a state has exactly one link with a term.
#[derive(Clone, Copy, Debug)]
pub(super) struct Link {
    pub source: usize,
    pub probability: f64,
    pub term: Option<usize>,
}

/// `N = weight·probe·spreadᵀ`, by the rows of two tables.
#[derive(Clone, Copy, Debug)]
pub(super) struct Outer {
    pub probe: usize,
    pub spread: usize,
    pub weight: f64,
}

/// The matrices `N`: `A_e` for the adjoint map, and `A_eᵀ` for the forward one. A link substitutes
/// `(I − α·N)·y` for `y` in the linear, quadratic or quartic form that its source holds.
#[derive(Clone, Debug)]
pub(super) enum Terms {
    Dense(Vec<Matrix>),
    RankOne {
        probes: FeatureTable,
        spreads: FeatureTable,
        outers: Vec<Outer>,
    },
}

#[derive(Clone, Debug)]
pub(super) struct Network {
    states: usize,
    starts: Vec<usize>,
    links: Vec<Link>,
    exits: Vec<f64>,
    pub terms: Terms,
}

impl Network {
    pub fn new(model: &EdgeModel, direction: Direction) -> Self {
        let (chain, forward) = (model.chain().kernel(), direction == Direction::Forward);
        let states = chain.states();
        let mut nodes = states + chain.restarts().len();
        let (mut links, mut exits) = (Vec::new(), vec![0.0; states]);
        let mut connect = |from: usize, to: usize, probability: f64, term: Option<usize>| {
            let (node, source) = if forward { (to, from) } else { (from, to) };
            links.push((
                node,
                Link {
                    source,
                    probability,
                    term,
                },
            ));
        };
        let mut shared = HashMap::new();
        for (index, edge) in chain.edges().iter().enumerate() {
            let to = match edge.to {
                Target::State(state) => state,
                Target::Restart(restart) => states + restart,
            };
            let stay = match edge.to {
                Target::State(state) => f64::from(state == edge.from),
                Target::Restart(restart) => chain.restarts()[restart].probability(edge.from),
            };
            exits[edge.from] += edge.probability * (1.0 - stay);
            match model.coefficients() {
                Coefficients::Dense { of_edge, .. } if !forward && to < states => {
                    let junction = *shared.entry((of_edge[index], to)).or_insert(nodes);
                    if junction == nodes {
                        nodes += 1;
                        connect(junction, to, 1.0, Some(of_edge[index]));
                    }
                    connect(edge.from, junction, edge.probability, None);
                }
                Coefficients::Dense { of_edge, .. } => {
                    connect(edge.from, to, edge.probability, Some(of_edge[index]));
                }
                Coefficients::RankOne { .. } => {
                    connect(edge.from, to, edge.probability, Some(index))
                }
            }
        }
        for (restart, law) in chain.restarts().iter().enumerate() {
            law.iter()
                .for_each(|(to, share)| connect(states + restart, to, share, None));
        }
        let terms = Terms::new(model.coefficients(), forward);
        // Neighbours share work: a product with one dense matrix, or a pass over one source.
        match terms {
            Terms::Dense(_) => links.sort_by_key(|&(node, link)| (node, link.term)),
            Terms::RankOne { .. } => links.sort_by_key(|&(node, link)| (node, link.source)),
        }
        let starts = (0..=nodes)
            .map(|node| links.partition_point(|link| link.0 < node))
            .collect();
        let links = links.into_iter().map(|(_, link)| link).collect();
        Self {
            states,
            starts,
            links,
            exits,
            terms,
        }
    }

    pub fn states(&self) -> usize {
        self.states
    }

    pub fn nodes(&self) -> usize {
        self.starts.len() - 1
    }

    #[inline]
    pub fn links(&self, node: usize) -> &[Link] {
        &self.links[self.starts[node]..self.starts[node + 1]]
    }

    /// The probability of leaving each state.
    pub fn exits(&self) -> &[f64] {
        &self.exits
    }
}

impl Terms {
    fn new(coefficients: &Coefficients, forward: bool) -> Self {
        fn ordered<T>(swap: bool, first: T, second: T) -> (T, T) {
            if swap {
                (second, first)
            } else {
                (first, second)
            }
        }
        match coefficients {
            Coefficients::Dense { matrices, .. } if forward => Terms::Dense(
                matrices
                    .iter()
                    .map(|matrix| matrix.transpose().to_owned())
                    .collect(),
            ),
            Coefficients::Dense { matrices, .. } => Terms::Dense(matrices.clone()),
            Coefficients::RankOne {
                directions,
                regressors,
                terms,
            } => {
                let outers = terms.iter().map(|term| {
                    let (probe, spread) = ordered(forward, term.direction, term.regressor);
                    Outer {
                        probe,
                        spread,
                        weight: term.weight,
                    }
                });
                let (probes, spreads) = ordered(forward, directions.clone(), regressors.clone());
                Terms::RankOne {
                    probes,
                    spreads,
                    outers: outers.collect(),
                }
            }
        }
    }
}
