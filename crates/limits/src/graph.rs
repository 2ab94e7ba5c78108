//! Cycles and components of a weighted graph.

use std::ops::Range;

use surestep_linalg::strong_components;

/// A share of a weight that rounding could account for.
pub(crate) const NEGLIGIBLE: f64 = 1e-9;

#[derive(Clone, Copy)]
pub(crate) struct Arc {
    pub from: usize,
    pub to: usize,
    pub weight: f64,
}

/// Bellman and Ford's heaviest path from each node, in at most this many `passes`.
///
/// A cycle among the best arcs has a positive weight. `found` gets each as indices of arcs, and
/// ends the search by returning `true`.
pub(crate) fn heaviest_paths(
    nodes: usize,
    arcs: &[Arc],
    passes: usize,
    mut found: impl FnMut(Vec<usize>) -> bool,
) -> Vec<f64> {
    let mut totals = vec![0.0; nodes];
    let mut best = vec![None; nodes];
    for _ in 0..passes {
        let mut settled = true;
        for (index, arc) in arcs.iter().enumerate().rev() {
            if arc.weight + totals[arc.to] > totals[arc.from] + NEGLIGIBLE {
                totals[arc.from] = arc.weight + totals[arc.to];
                best[arc.from] = Some((index, arc.to));
                settled = false;
            }
        }
        if settled || cycles(&best).any(&mut found) {
            break;
        }
    }
    totals
}

/// The arcs of each cycle, where a node has at most one `(arc, next node)`.
fn cycles(next: &[Option<(usize, usize)>]) -> impl Iterator<Item = Vec<usize>> {
    let mut reached_from = vec![None; next.len()];
    (0..next.len()).filter_map(move |start| {
        let mut node = start;
        while reached_from[node].is_none() {
            reached_from[node] = Some(start);
            node = next[node]?.1;
        }
        let onward = |&(_, to): &(usize, usize)| next[to].filter(|_| to != node);
        let lap = std::iter::successors(next[node], onward).map(|(arc, _)| arc);
        (reached_from[node] == Some(start)).then(|| lap.collect())
    })
}

/// The nodes that each node leads to.
pub(crate) fn successors(
    nodes: usize,
    pairs: impl Iterator<Item = (usize, usize)>,
) -> Vec<Vec<usize>> {
    let mut lists = vec![Vec::new(); nodes];
    pairs.for_each(|(from, to)| lists[from].push(to));
    lists
}

/// The component of each node within reach of the `roots`.
pub(crate) fn components(successors: &[Vec<usize>], roots: Range<usize>) -> Vec<Option<u32>> {
    strong_components(successors.len(), roots, |node| {
        successors[node].iter().copied()
    })
}

/// Those of the `chosen` arcs that lie on a cycle of them.
pub(crate) fn on_cycles(nodes: usize, arcs: &[Arc], mut chosen: Vec<usize>) -> Vec<usize> {
    let pairs = chosen.iter().map(|&arc| (arcs[arc].from, arcs[arc].to));
    let labels = components(&successors(nodes, pairs), 0..nodes);
    chosen.retain(|&arc| labels[arcs[arc].from] == labels[arcs[arc].to]);
    chosen
}
