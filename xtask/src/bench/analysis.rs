//! Exact analysis beside NumPy, SciPy and QuantEcon, on one thread.

use std::fmt::Write;
use std::path::Path;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use rand::RngExt;
use rand::seq::SliceRandom;
use rand_distr::StandardNormal;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use surestep_linalg::{LyapunovSolver, Matrix, identity, to_rows};
use surestep_markov::{Distribution, Edge, FiniteChain, Rng, Target, stream};
use surestep_moments::limits::{self, Wanted};
use surestep_moments::predict::{self, Predictor};
use surestep_sa::source::{RankOneChain, RankOneEdge, StartedChain};
use surestep_sa::{FeatureTable, Lsa, Schedule, TraceRule};
use xshell::{Shell, cmd};

/// The rows. Two numbers are the states and the dimension.
pub const NAMES: &[&str] = &[
    "limit-19x5",
    "limit-64x8",
    "limit-500x16",
    "predict-19x5",
    "predict-64x8",
    "predict-500x16",
    "certificate-2000x32",
    "lyapunov-500",
    "stationary-sparse-2000",
    "stationary-dense-1000",
];

const SUCCESSORS: usize = 4;
const STEP: f64 = 0.01;
const STEPS: u64 = 10_000;
/// A time is the best of this many runs, or of as many as start within `PATIENCE` seconds.
const REPEATS: usize = 25;
const PATIENCE: f64 = 3.0;
const AGREEMENT: f64 = 1e-6;

/// Times the wanted rows, checks that both sides agree, and returns a Markdown table.
pub fn run(python: &Path, peers: &Path, wanted: &dyn Fn(&str) -> bool) -> Result<String> {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(1).build()?;
    let mut table = String::new();
    for name in NAMES.iter().filter(|name| wanted(name)) {
        if table.is_empty() {
            table
                .push_str("| task | surestep | peer | its time | ratio |\n|---|---|---|---|---|\n");
        }
        eprintln!("timing {name}");
        let (ours, peer) = pool.install(|| measure(name))?;
        write!(table, "| {name} | {:.2} ms |", 1e3 * ours.seconds)?;
        let Some((label, task)) = peer else {
            writeln!(table, " none | | |")?;
            continue;
        };
        let theirs = ask(python, peers, task)?;
        let close = |(a, b): (&f64, &f64)| (a - b).abs() <= AGREEMENT * b.abs();
        ensure!(
            ours.values.len() == theirs.values.len()
                && ours.values.iter().zip(&theirs.values).all(close),
            "{name}: surestep gives {:?}, but {label} gives {:?}",
            ours.values,
            theirs.values
        );
        writeln!(
            table,
            " {label} | {:.2} ms | {:.1}x |",
            1e3 * theirs.seconds,
            theirs.seconds / ours.seconds
        )?;
    }
    Ok(table)
}

#[derive(Deserialize)]
struct Timing {
    seconds: f64,
    values: Vec<f64>,
}

/// A peer's name, and the task to hand it.
type Peer = (&'static str, Value);

fn measure(name: &str) -> Result<(Timing, Option<Peer>)> {
    let (kind, sizes) = name.rsplit_once('-').context("a row has no sizes")?;
    let sizes: Vec<usize> = sizes.split('x').map(str::parse).collect::<Result<_, _>>()?;
    let rng = &mut stream(1, 0);
    match (kind, &sizes[..]) {
        (_, &[states, dimension]) => {
            measure_moments(kind, &Process::random(states, dimension, rng))
        }
        ("lyapunov", &[d]) => {
            let a = Matrix::from_fn(d, d, |i, j| {
                1.1 * f64::from(i == j) + normal(rng) / (d as f64).sqrt()
            });
            let ours = time(|| {
                let q = LyapunovSolver::new(a.as_ref())?.solve_checked(identity(d).as_ref())?;
                Ok((0..d).map(|i| q[(i, i)]).collect())
            })?;
            Ok((
                ours,
                Some((
                    "SciPy",
                    json!({ "peer": "lyapunov", "matrix": to_rows(a.as_ref()) }),
                )),
            ))
        }
        _ => {
            let matrix = if kind == "stationary-sparse" {
                Process::random(sizes[0], 1, rng).chain()?.to_matrix()
            } else {
                surestep_linalg::from_rows(
                    &(0..sizes[0])
                        .map(|_| random_law(sizes[0], rng))
                        .collect::<Vec<_>>(),
                )?
            };
            let ours = time(|| Ok(surestep_markov::stationary_distribution(matrix.as_ref())?))?;
            Ok((
                ours,
                Some((
                    "QuantEcon",
                    json!({ "peer": "stationary", "matrix": to_rows(matrix.as_ref()) }),
                )),
            ))
        }
    }
}

fn measure_moments(kind: &str, process: &Process) -> Result<(Timing, Option<Peer>)> {
    let (lsa, mut task) = (process.lsa()?, serde_json::to_value(process)?);
    let model = || lsa.edge_model(usize::MAX);
    if kind == "limit" {
        task["peer"] = json!("mean_square_limit");
        let ours = time(|| Ok(vec![limits::mean_square(&model()?)?]))?;
        return Ok((ours, Some(("SciPy", task))));
    }
    if kind == "predict" {
        (task["peer"], task["step"], task["steps"]) = (json!("predict"), json!(STEP), json!(STEPS));
        let ours = time(|| {
            let (model, schedule) = (model()?, Schedule::constant(STEP)?);
            let last = Predictor::new(&model)?
                .errors(&schedule, STEPS, &predict::Options::default())?
                .last;
            Ok(vec![last.mse, last.averaged_mse])
        })?;
        return Ok((ours, Some(("NumPy", task))));
    }
    let wanted = Wanted {
        mean_square: true,
        certificate: true,
        ..Wanted::NONE
    };
    let ours = time(|| {
        let found = limits::find(
            &lsa,
            &limits::Options {
                wanted,
                ..limits::Options::default()
            },
            &|_, _| {},
        )?;
        let limit = found.mean_square.context("no limit was found")?;
        let certified = limit
            .certificate()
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

fn time(mut job: impl FnMut() -> Result<Vec<f64>>) -> Result<Timing> {
    let (began, mut best) = (
        Instant::now(),
        Timing {
            seconds: f64::INFINITY,
            values: Vec::new(),
        },
    );
    for _ in (0..REPEATS).take_while(|_| began.elapsed().as_secs_f64() < PATIENCE) {
        let start = Instant::now();
        best.values = job()?;
        best.seconds = best.seconds.min(start.elapsed().as_secs_f64());
    }
    Ok(best)
}

fn ask(python: &Path, peers: &Path, mut task: Value) -> Result<Timing> {
    (task["repeats"], task["patience"]) = (json!(REPEATS), json!(PATIENCE));
    let (shell, script) = (Shell::new()?, peers.join("analysis.py"));
    let answer = cmd!(shell, "{python} {script}")
        .envs(
            [
                "OMP_NUM_THREADS",
                "OPENBLAS_NUM_THREADS",
                "NUMBA_NUM_THREADS",
            ]
            .map(|name| (name, "1")),
        )
        .env_remove("OPENBLAS_CORETYPE")
        .env_remove("OPENBLAS_L2_SIZE")
        .stdin(task.to_string())
        .read()?;
    Ok(serde_json::from_str(&answer)?)
}

fn normal(rng: &mut Rng) -> f64 {
    rng.sample(StandardNormal)
}

fn random_law(size: usize, rng: &mut Rng) -> Vec<f64> {
    let weights: Vec<f64> = (0..size).map(|_| rng.random_range(0.1..1.0)).collect();
    let sum: f64 = weights.iter().sum();
    weights.iter().map(|weight| weight / sum).collect()
}

/// TD(0) from the state 0, with one row for each state in every table.
#[derive(Serialize)]
struct Process {
    successors: Vec<Vec<usize>>,
    probabilities: Vec<Vec<f64>>,
    rewards: Vec<Vec<f64>>,
    features: Vec<Vec<f64>>,
    discount: f64,
}

impl Process {
    /// The edges are a union of permutations, which lets NumPy batch them with no padding.
    fn random(states: usize, dimension: usize, rng: &mut Rng) -> Self {
        let shuffled = |_| {
            let mut order: Vec<usize> = (0..states).collect();
            order.shuffle(rng);
            order
        };
        let orders: Vec<Vec<usize>> = (0..SUCCESSORS).map(shuffled).collect();
        let mut table = |columns: usize, scale: f64| {
            (0..states)
                .map(|_| (0..columns).map(|_| scale * normal(rng)).collect())
                .collect()
        };
        Self {
            successors: (0..states)
                .map(|state| orders.iter().map(|order| order[state]).collect())
                .collect(),
            rewards: table(SUCCESSORS, 1.0),
            features: table(dimension, (dimension as f64).sqrt().recip()),
            probabilities: (0..states).map(|_| random_law(SUCCESSORS, rng)).collect(),
            discount: 0.9,
        }
    }

    fn chain(&self) -> Result<FiniteChain> {
        let pairs = self
            .successors
            .concat()
            .into_iter()
            .zip(self.probabilities.concat());
        let edge = |(index, (to, probability)): (usize, _)| Edge {
            from: index / SUCCESSORS,
            to: Target::State(to),
            probability,
        };
        Ok(FiniteChain::new(
            self.successors.len(),
            pairs.enumerate().map(edge).collect(),
            Vec::new(),
        )?)
    }

    fn lsa(&self) -> Result<Lsa> {
        let pairs = self
            .successors
            .concat()
            .into_iter()
            .zip(self.rewards.concat());
        let data = pairs.enumerate().map(|(index, (to, reward))| RankOneEdge {
            row: (index / SUCCESSORS) as u32,
            next_row: Some(to as u32),
            reward,
            weight: 1.0,
        });
        let chain = StartedChain::new(self.chain()?, Some(Distribution::point(0)))?;
        let features = FeatureTable::from_rows(self.features[0].len(), self.features.concat())?;
        Ok(Lsa::finite(
            RankOneChain::new(
                chain,
                data.collect(),
                features,
                self.discount,
                TraceRule::NONE,
            )?,
            None,
        )?)
    }
}
