//! The Python package beside the Rust library that it wraps, on one thread.

use anyhow::{Context, Result, ensure};
use rand::SeedableRng;
use serde::Deserialize;
use serde_json::json;
use surestep_analysis::{Analysis, Request};
use surestep_markov::Rng;
use surestep_problem::Problem;
use xshell::{Shell, cmd};

use super::process::Process;
use super::{Arguments, peers, timed};
use crate::table::Table;

const PROBLEMS: usize = 1000;
const STATES: usize = 10;
const FEATURES: usize = 3;
const LOG_ROWS: u64 = 1_000_000;

/// The processor time of each part of a task, and its answers.
#[derive(Deserialize)]
struct Timing {
    seconds: Vec<f64>,
    values: Vec<f64>,
}

pub fn run(arguments: &Arguments) -> Result<Table> {
    let mut table = Table::new("task | >from Python | >from Rust | >ratio");
    let wants_limits = arguments.wants("python/limits");
    let wants_log = arguments.wants("python/log");
    if !wants_limits && !wants_log {
        return Ok(table);
    }
    let interpreter = peers::interpreter()?;
    let package = crate::workspace_root().join("crates/python");
    let shell = Shell::new()?;
    cmd!(shell, "{interpreter} -m pip install --quiet {package}").run()?;
    if wants_limits {
        let task =
            format!("the limits of {PROBLEMS} problems of {STATES} states and {FEATURES} features");
        add_rows(&mut table, &[&task], limits(arguments.seed)?)?;
    }
    if wants_log {
        let tasks = [
            "reading a million rows of 8,192 sparse features",
            "`analyze` on that log",
        ];
        add_rows(&mut table, &tasks, log(arguments.seed)?)?;
    }
    Ok(table)
}

fn add_rows(table: &mut Table, tasks: &[&str], [python, rust]: [Timing; 2]) -> Result<()> {
    let agree = |(a, b): (&f64, &f64)| (a - b).abs() <= 1e-4 * b.abs();
    ensure!(
        python.values.len() == rust.values.len()
            && python.values.iter().zip(&rust.values).all(agree),
        "Python and Rust differ on {tasks:?}"
    );
    for (task, (python, rust)) in tasks.iter().zip(python.seconds.iter().zip(&rust.seconds)) {
        let ratio = python / rust;
        table.push(format!("{task} | {python:.2} s | {rust:.2} s | {ratio:.2}"));
    }
    Ok(())
}

/// Rust builds each model directly, with no keys to parse and no JSON to write.
fn limits(seed: u64) -> Result<[Timing; 2]> {
    let mut rng = Rng::seed_from_u64(seed);
    let processes: Vec<Process> = (0..PROBLEMS)
        .map(|_| Process::random(STATES, FEATURES, &mut rng))
        .collect();
    let limit = |process: &Process| -> Result<f64> {
        let problem = Problem::from_lsa(process.lsa()?);
        let answer = Analysis::new(&problem, Request::default()).limits()?;
        Ok(answer.mean_square_limit().context("no limit")?.value)
    };
    let (seconds, values) = timed(|| processes.iter().map(limit).collect())?;
    let seconds = vec![seconds];
    let from_python = peers::ask("package.py", &json!({ "processes": processes }))?;
    Ok([from_python, Timing { seconds, values }])
}

/// Python has the log as a matrix of SciPy, and Rust reads the indices of its entries from a file.
fn log(seed: u64) -> Result<[Timing; 2]> {
    let folder = tempfile::tempdir()?;
    let task = json!({ "rows": LOG_ROWS, "seed": seed, "folder": folder.path() });
    let from_python = peers::ask("package.py", &task)?;
    let (reading, problem) = timed(|| Ok(surestep_files::Problem::load(folder.path())?))?;
    let request = Request {
        steps: Some(LOG_ROWS),
        ..Request::default()
    };
    let (analysing, answer) = timed(|| Ok(Analysis::new(&problem, request).analyze()?))?;
    let from_rust = Timing {
        seconds: vec![reading, analysing],
        values: vec![answer.tuning.get().context("no step")?.step],
    };
    Ok([from_python, from_rust])
}
