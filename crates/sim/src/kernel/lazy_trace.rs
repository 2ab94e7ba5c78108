//! A trace over sparse features, at a cost that does not follow its length.
//!
//! The trace is `scale·e`, so that only new and leaving rows change `e`. The steps since the last
//! settlement owe `e·C` to `θ`, where `C = Σ gain·scale`, and a cell holds `θ − e·C`. That
//! difference loses as many digits as the scale has drifted, so the debt is settled once it has
//! drifted by [`SCALE_RANGE`]. By then old entries have shrunk as much, and each takes part in a
//! few settlements before it is negligible, whatever the decay.

use surestep_simd::{Aligned, Arithmetic, Several, vectors};

use super::edges::Scales;
use super::sparse_rows::SparseRows;
use super::terms::{NEGLIGIBLE_TERM, Term, Terms};
use crate::random::Datum;

const SCALE_RANGE: f64 = 1e5;

pub(super) struct LazyTrace {
    terms: Terms,
    truncated: bool,
    /// `e`.
    entries: Vec<f64>,
    /// The first `count` are the indices where `e` may not be zero.
    active: Vec<u32>,
    count: usize,
    listed: Vec<bool>,
    /// `C` under each schedule, and then the same for the lag.
    debts: Aligned,
}

impl LazyTrace {
    pub(super) fn new(length: Option<usize>, dimension: usize, lanes: usize) -> Self {
        Self {
            terms: Terms::new(length),
            truncated: length.is_some(),
            entries: vec![0.0; dimension],
            active: vec![0; dimension + 1],
            count: 0,
            listed: vec![false; dimension],
            debts: Aligned::zeros(2 * lanes),
        }
    }

    /// What a cell lacks of its coordinate and of its lag.
    pub(super) fn owed(&self, index: usize, lane: usize) -> [f64; 2] {
        [lane, self.debts.len() / 2 + lane].map(|at| self.entries[index] * self.debts[at])
    }

    /// Takes a step, with `before` steps behind it.
    #[inline(always)]
    #[expect(
        clippy::too_many_arguments,
        reason = "a struct would only list them again"
    )]
    pub(super) fn step<A: Arithmetic>(
        &mut self,
        simd: A,
        rows: &SparseRows,
        discount: A::V,
        (datum, scales): (Datum, Scales),
        sizes: A::V,
        before: A::V,
        cells: &mut [[A::V; 2]],
    ) {
        let both = Several::<_, 2>(simd);
        let mut debts: [A::V; 2] = vectors(&mut self.debts)[0];
        let error = rows.error(
            simd,
            discount,
            datum,
            #[inline(always)]
            |j| simd.add_product(simd.splat(self.entries[j]), debts[0], cells[j][0]),
        );
        let (newest, oldest) = self.terms.push(datum.row);
        self.enter(both, rows, newest, debts, cells);
        if let Some(Term { row, coefficient }) = oldest {
            self.enter(
                both,
                rows,
                Term {
                    row,
                    coefficient: -coefficient,
                },
                debts,
                cells,
            );
        }
        let gain = simd.mul(
            simd.mul(sizes, simd.splat(scales.weight * self.terms.scale())),
            error,
        );
        debts = [
            simd.add(debts[0], gain),
            simd.add_product(before, gain, debts[1]),
        ];
        if self.terms.shrink(scales.factor, SCALE_RANGE) {
            for &j in &self.active[..self.count] {
                let j = j as usize;
                cells[j] = both.add_product(both.splat(self.entries[j]), debts, cells[j]);
            }
            debts = both.splat(0.0);
            self.rebase(rows);
        }
        vectors(&mut self.debts)[0] = debts;
    }

    /// Adds a term to `e`, and leaves `θ` as it is.
    #[inline(always)]
    fn enter<A: Arithmetic>(
        &mut self,
        both: A,
        rows: &SparseRows,
        term: Term,
        debts: A::V,
        cells: &mut [A::V],
    ) {
        for (j, value) in rows.entries(term.row) {
            self.add(j, term.coefficient * value);
            cells[j] = both.sub_product(both.splat(term.coefficient * value), debts, cells[j]);
        }
    }

    #[inline(always)]
    fn add(&mut self, index: usize, value: f64) {
        self.entries[index] += value;
        self.active[self.count] = index as u32;
        self.count += usize::from(!std::mem::replace(&mut self.listed[index], true));
    }

    /// Moves the scale into `e`. A truncated trace is summed afresh, which sheds its rounding.
    fn rebase(&mut self, rows: &SparseRows) {
        let scale = if self.truncated {
            0.0
        } else {
            self.terms.scale()
        };
        for at in 0..std::mem::take(&mut self.count) {
            let index = self.active[at] as usize;
            let entry = scale * self.entries[index];
            let kept = entry.abs() >= NEGLIGIBLE_TERM * rows.least && scale > 0.0;
            self.entries[index] = f64::from_bits(entry.to_bits() * u64::from(kept));
            (self.listed[index], self.active[self.count]) = (kept, index as u32);
            self.count += usize::from(kept);
        }
        let mut terms = std::mem::replace(&mut self.terms, Terms::new(None));
        for term in terms.rebase() {
            rows.entries(term.row)
                .for_each(|(j, value)| self.add(j, term.coefficient * value));
        }
        self.terms = terms;
    }
}
