//! How the numbers of one block are arranged.

use super::Moment;
use super::quartic::{self, Monomials};

#[derive(Clone, Debug)]
pub(crate) struct Layout {
    pub moment: Moment,
    pub dimension: usize,
    /// The leading coordinates, which the closed class updates.
    pub recurrent: usize,
    /// Empty but for the fourth moment.
    pub(super) monomials: Monomials,
    /// The entries that involve a coordinate past the leading ones.
    frozen: Vec<usize>,
    /// For the second moment, where each packed entry and its mirror image lie in a block.
    triangle: Vec<[usize; 2]>,
}

impl Layout {
    pub(super) fn new(moment: Moment, dimension: usize, recurrent: usize) -> Self {
        let monomials = Monomials::new(if moment == Moment::Fourth {
            dimension
        } else {
            0
        });
        let mut layout = Self {
            moment,
            dimension,
            recurrent,
            monomials,
            frozen: Vec::new(),
            triangle: (0..if moment == Moment::Second {
                dimension
            } else {
                0
            })
                .flat_map(|i| (0..=i).map(move |j| [i * dimension + j, j * dimension + i]))
                .collect(),
        };
        let last_coordinate = |entry: usize| match moment {
            Moment::First { .. } => entry % dimension,
            Moment::Second => (entry % dimension).max(entry / dimension),
            Moment::Fourth => layout.monomials.variables(entry)[3],
        };
        layout.frozen = (0..layout.block())
            .filter(|&entry| last_coordinate(entry) >= recurrent)
            .collect();
        layout
    }

    pub fn block(&self) -> usize {
        match self.moment {
            Moment::First { columns } => columns * self.dimension,
            Moment::Second => self.dimension * self.dimension,
            Moment::Fourth => self.monomials.count(4),
        }
    }

    /// The numbers of a block without those that symmetry repeats.
    pub fn packed(&self) -> usize {
        match self.moment {
            Moment::Second => self.dimension * (self.dimension + 1) / 2,
            _ => self.block(),
        }
    }

    /// Packs any number of blocks.
    pub(super) fn pack(&self, blocks: &[f64], packed: &mut [f64]) {
        if self.moment != Moment::Second {
            return packed.copy_from_slice(blocks);
        }
        for (block, packed) in blocks
            .chunks_exact(self.block())
            .zip(packed.chunks_exact_mut(self.packed()))
        {
            packed
                .iter_mut()
                .zip(&self.triangle)
                .for_each(|(entry, &[at, _])| *entry = block[at]);
        }
    }

    pub(super) fn unpack(&self, packed: &[f64], blocks: &mut [f64]) {
        if self.moment != Moment::Second {
            return blocks.copy_from_slice(packed);
        }
        for (block, packed) in blocks
            .chunks_exact_mut(self.block())
            .zip(packed.chunks_exact(self.packed()))
        {
            for (&entry, &[at, mirror]) in packed.iter().zip(&self.triangle) {
                (block[at], block[mirror]) = (entry, entry);
            }
        }
    }

    #[inline]
    pub(super) fn truncate(&self, block: &mut [f64]) {
        self.frozen.iter().for_each(|&entry| block[entry] = 0.0);
    }

    /// The block of `‖y‖²` or `‖y‖⁴`, which lies inside the cone that the maps preserve.
    pub fn unit(&self) -> Vec<f64> {
        let d = self.dimension;
        match self.moment {
            Moment::Fourth => self.monomials.squared_norm_squared(),
            _ => (0..self.block())
                .map(|entry| f64::from(entry % (d + 1) == 0))
                .collect(),
        }
    }

    /// The inverse of [`gram`](Self::gram) on the recurrent coordinates.
    pub(super) fn write_gram(&self, gram: &[f64], block: &mut [f64]) {
        if self.moment == Moment::Fourth {
            let mut entries = gram.iter();
            let write = |at: usize, factor: f64| {
                block[at] = entries.next().map_or(0.0, |entry| entry / factor)
            };
            return self.monomials.for_each_moment(self.recurrent, write);
        }
        for (row, entries) in block
            .chunks_exact_mut(self.dimension)
            .zip(gram.chunks_exact(self.recurrent))
        {
            row[..self.recurrent].copy_from_slice(entries);
        }
    }

    /// The symmetric matrix that is positive definite when the block, on its `leading`
    /// coordinates, lies inside that cone. Returns its order.
    pub fn gram(&self, block: &[f64], leading: usize, out: &mut Vec<f64>) -> usize {
        out.clear();
        if self.moment == Moment::Fourth {
            self.monomials
                .for_each_moment(leading, |at, factor| out.push(factor * block[at]));
            return quartic::count(leading, 2);
        }
        if leading == self.dimension {
            out.extend_from_slice(&block[..leading * leading]);
            return leading;
        }
        for row in block.chunks_exact(self.dimension).take(leading) {
            out.extend_from_slice(&row[..leading]);
        }
        leading
    }
}
