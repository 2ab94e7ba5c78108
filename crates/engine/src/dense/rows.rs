//! Brings the rows of a step to where a pass can read them.

use surestep_simd::{Arithmetic, Isa, LINE, vectors};

use crate::table::{DenseTable, Table};

/// Writes one row for each lane in a buffer, coordinate by coordinate.
#[inline(always)]
pub(super) fn transpose<S: Isa>(
    simd: S,
    table: &DenseTable,
    row_of_lane: impl Fn(usize) -> u32,
    dimension: usize,
    buffer: &mut [f64],
) {
    let len = dimension.next_multiple_of(S::WIDTH);
    let start_of = table.starts(len);
    let mut starts = [std::ptr::null(); LINE];
    for (lane, start) in starts[..S::WIDTH].iter_mut().enumerate() {
        *start = start_of(row_of_lane(lane));
    }
    let squares = vectors::<S::f64s>(&mut buffer[..len * S::WIDTH]).chunks_exact_mut(S::WIDTH);
    for (index, out) in squares.enumerate() {
        let mut square = [simd.splat(0.0); LINE];
        for lane in 0..S::WIDTH {
            // SAFETY: `len` numbers can be read from each start.
            square[lane] = unsafe { starts[lane].cast::<S::f64s>().add(index).read_unaligned() };
        }
        out.copy_from_slice(&simd.transpose(square)[..S::WIDTH]);
    }
}

/// The same for any table, and for any number of lanes.
#[inline(always)]
pub(super) fn scatter(
    table: Table<'_>,
    lanes: usize,
    row_of_lane: impl Fn(usize) -> u32,
    dimension: usize,
    buffer: &mut [f64],
) {
    buffer[..dimension * lanes].fill(0.0);
    for lane in 0..lanes {
        let write = |index: usize, value: f64| buffer[index * lanes + lane] = value;
        table.for_each(row_of_lane(lane), dimension, write);
    }
}
