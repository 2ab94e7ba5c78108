//! A trace over sparse features, at a cost that does not follow its length.
//!
//! The trace is `scale·e`, so that only new and leaving rows change `e`. The steps since the last
//! settlement owe `e·C` to `θ`, where `C = Σ gain·scale` is the debt, and a cell holds `θ − e·C`.
//! That difference loses as many digits as the scale has drifted, so the debt is settled whenever
//! [`Terms`] asks for it. By then old entries have shrunk as much, and each takes part in a few
//! settlements before it is negligible, whatever the decay.

use surestep_simd::{Aligned, Arithmetic, Several, vectors};

use crate::edges::Datum;
use crate::sparse_rows::SparseRows;
use crate::terms::{NEGLIGIBLE_TERM, Term, Terms};

/// One step of a block of schedules, which fill the lanes of `V`.
pub(crate) struct TracedStep<V> {
    pub(crate) datum: Datum,
    pub(crate) discount: f64,
    /// What the trace is multiplied by after the step.
    pub(crate) factor: f64,
    /// The step sizes, times the weight.
    pub(crate) rates: V,
    pub(crate) steps_before: V,
}

pub(crate) struct LazyTrace {
    terms: Terms,
    entries: Entries,
    /// The debt under each schedule, and then the same for the lag.
    debts: Aligned,
}

/// The vector `e`, with a list of the indices where it may not be zero.
struct Entries {
    values: Vec<f64>,
    /// The list is the first `count` of these.
    active: Vec<u32>,
    count: usize,
    is_listed: Vec<bool>,
}

impl LazyTrace {
    pub(crate) fn new(length: Option<usize>, dimension: usize, lanes: usize) -> Self {
        Self {
            terms: Terms::new(length),
            entries: Entries {
                values: vec![0.0; dimension + 1],
                active: vec![0; dimension + 1],
                count: 0,
                is_listed: vec![false; dimension],
            },
            debts: Aligned::zeros(2 * lanes),
        }
    }

    /// What a cell lacks of its coordinate and of its lag.
    #[inline]
    pub(crate) fn owed(&self, index: usize, lane: usize) -> [f64; 2] {
        [lane, self.debts.len() / 2 + lane].map(|at| self.entries.values[index] * self.debts[at])
    }

    /// The coordinate of which a cell holds this much.
    #[inline(always)]
    pub(crate) fn add_owed<A: Arithmetic>(&self, simd: A, index: usize, held: A::V) -> A::V {
        simd.add_product(
            simd.splat(self.entries.values[index]),
            simd.load(&self.debts, 0),
            held,
        )
    }

    #[inline(always)]
    pub(crate) fn step<A: Arithmetic>(
        &mut self,
        simd: A,
        rows: &SparseRows<'_>,
        step: TracedStep<A::V>,
        cells: &mut [[A::V; 2]],
    ) {
        let both = Several::<_, 2>(simd);
        let mut debts: [A::V; 2] = vectors(&mut self.debts)[0];
        let (value, overlap) = self.entries.dots(simd, rows, step.datum.row, cells);
        let (ahead, overlap_ahead) = self.entries.dots(simd, rows, step.datum.next, cells);
        let error = simd.sub(simd.splat(step.datum.residual), value);
        let error = simd.add_product(simd.splat(step.discount), ahead, error);
        let overlap = overlap - step.discount * overlap_ahead;
        let error = simd.sub_product(simd.splat(overlap), debts[0], error);

        // A change of `e` must leave `θ` as it is.
        let (newest, oldest) = self.terms.push(step.datum.row);
        let leaving = oldest.map(|term| Term {
            coefficient: -term.coefficient,
            ..term
        });
        for term in [Some(newest), leaving] {
            let Some(term) = term else { break };
            let change = both.mul(both.splat(-term.coefficient), debts);
            self.entries.add(
                rows,
                term,
                #[inline(always)]
                |index, value| {
                    cells[index] = both.add_product(both.splat(value), change, cells[index]);
                },
            );
        }

        let gain = simd.mul(simd.mul(step.rates, simd.splat(self.terms.scale())), error);
        debts = [
            simd.add(debts[0], gain),
            simd.add_product(step.steps_before, gain, debts[1]),
        ];
        if self.terms.shrink(step.factor) {
            // The scale moves into `e`. A truncated trace is summed afresh, which sheds its rounding.
            let scale = if self.terms.is_truncated() {
                0.0
            } else {
                self.terms.scale()
            };
            self.entries.rescale(
                scale,
                NEGLIGIBLE_TERM * rows.least,
                #[inline(always)]
                |index, entry| {
                    cells[index] = both.add_product(both.splat(entry), debts, cells[index]);
                },
            );
            debts = both.splat(0.0);
            for term in self.terms.rebase() {
                self.entries.add(rows, term, |_, _| {});
            }
        }
        vectors(&mut self.debts)[0] = debts;
    }
}

impl Entries {
    /// The inner products of a row with the coordinates in the cells, and with `e`.
    #[inline(always)]
    fn dots<A: Arithmetic>(
        &self,
        simd: A,
        rows: &SparseRows<'_>,
        row: u32,
        cells: &[[A::V; 2]],
    ) -> (A::V, f64) {
        let values = &self.values[..cells.len()];
        let mut sums = (simd.splat(0.0), 0.0);
        rows.for_each(
            row,
            #[inline(always)]
            |index, value| {
                sums.0 = simd.add_product(simd.splat(value), cells[index][0], sums.0);
                sums.1 += value * values[index];
            },
        );
        sums
    }

    /// Adds a term, and calls `visit` with each entry of its row.
    #[inline(always)]
    fn add(&mut self, rows: &SparseRows<'_>, term: Term, mut visit: impl FnMut(usize, f64)) {
        let (values, active, is_listed) = (
            &mut self.values[..],
            &mut self.active[..],
            &mut self.is_listed[..],
        );
        let mut count = self.count;
        rows.for_each(
            term.row,
            #[inline(always)]
            |index, value| {
                values[index] += term.coefficient * value;
                // The index is written in any case, as a branch here would be mispredicted.
                active[count] = index as u32;
                count += usize::from(!std::mem::replace(&mut is_listed[index], true));
                visit(index, value);
            },
        );
        self.count = count;
    }

    /// Calls `visit` with every entry and then multiplies it by `scale`. Those that end below `least` in
    /// size are dropped.
    #[inline(always)]
    fn rescale(&mut self, scale: f64, least: f64, mut visit: impl FnMut(usize, f64)) {
        let (values, is_listed) = (&mut self.values[..], &mut self.is_listed[..]);
        let active = &mut self.active[..self.count];
        let mut count = 0;
        for at in 0..active.len() {
            let index = active[at] as usize;
            visit(index, values[index]);
            let entry = scale * values[index];
            let is_kept = (entry.abs() >= least) & (scale > 0.0);
            values[index] = f64::from_bits(entry.to_bits() * u64::from(is_kept));
            is_listed[index] = is_kept;
            active[count] = index as u32;
            count += usize::from(is_kept);
        }
        self.count = count;
    }
}
