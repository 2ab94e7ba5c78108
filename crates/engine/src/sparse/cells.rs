//! The cells of a team's runs.

use bytemuck::{Pod, cast_slice, cast_slice_mut};
use surestep_simd::{Aligned, Arithmetic, vectors};

use super::plan::{CELL, SparseRule};
use crate::table::{NO_ROW, Table};

/// Added to an epoch, it leaves that in the low bits.
const STAMP: f64 = (1u64 << 52) as f64;

/// A cell has `N` entries, each of which is a number or has a schedule in each lane. The last is its
/// epoch plus [`STAMP`]. A matrix is `N` columns, of which the last is not used, and its last row is zero.
#[derive(Clone, Debug)]
pub(super) struct Cells {
    /// By path and by coordinate.
    cells: Aligned,
    /// By path and by epoch, the matrix that carries a cell to the start of the present one.
    carries: Aligned,
    /// By path.
    presents: Vec<Present>,
    /// After this many epochs every cell is brought up to date. The root of the dimension makes
    /// that cost as much as keeping the matrices.
    most_epochs: usize,
    pub(super) dimension: usize,
    pub(super) cell_len: usize,
    /// The numbers of an entry.
    pub(super) lanes: usize,
}

#[derive(Clone, Copy, Debug)]
struct Present {
    epoch: usize,
    /// The last two rows that were visited in it.
    rows: [u32; 2],
}

impl Present {
    fn new(epoch: usize) -> Self {
        let rows = [NO_ROW; 2];
        Self { epoch, rows }
    }
}

impl SparseRule {
    /// The entries of a cell. Single numbers together fill a vector.
    pub(super) fn cell_len(&self) -> usize {
        match self.vectors + 1 {
            len @ ..=6 if self.is_across => len,
            ..=4 => 4,
            _ => CELL,
        }
    }
}

impl Cells {
    pub(super) fn new(rule: &SparseRule, start: &[f64], paths: usize, lanes: usize) -> Self {
        let cell_len = rule.cell_len();
        let most_epochs = start.len().isqrt().max(2);
        let mut cells = Aligned::zeros(paths * start.len() * cell_len * lanes);
        for (cell, &weight) in cells.chunks_mut(cell_len * lanes).zip(start.iter().cycle()) {
            cell[rule.theta * lanes..][..lanes].fill(weight);
            cell[(cell_len - 1) * lanes..].fill(STAMP);
        }
        let mut carries = Aligned::zeros(paths * most_epochs * cell_len * cell_len * lanes);
        for matrix in carries.chunks_mut(cell_len * cell_len * lanes) {
            matrix
                .chunks_mut(lanes)
                .step_by(cell_len + 1)
                .for_each(|entry| entry.fill(1.0));
        }
        Self {
            cells,
            carries,
            presents: vec![Present::new(0); paths],
            most_epochs,
            dimension: start.len(),
            cell_len,
            lanes,
        }
    }

    /// Writes the product of one row of `C` with every cell of a run, once that is up to date.
    pub(super) fn read_through(&self, row: &[f64; CELL], run: [usize; 2], out: &mut [f64]) {
        match self.cell_len {
            3 => self.read_cells::<3>(row, run, out),
            4 => self.read_cells::<4>(row, run, out),
            5 => self.read_cells::<5>(row, run, out),
            6 => self.read_cells::<6>(row, run, out),
            _ => self.read_cells::<CELL>(row, run, out),
        }
    }

    fn read_cells<const N: usize>(
        &self,
        row: &[f64; CELL],
        [path, lane]: [usize; 2],
        out: &mut [f64],
    ) {
        let lanes = self.lanes;
        let dot = |u: &[f64; CELL], cell: &[f64]| {
            (0..N - 1)
                .map(|k| u[k] * cell[k * lanes + lane])
                .sum::<f64>()
        };
        let of_carry = |carry: &[f64]| {
            let mut product = [0.0; CELL];
            (product.iter_mut().zip(carry.chunks(N * lanes)))
                .for_each(|(out, column)| *out = dot(row, column));
            product
        };
        let carries = self.carries[path * self.most_epochs * N * N * lanes..].chunks(N * N * lanes);
        let epochs = self.presents[path].epoch + 1;
        let by_epoch: Vec<_> = carries.take(epochs).map(of_carry).collect();
        let cells = self.cells[path * self.dimension * N * lanes..].chunks_exact(N * lanes);
        for (out, cell) in out.iter_mut().zip(cells.take(self.dimension)) {
            let epoch = epoch_of(&cell[cell.len() - 1], by_epoch.len());
            *out = dot(&by_epoch[epoch], cell);
        }
    }

    /// `V` has the lanes of an entry.
    #[inline(always)]
    pub(super) fn paths<V: Pod, const N: usize>(
        &mut self,
    ) -> impl Iterator<Item = PathCells<'_, V, N>> {
        let mut cells = vectors(&mut self.cells).as_chunks_mut().0;
        let columns = vectors(&mut self.carries).as_chunks_mut().0;
        let mut carries = columns.as_chunks_mut().0;
        let sizes = [self.dimension, self.most_epochs];
        self.presents.iter_mut().map_while(move |present| {
            Some(PathCells {
                cells: cells.split_off_mut(..sizes[0])?,
                carries: carries.split_off_mut(..sizes[1])?,
                present,
            })
        })
    }
}

/// The epoch in a cell's last entry. It is below `count`, even in a cell that has overflowed.
#[inline(always)]
fn epoch_of<V: Pod>(stamp: &V, count: usize) -> usize {
    (cast_slice::<V, u64>(std::slice::from_ref(stamp))[0] as u32 as usize).min(count - 1)
}

#[inline(always)]
pub(super) fn identity<A: Arithmetic, const N: usize>(simd: A) -> [[A::V; N]; N] {
    let mut matrix = [[simd.splat(0.0); N]; N];
    for (index, column) in matrix.iter_mut().enumerate() {
        column[index] = simd.splat(1.0);
    }
    matrix
}

/// `sum + factor·cell`, where the cell's entries before the `first` are zeros. Single numbers are
/// quickest all at once.
#[inline(always)]
pub(super) fn add_multiple<A: Arithmetic, const N: usize>(
    simd: A,
    mut sum: [A::V; N],
    factor: A::V,
    (cell, first): (&[A::V; N], usize),
) -> [A::V; N] {
    for k in 0..N {
        if A::WIDTH == 1 || (first..N - 1).contains(&k) {
            sum[k] = simd.add_product(factor, cell[k], sum[k]);
        }
    }
    sum
}

/// `sum + matrix·cell`, for a lower triangular matrix.
#[inline(always)]
fn add_image<A: Arithmetic, const N: usize>(
    simd: A,
    mut sum: [A::V; N],
    matrix: &[[A::V; N]; N],
    cell: &[A::V; N],
) -> [A::V; N] {
    for k in 0..N - 1 {
        sum = add_multiple(simd, sum, cell[k], (&matrix[k], k));
    }
    sum
}

/// What a cell of zeros holds in this epoch.
#[inline(always)]
fn blank<A: Arithmetic, const N: usize>(simd: A, epoch: usize) -> [A::V; N] {
    let mut cell = [simd.splat(0.0); N];
    cell[N - 1] = simd.splat(f64::from_bits(STAMP.to_bits() | epoch as u64));
    cell
}

/// Carries a cell from its own epoch to that of a `blank` one.
#[inline(always)]
fn bring_up_to_date<A: Arithmetic, const N: usize>(
    simd: A,
    cell: &mut [A::V; N],
    carries: &[[[A::V; N]; N]],
    blank: [A::V; N],
) {
    let carry = &carries[epoch_of(&cell[N - 1], carries.len())];
    *cell = add_image(simd, blank, carry, cell);
}

pub(super) struct PathCells<'a, V, const N: usize> {
    cells: &'a mut [[V; N]],
    carries: &'a mut [[[V; N]; N]],
    present: &'a mut Present,
}

impl<V: Pod, const N: usize> PathCells<'_, V, N> {
    /// Calls `visit` with each entry of a row and its cell, which is first brought up to date.
    #[inline(always)]
    pub(super) fn visit<A: Arithmetic<V = V>>(
        &mut self,
        simd: A,
        table: Table<'_>,
        row: u32,
        mut visit: impl FnMut(V, &mut [V; N]),
    ) {
        let Self {
            cells,
            carries,
            present,
        } = self;
        let [older, newer] = present.rows;
        present.rows = [if newer == row { older } else { newer }, row];
        if older == row || newer == row {
            table.for_each(
                row,
                cells.len(),
                #[inline(always)]
                |index, value| visit(simd.splat(value), &mut cells[index]),
            );
            return;
        }
        let blank = blank(simd, present.epoch);
        table.for_each(
            row,
            cells.len(),
            #[inline(always)]
            |index, value| {
                let cell = &mut cells[index];
                bring_up_to_date(simd, cell, carries, blank);
                visit(simd.splat(value), cell);
            },
        );
    }

    /// Ends the epoch whose steps multiplied to this matrix.
    #[inline(always)]
    pub(super) fn end_epoch<A: Arithmetic<V = V>>(&mut self, simd: A, matrix: &[[V; N]; N]) {
        let Self {
            cells,
            carries,
            present,
        } = self;
        for carry in &mut carries[..=present.epoch] {
            for column in &mut carry[..N - 1] {
                *column = add_image(simd, [simd.splat(0.0); N], matrix, column);
                flush(column);
            }
        }
        **present = Present::new((present.epoch + 1) % carries.len());
        if present.epoch == 0 {
            for cell in &mut **cells {
                bring_up_to_date(simd, cell, carries, blank(simd, 0));
                flush(cell);
            }
        }
        carries[present.epoch] = identity(simd);
    }
}

/// Smaller numbers are on their way to becoming subnormal, which is slow.
#[inline(always)]
fn flush<V: Pod>(cell: &mut [V]) {
    for value in cast_slice_mut::<V, f64>(cell) {
        *value = if value.abs() < 1e-150 { 0.0 } else { *value };
    }
}
