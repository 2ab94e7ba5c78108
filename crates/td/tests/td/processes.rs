//! Awkward processes, and those that are refused.

use approx::assert_abs_diff_eq;
use surestep_markov::stream;
use surestep_td::{Distribution, Error, FeatureTable, Next, Note, RewardProcess, Td, Transition};

use crate::fixtures::{end, run, starting_at, step, tabular, td, theta_star};

#[test]
fn identical_features_share_the_value() {
    let process = starting_at(0, 1, vec![end(0, 1.0, 1.0)]);
    let features = FeatureTable::from_rows(20, vec![1.0; 20]).unwrap();
    let problem = td(1.0, 0.0, None)
        .on_process(&process, features.clone())
        .unwrap();
    assert_abs_diff_eq!(theta_star(&problem)[..], [0.05; 20][..], epsilon = 1e-15);
    assert_eq!(
        problem.notes,
        [Note::ReducedSpan {
            span: 1,
            dimension: 20
        }]
    );
    // Every limit is 2/A = 0.1.
    assert_abs_diff_eq!(
        [problem.lsa.span_mean().unwrap()[(0, 0)]][..],
        [20.0][..],
        epsilon = 1e-13
    );

    let mut theta0 = vec![0.0; 20];
    theta0[0] = 21.0;
    let moved = td(1.0, 0.0, None)
        .with_theta0(Some(theta0))
        .on_process(&process, features)
        .unwrap();
    assert_abs_diff_eq!(theta_star(&moved)[..2], [20.0, -1.0][..], epsilon = 1e-13);
}

#[test]
fn a_chain_that_almost_decomposes_keeps_its_stationary_law() {
    let rows = vec![
        step(0, 0, 1.0, 1.0),
        step(0, 1, 1e-17, 1.0),
        step(1, 0, 2e-17, 4.0),
        step(1, 1, 1.0, 4.0),
    ];
    let process = RewardProcess::new(2, rows, None).unwrap();
    assert_abs_diff_eq!(
        process.chain().stationary()[..],
        [2.0 / 3.0, 1.0 / 3.0][..],
        epsilon = 1e-15
    );
    let constant = FeatureTable::from_rows(1, vec![1.0, 1.0]).unwrap();
    let problem = td(0.5, 0.0, None).on_process(&process, constant).unwrap();
    assert_abs_diff_eq!(theta_star(&problem)[..], [4.0][..], epsilon = 1e-14);
    // The values are 2 and 8.
    assert_abs_diff_eq!(
        [problem.lsa.prediction_loss().unwrap().floor()][..],
        [8.0][..],
        epsilon = 1e-13
    );
}

#[test]
fn rounded_probabilities_are_renormalised_with_a_note() {
    let rows = (0..2)
        .flat_map(|x| [step(x, 0, 0.5, 1.0), step(x, 1, 0.49999, 1.0)])
        .collect();
    let process = RewardProcess::new(2, rows, None).unwrap();
    let problem = tabular(&td(0.9, 0.0, None), &process);
    assert_eq!(problem.notes, [Note::Renormalised(vec![0, 1])]);
    assert_abs_diff_eq!(theta_star(&problem)[..], [10.0, 10.0][..], epsilon = 1e-13);
    assert!(
        run(&process, &mut stream(0, 0))
            .take(1_000_000)
            .all(|step| step.from < 2)
    );
    assert!(RewardProcess::new(1, vec![step(0, 0, 0.98, 0.0)], None).is_ok());
}

#[test]
fn a_transient_state_is_left_out_of_the_error() {
    let process = starting_at(
        0,
        2,
        vec![
            step(0, 0, 0.1, 1.0),
            step(0, 1, 0.9, 1.0),
            step(1, 1, 1.0, 1.0),
        ],
    );
    assert_eq!(process.chain().stationary(), [0.0, 1.0]);
    let problem = tabular(&td(0.5, 0.0, None), &process);
    assert_eq!(theta_star(&problem)[1], 2.0);
    assert_abs_diff_eq!(
        problem.values.as_ref().unwrap()[..],
        [2.0, 2.0][..],
        epsilon = 1e-15
    );
    assert_eq!(
        problem.notes,
        [Note::Transient(vec![0]), Note::TransientDirections(1)]
    );
    assert!(
        problem.notes[0]
            .describe(&|state| (state + 1).to_string())
            .ends_with("state 1.")
    );
    assert_eq!(
        problem.lsa.prediction_loss().unwrap().at(&[100.0, 0.0]),
        0.0
    );
}

#[test]
fn a_discount_of_one_needs_episodes_that_end() {
    let process = starting_at(
        0,
        2,
        vec![end(0, 0.5, 1.0), step(0, 1, 0.5, 1.0), step(1, 1, 1.0, 1.0)],
    );
    let refusal = td(1.0, 0.0, None)
        .on_process(&process, FeatureTable::one_hot(2))
        .unwrap_err();
    assert!(matches!(refusal, Error::EndlessEpisodes { state: Some(1) }));
}

#[test]
fn a_target_policy_that_never_ends_has_no_values() {
    let weighted = |weight, transition| Transition {
        weight,
        ..transition
    };
    let rows = vec![
        weighted(2.0, step(0, 1, 0.5, 1.0)),
        weighted(0.0, end(0, 0.5, 0.0)),
        step(1, 0, 1.0, 1.0),
    ];
    let features = FeatureTable::from_rows(1, vec![1.0, 3.0]).unwrap();
    let problem = td(1.0, 0.0, None)
        .on_process(&starting_at(0, 2, rows), features)
        .unwrap();
    assert_eq!(
        (problem.values, problem.notes),
        (None, vec![Note::ErrorAgainstFit])
    );
    assert_eq!(problem.lsa.prediction_loss().unwrap().floor(), 0.0);
}

#[test]
fn weights_that_are_not_importance_ratios_get_a_note() {
    let process = RewardProcess::new(
        1,
        vec![Transition {
            weight: 0.5,
            ..step(0, 0, 1.0, 1.0)
        }],
        None,
    )
    .unwrap();
    let problem = tabular(&td(0.5, 0.0, None), &process);
    assert_eq!(
        (problem.values, problem.notes),
        (Some(vec![2.0]), vec![Note::UnbalancedWeights(vec![0])])
    );
}

#[test]
fn a_state_out_of_reach_needs_no_transitions() {
    let rows = vec![step(0, 0, 1.0, 1.0), step(0, 2, 0.0, 1.0)];
    for start in [None, Some(Distribution::point(0))] {
        let problem = tabular(
            &td(0.5, 0.5, None),
            &RewardProcess::new(3, rows.clone(), start).unwrap(),
        );
        assert_abs_diff_eq!(
            theta_star(&problem)[..],
            [2.0, 0.0, 0.0][..],
            epsilon = 1e-15
        );
        assert!(problem.values.unwrap()[2].is_nan());
    }
}

#[test]
fn refusals_name_the_state_and_the_row() {
    let refusal = |rows: &[Transition]| {
        let error = RewardProcess::new(2, rows.to_vec(), None).unwrap_err();
        (
            error.row(),
            error.describe(&|state| ["a", "b"][state].to_owned()),
        )
    };
    let stay = step(0, 0, 1.0, 0.0);
    for (rows, row, words) in [
        (
            vec![stay, step(1, 0, 0.3, 0.0), step(1, 1, 0.6, 0.0)],
            Some(1),
            "out of state b sum to 0.9,",
        ),
        (
            vec![stay, step(1, 0, 0.0, 0.0)],
            Some(1),
            "out of state b sum to 0,",
        ),
        (
            vec![step(0, 0, 0.5, 0.0), step(0, 1, 0.5, 0.0)],
            Some(1),
            "state b can be reached but has no",
        ),
        (vec![stay, end(1, 1.0, 0.0)], Some(1), "a start state"),
        (vec![stay, step(1, 1, 1.0, 0.0)], None, "{a}, {b}"),
        (
            vec![stay, step(1, 0, 1.0, f64::NAN)],
            Some(1),
            "the reward must be finite",
        ),
        (
            vec![step(0, 0, -1.0, 0.0)],
            Some(0),
            "the probability must be zero or more",
        ),
        (
            vec![Transition {
                weight: -1.0,
                ..stay
            }],
            Some(0),
            "the weight must be",
        ),
        (
            vec![Transition {
                to: Next::Cut(2),
                ..stay
            }],
            Some(0),
            "below the number of states",
        ),
        (vec![], None, "no transition"),
    ] {
        let (found, message) = refusal(&rows);
        assert!(
            found == row && message.contains(words),
            "{found:?}: {message}"
        );
    }
}

#[test]
fn bad_settings_are_named() {
    let name = |result: Result<Td, Error>| match result {
        Err(Error::Setting { name, .. }) => name,
        other => panic!("{other:?}"),
    };
    assert_eq!(name(Td::new(f64::NAN)), "discount");
    assert_eq!(name(Td::new(0.5).unwrap().with_trace(1.5, None)), "lambda");
    assert_eq!(
        name(Td::new(0.5).unwrap().with_trace(0.5, Some(0))),
        "trace_length"
    );
    let process = starting_at(0, 1, vec![end(0, 1.0, 1.0)]);
    let method = td(0.5, 0.0, None);
    assert!(matches!(
        method.on_process(&process, FeatureTable::one_hot(2)),
        Err(Error::Lsa(surestep_sa::Error::SizeMismatch { .. }))
    ));
    let method = method.with_theta0(Some(vec![0.0; 2]));
    assert!(matches!(
        method.on_process(&process, FeatureTable::one_hot(1)),
        Err(Error::Lsa(surestep_sa::Error::SizeMismatch { .. }))
    ));
}
