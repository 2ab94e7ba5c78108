//! Feature rows that can be read in whole vectors, and the edges that point to them.

use std::marker::PhantomData;
use std::ops::Range;

use bytemuck::Pod;
use surestep_linalg::dot;
use surestep_sa::FeatureLayout;
use surestep_sa::source::RankOneChain;
use surestep_simd::{Aligned, Isa, LINE, as_vectors};

use crate::edges::{Datum, Edges, trace_factor};
use crate::job::Job;
use surestep_draws::{LOOKAHEAD, Lookup, Walker};

/// The most `f64` spent on writing out rows that are stored in less room, or not at all.
pub(crate) const MOST_EXPANDED: usize = 1 << 24;

/// The windows of a series are written out, and so aligned, while they fit in this many `f64`.
const MOST_SEPARATED: usize = 1 << 15;

/// The most `f64` of tables that can be counted on to stay in a cache.
const CACHED: usize = 1 << 16;

/// How many steps ahead a row is prefetched.
pub(crate) const AHEAD: usize = 3;

/// The most cache lines of a row that are prefetched. The processor goes on from there.
const MOST_PREFETCHED: usize = 16;

/// Whether the rows are kept as the windows of a series. What follows a row is then not zero.
pub(crate) fn rows_overlap(chain: &RankOneChain) -> bool {
    let features = chain.features();
    let padded = features.dimension().next_multiple_of(LINE);
    let is_large = features.rows().saturating_mul(padded) > MOST_SEPARATED;
    chain.discount() == 0.0
        && chain.trace().is_none()
        && is_large
        && matches!(features.layout(), FeatureLayout::Dense { stride: 1, .. })
}

/// What a datum's second row is. Where [rows overlap](rows_overlap), it is the features themselves.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Second {
    NextFeatures,
    /// The regressor. It and the residual are multiplied by the edge's weight.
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
    /// A row of zeros, the features, and any regressors by outcome.
    values: Aligned,
    padded: usize,
    /// By outcome. At least `padded` of the values follow each address.
    records: Vec<Record>,
    has_regressors: bool,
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
        let overlap = rows_overlap(chain);
        let has_regressors = second == Second::Regressor && !overlap;
        let edges = Edges::new(job, chain);
        let outcomes = &edges.transitions;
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
            for edge in 0..regressors.len() / padded {
                let observation = chain.observation(edge);
                let regressor = &mut regressors[outcomes.outcome(edge) * padded..][..padded];
                observation.add_regressor_to(observation.weight, regressor);
            }
        }

        let stride = if overlap { 1 } else { padded };
        let address = |row: u32| padded + row as usize * stride;
        let addresses = |index: usize| {
            let edge = &chain.edges()[index];
            match address(edge.row) {
                row if has_regressors => [row, first_regressor + outcomes.outcome(index) * padded],
                row if chain.discount() == 0.0 => [row, row],
                row => [row, edge.next_row.map_or(0, address)],
            }
        };
        let records = edges.data(addresses, |edge, datum| {
            assert!(datum.row.max(datum.next) as usize + padded <= values.len());
            let weight = chain.edges()[edge].weight;
            let share = residual_share * if has_regressors { weight } else { 1.0 };
            Record {
                datum: Datum {
                    residual: share * datum.residual,
                    ..datum
                },
                weight,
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
            has_regressors,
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

    /// The rows of features, with the row of zeros before them.
    #[inline(always)]
    pub(crate) fn rows(&self) -> usize {
        self.edges.chain.features().rows() + 1
    }

    /// Whether the tables are worth prefetching.
    #[inline(always)]
    pub(crate) fn is_large(&self) -> bool {
        self.values.len() + 4 * self.records.len() > CACHED
    }

    /// Whether the second rows are [regressors](Second::Regressor) that were written out.
    #[inline(always)]
    pub(crate) fn has_regressors(&self) -> bool {
        self.has_regressors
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
            first_regressor: self.rows() * self.padded,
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
    first_regressor: usize,
    count: usize,
    new_lines: Range<usize>,
    vector: PhantomData<V>,
}

/// One step's record, with its rows.
#[derive(Clone, Copy)]
pub(crate) struct DenseStep<'a, V> {
    pub(crate) record: &'a Record,
    /// Those of the [`DensePath`] that the record is from.
    values: &'a [f64],
    count: usize,
    vector: PhantomData<V>,
}

impl<'a, V: Pod> DenseStep<'a, V> {
    #[inline(always)]
    pub(crate) fn features(self) -> &'a [V] {
        self.row(self.record.datum.row as usize)
    }

    /// The features, and the [`Second`] row.
    #[inline(always)]
    pub(crate) fn rows(self) -> [&'a [V]; 2] {
        let [row, next] = self.record.datum.addresses();
        [self.row(row), self.row(next)]
    }

    /// The address is one of the record's.
    #[inline(always)]
    fn row(self, address: usize) -> &'a [V] {
        // SAFETY: `DenseEdges::new` checked that a padded row follows each address of a record.
        // `path` checked that `count` vectors fit in it, and that a vector is aligned as an `f64` is.
        unsafe { std::slice::from_raw_parts(self.values.as_ptr().add(address).cast(), self.count) }
    }
}

impl<'a, V: Pod> DensePath<'a, V> {
    #[inline(always)]
    pub(crate) fn get(&self, step: usize, member: usize) -> DenseStep<'a, V> {
        self.step(self.records.get(step, member))
    }

    /// See [`Lookup::get_two`].
    #[inline(always)]
    pub(crate) fn get_two(&self, step: usize, first: usize) -> [DenseStep<'a, V>; 2] {
        let [even, odd] = self.records.get_two(step, first);
        [self.step(even), self.step(odd)]
    }

    #[inline(always)]
    fn step(&self, record: &'a Record) -> DenseStep<'a, V> {
        DenseStep {
            record,
            values: self.values,
            count: self.count,
            vector: PhantomData,
        }
    }

    /// The same lanes' regressors, which must have been [written out](DenseEdges::has_regressors).
    #[inline(always)]
    pub(crate) fn regressors<const N: usize>(&self) -> Lookup<'a, [V; N]> {
        let regressors = as_vectors(&self.values[self.first_regressor..]);
        self.records.in_table(regressors.as_chunks().0)
    }

    /// The row at an address.
    ///
    /// # Safety
    /// It is 0, or one that a record of these edges holds.
    #[inline(always)]
    pub(crate) unsafe fn row_at(&self, address: u32) -> &'a [V] {
        // SAFETY: as for `DenseStep::row`. A row of zeros is at 0.
        unsafe {
            std::slice::from_raw_parts(
                self.values.as_ptr().add(address as usize).cast(),
                self.count,
            )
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
