//! The project's chores, run as `cargo xtask`.

mod bench;
mod cluster;
mod gpu;
mod reproduce;
mod table;

use std::path::Path;

use anyhow::Result;
use clap::Parser;
use surestep::command::{Query, Setting};
use surestep_answer::{Answer, Compared, Parameter};
use surestep_files::Problem;
use surestep_sa::Schedule;

#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Run and judge every claim of the paper
    Reproduce(reproduce::Arguments),
    /// Time surestep beside its peers, in one run
    Bench(bench::Arguments),
    /// Run the job-array script on a single-node Slurm
    Cluster,
    /// Build one program that checks a GPU against the processor, and times it beside JAX
    Gpu,
}

fn main() -> Result<()> {
    match Task::parse() {
        Task::Reproduce(arguments) => reproduce::run(arguments),
        Task::Bench(arguments) => bench::run(arguments),
        Task::Cluster => cluster::run(),
        Task::Gpu => gpu::run(),
    }
}

/// The root of the checkout.
fn workspace_root() -> &'static Path {
    let xtask = Path::new(env!("CARGO_MANIFEST_DIR"));
    xtask.parent().unwrap_or(xtask)
}

/// The answer of a command, whose options are separated by spaces.
fn ask(problem: &Problem, command: &str, options: &str) -> Result<Answer> {
    let setting = Setting {
        report: false,
        progress: &|_, _| (),
        cancel: &false.into(),
    };
    Ok(Query::parse(command, options.split_whitespace())?.ask(problem, setting)?)
}

/// The value of a parameter in a row of a comparison, if it is a number.
fn parameter(row: &Compared, name: &str) -> Option<f64> {
    match row.parameters.get(name)? {
        Parameter::Number(value) => Some(*value),
        _ => None,
    }
}

fn constant_schedules(steps: &[f64]) -> Result<Vec<Schedule>> {
    let schedules = steps.iter().map(|&step| Schedule::constant(step));
    Ok(schedules.collect::<Result<_, _>>()?)
}
