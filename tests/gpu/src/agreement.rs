use std::ops::Range;

use anyhow::{Context, Result, bail, ensure};
use surestep_sim::{Backend, Quantity, Samples};

use crate::Case;

/// The largest [difference](largest_difference) that counts as rounding. One wrong draw gives 1e-3 or more.
pub const TOLERANCE: f64 = 1e-9;

/// The largest difference between a back end and the processor on these replicas of a case.
pub fn disagreement(backend: &dyn Backend, case: &Case, replicas: Range<usize>) -> Result<f64> {
    let simulation = case.simulation().replicas(replicas);
    if let Some(obstacle) = simulation.obstacle_on(backend)? {
        bail!(
            "{} would run on the processor, because {obstacle}",
            case.name
        );
    }
    let found = simulation.run_on(backend, &|_| {});
    let compared = found
        .map_err(Into::into)
        .and_then(|found| largest_difference(&found, &simulation.run()?));
    compared.with_context(|| case.name.clone())
}

/// Over all that was recorded, the largest difference as a share of the greatest value of that
/// quantity among the replicas. A filter's excess error can pass through zero.
///
/// The replicas are those of `expected`, and `found` may have more.
pub fn largest_difference(found: &Samples, expected: &Samples) -> Result<f64> {
    let [all, compared] = [found, expected].map(Samples::replicas);
    ensure!(
        all.start <= compared.start && compared.end <= all.end,
        "the replicas {compared:?} are not among {all:?}"
    );
    let curve =
        (0..expected.checkpoints().len()).flat_map(|at| [Quantity::Error(at), Quantity::Loss(at)]);
    let ends = [
        Quantity::AveragedError,
        Quantity::AveragedLoss,
        Quantity::PeakError,
    ];
    let mut largest: f64 = 0.0;
    for quantity in curve.chain(ends) {
        for schedule in 0..expected.schedules() {
            let [found, expected] =
                [found, expected].map(|samples| samples.values(schedule, quantity));
            ensure!(
                found.is_empty() == expected.is_empty(),
                "{quantity:?} is recorded on one side only"
            );
            let finite = expected.iter().filter(|value| value.is_finite());
            let scale = finite.fold(1e-12, |scale, value| value.abs().max(scale));
            for (found, expected) in found
                .into_iter()
                .skip(compared.start - all.start)
                .zip(expected)
                .filter(|pair| pair.0 != pair.1)
            {
                let difference = (found - expected).abs() / scale;
                ensure!(
                    difference <= TOLERANCE,
                    "{quantity:?} of schedule {schedule} is {found}, and on the processor {expected}"
                );
                largest = largest.max(difference);
            }
        }
    }
    Ok(largest)
}
