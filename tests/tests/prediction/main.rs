//! Prediction and tuning on the reference problems and the examples.

mod reference;
mod tuning;

use std::path::{Path, PathBuf};

use surestep::problem::Problem;

fn data(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("data")
        .join(path)
}

/// A file under `data`, or else an embedded example.
fn load(name: &str) -> Problem {
    if name.ends_with(".toml") {
        Problem::load(data(name))
    } else {
        Problem::example(name)
    }
    .unwrap()
}
