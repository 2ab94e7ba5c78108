//! Leaps over long horizons.

use std::sync::atomic::{AtomicU32, Ordering};

use approx::assert_relative_eq;
use surestep_linalg::{Matrix, from_rows};
use surestep_moments::Error;
use surestep_predict::{MAX_STEPS, Options, Precision, Predictor, WORK_PER_SECOND};
use surestep_sa::{EdgeModel, Lsa, Schedule, TraceRule};
use surestep_sim::geometric_checkpoints;

use crate::dense::{assert_matches, by_squaring};
use crate::problems::{
    constant, curve, episodes, frozen_td, last, on_chain, periodic, polynomial, traced, with_loss,
};
use surestep_fixtures::{
    dense, frozen_dense, model, random_dense, random_features, random_tabular, random_td, td,
};

fn awkward_chains() -> Vec<(&'static str, Lsa)> {
    let spin =
        |x: f64| from_rows(&[vec![0.02 + 0.01 * x, 1.0], vec![-1.0 - 0.1 * x, 0.02]]).unwrap();
    let coin = vec![vec![0.5; 2]; 2];
    vec![
        ("ordinary", with_loss(random_dense(1, 3, 2))),
        ("one phase", periodic(Some(1))),
        ("all phases", periodic(None)),
        ("transient start", periodic(Some(4))),
        (
            "nearly periodic",
            on_chain(&[vec![0.01, 0.99], vec![0.99, 0.01]], 2, Some(0)),
        ),
        (
            "nearly decomposable",
            on_chain(
                &[vec![1.0 - 1e-6, 1e-6], vec![3e-6, 1.0 - 3e-6]],
                2,
                Some(0),
            ),
        ),
        (
            "slow to leave",
            on_chain(
                &[
                    vec![1.0 - 1e-5, 1e-5, 0.0],
                    vec![0.0, 0.5, 0.5],
                    vec![0.0, 0.3, 0.7],
                ],
                2,
                Some(0),
            ),
        ),
        ("frozen and read", with_loss(frozen_dense(0.4))),
        ("slow to freeze", with_loss(frozen_dense(1e-5))),
        ("frozen feature", frozen_td(4, 2, 0.01)),
        (
            "spinning",
            dense(&coin, vec![spin(1.0), spin(-1.0)], Some(0)),
        ),
    ]
}

#[test]
fn constant_steps_match_matrix_powers() {
    for (name, lsa) in awkward_chains() {
        let model = model(&lsa);
        for (step, steps) in [(0.01, 20_000), (1e-5, 1_000_001), (3e-9, 1_000_000_001)] {
            println!("{name} {step}");
            let times = geometric_checkpoints(steps, 12);
            let expected = by_squaring(&model, step, &times);
            for (point, moments) in curve(&model, &constant(step), &times).iter().zip(&expected) {
                assert_matches(&model, point, moments, 1e-6);
            }
            assert_matches(
                &model,
                &last(&model, &constant(step), steps),
                &expected[times.len() - 1],
                1e-6,
            );
        }
    }
}

/// Listed steps are always taken singly.
pub fn assert_leaps_match_steps(model: &EdgeModel, schedule: &Schedule, steps: u64) {
    let listed = Schedule::listed((1..=steps).map(|n| schedule.step(n)).collect()).unwrap();
    let predictor = Predictor::new(model).unwrap();
    let times = geometric_checkpoints(steps, 15);
    assert!(
        predictor
            .workload(
                schedule,
                steps,
                &Options {
                    checkpoints: times.to_vec(),
                    ..Options::default()
                }
            )
            .work
            < predictor
                .workload(
                    &listed,
                    steps,
                    &Options {
                        checkpoints: times.to_vec(),
                        ..Options::default()
                    }
                )
                .work
    );
    for (found, expected) in curve(model, schedule, &times)
        .iter()
        .zip(curve(model, &listed, &times))
    {
        assert!(!found.smoothed);
        assert_relative_eq!(found.mse, expected.mse, max_relative = 1e-6, epsilon = 0.0);
        assert_relative_eq!(
            found.averaged_mse,
            expected.averaged_mse,
            max_relative = 1e-6
        );
        let means = [
            (found.mean_mse, expected.mean_mse),
            (found.mean_loss, expected.mean_loss),
            (found.averaged_loss, expected.averaged_loss),
        ];
        for (found, expected) in means {
            assert_relative_eq!(
                found.unwrap_or(0.0),
                expected.unwrap_or(0.0),
                max_relative = 1e-6
            );
        }
        if let (Some(found), Some(expected)) = (found.loss, expected.loss) {
            assert_relative_eq!(found.total, expected.total, max_relative = 1e-6);
            assert_relative_eq!(
                found.transient,
                expected.transient,
                epsilon = 1e-6 * expected.total.abs()
            );
        }
    }
}

#[test]
fn polynomial_schedules_match_single_steps() {
    for (name, lsa) in awkward_chains() {
        println!("{name}");
        for schedule in [
            polynomial(0.3, 10.0, 1.0),
            polynomial(3.0, 300.0, 1.0),
            polynomial(0.02, 0.0, 0.5),
        ] {
            assert_leaps_match_steps(&model(&lsa), &schedule, 200_000);
        }
    }
}

#[test]
fn larger_problems_match_single_steps() {
    for lsa in [
        with_loss(random_td(2, 20, 7)),
        random_tabular(3, 9),
        traced(4, 5, 3),
        episodes(16, 4),
        frozen_td(20, 6, 0.01),
    ] {
        for schedule in [constant(0.002), polynomial(5.0, 20.0, 0.75)] {
            assert_leaps_match_steps(&model(&lsa), &schedule, 80_000);
        }
    }
}

#[test]
fn tiny_steps_on_long_episodes_still_leap() {
    // One cycle holds all the memory of this chain, and its equation is nearly singular.
    let model = model(&episodes(40, 3));
    let options = Options {
        budget: WORK_PER_SECOND,
        ..Options::default()
    };
    let predictor = Predictor::new(&model).unwrap();
    let error = |step, steps| {
        predictor
            .errors(&constant(step), steps, &options)
            .unwrap()
            .last
            .mse
    };
    // At small steps the error depends only on their sum.
    assert_relative_eq!(
        error(1e-8, 1_000_000_000),
        error(1e-7, 100_000_000),
        max_relative = 1e-4
    );
    let flat = polynomial(1e-6, 1e20, 0.1);
    let by_multistep = predictor
        .errors(&flat, 1_000_000_000, &options)
        .unwrap()
        .last
        .mse;
    assert_relative_eq!(
        by_multistep,
        error(1e-8, 1_000_000_000),
        max_relative = 1e-5
    );
    let error = |slowing: f64| {
        let schedule = polynomial(3.0 / slowing.sqrt(), 100.0, 0.5);
        let steps = (4.0 * slowing) as u64;
        predictor
            .errors(&schedule, steps, &options)
            .unwrap()
            .last
            .mse
    };
    assert_relative_eq!(error(1e9), error(1e8), max_relative = 5e-3);
    let stationary = |step| predictor.stationary(step).unwrap().unwrap().mse / step;
    assert_relative_eq!(stationary(1e-7), stationary(1e-6), max_relative = 1e-3);
}

#[test]
fn frozen_directions_that_are_read_still_leap() {
    let options = Options {
        budget: WORK_PER_SECOND,
        ..Options::default()
    };
    let problems = [
        frozen_dense(0.4),
        frozen_td(4, 2, 0.01),
        frozen_td(40, 8, 0.01),
    ];
    for model in problems.iter().map(model) {
        assert!(model.reads_frozen_directions());
        let predictor = Predictor::new(&model).unwrap();
        let far = predictor.errors(&constant(0.1), 1_000_000_000, &options);
        // Listed steps are taken singly, and the last iterate has settled by their end.
        let listed = Schedule::listed(vec![0.1; 20_000]).unwrap();
        let settled = last(&model, &listed, 20_000).mse;
        assert_relative_eq!(far.unwrap().last.mse, settled, max_relative = 1e-6);
        assert!(matches!(
            predictor.stationary(0.1),
            Err(Error::PathDependent)
        ));
    }
}

#[test]
fn modes_that_turn_many_times_are_crossed_in_shorter_leaps() {
    // Each plane turns 9 radians for every factor e that it decays, at a pace of its own.
    let turning = |x: f64| {
        Matrix::from_fn(12, 12, |i, j| {
            let pace = (1.0 + 0.1 * x) * 0.7f64.powi(i as i32 / 2);
            f64::from(i / 2 == j / 2) * pace * if i == j { 0.11 } else { i as f64 - j as f64 }
        })
    };
    let coin = vec![vec![0.5; 2]; 2];
    let model = model(&dense(&coin, vec![turning(1.0), turning(-1.0)], Some(0)));
    assert_leaps_match_steps(&model, &constant(1e-3), 200_000);
}

#[test]
fn modes_that_hardly_decay_as_they_turn_are_leapt_up_to_the_limit() {
    // The plane turns 50 radians for every factor e of decay, and more as the step nears 0.04.
    let turning =
        |x: f64| from_rows(&[vec![0.02 + 0.01 * x, 2.0], vec![-0.5 - 0.05 * x, 0.02]]).unwrap();
    let coin = vec![vec![0.5; 2]; 2];
    let model = model(&dense(&coin, vec![turning(1.0), turning(-1.0)], Some(0)));
    let limit = surestep_moments::limits::mean_square(&model).unwrap();
    let predictor = Predictor::new(&model).unwrap();
    for (share, steps) in [
        (0.02, 300_000),
        (0.3, 20_000),
        (0.9, 60_000),
        (0.98, 300_000),
    ] {
        println!("{share}");
        let step = share * limit;
        let expected = &by_squaring(&model, step, &[steps])[0];
        let found = last(&model, &constant(step), steps);
        assert_matches(&model, &found, expected, 1e-6);
        let search = Options {
            precision: Precision::Search,
            ..Options::default()
        };
        let rough = predictor.errors(&constant(step), steps, &search).unwrap();
        assert_relative_eq!(rough.last.mse, found.mse, max_relative = 1e-3);
    }
}

#[test]
fn a_list_ends_in_a_constant_step() {
    let model = model(&random_dense(5, 3, 2));
    let steps = [vec![0.5, 0.01, 0.2], vec![1e-4; 30_000]].concat();
    let short = Schedule::listed(steps[..4].to_vec()).unwrap();
    let long = Schedule::listed(steps).unwrap();
    assert_relative_eq!(
        last(&model, &short, 30_000).mse,
        last(&model, &long, 30_000).mse,
        max_relative = 1e-6
    );
}

#[test]
fn an_error_that_decays_by_twenty_digits_keeps_its_own() {
    // The one state has no noise, so the error is (1 − α·a)^n·θ̃_0 along each axis.
    let model = model(&dense(
        &[vec![1.0]],
        vec![Matrix::from_fn(2, 2, |i, j| {
            f64::from(i == j) * (1 + i) as f64
        })],
        None,
    ));
    let step = 2.3e-5_f64;
    let steps = 1_000_000;
    let decay = |i: usize| {
        (model.initial_error()[i] * ((-step * (1 + i) as f64).ln_1p() * steps as f64).exp()).powi(2)
    };
    assert_relative_eq!(
        last(&model, &constant(step), steps).mse,
        decay(0) + decay(1),
        max_relative = 1e-5,
        epsilon = 0.0
    );
}

#[test]
fn unstable_steps_have_an_error_until_it_overflows() {
    let model = model(&on_chain(&[vec![0.9, 0.1], vec![0.2, 0.8]], 2, Some(0)));
    let predictor = Predictor::new(&model).unwrap();
    let mut stable = 0.1;
    let mut unstable = 3.0;
    while unstable - stable > 1e-4 {
        let middle = 0.5 * (stable + unstable);
        *(if surestep_fixtures::radius(&model, middle, 2) < 1.0 {
            &mut stable
        } else {
            &mut unstable
        }) = middle;
    }
    assert!(predictor.stationary(stable).unwrap().is_some());
    assert!(predictor.stationary(unstable).unwrap().is_none());
    for step in [stable, unstable] {
        assert_matches(
            &model,
            &last(&model, &constant(step), 50_000),
            &by_squaring(&model, step, &[50_000])[0],
            1e-5,
        );
    }
    let points = curve(&model, &constant(3.0), &[10, 1_000_000_000]);
    assert_matches(
        &model,
        &points[0],
        &by_squaring(&model, 3.0, &[10])[0],
        1e-10,
    );
    assert_eq!(
        (
            points[1].mse,
            points[1].averaged_mse,
            points[1].loss.unwrap().total
        ),
        (f64::INFINITY, f64::INFINITY, f64::INFINITY)
    );
}

#[test]
fn the_work_hardly_grows_with_the_horizon_and_is_refused_up_front() {
    let model = model(&random_td(6, 64, 8));
    let predictor = Predictor::new(&model).unwrap();
    for schedule in [constant(0.01), polynomial(5.0, 20.0, 0.75)] {
        let work = |steps| {
            predictor
                .workload(&schedule, steps, &Options::default())
                .work
        };
        assert!(work(1_000_000_000) < 5.0 * work(100_000));
        assert!(work(1_000_000_000) < 3.0 * WORK_PER_SECOND);
        let tight = Options {
            budget: 0.5 * work(100_000),
            ..Options::default()
        };
        assert!(matches!(
            predictor.errors(&schedule, 100_000, &tight),
            Err(Error::TooCostly { .. })
        ));
        assert!(matches!(
            predictor.errors(&schedule, MAX_STEPS + 1, &Options::default()),
            Err(Error::Sa(surestep_sa::Error::OutOfRange { .. }))
        ));
    }
}

#[test]
fn a_search_is_cheaper_and_close_and_both_cost_what_was_said() {
    for lsa in [
        with_loss(random_td(2, 20, 7)),
        with_loss(random_tabular(3, 9)),
    ] {
        let model = model(&lsa);
        let predictor = Predictor::new(&model).unwrap();
        let search = Options {
            precision: Precision::Search,
            average: false,
            mean_loss: false,
            ..Options::default()
        };
        let [full, rough] = [Options::default(), search].map(|options| {
            let found = predictor
                .errors(&constant(0.002), 50_000, &options)
                .unwrap();
            let ratio = found.work / predictor.workload(&constant(0.002), 50_000, &options).work;
            assert!((0.33..3.0).contains(&ratio), "{ratio}");
            found
        });
        assert!(rough.work < 0.4 * full.work);
        assert_relative_eq!(
            rough.last.loss.unwrap().total,
            full.last.loss.unwrap().total,
            max_relative = 1e-3
        );
        assert_eq!(
            (rough.last.averaged_loss, rough.last.mean_loss),
            (None, None)
        );
    }
}

#[test]
fn a_prediction_stops_when_it_is_cancelled() {
    let model = model(&random_td(2, 20, 7));
    let asked = AtomicU32::new(0);
    let options = Options {
        cancelled: Some(&|| asked.fetch_add(1, Ordering::Relaxed) >= 20),
        ..Options::default()
    };
    let outcome = Predictor::new(&model)
        .unwrap()
        .errors(&constant(0.01), 1_000_000, &options);
    assert!(matches!(outcome, Err(Error::Cancelled)));
    assert_eq!(asked.load(Ordering::Relaxed), 21);
}

#[test]
fn tail_averages_leap() {
    for (name, lsa) in awkward_chains().into_iter().step_by(2) {
        println!("{name}");
        let model = model(&lsa);
        let predictor = Predictor::new(&model).unwrap();
        let options = Options {
            average_from: 30_001,
            checkpoints: vec![100, 30_010, 45_000],
            ..Options::default()
        };
        for schedule in [constant(1e-4), polynomial(3.0, 300.0, 1.0)] {
            let listed =
                Schedule::listed((1..=60_000).map(|n| schedule.step(n)).collect()).unwrap();
            let [found, expected] = [&schedule, &listed]
                .map(|schedule| predictor.errors(schedule, 60_000, &options).unwrap());
            assert_eq!(found.curve.len(), 4);
            for (found, expected) in found.curve.iter().zip(&expected.curve) {
                assert_relative_eq!(
                    found.averaged_mse,
                    expected.averaged_mse,
                    max_relative = 1e-6
                );
                assert_relative_eq!(
                    found.mean_mse.unwrap(),
                    expected.mean_mse.unwrap(),
                    max_relative = 1e-6
                );
            }
        }
    }
}

#[test]
fn a_slowly_mixing_chain_costs_what_was_said() {
    let moves_from = |x: usize| {
        [
            (x, Some(x.saturating_sub(1)), 0.5),
            (x, (x < 199).then_some(x + 1), 0.5),
        ]
    };
    let moves: Vec<_> = (0..200).flat_map(moves_from).collect();
    let model = model(&td(
        &moves,
        random_features(1, 200, 5),
        0.95,
        TraceRule::NONE,
    ));
    let predictor = Predictor::new(&model).unwrap();
    let options = Options {
        precision: Precision::Search,
        average: false,
        known_stable: true,
        ..Options::default()
    };
    for schedule in [constant(0.01), constant(0.4)] {
        let work = predictor.errors(&schedule, 20_000, &options).unwrap().work;
        let ratio = work / predictor.workload(&schedule, 20_000, &options).work;
        assert!((0.33..3.0).contains(&ratio), "{ratio}");
    }
}
