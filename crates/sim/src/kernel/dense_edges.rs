//! Feature rows that can be read in whole vectors, and the edges that point to them.

use std::marker::PhantomData;
use std::ops::Range;

use bytemuck::Pod;
use surestep_sa::FeatureLayout;
use surestep_sa::source::RankOneChain;
use surestep_simd::{Aligned, Isa, LINE};

use super::edges::{Datum, Edges};
use crate::job::Job;
use crate::random::{LOOKAHEAD, Lookup, Walker};

/// The most `f64` spent on writing out rows that are stored in less room, or not at all.
pub(super) const MOST_EXPANDED: usize = 1 << 24;

/// The windows of a series are written out, and so aligned, while they fit in this many `f64`.
const MOST_SEPARATED: usize = 1 << 15;

/// Tables of up to this many `f64` are not prefetched.
const CACHED: usize = 1 << 15;

/// How many steps ahead a row is prefetched.
pub(super) const AHEAD: usize = 3;

/// The most cache lines of a row that are prefetched. The processor goes on from there.
const MOST_PREFETCHED: usize = 16;

/// What the two addresses of a datum point to.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Rows {
    /// The features, and the next features.
    Features,
    /// The features, and the regressor `v`. Without a discount they are the same.
    Regressors,
    /// Both point to a window of a series, so what follows the window is not zero.
    Windows,
}

impl Rows {
    /// The best for a chain, if up to `most_regressors` numbers may be spent on regressors.
    pub(super) fn of(chain: &RankOneChain, most_regressors: usize) -> Self {
        let features = chain.features();
        let padded = features.dimension().next_multiple_of(LINE);
        let is_filter = chain.discount() == 0.0 && chain.trace().is_none();
        let is_large = features.rows().saturating_mul(padded) > MOST_SEPARATED;
        let overlap = matches!(features.layout(), FeatureLayout::Dense { stride: 1, .. });
        if overlap && is_filter && is_large {
            Self::Windows
        } else if most_regressors > 0
            && (chain.discount() == 0.0
                || chain.edges().len().saturating_mul(padded) <= most_regressors)
        {
            Self::Regressors
        } else {
            Self::Features
        }
    }
}

/// Whether [`DenseEdges`] can hold this chain's features.
pub(super) fn fit(chain: &RankOneChain) -> bool {
    let features = chain.features();
    let padded = features.dimension().next_multiple_of(LINE);
    let written_out = (features.rows() + 1).saturating_mul(padded);
    let addressable = u32::MAX as usize - MOST_EXPANDED;
    match features.layout() {
        _ if Rows::of(chain, 0) == Rows::Windows => features.rows() + 3 * padded <= addressable,
        FeatureLayout::Dense { stride, .. } if *stride == features.dimension() => {
            written_out <= addressable
        }
        _ => written_out <= MOST_EXPANDED,
    }
}

/// A chain whose rows are padded to whole vectors.
pub(super) struct DenseEdges<'a> {
    pub(super) edges: Edges<'a>,
    pub(super) rows: Rows,
    /// A row of zeros, the features, and any regressors.
    values: Aligned,
    padded: usize,
    /// By outcome. At least `padded` of the values follow each address.
    data: Vec<Datum>,
}

impl<'a> DenseEdges<'a> {
    /// Each residual is multiplied by `residual_share`.
    pub(super) fn new(
        job: &'a Job<'a>,
        chain: &'a RankOneChain,
        rows: Rows,
        residual_share: f64,
    ) -> Self {
        let features = chain.features();
        let padded = features
            .dimension()
            .next_multiple_of(job.plan.instructions.width());
        let first_regressor = (features.rows() + 1) * padded;
        let has_regressors = rows == Rows::Regressors && chain.discount() > 0.0;
        let mut values;
        if let (Rows::Windows, FeatureLayout::Dense { values: series, .. }) =
            (rows, features.layout())
        {
            values = Aligned::zeros(series.len() + 2 * padded);
            values[padded..][..series.len()].copy_from_slice(series);
        } else {
            let regressors = if has_regressors {
                chain.edges().len()
            } else {
                0
            };
            values = Aligned::zeros(first_regressor + regressors * padded);
            let (rows, regressors) = values.split_at_mut(first_regressor);
            for (index, row) in rows.chunks_mut(padded).skip(1).enumerate() {
                features.row(index).add_to(1.0, row);
            }
            for (edge, regressor) in regressors.chunks_mut(padded).enumerate() {
                chain.observation(edge).add_regressor_to(1.0, regressor);
            }
        }

        let stride = if rows == Rows::Windows { 1 } else { padded };
        let address = |row: u32| padded + row as usize * stride;
        let edges = Edges::new(job, chain);
        let mut data = edges.data(|index| {
            let edge = &chain.edges()[index];
            let second = match rows {
                Rows::Features => edge.next_row.map_or(0, address),
                _ if has_regressors => first_regressor + index * padded,
                _ => address(edge.row),
            };
            [address(edge.row), second]
        });
        for datum in &mut data {
            assert!(datum.row.max(datum.next) as usize + padded <= values.len());
            datum.residual *= residual_share;
        }
        Self {
            edges,
            rows,
            values,
            padded,
            data,
        }
    }

    /// The length of a row.
    #[inline(always)]
    pub(super) fn padded(&self) -> usize {
        self.padded
    }

    #[inline(always)]
    pub(super) fn values(&self) -> &[f64] {
        &self.values
    }

    pub(super) fn data(&self) -> &[Datum] {
        &self.data
    }

    /// The last walk of `lanes` lanes from `first` on, with the first `count` vectors of each row.
    #[inline(always)]
    pub(super) fn path<'b, V: Pod>(
        &'b self,
        walker: &'b Walker<'_>,
        first: usize,
        lanes: usize,
        count: usize,
    ) -> DensePath<'b, V> {
        const { assert!(align_of::<V>() <= align_of::<f64>()) };
        assert!(count <= self.padded * size_of::<f64>() / size_of::<V>());
        let lines = self.padded.div_ceil(LINE);
        DensePath {
            data: walker.look_up(&self.data, first, lanes),
            weights: self
                .edges
                .weights
                .as_deref()
                .map(|weights| walker.look_up(weights, first, lanes)),
            values: &self.values,
            count,
            is_cached: self.values.len() + 2 * self.data.len() <= CACHED,
            // Only the end of a window is new.
            new_lines: match self.rows {
                Rows::Windows => lines..lines + 1,
                _ => 0..lines.min(MOST_PREFETCHED),
            },
            vector: PhantomData,
        }
    }
}

/// The rows along some lanes' last walk, as vectors `V`.
pub(super) struct DensePath<'a, V> {
    data: Lookup<'a, Datum>,
    pub(super) weights: Option<Lookup<'a, f64>>,
    values: &'a [f64],
    count: usize,
    /// Whether the tables are too small to be worth prefetching.
    pub(super) is_cached: bool,
    new_lines: Range<usize>,
    vector: PhantomData<V>,
}

/// One step's datum, with its addresses resolved.
#[derive(Clone, Copy)]
pub(super) struct DenseDatum<'a, V> {
    pub(super) features: &'a [V],
    /// The next features or the regressor, as [`Rows`] tells.
    pub(super) second: &'a [V],
    pub(super) residual: f64,
    /// The addresses of the two.
    pub(super) addresses: [u32; 2],
}

impl<'a, V: Pod> DensePath<'a, V> {
    #[inline(always)]
    pub(super) fn get(&self, step: usize, member: usize) -> DenseDatum<'a, V> {
        let datum = self.data.get(step, member);
        // SAFETY: `DenseEdges::new` checked that a padded row follows each address of a datum.
        // `path` checked that `count` vectors fit in it, and that a vector is aligned as an `f64` is.
        let row = |address: u32| unsafe {
            std::slice::from_raw_parts(
                self.values.as_ptr().add(address as usize).cast(),
                self.count,
            )
        };
        DenseDatum {
            features: row(datum.row),
            second: row(datum.next),
            residual: datum.residual,
            addresses: [datum.row, datum.next],
        }
    }

    /// Asks for the datum that a lane will need several steps after this one.
    #[inline(always)]
    pub(super) fn prefetch_datum(&self, simd: impl Isa, step: usize, member: usize) {
        simd.prefetch(self.data.get(step + LOOKAHEAD, member));
    }

    /// Asks for the datum and the row that a lane will need a few steps after this one.
    #[inline(always)]
    pub(super) fn prefetch(&self, simd: impl Isa, step: usize, member: usize) {
        self.prefetch_datum(simd, step, member);
        let address = self.data.get(step + AHEAD, member).next as usize;
        for line in self.new_lines.clone() {
            simd.prefetch(self.values.as_ptr().wrapping_add(address + line * LINE));
        }
    }
}
