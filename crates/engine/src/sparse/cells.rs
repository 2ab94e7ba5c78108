//! The cells of a team's runs.

use surestep_simd::{Aligned, Arithmetic, Isa, Single};

use super::plan::SparseRule;
use crate::table::{NO_ROW, Table};

/// Added to an epoch, it leaves that in the low bits.
const STAMP: f64 = (1u64 << 52) as f64;

/// The most vectors that fit a cell of four numbers.
const FEW_VECTORS: usize = 3;

/// A cell has `N` numbers. The last is its epoch plus [`STAMP`].
/// A matrix is `N` columns, of which the last is not used, and its last row is zero.
#[derive(Clone, Debug)]
pub(super) struct Cells {
    /// By run and by coordinate.
    cells: Aligned,
    /// By run and by epoch, the matrix that carries a cell to the start of the present one.
    carries: Aligned,
    /// By run.
    presents: Vec<Present>,
    /// After this many epochs every cell is brought up to date. The root of the dimension makes
    /// that cost as much as keeping the matrices.
    most_epochs: usize,
    pub(super) dimension: usize,
    pub(super) cell_len: usize,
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

impl Cells {
    pub(super) fn new(compiled: &SparseRule, start: &[f64], runs: usize) -> Self {
        let cell_len = if compiled.vectors <= FEW_VECTORS {
            4
        } else {
            8
        };
        let most_epochs = start.len().isqrt().max(2);
        let mut store = Self {
            cells: Aligned::zeros(runs * start.len() * cell_len),
            carries: Aligned::zeros(runs * most_epochs * cell_len * cell_len),
            presents: vec![Present::new(0); runs],
            most_epochs,
            dimension: start.len(),
            cell_len,
        };
        for (cell, &weight) in store.cells.chunks_mut(cell_len).zip(start.iter().cycle()) {
            cell[compiled.theta] = weight;
            cell[cell_len - 1] = STAMP;
        }
        for matrix in store.carries.chunks_mut(cell_len * cell_len) {
            matrix
                .iter_mut()
                .step_by(cell_len + 1)
                .for_each(|x| *x = 1.0);
        }
        store
    }

    /// Writes the product of one row of `C` with every cell, once that is up to date.
    pub(super) fn read_through<const N: usize>(&self, row: &[f64], run: usize, out: &mut [f64]) {
        let dot = |u: &[f64], v: &[f64; N]| (0..N - 1).map(|k| u[k] * v[k]).sum::<f64>();
        let carries = &self.carries.as_chunks::<N>().0.as_chunks::<N>().0[run * self.most_epochs..];
        let by_epoch: Vec<[f64; N]> = (carries[..=self.presents[run].epoch].iter())
            .map(|carry| carry.each_ref().map(|column| dot(row, column)))
            .collect();
        let cells = &self.cells.as_chunks::<N>().0[run * self.dimension..][..self.dimension];
        for (out, cell) in out.iter_mut().zip(cells) {
            *out = dot(&by_epoch[epoch_of(cell, by_epoch.len())], cell);
        }
    }

    #[inline(always)]
    pub(super) fn runs<const N: usize>(&mut self) -> impl Iterator<Item = RunCells<'_, N>> {
        let mut cells = self.cells.as_chunks_mut().0;
        let mut carries = self.carries.as_chunks_mut().0.as_chunks_mut().0;
        let sizes = [self.dimension, self.most_epochs];
        self.presents.iter_mut().map_while(move |present| {
            Some(RunCells {
                cells: cells.split_off_mut(..sizes[0])?,
                carries: carries.split_off_mut(..sizes[1])?,
                present,
            })
        })
    }
}

/// It is below `count`, even in a cell that has overflowed.
#[inline(always)]
fn epoch_of<const N: usize>(cell: &[f64; N], count: usize) -> usize {
    (cell[N - 1].to_bits() as u32 as usize).min(count - 1)
}

#[inline(always)]
pub(super) fn identity<const N: usize>() -> [[f64; N]; N] {
    std::array::from_fn(|column| std::array::from_fn(|row| f64::from(row == column)))
}

/// `sum + factor·cell`.
#[inline(always)]
pub(super) fn add_multiple<S: Isa, const N: usize>(
    simd: S,
    mut sum: [f64; N],
    factor: f64,
    cell: &[f64; N],
) -> [f64; N] {
    for k in 0..N {
        sum[k] = Single(simd).add_product(factor, cell[k], sum[k]);
    }
    sum
}

/// `sum + matrix·cell`.
#[inline(always)]
fn add_image<S: Isa, const N: usize>(
    simd: S,
    mut sum: [f64; N],
    matrix: &[[f64; N]; N],
    cell: &[f64; N],
) -> [f64; N] {
    for k in 0..N - 1 {
        sum = add_multiple(simd, sum, cell[k], &matrix[k]);
    }
    sum
}

/// What a cell of zeros holds in this epoch.
#[inline(always)]
fn blank<const N: usize>(epoch: usize) -> [f64; N] {
    let mut cell = [0.0; N];
    cell[N - 1] = f64::from_bits(STAMP.to_bits() | epoch as u64);
    cell
}

pub(super) struct RunCells<'a, const N: usize> {
    cells: &'a mut [[f64; N]],
    carries: &'a mut [[[f64; N]; N]],
    present: &'a mut Present,
}

impl<const N: usize> RunCells<'_, N> {
    /// Calls `visit` with each entry of a row and its cell, which is first brought up to date.
    #[inline(always)]
    pub(super) fn visit<S: Isa>(
        &mut self,
        simd: S,
        table: Table<'_>,
        row: u32,
        mut visit: impl FnMut(f64, &mut [f64; N]),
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
                |index, value| visit(value, &mut cells[index]),
            );
            return;
        }
        let blank = blank(present.epoch);
        table.for_each(
            row,
            cells.len(),
            #[inline(always)]
            |index, value| {
                let cell = &mut cells[index];
                *cell = add_image(simd, blank, &carries[epoch_of(cell, carries.len())], cell);
                visit(value, cell);
            },
        );
    }

    /// Ends the epoch whose steps multiplied to this matrix.
    #[inline(always)]
    pub(super) fn end_epoch<S: Isa>(&mut self, simd: S, matrix: &[[f64; N]; N]) {
        let Self {
            cells,
            carries,
            present,
        } = self;
        for carry in &mut carries[..=present.epoch] {
            for column in &mut carry[..N - 1] {
                *column = add_image(simd, [0.0; N], matrix, column);
                column.iter_mut().for_each(flush);
            }
        }
        **present = Present::new((present.epoch + 1) % carries.len());
        if present.epoch == 0 {
            for cell in &mut **cells {
                *cell = add_image(
                    simd,
                    blank(0),
                    &carries[epoch_of(cell, carries.len())],
                    cell,
                );
                cell.iter_mut().for_each(flush);
            }
        }
        carries[present.epoch] = identity();
    }
}

/// Smaller numbers are on their way to becoming subnormal, which is slow.
#[inline(always)]
fn flush(value: &mut f64) {
    *value = if value.abs() < 1e-150 { 0.0 } else { *value };
}
