//! The mean changes of the slow variables on a finite chain, as a sum of outer products.

use surestep_linalg::Matrix;
use surestep_rule::AffineStep;
use surestep_sa::Error;
use surestep_sa::rule::Unsupported;

use crate::outer_products::{ChangeSum, seconds_per_step, size_of_cell, stand_ins};
use crate::probe;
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
    let cells = stand_ins(program, step);
    let mut sweeper = Sweeper::new(situations, &machine, cells.concat())?;
    if sweeper.width > 0 {
        let mut sweep = || {
            let sizes = sweeper.sweep(&mut machine, |_, _| {});
            let mut sizes = sizes.iter().map(Vec::as_slice);
            let counts = cells.iter().map(Vec::len);
            counts
                .map(|count| size_of_cell(sizes.by_ref().take(count)))
                .collect()
        };
        let sweep_seconds = situations.data_edges.len() as f64 * seconds_per_step(step);
        let mut seconds = 0.0;
        probe::settle(program, sweep(), MAX_SWEEPS, || {
            seconds += sweep_seconds;
            if seconds > max_seconds {
                return Err(Unsupported::TooCostly(seconds).into());
            }
            Ok(sweep())
        })?;
    }
    let mut sum = ChangeSum::new(step, program.dimension());
    sweeper.sweep(&mut machine, |weight, machine| sum.add(weight, machine));
    Ok(sum.finish(spans, theta))
}
