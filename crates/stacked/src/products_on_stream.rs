//! A rule's averages over a stream of data, as sums of outer products.

use surestep_rule::{AffineStep, Cell, Machine};
use surestep_sa::rule::RuleSource;
use surestep_simd::vectorised;

use crate::averager::{Averager, Averages};
use crate::outer_products::{ChangeSum, ErrorSum, size_of_cell, stand_ins};
use crate::probe::Lanes;
use crate::spans::Spans;
use crate::stored::StoredDatum;

pub(crate) struct Products<'a> {
    source: &'a RuleSource,
    step: &'a AffineStep,
    spans: &'a Spans,
    theta: &'a [f64],
    machine: Machine<1>,
    cells: Vec<Vec<Cell>>,
    changes: ChangeSum<'a>,
    errors: Option<ErrorSum<'a>>,
}

impl<'a> Products<'a> {
    pub(crate) fn new(
        source: &'a RuleSource,
        step: &'a AffineStep,
        spans: &'a Spans,
        theta: &'a [f64],
    ) -> Self {
        let program = source.program();
        let mut machine = step.machine();
        machine.set_steps(source.with_full_past(0));
        Self {
            source,
            step,
            spans,
            theta,
            machine,
            cells: stand_ins(program, step),
            changes: ChangeSum::new(step, program.dimension()),
            errors: source.is_filter().then(|| ErrorSum::new(step, program)),
        }
    }

    fn fresh(&self) -> Self {
        Self::new(self.source, self.step, self.spans, self.theta)
    }
}

impl Averager for Products<'_> {
    fn restart(&mut self) {
        self.machine = self.fresh().machine;
    }

    fn clear(&mut self) {
        let fresh = self.fresh();
        (self.changes, self.errors) = (fresh.changes, fresh.errors);
    }

    fn push(&mut self, datum: StoredDatum, weight: f64) {
        let machine = &mut self.machine;
        vectorised(
            #[inline(always)]
            || {
                datum.get().write(self.source.program(), machine, 0, 0..1);
                machine.evaluate();
            },
        );
        if weight != 0.0 {
            self.changes.add(weight, machine);
            if let Some(errors) = &mut self.errors {
                errors.add(weight, machine);
            }
        }
        machine.commit();
    }

    fn sizes(&mut self) -> Vec<Lanes> {
        let entries = |cell: &Cell| self.machine.line(cell.line, cell.lag).as_flattened();
        (self.cells.iter())
            .map(|cells| size_of_cell(cells.iter().map(entries)))
            .collect()
    }

    fn finish(self: Box<Self>) -> Averages {
        Averages {
            changes: self.changes.finish(self.spans, self.theta),
            errors: (self.errors).map(|errors| errors.finish(self.spans, self.theta)),
        }
    }
}
