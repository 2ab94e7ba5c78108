//! Feature rows that can be read in whole vectors, and the edges that point to them.

use std::marker::PhantomData;
use std::ops::Range;

use bytemuck::Pod;
use surestep_linalg::dot;
use surestep_sa::FeatureLayout;
use surestep_sa::source::RankOneChain;
use surestep_simd::{Aligned, Isa, LINE};

use crate::edges::{Datum, Edges, trace_factor};
use crate::job::Job;
use surestep_draws::{LOOKAHEAD, Lookup, Walker};

/// The most `f64` spent on writing out rows that are stored in less room, or not at all.
pub(crate) const MOST_EXPANDED: usize = 1 << 24;

/// The windows of a series are written out, and so aligned, while they fit in this many `f64`.
const MOST_SEPARATED: usize = 1 << 15;

/// How many steps ahead a row is prefetched.
pub(crate) const AHEAD: usize = 3;

/// The most cache lines of a row that are prefetched. The processor goes on from there.
const MOST_PREFETCHED: usize = 16;

/// Whether the rows are kept as the windows of a series. What follows a row is then not zero.
pub(crate) fn rows_overlap(chain: &RankOneChain) -> bool {
    let features = chain.features();
    let padded = features.dimension().next_multiple_of(LINE);
    let is_large = features.rows().saturating_mul(padded) > MOST_SEPARATED;
    is_filter(chain)
        && is_large
        && matches!(features.layout(), FeatureLayout::Dense { stride: 1, .. })
}

/// Whether a step's direction and regressor are both its features.
pub(crate) fn is_filter(chain: &RankOneChain) -> bool {
    chain.discount() == 0.0 && chain.trace().is_none()
}

/// What a datum's second row is. Without a discount both kinds are the features themselves.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Second {
    NextFeatures,
    Regressor,
}

/// What a step needs of its edge, in half a cache line.
#[repr(C, align(32))]
pub(crate) struct Record {
    /// The addresses of the features and of the [`Second`] row, and the residual.
    pub(crate) datum: Datum,
    pub(crate) weight: f64,
    /// What ties the step to the next: the [`trace_factor`], or after
    /// [`with_overlaps`](DenseEdges::with_overlaps) the inner product of the two rows.
    pub(crate) coupling: f64,
}

/// Whether [`DenseEdges`] can hold this chain's features.
pub(crate) fn fit(chain: &RankOneChain) -> bool {
    let features = chain.features();
    let padded = features.dimension().next_multiple_of(LINE);
    let written_out = (features.rows() + 1).saturating_mul(padded);
    let addressable = u32::MAX as usize - MOST_EXPANDED;
    match features.layout() {
        _ if rows_overlap(chain) => features.rows() + 3 * padded <= addressable,
        FeatureLayout::Dense { stride, .. } if *stride == features.dimension() => {
            written_out <= addressable
        }
        _ => written_out <= MOST_EXPANDED,
    }
}

/// A chain whose rows are padded to whole vectors.
pub(crate) struct DenseEdges<'a> {
    pub(crate) edges: Edges<'a>,
    /// A row of zeros, the features, and any regressors.
    values: Aligned,
    padded: usize,
    /// By outcome. At least `padded` of the values follow each address.
    records: Vec<Record>,
    /// The cache lines of a row that are prefetched.
    new_lines: Range<usize>,
}

impl<'a> DenseEdges<'a> {
    /// Each residual is multiplied by `residual_share`.
    pub(crate) fn new(
        job: &'a Job<'a>,
        chain: &'a RankOneChain,
        second: Second,
        residual_share: f64,
    ) -> Self {
        let features = chain.features();
        let padded = features
            .dimension()
            .next_multiple_of(job.plan.instructions.width());
        let first_regressor = (features.rows() + 1) * padded;
        let has_regressors = second == Second::Regressor && chain.discount() > 0.0;
        let overlap = rows_overlap(chain);
        let mut values;
        if let (true, FeatureLayout::Dense { values: series, .. }) = (overlap, features.layout()) {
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

        let stride = if overlap { 1 } else { padded };
        let address = |row: u32| padded + row as usize * stride;
        let addresses = |index: usize| {
            let edge = &chain.edges()[index];
            match address(edge.row) {
                row if has_regressors => [row, first_regressor + index * padded],
                row if chain.discount() == 0.0 => [row, row],
                row => [row, edge.next_row.map_or(0, address)],
            }
        };
        let edges = Edges::new(job, chain);
        let records = edges.data(addresses, |edge, datum| {
            assert!(datum.row.max(datum.next) as usize + padded <= values.len());
            Record {
                datum: Datum {
                    residual: residual_share * datum.residual,
                    ..datum
                },
                weight: chain.edges()[edge].weight,
                coupling: trace_factor(chain, edge),
            }
        });
        let lines = padded.div_ceil(LINE);
        // Only the end of a window is new.
        let new_lines = if overlap {
            lines..lines + 1
        } else {
            0..lines.min(MOST_PREFETCHED)
        };
        Self {
            edges,
            values,
            padded,
            records,
            new_lines,
        }
    }

    /// Makes each record's coupling the inner product of its two rows.
    pub(crate) fn with_overlaps(mut self) -> Self {
        let row = |address: u32| &self.values[address as usize..][..self.padded];
        for record in &mut self.records {
            record.coupling = dot(row(record.datum.row), row(record.datum.next));
        }
        self
    }

    /// The length of a row.
    #[inline(always)]
    pub(crate) fn padded(&self) -> usize {
        self.padded
    }

    #[inline(always)]
    pub(crate) fn values(&self) -> &[f64] {
        &self.values
    }

    #[inline(always)]
    pub(crate) fn records(&self) -> &[Record] {
        &self.records
    }

    /// The last walk of `lanes` lanes from `first` on, with the first `count` vectors of each row.
    #[inline(always)]
    pub(crate) fn path<'b, V: Pod>(
        &'b self,
        walker: &'b Walker<'_>,
        first: usize,
        lanes: usize,
        count: usize,
    ) -> DensePath<'b, V> {
        const { assert!(align_of::<V>() <= align_of::<f64>()) };
        assert!(count <= self.padded * size_of::<f64>() / size_of::<V>());
        DensePath {
            records: walker.look_up(&self.records, first, lanes),
            values: &self.values,
            count,
            new_lines: self.new_lines.clone(),
            vector: PhantomData,
        }
    }
}

/// The rows along some lanes' last walk, as vectors `V`.
pub(crate) struct DensePath<'a, V> {
    records: Lookup<'a, Record>,
    values: &'a [f64],
    count: usize,
    new_lines: Range<usize>,
    vector: PhantomData<V>,
}

/// One step's record, with its rows.
#[derive(Clone, Copy)]
pub(crate) struct DenseStep<'a, V> {
    pub(crate) features: &'a [V],
    /// See [`Second`].
    pub(crate) second: &'a [V],
    pub(crate) record: &'a Record,
}

impl<'a, V: Pod> DensePath<'a, V> {
    #[inline(always)]
    pub(crate) fn get(&self, step: usize, member: usize) -> DenseStep<'a, V> {
        let record = self.records.get(step, member);
        // SAFETY: `DenseEdges::new` checked that a padded row follows each address of a record.
        // `path` checked that `count` vectors fit in it, and that a vector is aligned as an `f64` is.
        let row = |address: u32| unsafe {
            std::slice::from_raw_parts(
                self.values.as_ptr().add(address as usize).cast(),
                self.count,
            )
        };
        DenseStep {
            features: row(record.datum.row),
            second: row(record.datum.next),
            record,
        }
    }

    /// Asks for the record that a lane will need several steps after this one.
    #[inline(always)]
    pub(crate) fn prefetch_record(&self, simd: impl Isa, step: usize, member: usize) {
        simd.prefetch(self.records.get(step + LOOKAHEAD, member));
    }

    /// Asks for the record and the row that a lane will need a few steps after this one.
    #[inline(always)]
    pub(crate) fn prefetch(&self, simd: impl Isa, step: usize, member: usize) {
        self.prefetch_record(simd, step, member);
        let address = self.records.get(step + AHEAD, member).datum.next as usize;
        for line in self.new_lines.clone() {
            simd.prefetch(self.values.as_ptr().wrapping_add(address + line * LINE));
        }
    }
}
