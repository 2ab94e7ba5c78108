//! Elimination within a front that is too small for matrix products to pay, on whole vectors.

use surestep_linalg::{Pack, vectorised};

use super::dense::LEAST_PIVOT;

type Vector = Pack<8>;

const WIDTH: usize = Vector::COUNT;
/// Up to this size of front, this is the fastest way.
pub(crate) const LARGEST: usize = 96;
/// The vectors of a pivot's row that stay in registers.
const HELD: usize = 4;

/// A square matrix of rates, whose rows are padded with zeros.
pub(crate) struct Packed {
    size: usize,
    /// The vectors in a row.
    stride: usize,
    rows: Vec<Vector>,
    totals: [f64; LARGEST],
}

impl Packed {
    /// `fill` writes the row with this index. The size is from 1 to [`LARGEST`].
    #[inline]
    pub fn new(size: usize, mut fill: impl FnMut(usize, &mut [f64])) -> Self {
        let stride = size.div_ceil(WIDTH);
        let mut rows = vec![Vector::default(); size * stride];
        for (index, row) in rows.chunks_exact_mut(stride).enumerate() {
            fill(index, &mut bytemuck::cast_slice_mut(row)[..size]);
        }
        Self {
            size,
            stride,
            rows,
            totals: [0.0; LARGEST],
        }
    }

    /// Whether no rate is negative, and every row sums to 1 within `tolerance`.
    pub fn is_stochastic(&self, tolerance: f64) -> bool {
        vectorised(
            #[inline(always)]
            || {
                let (mut least, mut valid) = (Vector::default(), true);
                for row in self.rows.chunks_exact(self.stride) {
                    let mut sums = Vector::default();
                    for &rates in row {
                        (sums, least) = (
                            sums + rates,
                            least.zip_with(rates, |a, b| if b < a { b } else { a }),
                        );
                    }
                    valid &= (sums.sum() - 1.0).abs() <= tolerance;
                }
                valid && least.sum() == 0.0
            },
        )
    }

    /// As [`eliminate`](super::dense::eliminate), with `D` kept apart.
    pub fn eliminate(&mut self, pivots: usize) -> Result<(), usize> {
        vectorised(
            #[inline(always)]
            || {
                for pivot in 0..pivots {
                    let (stride, own) = (self.stride, pivot / WIDTH);
                    let (row, later) = self.rows[pivot * stride..].split_at_mut(stride);
                    let (places, last) = (
                        Pack([0.0, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0]),
                        (pivot % WIDTH) as f64,
                    );
                    let onward = row[own]
                        .zip_with(places, |rate, place| if place > last { rate } else { 0.0 });
                    let (passed, mut sums) = (row[own] - onward, onward);
                    row[own] = onward;
                    for &rates in &row[own + 1..] {
                        sums = sums + rates;
                    }
                    self.totals[pivot] = sums.sum();
                    if self.totals[pivot] < LEAST_PIVOT {
                        return Err(pivot);
                    }
                    let scale = self.totals[pivot].recip();
                    for first in (own..stride).step_by(HELD) {
                        match stride - first {
                            1 => redirect::<1>(row, later, pivot, first, scale),
                            2 => redirect::<2>(row, later, pivot, first, scale),
                            3 => redirect::<3>(row, later, pivot, first, scale),
                            _ => redirect::<HELD>(row, later, pivot, first, scale),
                        }
                    }
                    row[own] = row[own] + passed;
                }
                Ok(())
            },
        )
    }

    /// Writes the factors of this many `pivots`, and the censored chain, to a row-major `front`.
    pub fn unpack(&self, front: &mut [f64], pivots: usize) {
        for (out, row) in front
            .chunks_exact_mut(self.size)
            .zip(self.rows.chunks_exact(self.stride))
        {
            out.copy_from_slice(&bytemuck::cast_slice(row)[..self.size]);
        }
        (0..pivots).for_each(|pivot| front[pivot * self.size + pivot] = self.totals[pivot]);
    }

    /// Weights proportional to the stationary distribution, if they all lie well within `f64`.
    pub fn stationary(&mut self) -> Option<Vec<f64>> {
        self.eliminate(self.size - 1).ok()?;
        let (mut weights, mut inflows) =
            (vec![0.0; self.size], [Vector::default(); LARGEST / WIDTH]);
        let last = self.size - 1;
        (inflows[last / WIDTH].0[last % WIDTH], self.totals[last]) = (1.0, 1.0);
        vectorised(
            #[inline(always)]
            || {
                for node in (0..self.size).rev() {
                    let inflow = inflows[node / WIDTH].0[node % WIDTH];
                    let weight = inflow * self.totals[node].recip();
                    (inflow > 1e-100 && weight < 1e100).then_some(())?;
                    // The rest of the last vector only reaches nodes that are done.
                    for (sums, &rates) in inflows
                        .iter_mut()
                        .zip(&self.rows[node * self.stride..][..node.div_ceil(WIDTH)])
                    {
                        *sums = *sums + rates * weight;
                    }
                    weights[node] = weight;
                }
                Some(())
            },
        )?;
        Some(weights)
    }
}

/// Scales `N` vectors of the pivot's row, and hands the `later` rows' rates into the pivot on to them.
#[inline(always)]
fn redirect<const N: usize>(
    row: &mut [Vector],
    later: &mut [Vector],
    pivot: usize,
    first: usize,
    scale: f64,
) {
    let mut shares = [Vector::default(); N];
    for (share, rates) in shares.iter_mut().zip(&mut row[first..first + N]) {
        *rates = *rates * scale;
        *share = *rates;
    }
    let mut rest = later;
    while let Some((other, next)) = rest.split_at_mut_checked(row.len()) {
        let inflow = other[pivot / WIDTH].0[pivot % WIDTH];
        for (rates, &share) in other[first..first + N].iter_mut().zip(&shares) {
            *rates = *rates + share * inflow;
        }
        rest = next;
    }
}
