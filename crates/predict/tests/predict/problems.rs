//! Predictions that the tests share.

pub use surestep_fixtures::problems::*;
use surestep_predict::{Options, Point, Predictor};
use surestep_sa::{EdgeModel, Schedule};

pub fn curve(model: &EdgeModel, schedule: &Schedule, times: &[u64]) -> Vec<Point> {
    let options = Options {
        checkpoints: times.to_vec(),
        ..Options::default()
    };
    Predictor::new(model)
        .unwrap()
        .errors(schedule, times[times.len() - 1], &options)
        .unwrap()
        .curve
}

pub fn last(model: &EdgeModel, schedule: &Schedule, steps: u64) -> Point {
    curve(model, schedule, &[steps]).remove(0)
}
