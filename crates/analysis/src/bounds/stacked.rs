//! A rule whose update is `I − αA`, as the recursion (1) that the paper is about.

use surestep_markov::{Distribution, Edge, FiniteChain, Target};
use surestep_sa::source::{DenseChain, StartedChain};
use surestep_sa::{EdgeModel, Error, Lsa};

pub const NOTE: &str = "Here θ is all that the rule learns, less its rest point, and a state of the chain \
                        is a transition together with the rule's memory.";

/// The most numbers in all the matrices.
const MAX_ENTRIES: usize = 10_000_000;

/// The LSA whose states are the model's edges, if the model has that form and is small enough.
pub fn as_lsa(model: &EdgeModel) -> Option<Result<Lsa, Error>> {
    let entries = model.chain().kernel().edges().len() * model.dimension().pow(2);
    (model.is_proportional() && entries <= MAX_ENTRIES).then(|| build(model))
}

fn build(model: &EdgeModel) -> Result<Lsa, Error> {
    let kernel = model.chain().kernel();
    let first_edge = |law: &Distribution| {
        Distribution::new(law.iter().flat_map(|(state, share)| {
            let edges = kernel.edges_from(state).iter().map(|&edge| edge as usize);
            edges.map(move |edge| (edge, share * kernel.edges()[edge].probability))
        }))
    };
    // The law of the next edge after each state, and then after each restart.
    let places = (0..kernel.states())
        .map(Distribution::point)
        .chain(kernel.restarts().iter().cloned());
    let laws = places
        .map(|law| first_edge(&law))
        .collect::<Result<Vec<_>, _>>()?;
    let follow = |(from, edge): (usize, &Edge)| Edge {
        from,
        to: Target::Restart(match edge.to {
            Target::State(state) => state,
            Target::Restart(restart) => kernel.states() + restart,
        }),
        probability: 1.0,
    };
    let count = kernel.edges().len();
    let edges = kernel.edges().iter().enumerate().map(follow).collect();
    let chain = StartedChain::with_stationary(
        FiniteChain::new(count, edges, laws)?,
        first_edge(model.chain().start())?,
        (0..count)
            .map(|edge| model.chain().edge_share(edge))
            .collect(),
    );
    let (matrices, vectors) = (0..count).map(|edge| model.dense_edge(edge)).unzip();
    Lsa::finite(
        DenseChain::new(chain, matrices, vectors)?,
        Some(model.initial_error().to_vec()),
    )
}
