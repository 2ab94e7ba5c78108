//! The block of one moment: its distinct numbers, its frozen entries and its cone.

use super::moment::Moment;
use super::quartic::{self, Monomials};

#[derive(Clone, Debug)]
pub(crate) struct Packing {
    pub moment: Moment,
    pub dimension: usize,
    /// The numbers in a block, and how many are left without those that symmetry repeats.
    pub block: usize,
    pub packed: usize,
    /// The leading coordinates, which the closed class updates.
    pub recurrent: usize,
    /// The entries that involve a coordinate past the leading ones.
    pub(super) frozen: Vec<usize>,
    /// Empty but for the fourth moment.
    monomials: Monomials,
    /// For the second moment, where each packed entry and its mirror image lie in a block.
    triangle: Vec<[usize; 2]>,
}

impl Packing {
    pub(super) fn new(moment: Moment, dimension: usize, recurrent: usize) -> Self {
        let dimension_if = |wanted: Moment| if moment == wanted { dimension } else { 0 };
        let monomials = Monomials::new(dimension_if(Moment::Fourth));
        let triangle = (0..dimension_if(Moment::Second))
            .flat_map(|i| (0..=i).map(move |j| [i * dimension + j, j * dimension + i]))
            .collect();
        let is_frozen = |&entry: &usize| match moment {
            Moment::Zeroth { .. } => false,
            Moment::First { columns } => entry / columns >= recurrent,
            Moment::Second => (entry % dimension).max(entry / dimension) >= recurrent,
            Moment::Fourth => entry >= quartic::count(recurrent, 4),
        };
        let frozen = (0..moment.length(dimension)).filter(is_frozen).collect();
        Self {
            moment,
            dimension,
            block: moment.length(dimension),
            packed: moment.packed_length(dimension),
            recurrent,
            frozen,
            monomials,
            triangle,
        }
    }

    /// Packs any number of blocks.
    pub(super) fn pack(&self, blocks: &[f64], packed: &mut [f64]) {
        if self.moment != Moment::Second {
            return packed.copy_from_slice(blocks);
        }
        let blocks = blocks.chunks_exact(self.block);
        for (block, packed) in blocks.zip(packed.chunks_exact_mut(self.packed)) {
            for (entry, &[at, _]) in packed.iter_mut().zip(&self.triangle) {
                *entry = block[at];
            }
        }
    }

    pub(super) fn unpack(&self, packed: &[f64], blocks: &mut [f64]) {
        if self.moment != Moment::Second {
            return blocks.copy_from_slice(packed);
        }
        let blocks = blocks.chunks_exact_mut(self.block);
        for (block, packed) in blocks.zip(packed.chunks_exact(self.packed)) {
            for (&entry, &[at, mirror]) in packed.iter().zip(&self.triangle) {
                block[at] = entry;
                block[mirror] = entry;
            }
        }
    }

    /// The block of `‖y‖²` or `‖y‖⁴`, which lies inside the cone that the maps preserve.
    pub fn unit(&self) -> Vec<f64> {
        match self.moment {
            Moment::Fourth => self.monomials.squared_norm_squared(),
            _ => (0..self.block)
                .map(|entry| f64::from(entry % (self.dimension + 1) == 0))
                .collect(),
        }
    }

    /// The inverse of [`gram`](Self::gram). The other coordinates become zero.
    pub(super) fn write_gram(&self, gram: &[f64], leading: usize, block: &mut [f64]) {
        block.fill(0.0);
        if self.moment == Moment::Fourth {
            let mut entries = gram.iter();
            let write = |at: usize, factor: f64| {
                block[at] = entries.next().map_or(0.0, |entry| entry / factor)
            };
            return self.monomials.for_each_moment(leading, write);
        }
        let rows = block.chunks_exact_mut(self.dimension);
        for (row, entries) in rows.zip(gram.chunks_exact(leading)) {
            row[..leading].copy_from_slice(entries);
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
