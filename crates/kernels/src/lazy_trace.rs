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
    /// The step's error at what the cells hold, without what they are owed.
    pub(crate) error: V,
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
        let overlap = self.entries.dot(rows, step.datum.row)
            - step.discount * self.entries.dot(rows, step.datum.next);
        let error = simd.sub_product(simd.splat(overlap), debts[0], step.error);

        // A change of `e` must leave `θ` as it is.
        let (newest, oldest) = self.terms.push(step.datum.row);
        let leaving = oldest.map(|term| Term {
            coefficient: -term.coefficient,
            ..term
        });
        for term in [Some(newest), leaving] {
            let Some(term) = term else { break };
            let change = both.mul(both.splat(-term.coefficient), debts);
            rows.for_each(
                term.row,
                #[inline(always)]
                |index, value| {
                    self.entries.add(index, term.coefficient * value);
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
            for &index in &self.entries.active[..self.entries.count] {
                let index = index as usize;
                cells[index] =
                    both.add_product(both.splat(self.entries.values[index]), debts, cells[index]);
            }
            debts = both.splat(0.0);
            self.rebase(rows);
        }
        vectors(&mut self.debts)[0] = debts;
    }

    /// Moves the scale into `e`. A truncated trace is summed afresh, which sheds its rounding.
    fn rebase(&mut self, rows: &SparseRows<'_>) {
        let scale = if self.terms.is_truncated() {
            0.0
        } else {
            self.terms.scale()
        };
        self.entries.rescale(scale, NEGLIGIBLE_TERM * rows.least);
        for term in self.terms.rebase() {
            rows.for_each(term.row, |index, value| {
                self.entries.add(index, term.coefficient * value)
            });
        }
    }
}

impl Entries {
    #[inline(always)]
    fn dot(&self, rows: &SparseRows<'_>, row: u32) -> f64 {
        let mut sum = 0.0;
        rows.for_each(row, |index, value| sum += value * self.values[index]);
        sum
    }

    #[inline(always)]
    fn add(&mut self, index: usize, value: f64) {
        self.values[index] += value;
        // The index is written in any case, as a branch here would be mispredicted.
        self.active[self.count] = index as u32;
        self.count += usize::from(!std::mem::replace(&mut self.is_listed[index], true));
    }

    /// Multiplies every entry by `scale`, and drops those that end below `least` in size.
    fn rescale(&mut self, scale: f64, least: f64) {
        for at in 0..std::mem::take(&mut self.count) {
            let index = self.active[at] as usize;
            let entry = scale * self.values[index];
            let is_kept = entry.abs() >= least && scale > 0.0;
            self.values[index] = f64::from_bits(entry.to_bits() * u64::from(is_kept));
            self.is_listed[index] = is_kept;
            self.active[self.count] = index as u32;
            self.count += usize::from(is_kept);
        }
    }
}
