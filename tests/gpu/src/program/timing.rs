//! Both sides do the same work in f64: ten squared errors and that of the average, for every run,
//! delivered to the host. Each has its tables on the device already.

use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Context, Result, bail, ensure};
use surestep_gpu::Gpu;
use surestep_gpu_check::largest_difference;
use surestep_sa::Schedule;
use surestep_sim::{Quantity, Simulation};

use crate::workloads::{self, Workload};

const CHECKPOINTS: usize = 10;
const REPEATS: usize = 3;

/// The lead over JAX that every row is to have, and their geometric mean.
const GOAL_OF_EACH: f64 = 5.0;
const GOAL_OF_MEAN: f64 = 15.0;

#[derive(clap::Args)]
pub struct Arguments {
    /// A Python that has JAX for CUDA
    #[arg(long, default_value = "python3")]
    python: PathBuf,
    /// The numbers of runs, which are multiples of 32
    #[arg(long, value_delimiter = ',', default_value = "1024,16384,262144")]
    runs: Vec<usize>,
    /// The steps of each run, a multiple of 10
    #[arg(long, default_value_t = 10_000)]
    steps: u64,
}

/// What one side found.
struct Timed {
    /// With compilation, and with the upload of the problem.
    first_seconds: f64,
    best_seconds: f64,
    /// The mean of `‖θ‖²` after the last step, which shows that both sides solve one problem.
    value: f64,
}

pub fn run(gpu: &Gpu, arguments: &Arguments) -> Result<()> {
    let steps = arguments.steps;
    ensure!(
        steps > 0 && steps.is_multiple_of(10),
        "--steps must be a positive multiple of 10"
    );
    let is_whole = |runs: &usize| *runs > 0 && runs.is_multiple_of(32);
    ensure!(
        arguments.runs.iter().all(is_whole),
        "--runs must be positive multiples of 32"
    );
    println!(
        "| workload | runs | ns an update | JAX | lead | first result, s | JAX | mean ‖θ‖² | JAX |"
    );
    println!("|---|--:|--:|--:|--:|--:|--:|--:|--:|");
    let mut leads = Vec::new();
    let mut is_peer_on_gpu = true;
    for workload in workloads::all()? {
        for &runs in &arguments.runs {
            let (peer, platform) = time_peer(&workload, runs, arguments)?;
            is_peer_on_gpu &= platform == "gpu";
            let own = time_own(gpu, &workload, runs, steps)?;
            let per_update = 1e9 / runs as f64 / steps as f64;
            let lead = peer.best_seconds / own.best_seconds;
            println!(
                "| {} | {runs} | {:.4} | {:.4} | {lead:.1}x | {:.2} | {:.2} | {:.4} | {:.4} |",
                workload.name,
                own.best_seconds * per_update,
                peer.best_seconds * per_update,
                own.first_seconds,
                peer.first_seconds,
                own.value,
                peer.value,
            );
            leads.push(lead);
        }
    }
    ensure!(
        is_peer_on_gpu,
        "JAX did not run on the GPU, so these leads mean nothing; install jax[cuda12]"
    );
    let least = leads.iter().copied().fold(f64::INFINITY, f64::min);
    let mean = (leads.iter().map(|lead| lead.ln()).sum::<f64>() / leads.len() as f64).exp();
    println!("\nThe least lead is {least:.1}x, and the geometric mean {mean:.1}x.");
    ensure!(
        least >= GOAL_OF_EACH && mean >= GOAL_OF_MEAN,
        "the goals are {GOAL_OF_EACH}x and {GOAL_OF_MEAN}x"
    );
    Ok(())
}

fn time_own(gpu: &Gpu, workload: &Workload, runs: usize, steps: u64) -> Result<Timed> {
    let schedules = workload
        .step_sizes
        .iter()
        .map(|&step| Schedule::constant(step));
    let simulation = Simulation::from_source(
        &workload.source,
        schedules.collect::<Result<_, _>>()?,
        steps,
    );
    let replicas = runs / workload.step_sizes.len();
    let on_processor = |replica: usize| simulation.clone().replicas(replica..replica + 1).run();
    let ends = [on_processor(0)?, on_processor(replicas - 1)?];
    let simulation = simulation.replicas(0..replicas);
    if let Some(obstacle) = simulation.obstacle_on(gpu)? {
        bail!(
            "{} would run on the processor, because {obstacle}",
            workload.name
        );
    }
    // A back end of its own has no kernel yet.
    let fresh = Gpu::open()?;
    let mut seconds = Vec::new();
    let mut value = 0.0;
    for _ in 0..=REPEATS {
        let began = Instant::now();
        let samples = simulation.run_on(&fresh, &|_| {})?;
        seconds.push(began.elapsed().as_secs_f64());
        for expected in &ends {
            largest_difference(&samples, expected).with_context(|| {
                format!(
                    "{} is wrong in the replicas {:?}",
                    workload.name,
                    expected.replicas()
                )
            })?;
        }
        let last = |schedule| samples.values(schedule, Quantity::Error(CHECKPOINTS - 1));
        value = (0..samples.schedules()).flat_map(last).sum::<f64>() / runs as f64;
    }
    Ok(Timed {
        first_seconds: seconds[0],
        best_seconds: seconds[1..].iter().copied().fold(f64::INFINITY, f64::min),
        value,
    })
}

/// Also gives the platform that JAX ran on.
fn time_peer(workload: &Workload, runs: usize, arguments: &Arguments) -> Result<(Timed, String)> {
    let folder = tempfile::tempdir()?;
    let step_sizes = ("step_sizes", workload.step_sizes.clone());
    for (name, values) in workload.arrays.iter().chain([&step_sizes]) {
        let bytes: Vec<u8> = values
            .iter()
            .flat_map(|value| value.to_ne_bytes())
            .collect();
        std::fs::write(folder.path().join(name), bytes)?;
    }
    let output = Command::new(&arguments.python)
        .args(["-c", include_str!("peer.py")])
        .arg(folder.path())
        .args([
            workload.method,
            &runs.to_string(),
            &arguments.steps.to_string(),
        ])
        .stderr(Stdio::inherit())
        .output()
        .with_context(|| format!("cannot start {}", arguments.python.display()))?;
    let text = String::from_utf8(output.stdout)?;
    let [first, best, value, platform] = text.split_whitespace().collect::<Vec<_>>()[..] else {
        bail!("JAX failed on {}", workload.name);
    };
    let timed = Timed {
        first_seconds: first.parse()?,
        best_seconds: best.parse()?,
        value: value.parse()?,
    };
    Ok((timed, platform.to_owned()))
}
