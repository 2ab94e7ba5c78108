//! The strongly connected components of a graph, and the irreducible blocks of a matrix.

use crate::MatRef;

/// The component of each node within reach of the `roots`, numbered from 0 without gaps.
///
/// This is Tarjan's algorithm, without recursion: a path may be millions of nodes long.
///
/// # Panics
/// If a root or a successor is not below `nodes`.
pub fn strong_components<I: Iterator<Item = usize>>(
    nodes: usize,
    roots: impl IntoIterator<Item = usize>,
    successors: impl Fn(usize) -> I,
) -> Vec<Option<u32>> {
    const UNSEEN: u32 = 0;
    const FINISHED: u32 = u32::MAX;
    // For an open node, the least place in `open` (from 1) that it is known to reach.
    let mut lowest = vec![UNSEEN; nodes];
    let mut labels = vec![None; nodes];
    let mut count = 0;
    let mut open = Vec::new();
    let mut path = Vec::new();
    for root in roots {
        let mut entering = (lowest[root] == UNSEEN).then_some(root);
        loop {
            if let Some(node) = entering {
                open.push(node);
                lowest[node] = open.len() as u32;
                path.push((node, lowest[node], successors(node).peekable()));
            }
            let Some((node, place, rest)) = path.last_mut() else {
                break;
            };
            // A successor is consumed only once seen, so its result is read on return.
            while let Some(next) = rest.next_if(|&next| lowest[next] != UNSEEN) {
                lowest[*node] = lowest[*node].min(lowest[next]);
            }
            entering = rest.peek().copied();
            if entering.is_some() {
                continue;
            }
            if lowest[*node] == *place {
                for member in open.drain(*place as usize - 1..) {
                    lowest[member] = FINISHED;
                    labels[member] = Some(count);
                }
                count += 1;
            }
            path.pop();
        }
    }
    labels
}

/// The strongly connected components of the graph of non-zero entries, each in ascending order.
/// Ordered by them the matrix is block triangular, so its eigenvalues are those of the blocks.
pub fn components(a: MatRef<'_, f64>) -> Vec<Vec<usize>> {
    let size = a.nrows();
    let successors = |column: usize| (0..size).filter(move |&row| a[(row, column)] != 0.0);
    let mut components = vec![Vec::new(); size];
    for (index, label) in strong_components(size, 0..size, successors)
        .into_iter()
        .flatten()
        .enumerate()
    {
        components[label as usize].push(index);
    }
    components.retain(|members| !members.is_empty());
    components.reverse();
    components
}
