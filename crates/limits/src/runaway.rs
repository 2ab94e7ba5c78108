//! What a simulation cannot see, read off the data instead: rare features, and rare long traces.

use surestep_linalg::norm;
use surestep_markov::Target;
use surestep_sa::source::RankOneChain;

/// The most passes over the edges, which is the longest trace that is followed.
const PASSES: usize = 1000;
/// A share that rounding could account for.
const NEGLIGIBLE: f64 = 1e-9;

/// The edges of the closed class that make an update.
fn updates(source: &RankOneChain) -> impl DoubleEndedIterator<Item = usize> {
    (0..source.edges().len())
        .filter(|&edge| source.edges()[edge].weight > 0.0 && source.chain().edge_share(edge) > 0.0)
}

/// Where an edge starts, and where it takes the trace unless it clears it.
fn ends(source: &RankOneChain, edge: usize) -> (usize, Option<usize>) {
    let edge = source.chain().kernel().edges()[edge];
    match edge.to {
        Target::State(to) => (edge.from, Some(to)),
        Target::Restart(_) => (edge.from, None),
    }
}

/// The factor above 1 by which the full trace grows in a step around some cycle, if there is one.
///
/// `n` steps around it have a probability of `exp(−O(n))`, and multiply the error by the product of
/// `n` growing traces, which is `exp(Ω(n²))` at any step.
pub(super) fn growth(source: &RankOneChain) -> Option<f64> {
    if source.trace().length().is_some() {
        return None;
    }
    let gain = |edge: usize| (source.trace().decay() * source.edges()[edge].weight).ln();
    // Bellman and Ford's longest paths: a cycle among the best edges has a positive gain.
    let states = source.chain().kernel().states();
    let (mut gains, mut best) = (vec![0.0; states], vec![None; states]);
    for _ in 0..PASSES {
        let mut settled = true;
        for edge in updates(source).rev() {
            if let (from, Some(to)) = ends(source, edge)
                && gain(edge) + gains[to] > gains[from] + NEGLIGIBLE
            {
                (gains[from], best[from]) = (gain(edge) + gains[to], Some((edge, to)));
                settled = false;
            }
        }
        if settled {
            break;
        }
        if let Some(cycle) = cycles(&best).find(|cycle| feeds_back(source, cycle)) {
            let total: f64 = cycle.iter().map(|&edge| gain(edge)).sum();
            return Some((total / cycle.len() as f64).exp());
        }
    }
    None
}

/// The edges of each cycle, where a state has at most one `(edge, next state)`.
fn cycles(next: &[Option<(usize, usize)>]) -> impl Iterator<Item = Vec<usize>> {
    let mut reached_from = vec![None; next.len()];
    (0..next.len()).filter_map(move |start| {
        let mut state = start;
        while reached_from[state].is_none() {
            reached_from[state] = Some(start);
            state = next[state]?.1;
        }
        let onward = |&(_, to): &(usize, usize)| next[to].filter(|_| to != state);
        let lap = std::iter::successors(next[state], onward).map(|(edge, _)| edge);
        (reached_from[state] == Some(start)).then(|| lap.collect())
    })
}

/// Whether an update on the cycle reads the direction in which the trace grows there.
fn feeds_back(source: &RankOneChain, cycle: &[usize]) -> bool {
    let (mut trace, mut scale) = (vec![0.0; source.features().dimension()], 1.0);
    for &edge in cycle {
        let seen = source.observation(edge);
        seen.features.add_to(scale, &mut trace);
        scale /= source.trace().decay() * seen.weight;
    }
    let length = norm(&trace);
    cycle.iter().any(|&edge| {
        let seen = source.observation(edge);
        seen.regressor_dot(&trace).abs() > NEGLIGIBLE * length * seen.features.squared_norm().sqrt()
    })
}
