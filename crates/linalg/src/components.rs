//! The irreducible blocks of a matrix.

use crate::MatRef;

/// The strongly connected components of the graph of non-zero entries, by Kosaraju's algorithm.
/// Ordered by them the matrix is block triangular, so its eigenvalues are those of the blocks.
pub(crate) fn components(a: MatRef<'_, f64>) -> Vec<Vec<usize>> {
    let size = a.nrows();
    let mut seen = vec![false; size];
    let finished: Vec<usize> = (0..size)
        .flat_map(|root| visit(a, root, &mut seen))
        .collect();
    seen.fill(false);
    let mut components = Vec::new();
    for &root in finished.iter().rev() {
        let mut members = visit(a.transpose(), root, &mut seen);
        if !members.is_empty() {
            members.sort_unstable();
            components.push(members);
        }
    }
    components
}

/// The unseen indices within reach of `root`, in the order in which a depth-first search leaves them.
fn visit(a: MatRef<'_, f64>, root: usize, seen: &mut [bool]) -> Vec<usize> {
    let mut finished = Vec::new();
    let mut path = Vec::new();
    if !std::mem::replace(&mut seen[root], true) {
        path.push((root, 0..seen.len()));
    }
    while let Some((column, rows)) = path.last_mut() {
        if let Some(next) = rows.find(|&row| !seen[row] && a[(row, *column)] != 0.0) {
            seen[next] = true;
            path.push((next, 0..seen.len()));
        } else {
            finished.push(*column);
            path.pop();
        }
    }
    finished
}
