//! Rows of numbers, turned into lanes.

use crate::lanes::{Lanes, Pack, keep_outer_loops_scalar};

/// The side of a block that is transposed at once.
const SIDE: usize = 8;

type Block = [Pack<SIDE>; SIDE];

/// A row of numbers for each lane, for code that writes them one lane at a time.
#[derive(Clone, Debug)]
pub struct LaneRows {
    length: usize,
    /// The packs in a row.
    stride: usize,
    rows: Vec<Pack<SIDE>>,
    /// Entry by entry, and with the same padding.
    lanes: Vec<Lanes>,
}

impl LaneRows {
    /// Rows of this many zeros.
    pub fn new(length: usize) -> Self {
        let stride = length.div_ceil(SIDE);
        Self {
            length,
            stride,
            rows: vec![Pack::default(); Lanes::COUNT * stride],
            lanes: vec![Lanes::default(); SIDE * stride],
        }
    }

    /// The row of a lane.
    ///
    /// # Panics
    /// If there is no such lane.
    #[inline(always)]
    pub fn row(&mut self, lane: usize) -> &mut [f64] {
        &mut bytemuck::cast_slice_mut(&mut self.rows)[lane * SIDE * self.stride..][..self.length]
    }

    /// The first entry of every row, then the second, and so on. The rows become zero.
    pub fn take(&mut self) -> &mut [Lanes] {
        #[cfg(target_arch = "x86_64")]
        if let Some(simd) = pulp::x86::V4::try_new() {
            simd.vectorize(
                #[inline(always)]
                || {
                    _ = self.take_by(
                        #[inline(always)]
                        |block| pulp::cast(crate::Isa::transpose(simd, pulp::cast(block))),
                    )
                },
            );
            return &mut self.lanes[..self.length];
        }
        self.take_by(transposed)
    }

    #[inline(always)]
    fn take_by(&mut self, transposed: impl Fn(Block) -> Block) -> &mut [Lanes] {
        let stride = self.stride;
        for half in 0..Lanes::COUNT / SIDE {
            let rows = &mut self.rows[half * SIDE * stride..][..SIDE * stride];
            for (index, out) in (0..stride).zip(self.lanes.as_chunks_mut::<SIDE>().0) {
                let mut block = Block::default();
                for (row, entries) in block.iter_mut().enumerate() {
                    // SAFETY: the row is below `SIDE`, and the index below the stride.
                    *entries =
                        std::mem::take(unsafe { rows.get_unchecked_mut(row * stride + index) });
                }
                keep_outer_loops_scalar();
                for (lanes, column) in out.iter_mut().zip(&transposed(block)) {
                    lanes.0.as_chunks_mut().0[half] = column.0;
                }
            }
        }
        &mut self.lanes[..self.length]
    }
}

fn transposed(block: Block) -> Block {
    std::array::from_fn(|j| Pack(block.map(|row| row.0[j])))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rows_become_lanes_on_every_processor() {
        let takes: [fn(&mut LaneRows) -> &mut [Lanes]; 2] =
            [LaneRows::take, |rows| rows.take_by(transposed)];
        for (length, take) in (0..20).flat_map(|length| takes.map(|take| (length, take))) {
            let (mut rows, entry) = (LaneRows::new(length), |lane, j| (1 + lane + 20 * j) as f64);
            for (lane, j) in (0..Lanes::COUNT).flat_map(|lane| (0..length).map(move |j| (lane, j)))
            {
                rows.row(lane)[j] = entry(lane, j);
            }
            let expected: Vec<Lanes> = (0..length)
                .map(|j| Pack(std::array::from_fn(|lane| entry(lane, j))))
                .collect();
            assert_eq!(take(&mut rows), expected);
            assert_eq!(take(&mut rows), vec![Lanes::default(); length]);
        }
    }
}
