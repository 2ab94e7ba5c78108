//! Values from a dense recursion in double precision.

use approx::assert_relative_eq;
use serde_json::Value;
use surestep_linalg::norm;
use surestep_predict::{Options, Predictor};
use surestep_sa::Schedule;

use crate::{data, load};

#[test]
fn predictions_match_the_reference() {
    let file: Value =
        serde_json::from_slice(&std::fs::read(data("reference/moments.json")).unwrap()).unwrap();
    let problems = file["problems"].as_object().unwrap();
    assert_eq!(problems.len(), 7);
    for (name, entry) in problems {
        let problem = load(&if name.ends_with(".toml") {
            format!("reference/{name}")
        } else {
            name.clone()
        });
        let model = problem.lsa().unwrap().edge_model(10_000).unwrap();
        let schedule = problem.run.schedule.clone().unwrap();
        let predictor = Predictor::new(&model).unwrap();
        let expected = &entry["prediction"];
        let check = |key: &str, found: f64| {
            assert_relative_eq!(found, expected[key].as_f64().unwrap(), max_relative = 1e-6)
        };
        let last = predictor
            .errors(&schedule, problem.run.steps.unwrap(), &Options::default())
            .unwrap()
            .last;
        check("mse", last.mse);
        check("averaged_mse", last.averaged_mse);
        if let Some(step) = schedule.as_constant() {
            let stationary = predictor.stationary(step).unwrap().unwrap();
            check("stationary_mse", stationary.mse);
            let bias: Vec<f64> =
                serde_json::from_value(expected["stationary_bias"].clone()).unwrap();
            assert_relative_eq!(stationary.bias[..], bias[..], epsilon = 1e-6 * norm(&bias));
        }
    }
}

#[test]
fn bairds_example_has_an_error_but_no_stationary_one() {
    let model = load("baird").lsa().unwrap().edge_model(100).unwrap();
    let predictor = Predictor::new(&model).unwrap();
    let options = Options {
        checkpoints: vec![0, 1000, 10_000],
        ..Options::default()
    };
    let curve = predictor
        .errors(&Schedule::constant(0.01).unwrap(), 1_000_000_000, &options)
        .unwrap()
        .curve;
    assert!(curve[0].mse < curve[1].mse && curve[1].mse < curve[2].mse && curve[2].mse.is_finite());
    assert_eq!(curve[3].mse, f64::INFINITY);
    assert_eq!(predictor.stationary(0.01).unwrap(), None);
    assert!(predictor.asymptotic_covariance().is_err());
}

#[test]
fn a_table_has_no_approximation_error_and_tiles_have_some() {
    let split = |name: &str| {
        let model = load(name).lsa().unwrap().edge_model(100).unwrap();
        let schedule = Schedule::constant(0.05).unwrap();
        Predictor::new(&model)
            .unwrap()
            .errors(&schedule, 300, &Options::default())
            .unwrap()
            .last
            .loss
            .unwrap()
    };
    assert!(split("frozen-lake").approximation < 1e-25);
    let tiles = split("frozen-lake-8x8");
    assert!(tiles.approximation > 1e-4);
    assert_relative_eq!(
        tiles.approximation + tiles.transient + tiles.bias + tiles.variance,
        tiles.total,
        max_relative = 1e-12
    );
}
