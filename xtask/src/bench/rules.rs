//! The kernel for rules beside the fastest ordinary peer, by the number of runs and of step sizes.

use std::path::PathBuf;

use anyhow::{Context, Result};
use serde::Deserialize;
use serde_json::json;
use surestep::problem::Problem;
use surestep_sa::Source;
use surestep_sim::{InstructionSet, Samples, Simulation};

use super::{Arguments, geometric_mean, peers, per_update};
use crate::constant_schedules;
use crate::table::Table;

const NAMES: [&str; 9] = [
    "tdrc-6",
    "tdrc-21",
    "tdrc-100",
    "etd-collision",
    "td-tiles",
    "true-online-tiles",
    "td-tabular",
    "filtered-x-64",
    "complex-lms-32",
];

/// Each number of runs, with its steps. The peers' answers are for the steps of the second.
const SHAPES: [(usize, u64); 3] = [(1, 100_000), (50, 10_000), (1000, 2000)];
const SWEEP: usize = 16;

/// A timing is repeated until it has taken this many nanoseconds in all.
const PATIENCE: f64 = 5e8;

/// The standard errors by which two means may differ. The peer's come from 24 runs, so the 306
/// checks raise a false alarm about once in 1,000 runs.
const AGREEMENT: f64 = 6.0;

#[derive(Deserialize)]
struct Workload {
    path: PathBuf,
    /// With one step size, and with the sweep.
    peers: Vec<Peer>,
}

#[derive(Deserialize)]
struct Peer {
    step_sizes: Vec<f64>,
    /// By number of runs, the nanoseconds of an update and the peer's name.
    times: Vec<(f64, String)>,
    /// They are measured from zero.
    #[serde(flatten)]
    errors: peers::Errors,
}

pub fn run(arguments: &Arguments) -> Result<Table> {
    let mut table = Table::new(
        "workload | >step sizes | >1 run | >peer | >ratio | >50 runs | >peer | >ratio | >1,000 runs | >peer | >ratio | >50 runs on AVX2",
    );
    let instructions = arguments.instructions();
    let mut ratios = Vec::new();
    for name in NAMES {
        if !arguments.begins(&format!("rules/{name}")) {
            continue;
        }
        let workload = ask(name, arguments.seed)?;
        let source = Problem::load(&workload.path)?.source()?;
        for peer in &workload.peers {
            let time = |set, shape| time(arguments, set, &source, &peer.step_sizes, shape);
            let mut row = format!("{name} | {}", peer.step_sizes.len());
            for (shape, (theirs, peer_name)) in SHAPES.into_iter().zip(&peer.times) {
                let (ours, samples) = time(instructions, shape)?;
                if shape == SHAPES[1] {
                    let agrees = peer.errors.check(&samples, &peer.step_sizes, AGREEMENT);
                    agrees.with_context(|| format!("{name} differs from Numba"))?;
                }
                let ratio = theirs / ours;
                ratios.extend((shape.0 > 1).then_some(ratio));
                let mark = if peer_name == "Numba" { "" } else { "*" };
                row += &format!(" | {ours:.1} | {theirs:.1}{mark} | **{ratio:.1}x**");
            }
            row += " | ";
            if let Some(avx2) = arguments.avx2() {
                row += &format!("{:.1}", time(avx2, SHAPES[1])?.0);
            }
            table.push(row);
        }
    }
    let mean = geometric_mean(&ratios);
    table.remark = Some(format!(
        "With 50 runs or more, the geometric mean is {mean:.1}x, on {instructions}."
    ));
    Ok(table)
}

fn ask(name: &str, seed: u64) -> Result<Workload> {
    let task = json!({
        "name": name,
        "folder": peers::scratch().join("rules").join(name),
        "seed": seed,
        "runs": SHAPES.map(|shape| shape.0),
        "steps": SHAPES[1].1,
        "sweep": SWEEP,
    });
    peers::ask("rules.py", &task)
}

/// The best nanoseconds an update, with the norms of `θ`.
fn time(
    arguments: &Arguments,
    instructions: InstructionSet,
    source: &Source,
    step_sizes: &[f64],
    (runs, steps): (usize, u64),
) -> Result<(f64, Samples)> {
    let plan = Simulation::from_source(source, constant_schedules(step_sizes)?, steps)
        .replicas(0..runs)
        .checkpoints(vec![steps])
        .seed(arguments.seed)
        .instruction_set(instructions);
    let updates = steps as f64 * (runs * step_sizes.len()) as f64;
    let (mut best, samples) = per_update(&plan, steps)?;
    for _ in 1..arguments.repeats.min((PATIENCE / (best * updates)) as u32) {
        best = best.min(per_update(&plan, steps)?.0);
    }
    Ok((best, samples))
}
