//! The numerical factorisation, front by front.

use surestep_linalg::MatRef;

use super::plan::{Front, FrontTree, invert};
use super::{Arc, Failure, dense};
use crate::groups::Groups;

/// The factors of `I − P` on nodes that all reach the root.
#[derive(Clone, Debug)]
pub(crate) struct Factors {
    pub(super) plan: FrontTree,
    /// For each front, its pivots' rows and then the other rows' pivot columns, row-major.
    entries: Vec<f64>,
    starts: Vec<usize>,
}

/// One front's share of the factors.
pub(super) struct Blocks<'a> {
    /// Among the pivots: `L`, `D` and `U`, below, on and above the diagonal.
    pub inner: MatRef<'a, f64>,
    /// `U` from the pivots to the boundary.
    pub outgoing: MatRef<'a, f64>,
    /// `L` from the boundary to the pivots.
    pub incoming: MatRef<'a, f64>,
}

impl Blocks<'_> {
    /// The same front of the transposed matrix.
    pub fn transposed(self) -> Self {
        Self {
            inner: self.inner.transpose(),
            outgoing: self.incoming.transpose(),
            incoming: self.outgoing.transpose(),
        }
    }
}

impl Factors {
    pub fn new(nodes: usize, arcs: &[Arc], root: usize) -> Result<Self, Failure> {
        let plan = FrontTree::new(nodes, arcs, root)?;
        let places = invert(&plan.order);
        let grouped = (plan.fronts.len() > 1).then(|| arcs_by_front(&plan, &places, arcs));
        let stored =
            |front: &Front| front.pivots.len() * (front.pivots.len() + 2 * front.boundary.len());
        let mut entries = Vec::with_capacity(plan.fronts.iter().map(stored).sum());
        let mut starts = Vec::with_capacity(plan.fronts.len());
        // The rates among the boundaries of the fronts that wait for their parent.
        let mut waiting = Vec::<&[u32]>::new();
        let mut censored = Vec::new();
        let mut local = vec![0; nodes];
        let mut matrix = Vec::new();
        for (index, front) in plan.fronts.iter().enumerate() {
            let pivots = front.pivots.len();
            let boundary = plan.boundary(front);
            let size = pivots + boundary.len();
            let members = front
                .pivots
                .clone()
                .chain(boundary.iter().map(|&place| place as usize));
            members
                .enumerate()
                .for_each(|(index, place)| local[place] = index);
            matrix.clear();
            matrix.resize(size * size, 0.0);
            for arc in grouped.as_ref().map_or(arcs, |groups| groups.get(index)) {
                let [from, to] =
                    [arc.from, arc.to].map(|node| local[places[node as usize] as usize]);
                matrix[from * size + to] += arc.rate;
            }
            while let Some(child) =
                waiting.pop_if(|child| front.pivots.contains(&(child[0] as usize)))
            {
                let start = censored.len() - child.len() * child.len();
                for (rates, &from) in censored[start..].chunks_exact(child.len()).zip(child) {
                    let row = &mut matrix[local[from as usize] * size..][..size];
                    rates
                        .iter()
                        .zip(child)
                        .for_each(|(rate, &to)| row[local[to as usize]] += rate);
                }
                censored.truncate(start);
            }

            let has_root = boundary.is_empty();
            dense::eliminate(&mut matrix, size, pivots - usize::from(has_root)).map_err(
                |pivot| Failure::Underflow(plan.order[front.pivots.start + pivot] as usize),
            )?;
            if has_root {
                // The root's equation is redundant, and an infinite pivot sets its unknown to 0.
                matrix[size * size - 1] = f64::INFINITY;
            } else {
                waiting.push(boundary);
            }
            starts.push(entries.len());
            entries.extend_from_slice(&matrix[..pivots * size]);
            for row in matrix[pivots * size..].chunks_exact(size) {
                entries.extend_from_slice(&row[..pivots]);
                censored.extend_from_slice(&row[pivots..]);
            }
        }
        Ok(Self {
            plan,
            entries,
            starts,
        })
    }

    /// The factors for a row-major matrix of `rates`, if every node reaches the last.
    pub fn of_dense(nodes: usize, mut rates: Vec<f64>) -> Option<Self> {
        let plan = FrontTree::single_front(nodes, nodes - 1).ok()?;
        dense::eliminate(&mut rates, nodes, nodes - 1).ok()?;
        rates[nodes * nodes - 1] = f64::INFINITY;
        Some(Self {
            plan,
            entries: rates,
            starts: vec![0],
        })
    }

    /// The node at each place of the elimination order.
    pub fn order(&self) -> &[u32] {
        &self.plan.order
    }

    #[inline]
    pub(super) fn blocks(&self, index: usize) -> Blocks<'_> {
        let front = &self.plan.fronts[index];
        let pivots = front.pivots.len();
        let others = front.boundary.len();
        let (rows, rest) = self.entries[self.starts[index]..].split_at(pivots * (pivots + others));
        let (inner, outgoing) =
            MatRef::from_row_major_slice(rows, pivots, pivots + others).split_at_col(pivots);
        let incoming = MatRef::from_row_major_slice(&rest[..others * pivots], others, pivots);
        Blocks {
            inner,
            outgoing,
            incoming,
        }
    }
}

/// Hands each arc to the front of its earlier end.
fn arcs_by_front(plan: &FrontTree, places: &[u32], arcs: &[Arc]) -> Groups<Arc> {
    let fronts = plan.fronts.iter().zip(0..);
    let owners: Vec<u32> = fronts
        .flat_map(|(front, index)| front.pivots.clone().map(move |_| index))
        .collect();
    let owner = |arc: &Arc| owners[places[arc.from as usize].min(places[arc.to as usize]) as usize];
    Groups::new(plan.fronts.len(), arcs.iter().map(|arc| (owner(arc), *arc)))
}
