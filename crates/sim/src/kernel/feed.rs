//! The directions `z` and regressors `v` of a stretch of rank-one steps. They do not depend on `θ`,
//! so they serve all schedules.

use std::ops::Range;

use super::edges::{DenseRows, Edges, Recall};
use super::terms::Terms;
use crate::memory::{array_unchecked, load_unchecked};
use crate::random::Walker;
use surestep_sa::Row;
use surestep_simd::{Aligned, Arithmetic, Isa, vectors};

/// The replicas that are fed together, which is enough to hide a step's latency.
pub(super) const GROUP: usize = 4;

/// The range of a truncated trace's scale: wide, but far from overflow.
const SCALE_RANGE: f64 = 1e100;

pub(super) struct Feed<'a> {
    rows: &'a DenseRows,
    edges: &'a Edges<'a>,
    /// The trace by step and by replica within the group, if there is one.
    stored: Aligned,
    /// The regressors in the same order, if they are wanted and the edges do not have theirs.
    regressors: Option<Aligned>,
    /// The room that either takes.
    room: usize,
    /// Each replica's running trace.
    traces: Aligned,
    /// Each replica's terms, if the trace is truncated.
    terms: Vec<Terms>,
}

impl<'a> Feed<'a> {
    /// The longest stretch for which a row for each step stays in the first cache.
    pub(super) fn longest_buffered(rows: &DenseRows) -> usize {
        (512 / rows.padded).clamp(16, 64).next_power_of_two()
    }

    /// The longest stretch of a feed with regressors.
    pub(super) fn longest_stretch(rows: &DenseRows, edges: &Edges<'_>) -> usize {
        if rows.tabulated && edges.recall == Recall::None {
            256
        } else {
            Self::longest_buffered(rows)
        }
    }

    pub(super) fn new(
        rows: &'a DenseRows,
        edges: &'a Edges<'a>,
        replicas: usize,
        longest: usize,
    ) -> Self {
        let padded = if edges.recall == Recall::None {
            0
        } else {
            rows.padded
        };
        let truncated = edges.recall.length().map_or(0, |_| replicas);
        Self {
            rows,
            edges,
            stored: Aligned::zeros(longest * GROUP * padded),
            regressors: None,
            room: longest * GROUP * rows.padded,
            traces: Aligned::zeros(replicas * padded),
            terms: (0..truncated)
                .map(|_| Terms::new(edges.recall.length()))
                .collect(),
        }
    }

    /// Makes it work out regressors too.
    pub(super) fn with_regressors(self) -> Self {
        let regressors = (!self.rows.tabulated).then(|| Aligned::zeros(self.room));
        Self { regressors, ..self }
    }

    /// The regressors of the group that was filled last.
    #[inline(always)]
    pub(super) fn regressors(&self) -> Operands<'_> {
        Operands::new(self.rows, self.regressors.as_ref())
    }

    /// The directions of the group that was filled last.
    #[inline(always)]
    pub(super) fn directions(&self) -> Operands<'_> {
        let traced = self.edges.recall != Recall::None;
        Operands::new(self.rows, traced.then_some(&self.stored))
    }

    /// Takes in the last walk of at most [`GROUP`] lanes.
    #[inline(always)]
    pub(super) fn fill<S: Isa>(&mut self, simd: S, walker: &Walker<'_>, lanes: Range<usize>) {
        if self.edges.recall != Recall::None {
            self.fill_traces(simd, walker, lanes.clone());
        }
        let Some(regressors) = &mut self.regressors else {
            return;
        };
        let (values, table) = (&*self.rows.values, self.edges.table());
        let (count, discount) = (self.rows.padded / S::WIDTH, simd.splat(self.edges.discount));
        let regressors = vectors::<S::f64s>(regressors).chunks_exact_mut(GROUP * count);
        for (outcomes, regressors) in walker.path().iter().zip(regressors) {
            for (&outcome, regressor) in outcomes[lanes.clone()]
                .iter()
                .zip(regressors.chunks_exact_mut(count))
            {
                // SAFETY: the outcome is this table's.
                let datum = unsafe { table.datum(outcome) };
                for (j, entries) in regressor.iter_mut().enumerate() {
                    // SAFETY: both are addresses of rows, and `j` stays within a row.
                    let (row, next) = unsafe {
                        let at = j * S::WIDTH;
                        (
                            load_unchecked(values, datum.row as usize + at),
                            load_unchecked(values, datum.next as usize + at),
                        )
                    };
                    *entries = simd.sub_product(discount, next, row);
                }
            }
        }
    }

    #[inline(always)]
    fn fill_traces<S: Isa>(&mut self, simd: S, walker: &Walker<'_>, lanes: Range<usize>) {
        let (values, padded) = (&*self.rows.values, self.rows.padded);
        let (table, scales) = (self.edges.table(), &*self.edges.scales);
        let (stored, traces) = (&mut *self.stored, &mut *self.traces);
        for (index, outcomes) in walker.path().iter().enumerate() {
            for (i, lane) in lanes.clone().enumerate() {
                // SAFETY: the walker runs on this table.
                let row = unsafe { table.datum(outcomes[lane]) }.row;
                let factor = scales[outcomes[lane].index()].factor;
                let (mut leaving, mut coefficient, mut stale) = (0, 0.0, false);
                if let Some(terms) = self.terms.get_mut(lane) {
                    if let (_, Some(oldest)) = terms.push(row) {
                        (leaving, coefficient) = (oldest.row, terms.scale() * oldest.coefficient);
                    }
                    stale = terms.shrink(factor, SCALE_RANGE);
                }
                let trace = &mut traces[lane * padded..][..padded];
                let directions =
                    vectors::<S::f64s>(&mut stored[(index * GROUP + i) * padded..][..padded]);
                for (j, (sum, direction)) in vectors(trace).iter_mut().zip(directions).enumerate() {
                    // SAFETY: both are addresses of rows, and `j` stays within a row.
                    let (newest, oldest) = unsafe {
                        let at = j * S::WIDTH;
                        (
                            load_unchecked(values, row as usize + at),
                            load_unchecked(values, leaving as usize + at),
                        )
                    };
                    *direction = simd.add(
                        *sum,
                        simd.sub_product(simd.splat(coefficient), oldest, newest),
                    );
                    *sum = simd.mul(*direction, simd.splat(factor));
                }
                if stale {
                    sum_afresh(&mut self.terms[lane], values, trace);
                }
            }
        }
    }

    pub(super) fn flush_negligible(&mut self) {
        self.traces.flush_negligible();
    }
}

/// A row for each step of a group: among the feature rows, or worked out for the stretch.
#[derive(Clone, Copy)]
pub(super) struct Operands<'a> {
    pub(super) values: &'a [f64],
    /// Zero among the feature rows.
    stride: usize,
}

impl<'a> Operands<'a> {
    #[inline(always)]
    fn new(rows: &'a DenseRows, worked_out: Option<&'a Aligned>) -> Self {
        Self {
            values: worked_out.unwrap_or(&rows.values),
            stride: worked_out.map_or(0, |_| rows.padded),
        }
    }

    /// The address at a step of the stretch, for a member of the group, given the one among the
    /// feature rows. A whole padded row follows it.
    #[inline(always)]
    pub(super) fn address(self, index: usize, member: usize, among_rows: u32) -> usize {
        if self.stride == 0 {
            among_rows as usize
        } else {
            (index * GROUP + member) * self.stride
        }
    }

    /// The start of the row at that address.
    ///
    /// # Safety
    /// The step and the address exist, and `D` is at most the length of a padded row.
    #[inline(always)]
    pub(super) unsafe fn row<const D: usize>(
        self,
        index: usize,
        member: usize,
        among_rows: u32,
    ) -> &'a [f64; D] {
        // SAFETY: as the caller vouches.
        unsafe { array_unchecked(self.values, self.address(index, member, among_rows)) }
    }
}

#[cold]
fn sum_afresh(terms: &mut Terms, values: &[f64], trace: &mut [f64]) {
    trace.fill(0.0);
    for term in terms.rebase() {
        Row::Dense(&values[term.row as usize..][..trace.len()]).add_to(term.coefficient, trace);
    }
}
