//! Updates with several terms, more variables than `θ`, and other powers of the step.

use std::f64::consts::PI;

use approx::assert_relative_eq;
use surestep_fixtures::algorithms::{all, momentum, of_low_rank, second_order, two_slow_vectors};
use surestep_fixtures::{dense, model, radius, random_tabular, random_td};
use surestep_linalg::Matrix;
use surestep_moments::certificate::certify;
use surestep_moments::{Error, limits};
use surestep_predict::Predictor;
use surestep_sa::model::{Coefficients, EdgeTerms, MatrixTerm, ModelParts};
use surestep_sa::{EdgeModel, FeatureTable};

use crate::dense::{assert_matches, by_steps};
use crate::horizons::assert_leaps_match_steps;
use crate::problems::{constant, curve, last, polynomial, with_loss};

#[test]
fn errors_match_the_dense_recursion() {
    let times = [0, 1, 2, 9, 70];
    for model in all()
        .into_iter()
        .chain(of_low_rank())
        .chain([momentum(&with_loss(random_tabular(4, 9)), 0.9)])
    {
        for schedule in [constant(0.1), polynomial(0.5, 3.0, 0.7)] {
            let expected = by_steps(&model, model.initial_error(), &schedule, &times);
            for (point, moments) in curve(&model, &schedule, &times).iter().zip(&expected) {
                assert_matches(&model, point, moments, 1e-11);
            }
        }
    }
}

#[test]
fn long_horizons_leap_and_settle() {
    for model in all().into_iter().step_by(2) {
        assert_leaps_match_steps(&model, &constant(1e-3), 60_000);
        let stationary = Predictor::new(&model)
            .unwrap()
            .stationary(0.05)
            .unwrap()
            .unwrap();
        assert_relative_eq!(
            last(&model, &constant(0.05), 1_000_000_000).mse,
            stationary.mse,
            max_relative = 1e-6
        );
    }
}

#[test]
fn limits_are_the_first_crossings_of_the_dense_radius() {
    let tiny = random_td(2, 3, 1);
    let tiny = [
        momentum(&tiny, 0.8),
        second_order(&tiny),
        two_slow_vectors(&tiny),
    ];
    for model in all()
        .into_iter()
        .filter(|model| model.dimension() == 4)
        .chain(tiny)
    {
        let mut found = vec![(1, limits::mean(&model)), (2, limits::mean_square(&model))];
        found.extend((model.dimension() == 2).then(|| (4, limits::fourth_moment(&model))));
        for (order, limit) in found {
            let limit = limit.unwrap();
            assert!(radius(&model, (1.0 + 1e-6) * limit, order) > 1.0, "{order}");
            for share in [0.01, 0.2, 0.4, 0.6, 0.8, 0.9, 1.0 - 1e-6] {
                assert!(
                    radius(&model, share * limit, order) < 1.0,
                    "{order} {share}"
                );
            }
        }
    }
}

#[test]
fn a_model_too_large_to_eliminate_has_the_limit_at_which_its_error_starts_to_grow() {
    let model = momentum(&random_td(5, 40, 6), 0.9);
    let limit = limits::mean_square(&model).unwrap();
    let growth = |share: f64| {
        let points = curve(&model, &constant(share * limit), &[1500, 2000]);
        points[1].mse / points[0].mse
    };
    assert!(growth(0.9) < 1.01 && growth(1.1) > 2.0);
}

#[test]
fn only_updates_that_are_proportional_to_the_step_are_certified() {
    let lsa = random_td(1, 5, 2);
    let model = two_slow_vectors(&lsa);
    let step = 0.99 * limits::mean_square(&model).unwrap();
    assert_eq!(certify(&model, step).unwrap().step(), step);
    assert!(matches!(
        certify(&momentum(&lsa, 0.5), 1e-3),
        Err(Error::NotProportional)
    ));
}

#[test]
fn a_velocity_that_grows_by_itself_leaves_no_stable_step() {
    assert_eq!(
        limits::mean_square(&momentum(&random_td(1, 5, 2), 1.1)).unwrap(),
        0.0
    );
}

#[test]
fn a_delayed_update_has_its_classical_limit() {
    // θ ← θ − α·(θ of `delay` steps ago), with the past values as further coordinates.
    let plain = model(&dense(&[vec![1.0]], vec![Matrix::identity(1, 1)], None));
    for delay in [1, 2, 5, 12] {
        let size = delay + 1;
        let term = |power: u8, entry: &dyn Fn(usize, usize) -> f64| MatrixTerm {
            matrix: Matrix::from_fn(size, size, entry),
            offset: vec![0.0; size],
            power,
        };
        let shift = term(0, &|i, j| {
            f64::from(i > 0 && i == j) - f64::from(i == j + 1)
        });
        let update = term(1, &|i, j| f64::from((i, j) == (0, delay)));
        let no_rows = FeatureTable::from_rows(size, Vec::new()).unwrap();
        let edges = vec![EdgeTerms {
            matrices: 0..2,
            terms: 0..0,
        }];
        let model = EdgeModel::from_parts(ModelParts {
            chain: plain.chain().clone(),
            coefficients: Coefficients::new(
                no_rows.clone(),
                no_rows,
                vec![shift, update],
                Vec::new(),
                edges,
            )
            .unwrap()
            .into(),
            span: plain.span().clone(),
            mean: Matrix::identity(1, 1),
            recurrent_dimension: size,
            initial_error: vec![1.0; size],
            prediction_loss: None,
            outputs: None,
        })
        .unwrap();
        let expected = 2.0 * (PI / (4 * delay + 2) as f64).sin();
        assert_relative_eq!(
            limits::mean_square(&model).unwrap(),
            expected,
            max_relative = 1e-6
        );
        assert_relative_eq!(limits::mean(&model).unwrap(), expected, max_relative = 1e-6);
    }
}
