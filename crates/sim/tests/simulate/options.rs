//! Runs without an `Lsa`, losses, peaks and cancellation.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use approx::assert_relative_eq;
use surestep_markov::{Distribution, Edge, FiniteChain, Target};
use surestep_sa::source::{RankOneChain, RankOneEdge, StartedChain};
use surestep_sa::{Curvature, Error, FeatureTable, Lsa, QuadraticLoss, Source, TraceRule};
use surestep_sim::{MergeError, Quantity, Samples, Simulation};

use crate::{constant, scalar};

/// A one-tap filter's data `(from, to, probability, input, desired)`, from the state 0.
type Data<'a> = &'a [(usize, usize, f64, f64, f64)];

const STICKY: Data = &[
    (0, 0, 0.8, 1.0, 2.0),
    (0, 1, 0.2, -0.5, 0.3),
    (1, 1, 0.7, 1.5, -1.0),
    (1, 0, 0.3, 0.4, 0.0),
];

fn filter(data: Data<'_>) -> Source {
    let edges = data.iter().map(|&(from, to, probability, ..)| Edge {
        from,
        to: Target::State(to),
        probability,
    });
    let states = data.iter().map(|datum| datum.0 + 1).max().unwrap();
    let kernel = FiniteChain::new(states, edges.collect(), Vec::new()).unwrap();
    let chain = StartedChain::new(kernel, Some(Distribution::point(0))).unwrap();
    let inputs = FeatureTable::from_rows(1, data.iter().map(|datum| datum.3).collect()).unwrap();
    let edges = (0..).zip(data).map(|(row, datum)| RankOneEdge {
        row,
        next_row: None,
        reward: datum.4,
        weight: 1.0,
    });
    RankOneChain::new(chain, edges.collect(), inputs, 0.0, TraceRule::NONE)
        .unwrap()
        .into()
}

/// `E score(θ_n, mean of θ_1 … θ_n, u, d)` on the next datum, by a sum over all paths.
fn over_all_paths(
    state: usize,
    iterates: &[f64],
    left: usize,
    score: &dyn Fn(f64, f64, f64, f64) -> f64,
) -> f64 {
    let theta = iterates.last().copied().unwrap_or(0.0);
    let edges = STICKY.iter().filter(|datum| datum.0 == state);
    let terms = edges.map(|&(_, to, probability, input, desired)| {
        if left == 0 {
            let average = iterates.iter().sum::<f64>() / iterates.len() as f64;
            return probability * score(theta, average, input, desired);
        }
        let next = theta + 0.5 * input * (desired - theta * input);
        probability * over_all_paths(to, &[iterates, &[next]].concat(), left - 1, score)
    });
    terms.sum()
}

/// Six checks at five standard errors raise a false alarm about once in 300,000 seeds.
#[test]
fn the_output_error_is_that_of_the_next_datum() {
    let source = filter(STICKY);
    let floor = QuadraticLoss::new(Curvature::Diagonal(vec![1.0]), vec![0.0], 0.25).unwrap();
    let lsa = Lsa::finite(source.clone(), None)
        .unwrap()
        .with_output_error(floor)
        .unwrap();
    let star = lsa.theta_star().unwrap()[0];
    let whole = Simulation::from_source(&source, constant(0.5), 7).output_error();
    let excess = Simulation::new(&lsa, constant(0.5), 7);
    for (plan, share) in [(whole, 0.0), (excess, 1.0)] {
        let error = |theta: f64, input: f64, desired: f64| {
            (desired - theta * input).powi(2) + share * (0.25 - (desired - star * input).powi(2))
        };
        let samples = plan.checkpoints(vec![2]).replicas(0..20_000).run().unwrap();
        let summary = samples.summary(0).unwrap();
        let last = |theta, _, input, desired| error(theta, input, desired);
        let averaged = |_, theta, input, desired| error(theta, input, desired);
        for (found, expected) in [
            (summary.curve[0].loss, over_all_paths(0, &[], 2, &last)),
            (summary.loss, over_all_paths(0, &[], 7, &last)),
            (summary.averaged_loss, over_all_paths(0, &[], 7, &averaged)),
        ] {
            let found = found.unwrap();
            assert!(
                (found.mean - expected).abs() < 5.0 * found.standard_error,
                "{found:?} for {expected}"
            );
        }
    }
}

#[test]
fn what_is_recorded_does_not_change_the_path() {
    let source = filter(STICKY);
    let plan = Simulation::from_source(&source, constant(0.1), 333).replicas(0..40);
    let errors = |plan: Simulation<'_>| plan.run().unwrap().values(0, Quantity::Error(9));
    assert_eq!(
        errors(plan.clone().output_error().peaks()),
        errors(plan.output_error().without_loss_curve())
    );
}

#[test]
fn data_alone_give_the_loss_of_a_plain_loop() {
    let source = filter(&[(0, 1, 1.0, 2.0, 1.0), (1, 0, 1.0, -1.0, 3.0)]);
    let mut theta = 0.7;
    for (input, desired) in [(2.0, 1.0), (-1.0, 3.0)].into_iter().cycle().take(21) {
        theta += 0.05 * input * (desired - theta * input);
    }
    let held_out = Arc::new(FeatureTable::from_rows(1, vec![3.0, 0.5]).unwrap());
    let terms = [(0, 0.25, 1.0), (1, 0.75, -2.0)];
    let expected = 0.25 * f64::powi(3.0 * theta - 1.0, 2) + 0.75 * f64::powi(0.5 * theta + 2.0, 2);
    for origin in [[0.0], [-4.0]] {
        let loss = QuadraticLoss::over_rows(held_out.clone(), terms, &origin).unwrap();
        let plan = Simulation::from_source(&source, constant(0.05), 21).replicas(0..1);
        let samples = plan
            .start(&[0.7])
            .origin(&origin)
            .loss(&loss)
            .without_loss_curve()
            .run()
            .unwrap();
        let summary = samples.summary(0).unwrap();
        assert_relative_eq!(summary.loss.unwrap().mean, expected, max_relative = 1e-12);
        assert_relative_eq!(
            summary.error.mean,
            (theta - origin[0]).powi(2),
            max_relative = 1e-12
        );
        assert!(summary.curve[..9].iter().all(|point| point.loss.is_none()));
    }
}

/// Halving the error at each step gives the iterates `2^−k`.
#[test]
fn an_average_can_leave_out_the_first_steps() {
    let source = filter(&[(0, 0, 1.0, 1.0, 0.0)]);
    let plan = Simulation::from_source(&source, constant(0.5), 9)
        .start(&[1.0])
        .replicas(0..1);
    for from in [0, 3, 4, 8] {
        let mean = (0.5f64.powi(from) - 0.5f64.powi(9)) / f64::from(9 - from);
        let samples = plan.clone().average_from(from as u64).run().unwrap();
        assert_relative_eq!(
            samples.values(0, Quantity::AveragedError)[0],
            mean * mean,
            max_relative = 1e-12
        );
    }
    assert!(matches!(
        plan.average_from(9).run(),
        Err(Error::OutOfRange { .. })
    ));
}

#[test]
fn a_start_of_another_length_and_an_output_of_matrices_are_refused() {
    let lsa = scalar(0.5, [1.0; 2], [0.0; 2], 1.0);
    let plan = Simulation::from_source(lsa.source(), constant(0.1), 5);
    assert!(matches!(
        plan.clone().start(&[0.0; 2]).run(),
        Err(Error::SizeMismatch { .. })
    ));
    assert!(matches!(plan.output_error().run(), Err(Error::NoOutput)));
}

/// The error doubles at each of 64 steps, and then one step removes it for good.
#[test]
fn a_peak_shows_a_burst_that_the_checkpoints_miss() {
    let mut data: Vec<_> = (0..64)
        .map(|state| (state, state + 1, 1.0, 3f64.sqrt(), 0.0))
        .collect();
    data.push((64, 64, 1.0, 1.0, 0.0));
    let source = filter(&data);
    let plan = Simulation::from_source(&source, constant(1.0), 1000)
        .start(&[1.0])
        .replicas(0..2);
    let samples = plan.clone().peaks().run().unwrap();
    assert_eq!(samples.values(0, Quantity::Error(0)), [0.0; 2]);
    assert_relative_eq!(
        samples.values(0, Quantity::PeakError)[1],
        4f64.powi(64),
        max_relative = 1e-12
    );

    let stored = serde_json::to_string(&samples).unwrap();
    assert_eq!(serde_json::from_str::<Samples>(&stored).unwrap(), samples);
    let without = plan.replicas(2..3).run().unwrap();
    assert!(without.values(0, Quantity::PeakError).is_empty());
    assert!(matches!(
        Samples::merge(vec![samples, without]),
        Err(MergeError::OtherRun { .. })
    ));
}

#[test]
fn an_endless_run_stops_when_it_is_cancelled() {
    let source = filter(STICKY);
    let asked = AtomicUsize::new(0);
    let cancelled = || asked.fetch_add(1, Ordering::Relaxed) == 4;
    let plan = Simulation::from_source(&source, constant(0.1), 1 << 50);
    assert!(matches!(
        plan.cancel_when(&cancelled).run(),
        Err(Error::Cancelled)
    ));
}
