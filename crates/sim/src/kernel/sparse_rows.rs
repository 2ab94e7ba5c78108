//! Sparse rows in one array, so that an address is all that a step needs to read one.

use crate::random::Datum;
use surestep_sa::FeatureTable;
use surestep_simd::Arithmetic;

#[derive(Clone, Copy)]
struct Entry {
    /// In a row's first entry, how many it has. An empty row keeps one entry to say so.
    count: u32,
    index: u32,
    value: f64,
}

pub(super) struct SparseRows {
    entries: Vec<Entry>,
    /// The size of the least entry.
    pub(super) least: f64,
}

impl SparseRows {
    /// The rows and the address of each, followed by that of an empty row.
    pub(super) fn new(features: &FeatureTable) -> (Self, Vec<usize>) {
        let (mut entries, mut starts, mut least) = (Vec::new(), Vec::new(), f64::INFINITY);
        for row in 0..=features.rows() {
            let start = entries.len();
            if row < features.rows() {
                features.row(row).for_each(|index, value| {
                    entries.push(Entry {
                        count: 0,
                        index: index as u32,
                        value,
                    });
                    least = least.min(value.abs());
                });
            }
            match entries.len() - start {
                0 => entries.push(Entry {
                    count: 0,
                    index: 0,
                    value: 0.0,
                }),
                count => entries[start].count = count as u32,
            }
            starts.push(start);
        }
        (Self { entries, least }, starts)
    }

    #[inline(always)]
    pub(super) fn pointer(&self, address: u32) -> *const f64 {
        self.entries.as_ptr().wrapping_add(address as usize).cast()
    }

    /// The index and value of each entry of a row.
    #[inline(always)]
    pub(super) fn entries(&self, address: u32) -> impl Iterator<Item = (usize, f64)> {
        let row = &self.entries[address as usize..];
        row[..row[0].count as usize]
            .iter()
            .map(|entry| (entry.index as usize, entry.value))
    }

    /// `residual − vᵀθ̃`, given each coordinate of `θ̃`.
    #[inline(always)]
    pub(super) fn error<A: Arithmetic>(
        &self,
        simd: A,
        discount: A::V,
        datum: Datum,
        coordinate: impl Fn(usize) -> A::V,
    ) -> A::V {
        let (mut error, mut ahead) = (simd.splat(datum.residual), simd.splat(0.0));
        for (j, value) in self.entries(datum.row) {
            error = simd.sub_product(simd.splat(value), coordinate(j), error);
        }
        for (j, value) in self.entries(datum.next) {
            ahead = simd.add_product(simd.splat(value), coordinate(j), ahead);
        }
        simd.add_product(discount, ahead, error)
    }
}
