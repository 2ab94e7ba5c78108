//! Tabular TD(0), where a step changes one cell of the sparse kernel's table.

use surestep_simd::{Arithmetic, Several, unrolled};

use crate::edges::{Datum, Edges};
use surestep_draws::Walker;

/// Edges whose addresses are those of cells, counted in `f64` from the start of a table.
pub(crate) struct TabularEdges {
    /// By outcome. Each address is that of one of the `cells`.
    data: Vec<Datum>,
    /// The cells of a table. The last stays zero, for a step that ends an episode.
    cells: usize,
    /// The schedules in a cell.
    lanes: usize,
    discount: f64,
}

impl TabularEdges {
    /// `None` if a table is too large for addresses of 32 bits.
    pub(crate) fn new(edges: &Edges<'_>, lanes: usize) -> Option<Self> {
        let states = edges.chain.features().rows();
        u32::try_from(2 * lanes * states).ok()?;
        let addresses = |index: usize| {
            let edge = &edges.chain.edges()[index];
            let rows = [
                edge.row as usize,
                edge.next_row.map_or(states, |row| row as usize),
            ];
            assert!(rows[0] < states && rows[1] <= states);
            rows.map(|row| 2 * lanes * row)
        };
        Some(Self {
            data: edges.data(addresses, |_, datum| datum),
            cells: states + 1,
            lanes,
            discount: edges.chain.discount(),
        })
    }

    /// Takes the last walk of the four replicas with this index, whose four tables are given.
    /// `rates` has what each step's error is multiplied by for a coordinate and for its lag.
    #[inline(always)]
    pub(crate) fn move_four<A: Arithmetic>(
        &self,
        simd: A,
        walker: &Walker<'_>,
        four: usize,
        weights: Option<&[f64]>,
        rates: &[[A::V; 2]],
        tables: &mut [[A::V; 2]],
    ) {
        let cells = self.cells;
        assert!(self.lanes == A::WIDTH && tables.len() == 4 * cells);
        let data = walker.look_up(&self.data, 4 * four, 4);
        let weights = weights.map(|weights| walker.look_up(weights, 4 * four, 4));
        let discount = simd.splat(self.discount);
        let first = tables.as_mut_ptr();
        let tables = [0, 1, 2, 3].map(|i| first.wrapping_add(i * cells).cast::<f64>());
        for (index, &rates) in rates.iter().enumerate() {
            let pairs = [data.get_two(index, 0), data.get_two(index, 2)];
            unrolled!(i < 4 => {
                let datum = pairs[i / 2][i % 2];
                let [row, next] = datum.addresses();
                // SAFETY: `new` checked that each address is that of a cell of `lanes` schedules, and
                // the four tables hold that many such cells. The next cell is copied before this one
                // is borrowed, so they may be the same.
                let (next, cell) = unsafe {
                    let next = *tables[i].add(next).cast::<A::V>();
                    (next, &mut *tables[i].add(row).cast::<[A::V; 2]>())
                };
                let target = simd.add_product(discount, next, simd.splat(datum.residual));
                let mut error = simd.sub(target, cell[0]);
                if let Some(weights) = &weights {
                    error = simd.mul(error, simd.splat(*weights.get(index, i)));
                }
                *cell = Several::<_, 2>(simd).add_product([error; 2], rates, *cell);
            });
        }
    }
}
