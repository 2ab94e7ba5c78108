//! Checks a GPU against the processor, and times it beside JAX. It needs no file of the project.

mod timing;
mod workloads;

use std::time::Instant;

use anyhow::{Result, ensure};
use clap::Parser;
use surestep_gpu::Gpu;
use surestep_gpu_check::data::{self, signal};
use surestep_gpu_check::{Case, TOLERANCE, all_cases, disagreement};

/// A budget that cuts a case into launches of a few steps.
const LITTLE_WORK: f64 = 2e7;

#[derive(Parser)]
#[command(name = "gpu-check")]
enum Task {
    /// Compare the numbers of plain TD and LMS, of every built-in rule and of random ones
    Agreement {
        /// The replicas of each case
        #[arg(long, default_value_t = 100)]
        replicas: usize,
        /// The number of random rules
        #[arg(long, default_value_t = 30)]
        rules: u64,
        /// Run only the cases whose name has these words
        #[arg(long, default_value = "")]
        only: String,
    },
    /// Time five workloads beside JAX
    Timing(timing::Arguments),
}

fn main() -> Result<()> {
    // A first result is to include compilation, which NVRTC and the driver would keep on disk.
    // SAFETY: there is no other thread yet.
    unsafe { std::env::set_var("CUDA_CACHE_DISABLE", "1") };
    let task = Task::parse();
    let began = Instant::now();
    let gpu = Gpu::open()?;
    println!(
        "{}, opened in {:.2} s\n",
        gpu.device().name(),
        began.elapsed().as_secs_f64()
    );
    match task {
        Task::Agreement {
            replicas,
            rules,
            only,
        } => agreement(&gpu, replicas, rules, &only),
        Task::Timing(arguments) => timing::run(&gpu, &arguments),
    }
}

fn agreement(gpu: &Gpu, replicas: usize, rules: u64, only: &str) -> Result<()> {
    let whole = all_cases(rules)?.into_iter().map(|case| (case, gpu, 0));
    let mut cases: Vec<_> = whole.collect();
    let cut = Gpu::open()?.work_per_launch(LITTLE_WORK);
    let (source, _) = signal(32, data::Task::Identify, Some(0.1))?;
    let shard = Case::new("later replicas in short launches", source)?;
    cases.push((shard.output().rich()?.steps(300), &cut, 1001));
    cases.retain(|(case, ..)| case.name.contains(only));
    ensure!(!cases.is_empty(), "no case has `{only}` in its name");
    let mut faults = 0;
    for &(ref case, gpu, first) in &cases {
        match disagreement(gpu, case, first..first + replicas) {
            Ok(difference) => println!("{difference:8.1e}  {}", case.name),
            Err(fault) => {
                println!("  FAILED  {fault:#}");
                faults += 1;
            }
        }
    }
    ensure!(faults == 0, "{faults} of {} cases disagree", cases.len());
    println!(
        "\nAll {} cases agree with the processor within {TOLERANCE:e}.",
        cases.len()
    );
    Ok(())
}
