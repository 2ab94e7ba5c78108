//! Substitution with the factors.

use surestep_linalg::{MatMut, MatRef, multiply_into};

use super::dense::SMALL;
use super::factors::Blocks;
use super::{Factors, add_scaled};

impl Factors {
    /// Weights proportional to the stationary distribution, by node.
    pub fn stationary(&self) -> Vec<f64> {
        // The weights can span more than f64 does, so each has a binary exponent of its own.
        let nodes = self.order().len();
        let mut weights = vec![0.0; nodes];
        let mut exponents = vec![0_i64; nodes];
        let mut inflows = Vec::new();
        for (index, front) in self.plan.fronts.iter().enumerate().rev() {
            let Blocks {
                inner, incoming, ..
            } = self.blocks(index);
            let boundary = self
                .plan
                .boundary(front)
                .iter()
                .map(|&place| place as usize);
            let sources = boundary
                .enumerate()
                .map(|(row, place)| (place, incoming.row(row)));
            let feeding = sources.filter(|(place, rates)| {
                weights[*place] > 0.0 && rates.iter().any(|&rate| rate > 0.0)
            });
            let mut exponent = feeding
                .clone()
                .map(|(place, _)| exponents[place])
                .max()
                .unwrap_or(0);
            inflows.clear();
            inflows.resize(front.pivots.len(), 0.0);
            for (place, rates) in feeding {
                let weight = weights[place] * power_of_two(exponents[place] - exponent);
                for (inflow, rate) in inflows.iter_mut().zip(rates.iter()) {
                    *inflow += weight * rate;
                }
            }
            for (pivot, place) in front.pivots.clone().enumerate().rev() {
                let mut weight = if place + 1 == nodes {
                    1.0
                } else {
                    inflows[pivot] / inner[(pivot, pivot)]
                };
                let inflows = &mut inflows[..pivot];
                if weight > 0.0 && !(1.0 / 1024.0..1024.0).contains(&weight) {
                    let largest = inflows
                        .iter()
                        .fold(weight, |largest, &inflow| largest.max(inflow));
                    let shift = (largest.log2() as i64).max(-1000);
                    let scale = power_of_two(-shift);
                    inflows.iter_mut().for_each(|inflow| *inflow *= scale);
                    weight *= scale;
                    exponent += shift;
                }
                weights[place] = weight;
                exponents[place] = exponent;
                for (inflow, rate) in inflows.iter_mut().zip(inner.row(pivot).iter()) {
                    *inflow += weight * rate;
                }
            }
        }
        let positive = (0..nodes).filter(|&place| weights[place] > 0.0);
        let top = positive
            .clone()
            .map(|place| exponents[place])
            .max()
            .unwrap_or(0);
        let mut by_node = vec![0.0; nodes];
        for place in positive {
            by_node[self.order()[place] as usize] =
                weights[place] * power_of_two(exponents[place] - top);
        }
        by_node
    }

    /// Solves `(I − P)X = B`, or its transpose, with the root's row of `X` set to 0.
    ///
    /// `values` holds `B` and then `X`: a row of `count` entries for each place.
    pub fn solve(&self, values: &mut [f64], count: usize, transposed: bool) {
        let mut buffer = Vec::new();
        for forward in [true, false] {
            for step in 0..self.plan.fronts.len() {
                let index = if forward {
                    step
                } else {
                    self.plan.fronts.len() - 1 - step
                };
                let front = &self.plan.fronts[index];
                let blocks = self.blocks(index);
                let blocks = if transposed {
                    blocks.transposed()
                } else {
                    blocks
                };
                let (own, later) =
                    values[front.pivots.start * count..].split_at_mut(front.pivots.len() * count);
                let rows = self.plan.boundary(front).iter().map(|&place| {
                    let start = (place as usize - front.pivots.end) * count;
                    start..start + count
                });
                let triangle = Triangle {
                    count,
                    forward,
                    divide: forward != transposed,
                };
                buffer.clear();
                if forward {
                    triangle.solve(blocks.inner, own);
                    buffer.resize(rows.len() * count, 0.0);
                    add_product(&mut buffer, blocks.incoming, own, count);
                    rows.zip(buffer.chunks_exact(count))
                        .for_each(|(row, sum)| add_scaled(&mut later[row], 1.0, sum));
                } else {
                    rows.for_each(|row| buffer.extend_from_slice(&later[row]));
                    add_product(own, blocks.outgoing, &buffer, count);
                    triangle.solve(blocks.inner, own);
                }
            }
        }
    }
}

fn power_of_two(exponent: i64) -> f64 {
    if exponent < -1022 {
        0.0
    } else {
        f64::from_bits(((exponent + 1023) as u64) << 52)
    }
}

/// Substitution with the lower triangle if `forward`, else the upper. Its entries count as
/// negative, and its diagonal as 1 unless `divide`.
struct Triangle {
    count: usize,
    forward: bool,
    divide: bool,
}

impl Triangle {
    fn solve(&self, matrix: MatRef<'_, f64>, values: &mut [f64]) {
        if matrix.nrows() == 1 {
            if self.divide {
                let scale = matrix[(0, 0)].recip();
                values.iter_mut().for_each(|value| *value *= scale);
            }
            return;
        }
        let middle = matrix.nrows() / 2;
        let (first, above, below, second) = matrix.split_at(middle, middle);
        let (head, tail) = values.split_at_mut(middle * self.count);
        if self.forward {
            self.solve(first, head);
            add_product(tail, below, head, self.count);
            self.solve(second, tail);
        } else {
            self.solve(second, tail);
            add_product(head, above, tail, self.count);
            self.solve(first, head);
        }
    }
}

/// `target += matrix · source`, where both are row-major with `count` columns.
fn add_product(target: &mut [f64], matrix: MatRef<'_, f64>, source: &[f64], count: usize) {
    let (rows, columns) = matrix.shape();
    if rows * columns > SMALL * SMALL && rows * columns * count > 256 {
        let target = MatMut::from_row_major_slice_mut(target, rows, count);
        let source = MatRef::from_row_major_slice(source, columns, count);
        return multiply_into(target, true, matrix, source, 1.0);
    }
    for (target, weights) in target.chunks_exact_mut(count).zip(matrix.row_iter()) {
        for (source, &weight) in source.chunks_exact(count).zip(weights.iter()) {
            if weight != 0.0 {
                add_scaled(target, weight, source);
            }
        }
    }
}
