//! Exact analysis beside NumPy, SciPy and QuantEcon, on one thread.

use anyhow::{Context, Result, ensure};
use serde_json::json;
use surestep_limits::Wanted;
use surestep_linalg::{LyapunovSolver, Matrix, identity, product, svd, to_rows};
use surestep_markov::{Rng, stream};
use surestep_moments::limits;
use surestep_predict::{self as predict, Predictor};
use surestep_rule::{BuiltIn, Family, Setting};
use surestep_sa::Schedule;

use super::Arguments;
use super::comparison::{self, Measured, time};
use super::process::{Process, normal, random_law};
use crate::table::Table;

/// The rows. Two numbers are the states and the dimension.
const NAMES: &[&str] = &[
    "limit-19x5",
    "limit-64x8",
    "limit-500x16",
    "predict-19x5",
    "predict-64x8",
    "predict-500x16",
    "tdc-limit-19x5",
    "tdc-limit-500x16",
    "tdc-predict-19x5",
    "tdc-predict-500x16",
    "certificate-2000x32",
    "lyapunov-500",
    "lyapunov-slow-500",
    "lyapunov-rotating-500",
    "stationary-sparse-2000",
    "stationary-dense-200",
    "stationary-dense-1000",
];

const STEP: f64 = 0.01;
const STEPS: u64 = 10_000;

pub fn run(arguments: &Arguments) -> Result<Table> {
    comparison::table(arguments, "analysis", NAMES, measure)
}

fn measure(kind: &str, sizes: &[usize]) -> Result<Measured> {
    let rng = &mut stream(1, 0);
    match *sizes {
        [states, dimension] => measure_moments(kind, &Process::random(states, dimension, rng)),
        [d] if kind.starts_with("lyapunov") => {
            let a = mean_matrix(kind, d, rng)?;
            let ours = time(|| {
                let q = LyapunovSolver::new(a.as_ref())?.solve_checked(identity(d).as_ref())?;
                Ok((0..d).map(|i| q[(i, i)]).collect::<Vec<_>>())
            })?;
            let task = json!({ "peer": "lyapunov", "matrix": to_rows(a.as_ref()) });
            Ok(ours.beside(task))
        }
        _ => {
            let matrix = if kind == "stationary-sparse" {
                Process::random(sizes[0], 1, rng).chain()?.to_matrix()
            } else {
                let rows: Vec<_> = (0..sizes[0]).map(|_| random_law(sizes[0], rng)).collect();
                surestep_linalg::from_rows(&rows)?
            };
            let ours = time(|| Ok(surestep_markov::stationary_distribution(matrix.as_ref())?))?;
            let task = json!({ "peer": "stationary", "matrix": to_rows(matrix.as_ref()) });
            Ok(ours.beside(task))
        }
    }
}

/// A random matrix whose eigenvalues fill a disc 0.1 from the imaginary axis. A slow one also has the
/// eigenvalue 1e-6, and a rotating one the pair 1e-6 ± i.
fn mean_matrix(kind: &str, d: usize, rng: &mut Rng) -> Result<Matrix> {
    let mut gaussian = |shift: f64| {
        Matrix::from_fn(d, d, |i, j| {
            shift * f64::from(i == j) + normal(rng) / (d as f64).sqrt()
        })
    };
    let mut a = gaussian(1.1);
    let planted: &[[f64; 2]] = match kind {
        "lyapunov-slow" => &[[1e-6, 0.0]],
        "lyapunov-rotating" => &[[1e-6, -1.0], [1.0, 1e-6]],
        _ => return Ok(a),
    };
    for (j, head) in planted.iter().enumerate() {
        a.col_as_slice_mut(j).fill(0.0);
        a.col_as_slice_mut(j)[..2].copy_from_slice(head);
    }
    let basis = svd(gaussian(0.0).as_ref())?.left;
    let turned = product(a.as_ref(), basis.as_ref());
    Ok(product(basis.transpose(), turned.as_ref()))
}

fn measure_moments(kind: &str, process: &Process) -> Result<Measured> {
    let (algorithm, kind) = kind.split_once('-').unwrap_or(("td", kind));
    let rule = BuiltIn::for_family(algorithm, Family::Td)?.rule();
    let setting = Setting::td(process.features[0].len(), process.discount).on_policy(true);
    let lsa = surestep_stacked::with_rule(&process.lsa()?, &rule, setting)?;
    let mut task = serde_json::to_value(process)?;
    task["algorithm"] = json!(algorithm);
    let model = || lsa.edge_model(usize::MAX);
    if kind == "limit" {
        task["peer"] = json!("mean_square_limit");
        let ours = time(|| Ok(vec![limits::mean_square(&model()?)?]))?;
        return Ok(ours.beside(task));
    }
    if kind == "predict" {
        (task["peer"], task["step"], task["steps"]) = (json!("predict"), json!(STEP), json!(STEPS));
        let ours = time(|| {
            let model = model()?;
            let schedule = Schedule::constant(STEP)?;
            let last = Predictor::new(&model)?
                .errors(&schedule, STEPS, &predict::Options::default())?
                .last;
            Ok(vec![last.mse, last.averaged_mse])
        })?;
        return Ok(ours.beside(task));
    }
    let wanted = Wanted {
        mean_square: true,
        certificate: true,
        ..Wanted::NONE
    };
    let ours = time(|| {
        let found = surestep_limits::Finder::new(&lsa)
            .wanted(wanted)
            .seconds(60.0)
            .find()?;
        let limit = found.mean_square.context("no limit was found")?;
        let certified = limit
            .certificate
            .context("the limit was not certified")?
            .step();
        ensure!(
            certified >= 0.99 * limit.value(),
            "only {certified} of the limit {} was certified",
            limit.value()
        );
        Ok(vec![certified])
    })?;
    Ok((ours, None))
}
