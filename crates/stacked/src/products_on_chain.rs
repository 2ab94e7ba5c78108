//! The mean changes of the slow variables on a finite chain, as a sum of outer products.

use std::ops::Range;

use surestep_linalg::Matrix;
use surestep_rule::{AffineStep, Cell};
use surestep_sa::Error;
use surestep_sa::rule::Unsupported;
use surestep_simd::vectorised;

use crate::outer_products::{ChangeSum, seconds_per_step, size_of_cell, stand_ins};
use crate::probe::{self, Lanes, add};
use crate::spans::Spans;
use crate::sweeps::{MAX_SWEEPS, Sweeper};
use crate::unfold::Situations;

/// By coordinate, the mean change at `theta` and its slope in each coordinate, for each unit of the step.
pub(crate) fn mean_changes(
    step: &AffineStep,
    situations: &Situations<'_>,
    spans: &Spans,
    theta: &[f64],
    max_seconds: f64,
) -> Result<Matrix, Error> {
    let program = situations.source.program();
    let mut machine = step.machine();
    // The stand-ins of each moving cell, with their places among the numbers of a mean.
    let mut width = 0;
    let mut place = |cell: Cell| {
        let first = width;
        width += machine.line(cell.line, cell.lag).len();
        (cell, first..width)
    };
    let cells: Vec<Vec<(Cell, Range<usize>)>> = (stand_ins(program, step).into_iter())
        .map(|cells| cells.into_iter().map(&mut place).collect())
        .collect();
    let mut sweeper = Sweeper::new(situations, width)?;
    let mut sweep = |mut sum: Option<&mut ChangeSum<'_>>| -> Vec<Lanes> {
        let sizes = vectorised(
            #[inline(always)]
            || {
                sweeper.sweep(
                    #[inline(always)]
                    |edge, weight, mean, inflow| {
                        for (cell, place) in cells.iter().flatten() {
                            let line = machine.line_mut(cell.line, cell.lag).as_flattened_mut();
                            line.copy_from_slice(&mean[place.clone()]);
                        }
                        machine.set_steps(situations.steps(edge));
                        situations.datum(edge).write(program, &mut machine, 0, 0..1);
                        machine.evaluate();
                        if let Some(sum) = &mut sum {
                            sum.add(weight, &machine);
                        }
                        machine.commit();
                        for (cell, place) in cells.iter().flatten() {
                            let line = machine.line(cell.line, cell.lag).as_flattened();
                            add(weight, line, &mut inflow[place.clone()]);
                        }
                    },
                )
            },
        );
        (cells.iter())
            .map(|cells| size_of_cell(cells.iter().map(|cell| &sizes[cell.1.clone()])))
            .collect()
    };
    if width > 0 {
        let sweep_seconds = situations.data_edges.len() as f64 * seconds_per_step(step);
        let mut seconds = 0.0;
        probe::settle(program, sweep(None), MAX_SWEEPS, || {
            seconds += sweep_seconds;
            if seconds > max_seconds {
                return Err(Unsupported::TooCostly(seconds).into());
            }
            Ok(sweep(None))
        })?;
    }
    let mut sum = ChangeSum::new(step, program.dimension());
    sweep(Some(&mut sum));
    Ok(sum.finish(spans, theta))
}
