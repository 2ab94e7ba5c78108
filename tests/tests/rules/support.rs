use surestep_files::{Error, Problem};
use surestep_moments::limits;
use surestep_predict::{Options, Point, Predictor};
use surestep_sa::{EdgeModel, Lsa, Schedule};
use surestep_sim::{Simulation, Statistics};

/// The problem of these keys, whose only other file is `data.csv`.
pub fn try_load(keys: &str, table: &str) -> Result<Problem, Error> {
    Problem::from_memory(keys, [("data.csv", table.as_bytes())])
}

pub fn load(keys: &str, table: &str) -> Problem {
    try_load(keys, table).unwrap_or_else(|error| panic!("{error}"))
}

/// An embedded example, with more keys under `[td]`, and with an `[algorithm]` of these.
pub fn example(name: &str, td: &str, algorithm: &str) -> Problem {
    let folder = format!(
        "{}/../crates/files/problems/{name}",
        env!("CARGO_MANIFEST_DIR")
    );
    let read = |file: &str| std::fs::read_to_string(format!("{folder}/{file}"));
    let keys = read("problem.toml")
        .unwrap()
        .replace("[td]", &format!("[td]\n{td}"));
    let files = ["transitions.csv", "features.csv"]
        .map(|file| (file, read(file).unwrap_or_default().into_bytes()));
    Problem::from_memory(&format!("{keys}\n[algorithm]\n{algorithm}"), files)
        .unwrap_or_else(|error| panic!("{error}"))
}

pub fn model(problem: &Problem) -> EdgeModel {
    problem.lsa().unwrap().edge_model(100_000).unwrap()
}

pub fn limit(problem: &Problem) -> f64 {
    limits::mean_square(&model(problem)).unwrap()
}

pub fn theta_star(problem: &Problem) -> &[f64] {
    problem.lsa().unwrap().theta_star().unwrap()
}

pub fn predict(model: &EdgeModel, step: f64, steps: u64) -> Point {
    let schedule = Schedule::constant(step).unwrap();
    let predicted = Predictor::new(model)
        .unwrap()
        .errors(&schedule, steps, &Options::default());
    predicted.unwrap().last
}

pub fn simulation(lsa: &Lsa, step: f64, steps: u64) -> Simulation<'_> {
    Simulation::new(lsa, vec![Schedule::constant(step).unwrap()], steps).replicas(0..4000)
}

/// Chance fails this about once in 100,000 calls.
#[track_caller]
pub fn assert_agrees(simulated: &Statistics, exact: f64, what: &str) {
    let margin = 4.5 * simulated.standard_error + 1e-10 * exact.abs();
    let mean = simulated.mean;
    assert!(
        (mean - exact).abs() <= margin,
        "{what}: {mean} ± {margin} is not {exact}"
    );
}
