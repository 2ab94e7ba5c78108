//! The Collision study of Ghiassian and Sutton (2021), beside their sweep in plain Numba.

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde_json::json;
use surestep_answer::{Compared, Judge};
use surestep_files::Problem;

use super::{Arguments, peers, timed};
use crate::table::Table;

const LAMBDAS: &str = "--vary=lambda=0,0.1,0.2,0.3,0.5,0.75,0.875,0.9,0.9375,0.96875,0.984375,1";
/// The study keeps TDRC at η = 1, so that rule is among those without η.
const STUDIES: [&str; 2] = [
    "--algorithms=td,etd,vtrace,tdrc",
    "--algorithms=gtd2,tdc,htd --vary=eta=2^-6,2^-4,2^-2,1,2^2,2^4,2^6,2^8",
];
const FEATURES: &str = include_str!("../../../crates/files/problems/collision/features.csv");
/// The study's runs, and those of them that are timed. The peer's time is proportional to its runs.
const RUNS: f64 = 50.0;
const TIMED_RUNS: usize = 5;
/// The two must agree within this share at the median point of the curves.
const AGREEMENT: f64 = 0.05;

/// What `collision.py` prints.
#[derive(Deserialize)]
struct Sweep {
    seconds: f64,
    errors: Vec<Vec<f64>>,
}

pub fn run(arguments: &Arguments) -> Result<Table> {
    let mut table = Table::new(
        ">combinations | >of them exact | >surestep | >19 steps × 50 runs in Numba | >ratio",
    );
    if !arguments.begins("collision") {
        return Ok(table);
    }
    let steps: Vec<f64> = (-18..=0).map(|power| 2f64.powi(power)).collect();
    let (ours, rows) = timed(|| study(&steps))?;
    let sweep = sweep(&rows, &steps)?;

    let mut gaps = Vec::new();
    for (row, theirs) in std::iter::zip(&rows, &sweep.errors) {
        let gap = |(&step, theirs): (&f64, &f64)| {
            let ours = row.best.sweep.iter().find(|point| point.step == step)?;
            Some((theirs / ours.figure.value - 1.0).abs())
        };
        gaps.extend(std::iter::zip(&steps, theirs).filter_map(gap));
    }
    gaps.sort_by(f64::total_cmp);
    let median = *gaps
        .get(gaps.len() / 2)
        .context("the curves have no step in common")?;
    ensure!(
        median <= AGREEMENT,
        "the curves differ from Numba's by {median} at the median"
    );

    let is_exact = |row: &&Compared| row.best.judged_by == Some(Judge::Exact);
    let exact = rows.iter().filter(is_exact).count();
    let theirs = sweep.seconds * RUNS / TIMED_RUNS as f64;
    let ratio = theirs / ours;
    table.push(format!(
        "{} | {exact} | {ours:.1} s | {theirs:.0} s | {ratio:.1}x",
        rows.len()
    ));
    Ok(table)
}

fn study(steps: &[f64]) -> Result<Vec<Compared>> {
    let problem = Problem::example("collision")?;
    let steps: Vec<String> = steps.iter().map(|step| format!("--step={step}")).collect();
    let mut rows = Vec::new();
    for design in STUDIES {
        let options = format!("{design} {LAMBDAS} --measure=mean {}", steps.join(" "));
        rows.extend(crate::ask(&problem, "compare", &options)?.comparison);
    }
    Ok(rows)
}

fn sweep(rows: &[Compared], steps: &[f64]) -> Result<Sweep> {
    // The first column names the state.
    let mut file = csv::Reader::from_reader(FEATURES.as_bytes());
    let lines: Vec<(String, Vec<f64>)> = file.deserialize().collect::<Result<_, _>>()?;
    let features: Vec<_> = lines.into_iter().map(|line| line.1).collect();
    let value = |row: &Compared, name: &str| crate::parameter(row, name).unwrap_or(0.0);
    let design = |row: &Compared| json!([row.algorithm, value(row, "lambda"), value(row, "eta")]);
    let rows: Vec<_> = rows.iter().map(design).collect();
    let task = json!({ "features": features, "rows": rows, "steps": steps, "runs": TIMED_RUNS });
    peers::ask("collision.py", &task)
}
