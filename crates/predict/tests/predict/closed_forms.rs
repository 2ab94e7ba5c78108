//! Errors that are known in closed form, or as limits of others.

use approx::assert_relative_eq;
use surestep_linalg::{Matrix, dot, trace};
use surestep_predict::Predictor;

use crate::problems::{constant, curve, last, periodic, polynomial, traced, with_loss};
use surestep_fixtures::{dense, model, random_dense, random_td};

/// `θ += α·(cos(3·Z) − θ)`, where the state stays with this probability.
fn running_mean(stay: f64) -> (surestep_sa::Lsa, f64) {
    let lsa = dense(
        &[vec![stay, 1.0 - stay], vec![1.0 - stay, stay]],
        vec![Matrix::identity(1, 1); 2],
        None,
    );
    (lsa, ((1.0 - 3f64.cos()) / 2.0).powi(2))
}

#[test]
fn the_step_one_over_n_takes_the_sample_mean() {
    let (lsa, variance) = running_mean(0.9);
    let correlation = 0.8f64;
    let times = [1, 10, 1000, 1_000_000, 1_000_000_000];
    for point in curve(&model(&lsa), &polynomial(1.0, 0.0, 1.0), &times) {
        let n = point.steps as f64;
        let lags = (1.0 + correlation) / (1.0 - correlation)
            - 2.0 * correlation * (1.0 - correlation.powf(n)) / (n * (1.0 - correlation).powi(2));
        assert_relative_eq!(
            point.mse,
            variance * lags / n,
            max_relative = 1e-6,
            epsilon = 0.0
        );
    }
}

#[test]
fn a_running_mean_of_a_sticky_coin() {
    let (lsa, variance) = running_mean(0.9);
    let model = model(&lsa);
    let step = 0.1;
    let predictor = Predictor::new(&model).unwrap();
    let memory = 0.8 * (1.0 - step);
    let stationary = predictor.stationary(step).unwrap().unwrap();
    assert_relative_eq!(
        stationary.mse,
        variance * step / (2.0 - step) * (1.0 + memory) / (1.0 - memory),
        max_relative = 1e-12
    );
    assert_relative_eq!(stationary.bias[0], 0.0, epsilon = 1e-14);
    assert_relative_eq!(
        predictor.asymptotic_covariance().unwrap()[(0, 0)],
        9.0 * variance,
        max_relative = 1e-12
    );
}

#[test]
fn a_billion_steps_reach_the_stationary_error() {
    for lsa in [
        with_loss(random_td(1, 30, 6)),
        traced(2, 5, 3),
        periodic(Some(4)),
    ] {
        let model = model(&lsa);
        let step = 0.05;
        let stationary = Predictor::new(&model)
            .unwrap()
            .stationary(step)
            .unwrap()
            .unwrap();
        let period = curve(
            &model,
            &constant(step),
            &[999_999_998, 999_999_999, 1_000_000_000],
        );
        assert_relative_eq!(
            period.iter().map(|point| point.mse).sum::<f64>() / 3.0,
            stationary.mse,
            max_relative = 1e-6
        );
        let loss = period
            .iter()
            .map(|point| point.loss.unwrap().total)
            .sum::<f64>()
            / 3.0;
        assert_relative_eq!(loss, stationary.loss.unwrap().total, max_relative = 1e-6);
        // Averaging removes the variance and keeps the bias.
        assert_relative_eq!(
            period[2].averaged_mse,
            dot(&stationary.bias, &stationary.bias),
            epsilon = 1e-6
        );
    }
}

#[test]
fn independent_data_leave_no_bias() {
    let model = model(&random_dense(3, 4, 3));
    let bias = |model| {
        surestep_linalg::norm(
            &Predictor::new(model)
                .unwrap()
                .stationary(0.2)
                .unwrap()
                .unwrap()
                .bias,
        )
    };
    let independent = model.independent().unwrap();
    assert!(bias(&model) > 1e-3);
    assert!(bias(&independent) < 1e-13);
}

#[test]
fn the_average_attains_the_asymptotic_covariance() {
    for lsa in [random_dense(4, 4, 3), traced(5, 6, 2)] {
        let model = model(&lsa);
        let steps = 10_000_000_000;
        let covariance = Predictor::new(&model)
            .unwrap()
            .asymptotic_covariance()
            .unwrap();
        let found = steps as f64 * last(&model, &polynomial(2.0, 30.0, 0.66), steps).averaged_mse;
        assert_relative_eq!(found, trace(covariance.as_ref()), max_relative = 0.02);
    }
}
