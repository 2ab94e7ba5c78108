//! From what runs record to the error that was asked for.

use surestep_answer::{Criterion, Iterate, Loss, Measure};
use surestep_sa::Row;
use surestep_sim::{Quantity, Samples, even_checkpoints, geometric_checkpoints};

/// The points of a learning curve, unless the user chose them.
const CURVE_POINTS: usize = 25;
/// The points from which a mean over time is taken. Between them the error is nearly linear, so the
/// mean is within about 0.1% of that over every step.
const EARLY_POINTS: usize = 112;
const EVEN_POINTS: usize = 48;

/// The times at which learning curves have a point.
pub fn curve_times(criterion: Criterion, steps: u64) -> Vec<u64> {
    match criterion.checkpoints {
        Some(count) => even_checkpoints(steps, count),
        None => geometric_checkpoints(steps, CURVE_POINTS),
    }
}

/// The times that runs must record beside the last.
pub fn times_for_mean(criterion: Criterion, steps: u64) -> Vec<u64> {
    match criterion.measure {
        Measure::Final => Vec::new(),
        Measure::Mean if steps as usize <= EARLY_POINTS + EVEN_POINTS => (1..=steps).collect(),
        Measure::Mean => [
            vec![1],
            geometric_checkpoints(steps, EARLY_POINTS),
            even_checkpoints(steps, EVEN_POINTS),
        ]
        .concat(),
    }
}

/// A squared error as the criterion counts it.
pub fn of_square(criterion: Criterion, square: f64) -> f64 {
    match criterion.root {
        // Rounding can leave a loss of zero just below it.
        true => square.abs().sqrt(),
        false => square,
    }
}

/// Each run's error at the checkpoint with this index, for the last iterate.
pub fn at_checkpoint(
    criterion: Criterion,
    samples: &Samples,
    schedule: usize,
    index: usize,
) -> Vec<f64> {
    let quantity = match criterion.loss {
        Loss::Parameter => Quantity::Error(index),
        Loss::Prediction | Loss::Projected => Quantity::Loss(index),
    };
    of_squares(criterion, samples.values(schedule, quantity))
}

/// Each run's error over its whole budget.
pub fn by_run(criterion: Criterion, samples: &Samples, schedule: usize) -> Vec<f64> {
    let times = samples.checkpoints();
    let at = |index: usize| at_checkpoint(criterion, samples, schedule, index);
    let averaged = match criterion.loss {
        Loss::Parameter => Quantity::AveragedError,
        Loss::Prediction | Loss::Projected => Quantity::AveragedLoss,
    };
    match (criterion.iterate, criterion.measure) {
        (Iterate::Last, Measure::Final) => at(times.len() - 1),
        (Iterate::Last, Measure::Mean) => {
            let mut means = vec![0.0; samples.replicas().len()];
            for (index, weight) in weights_of_mean(times).into_iter().enumerate() {
                Row::Dense(&at(index)).add_to(weight, &mut means);
            }
            means
        }
        _ => of_squares(criterion, samples.values(schedule, averaged)),
    }
}

fn of_squares(criterion: Criterion, squares: Vec<f64>) -> Vec<f64> {
    (squares
        .into_iter()
        .map(|square| of_square(criterion, square)))
    .collect()
}

/// The weights that give the mean over `1…n` of a function that is linear between these increasing times,
/// which run from 1 to `n`.
fn weights_of_mean(times: &[u64]) -> Vec<f64> {
    let last = times.len() - 1;
    let weight = |index: usize| {
        let reach = times[(index + 1).min(last)] - times[index.saturating_sub(1)];
        let ends = u64::from(index == 0) + u64::from(index == last);
        0.5 * (reach + ends) as f64 / times[last] as f64
    };
    (0..=last).map(weight).collect()
}

#[cfg(test)]
mod tests {
    use approx::assert_relative_eq;

    use super::*;

    #[test]
    fn a_few_times_give_the_mean_of_a_learning_curve_over_every_step() {
        let criterion = Criterion {
            measure: Measure::Mean,
            ..Criterion::default()
        };
        for (steps, rate, tolerance) in [
            (1, 0.1, 1e-12),
            (10, 0.1, 1e-12),
            (20_000, 1e-2, 2e-3),
            (1_000_000, 1e-4, 3e-3),
        ] {
            let curve = |n: u64| 1e-3 + (-rate * n as f64).exp();
            let mut times = times_for_mean(criterion, steps);
            times.sort_unstable();
            times.dedup();
            let found: f64 = times
                .iter()
                .zip(weights_of_mean(&times))
                .map(|(&n, weight)| weight * curve(n))
                .sum();
            assert_relative_eq!(
                found,
                (1..=steps).map(curve).sum::<f64>() / steps as f64,
                max_relative = tolerance
            );
        }
    }
}
