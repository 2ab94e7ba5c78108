//! Elimination within one dense front, by recursive halving so that products do the work.

use std::ops::Range;

use faer::reborrow::{Reborrow, ReborrowMut};
use surestep_linalg::{MatMut, MatRef, multiply_into};
use surestep_simd::vectorised;

/// Up to this many pivots, plain loops beat a matrix product.
pub(super) const SMALL: usize = 4;
/// From this length on, wider vector instructions repay their dispatch.
const LONG: usize = 64;
/// Pivots below this have lost their relative accuracy to underflow.
const LEAST_PIVOT: f64 = 1e-300;

/// `target += scale · source`.
#[inline]
pub(crate) fn add_scaled(target: &mut [f64], scale: f64, source: &[f64]) {
    #[inline(always)]
    fn add(target: &mut [f64], scale: f64, source: &[f64]) {
        target
            .iter_mut()
            .zip(source)
            .for_each(|(target, source)| *target += scale * source);
    }
    if target.len().min(source.len()) < LONG {
        add(target, scale, source);
    } else {
        vectorised(
            #[inline(always)]
            || add(target, scale, source),
        );
    }
}

/// Eliminates the first `pivots` nodes of the row-major `front`, whose diagonal is ignored.
///
/// Leaves `D` on the diagonal, `U` above it, `L` below, and the censored chain's rates in the
/// remaining block. Fails with the index of a pivot that underflows.
pub(super) fn eliminate(front: &mut [f64], size: usize, pivots: usize) -> Result<(), usize> {
    if size <= 4 * SMALL {
        return (0..pivots).try_for_each(|pivot| {
            eliminate_rows(front, size, pivot..pivot + 1)?;
            update_rows(front, size, pivot..pivot + 1, size);
            Ok(())
        });
    }
    eliminate_rows(front, size, 0..pivots)?;
    update_rows(front, size, 0..pivots, size);
    Ok(())
}

/// Eliminates `pivots` from their own rows, which all earlier pivots have updated.
fn eliminate_rows(front: &mut [f64], size: usize, pivots: Range<usize>) -> Result<(), usize> {
    if pivots.len() > 1 {
        let middle = pivots.start.midpoint(pivots.end);
        eliminate_rows(front, size, pivots.start..middle)?;
        update_rows(front, size, pivots.start..middle, pivots.end);
        return eliminate_rows(front, size, middle..pivots.end);
    }
    for pivot in pivots {
        let rates = &mut front[pivot * size + pivot + 1..(pivot + 1) * size];
        let total: f64 = rates.iter().sum();
        if total < LEAST_PIVOT {
            return Err(pivot);
        }
        let scale = total.recip();
        rates.iter_mut().for_each(|rate| *rate *= scale);
        front[pivot * size + pivot] = total;
    }
    Ok(())
}

/// Redirects the rates into `pivots` of the rows from there to `end`.
fn update_rows(front: &mut [f64], size: usize, pivots: Range<usize>, end: usize) {
    let (done, rows) = front[..end * size].split_at_mut(pivots.end * size);
    redirect(done, rows, size, pivots, size);
}

/// Applies the finished rows `pivots` of `done` to `rows`, in the columns before `last`.
fn redirect(done: &[f64], rows: &mut [f64], size: usize, pivots: Range<usize>, last: usize) {
    if pivots.len() <= SMALL {
        let last = if pivots.len() > 1 { pivots.end } else { last };
        for row in rows.chunks_exact_mut(size) {
            for pivot in pivots.clone() {
                let rate = row[pivot];
                add_scaled(
                    &mut row[pivot + 1..last],
                    rate,
                    &done[pivot * size + pivot + 1..],
                );
            }
        }
        if last > pivots.end {
            return;
        }
    } else {
        let middle = pivots.start.midpoint(pivots.end);
        redirect(done, rows, size, pivots.start..middle, pivots.end);
        redirect(done, rows, size, middle..pivots.end, pivots.end);
    }
    if last > pivots.end && !rows.is_empty() {
        let count = rows.len() / size;
        let width = last - pivots.end;
        let rows = MatMut::from_row_major_slice_mut(rows, count, size);
        let (left, mut right) = rows.split_at_col_mut(pivots.end);
        let done = MatRef::from_row_major_slice(done, done.len() / size, size);
        let onward = done.submatrix(pivots.start, pivots.end, pivots.len(), width);
        let into = left.rb().subcols(pivots.start, pivots.len());
        multiply_into(
            right.rb_mut().subcols_mut(0, width),
            true,
            into,
            onward,
            1.0,
        );
    }
}
