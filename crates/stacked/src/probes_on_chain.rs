//! The mean changes of the slow variables on a finite chain, read off by probes.

use surestep_linalg::Matrix;
use surestep_rule::Machine;
use surestep_sa::Error;
use surestep_sa::rule::Unsupported;

use crate::probe::{self, Changes, LANES, Lanes, WORK_PER_SECOND};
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
    let blank = Machine::holding(program, |variable| variable.is_slow);
    let mut sweeper = Sweeper::new(situations, &blank, probe::moving_cells(program))?;
    let width = sweeper.width;
    let groups = probe::groups(slow);
    let work = program.work() + 4.0 * (width / LANES) as f64;
    let sweep_seconds = situations.data_edges.len() as f64 * work / WORK_PER_SECOND;
    if groups as f64 * sweep_seconds > max_seconds {
        return Err(Unsupported::TooCostly(groups as f64 * sweep_seconds).into());
    }

    let mut changes = Changes::new(slow);
    let mut out = Matrix::zeros(spans.slow_dimension(), spans.slow_dimension() + 1);
    let mut seconds = 0.0;
    for group in 0..groups {
        // Each group starts from the last one's means, in which the memory has settled already. Those of
        // the learned variables are zeroed: one that is truly zero in some lane would otherwise only
        // decay, and never settle relative to its size.
        sweeper.clear(|cell| program.is_learned(cell.line));
        let mut machine = probe::holding_slow(&blank, program, slow, group, theta);
        let mut sweep = || -> Result<Vec<Lanes>, Error> {
            if seconds > max_seconds {
                let expected = seconds * groups as f64 / (group + 1) as f64;
                return Err(Unsupported::TooCostly(expected).into());
            }
            seconds += sweep_seconds;
            changes.clear();
            let sizes = sweeper.sweep(
                &mut machine,
                #[inline(always)]
                |weight, machine| changes.add(weight, slow, machine),
            );
            let by_lane = |sizes: &Vec<f64>| probe::sizes(sizes.as_chunks().0);
            Ok(sizes.iter().map(by_lane).collect())
        };
        let first = sweep()?;
        if width > 0 {
            probe::settle(program, first, MAX_SWEEPS, sweep)?;
        }
        changes.store(group, slow, &mut out);
    }
    Ok(out)
}
