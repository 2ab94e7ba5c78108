//! The mean changes of the slow variables on a finite chain, read off by probes.

use std::ops::Range;

use surestep_linalg::Matrix;
use surestep_rule::{Cell, Machine};
use surestep_sa::Error;
use surestep_sa::rule::{RuleSource, Unsupported};
use surestep_simd::vectorised;

use crate::probe::{self, Changes, LANES, Lanes, SMALL_STEP, WORK_PER_SECOND, add};
use crate::spans::Spans;
use crate::sweeps::{MAX_SWEEPS, Sweeper};
use crate::unfold::Situations;

/// By coordinate, the mean change at each column of a probe around `theta`, for each unit of the step.
pub(crate) fn mean_changes(
    situations: &Situations<'_>,
    spans: &Spans,
    theta: &[f64],
    max_seconds: f64,
) -> Result<Matrix, Error> {
    let program = situations.source.program();
    let slow = spans.slow_blocks();
    // Each moving cell, with its place among the numbers of a mean.
    let mut cells: Vec<(Cell, Range<usize>)> = Vec::new();
    let mut width = 0;
    for cell in probe::moving_cells(program) {
        let first = width;
        width += program.width(cell.line) * LANES;
        cells.push((cell, first..width));
    }
    let mut sweeper = Sweeper::new(situations, width)?;
    let groups = probe::groups(slow);
    let work = program.work() + 4.0 * (width / LANES) as f64;
    let sweep_seconds = situations.data_edges.len() as f64 * work / WORK_PER_SECOND;
    if groups as f64 * sweep_seconds > max_seconds {
        return Err(Unsupported::TooCostly(groups as f64 * sweep_seconds).into());
    }

    let blank = Machine::holding(program, |variable| variable.is_slow);
    let mut changes = Changes::new(slow);
    let mut out = Matrix::zeros(spans.slow_dimension(), spans.slow_dimension() + 1);
    let mut seconds = 0.0;
    for group in 0..groups {
        // Each group starts from the last one's means, in which the memory has settled already. Those of
        // the learned variables are zeroed: one that is truly zero in some lane would otherwise only
        // decay, and never settle relative to its size.
        for (_, place) in cells.iter().filter(|cell| program.is_learned(cell.0.line)) {
            for inflow in sweeper.inflows.chunks_exact_mut(width) {
                inflow[place.clone()].fill(0.0);
            }
        }
        let mut machine = probe::holding_slow(&blank, program, slow, group, theta);
        let mut sweep = || -> Result<Vec<Lanes>, Error> {
            if seconds > max_seconds {
                let expected = seconds * groups as f64 / (group + 1) as f64;
                return Err(Unsupported::TooCostly(expected).into());
            }
            seconds += sweep_seconds;
            changes.clear();
            let sizes = vectorised(
                #[inline(always)]
                || {
                    sweeper.sweep(
                        #[inline(always)]
                        |edge, weight, mean, inflow| {
                            for (cell, place) in &cells {
                                let line = machine.line_mut(cell.line, cell.lag);
                                line.as_flattened_mut()
                                    .copy_from_slice(&mean[place.clone()]);
                            }
                            machine.set_steps(situations.steps(edge));
                            let datum = situations.datum(edge);
                            datum.write(program, &mut machine, 0, 0..LANES);
                            RuleSource::set_step(&mut machine, [SMALL_STEP; LANES]);
                            machine.evaluate();
                            changes.add(weight, slow, &machine);
                            machine.commit();
                            for (cell, place) in &cells {
                                let line = machine.line(cell.line, cell.lag);
                                add(weight, line.as_flattened(), &mut inflow[place.clone()]);
                            }
                        },
                    )
                },
            );
            let of_cell = |place: &Range<usize>| probe::sizes(sizes[place.clone()].as_chunks().0);
            Ok(cells.iter().map(|cell| of_cell(&cell.1)).collect())
        };
        let first = sweep()?;
        if width > 0 {
            probe::settle(program, first, MAX_SWEEPS, sweep)?;
        }
        changes.store(group, slow, &mut out);
    }
    Ok(out)
}
