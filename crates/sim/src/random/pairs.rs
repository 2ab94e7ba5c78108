//! A small chain taken two steps at a time, which halves the draws.

use surestep_markov::{Edge, FiniteChain, Target};

/// The most pairs of edges. Their slots then stay in the second cache.
const MOST_PAIRS: usize = 1 << 15;

/// The most pairs from one state.
const WIDEST_ROW: usize = u8::MAX as usize;

pub(super) struct Pairs {
    /// It has the same states and restarts, and an edge for each pair.
    pub(super) chain: FiniteChain,
    /// The two edges of each pair.
    pub(super) edges: Vec<[u16; 2]>,
}

impl Pairs {
    /// `None` if there are too many.
    pub(super) fn of(chain: &FiniteChain) -> Option<Self> {
        let following = |edge: &Edge| match edge.to {
            Target::State(state) => chain.edges_from(state).len(),
            Target::Restart(_) => 1,
        };
        // Most chains that are too large show it here, before anything is built.
        if chain
            .edges()
            .iter()
            .map(following)
            .sum::<usize>()
            .max(chain.restarts().len())
            >= MOST_PAIRS
        {
            return None;
        }
        let (mut pairs, mut edges, mut widths) = (Vec::new(), Vec::new(), vec![0; chain.states()]);
        for (index, first) in chain.edges().iter().enumerate() {
            let (states, shares) = match &first.to {
                Target::State(state) => (std::slice::from_ref(state), &[1.0][..]),
                Target::Restart(restart) => {
                    let law = &chain.restarts()[*restart];
                    (law.states(), law.probabilities())
                }
            };
            for (&state, share) in states.iter().zip(shares) {
                let following = chain.edges_from(state);
                widths[first.from] += following.len();
                if widths[first.from] > WIDEST_ROW || pairs.len() + following.len() > MOST_PAIRS {
                    return None;
                }
                for &next in following {
                    let second = &chain.edges()[next as usize];
                    edges.push([index as u16, next as u16]);
                    pairs.push(Edge {
                        from: first.from,
                        to: second.to,
                        probability: first.probability * share * second.probability,
                    });
                }
            }
        }
        let chain = FiniteChain::new(chain.states(), pairs, chain.restarts().to_vec()).ok()?;
        Some(Self { chain, edges })
    }
}
