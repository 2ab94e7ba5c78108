//! Tabular TD(0), where a step changes one cell. Four replicas move at a time, so that their cells
//! stay in the first cache.

use surestep_markov::Target;
use surestep_simd::{Arithmetic, Several, unrolled};

use super::edges::{Edges, Scales, weigh};
use crate::memory::{load_unchecked, store_unchecked};
use crate::random::{LANES, Outcome, Walker};
use surestep_sa::source::RankOneChain;

/// Marks an edge after which the cell that it looked ahead to is stale, or not the next to change.
/// Addresses of cells are even.
pub(super) const BREAK: u32 = 1;

/// The share of steps with a [`BREAK`] at which their mispredicted branches cost what is saved.
const MOST_BREAKS: f64 = 0.03;

/// For each edge, whether it has a [`BREAK`]. `None` if too many steps would.
pub(super) fn breaks(chain: &RankOneChain) -> Option<Vec<bool>> {
    let (kernel, data) = (chain.chain().kernel(), chain.edges());
    let common_row = |state: usize| {
        let mut rows = kernel
            .edges_from(state)
            .iter()
            .map(|&edge| data[edge as usize].row);
        rows.next().filter(|&first| rows.all(|row| row == first))
    };
    let rows: Vec<_> = (0..kernel.states()).map(common_row).collect();
    let breaks =
        kernel
            .edges()
            .iter()
            .zip(data)
            .map(|(edge, datum)| match (edge.to, datum.next_row) {
                (Target::State(to), Some(next)) => rows[to] != Some(next) || next == datum.row,
                _ => true,
            });
    let breaks: Vec<bool> = breaks.collect();
    let shares = (0..data.len())
        .filter(|&edge| breaks[edge])
        .map(|edge| chain.chain().edge_share(edge));
    (shares.sum::<f64>() <= MOST_BREAKS).then_some(breaks)
}

/// A stretch under one block of schedules. Both ways to take it give the same numbers.
pub(super) struct Quad<'a, A: Arithmetic> {
    pub(super) simd: A,
    pub(super) edges: &'a Edges<'a>,
    /// By step, what its error is multiplied by for a coordinate and for its lag.
    pub(super) sizes: &'a [[A::V; 2]],
    pub(super) scales: &'a [Scales],
}

impl<A: Arithmetic> Quad<'_, A> {
    /// The new contents of a cell.
    #[inline(always)]
    fn learn(
        &self,
        outcome: Outcome,
        [target, discount]: [f64; 2],
        cell: [A::V; 2],
        next: A::V,
        sizes: [A::V; 2],
    ) -> [A::V; 2] {
        let simd = self.simd;
        let target = simd.add_product(simd.splat(discount), next, simd.splat(target));
        let gain = weigh(simd, self.scales, outcome, simd.sub(target, cell[0]));
        Several::<_, 2>(simd).add_product([gain; 2], sizes, cell)
    }

    /// Moves the quad with this index, whose four tables are given.
    ///
    /// # Safety
    /// The walker runs on these edges, and their addresses are those of cells in a table.
    #[inline(always)]
    pub(super) unsafe fn load_cells(&self, walker: &Walker<'_>, quad: usize, tables: &mut [f64]) {
        assert!(quad < LANES / 4);
        let (table, discount, size) = (self.edges.table(), self.edges.discount, tables.len() / 4);
        for (step, &sizes) in walker.path().iter().zip(self.sizes) {
            // SAFETY: as the caller vouches, and a quad starts at an even lane.
            unsafe {
                let outcomes = Outcome::four(step.get_unchecked(4 * quad..4 * quad + 4));
                unrolled!(i < 4 => {
                    let (datum, cells) = (table.datum(outcomes[i]), tables.get_unchecked_mut(i * size..));
                    let (cell, next) = (load_unchecked(cells, datum.row as usize), load_unchecked(cells, datum.next as usize));
                    let cell = self.learn(outcomes[i], [datum.residual, discount], cell, next, sizes);
                    store_unchecked(cells, datum.row as usize, cell);
                });
            }
        }
    }

    /// The same, but each step hands the cell that it looked ahead to on to the next.
    ///
    /// # Safety
    /// Likewise, but for a [`BREAK`] in the next address.
    #[inline(always)]
    pub(super) unsafe fn carry_cells(&self, walker: &Walker<'_>, quad: usize, tables: &mut [f64]) {
        assert!(quad < LANES / 4);
        let (table, discount, size) = (self.edges.table(), self.edges.discount, tables.len() / 4);
        let path = walker.path_and_beyond();
        // SAFETY: as the caller vouches, and a quad starts at an even lane.
        unsafe {
            let (mut addresses, mut held) = ([0; 4], [[self.simd.splat(0.0); 2]; 4]);
            unrolled!(i < 4 => {
                addresses[i] = table.entry(path[0][4 * quad + i]).row as usize;
                held[i] = load_unchecked(tables, i * size + addresses[i]);
            });
            for (steps, &sizes) in path.windows(2).zip(self.sizes) {
                let outcomes = Outcome::four(steps[0].get_unchecked(4 * quad..4 * quad + 4));
                unrolled!(i < 4 => {
                    let (outcome, cells) = (outcomes[i], tables.get_unchecked_mut(i * size..));
                    let datum = table.entry(outcome);
                    let (terms, marked) = ([datum.residual, discount], datum.next);
                    if marked & BREAK == 0 {
                        let next: [A::V; 2] = load_unchecked(cells, marked as usize);
                        store_unchecked(cells, addresses[i], self.learn(outcome, terms, held[i], next[0], sizes));
                        (addresses[i], held[i]) = (marked as usize, next);
                    } else {
                        cold();
                        let next = load_unchecked(cells, (marked - BREAK) as usize);
                        store_unchecked(cells, addresses[i], self.learn(outcome, terms, held[i], next, sizes));
                        addresses[i] = table.entry(*steps[1].get_unchecked(4 * quad + i)).row as usize;
                        held[i] = load_unchecked(cells, addresses[i]);
                    }
                });
            }
        }
    }
}

/// Tells the compiler that a branch is rare.
#[cold]
fn cold() {}
