//! The project's chores, run as `cargo xtask`.

mod bench;
mod cluster;
mod gpu;
mod reproduce;

use std::path::Path;

use clap::Parser;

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

fn main() -> anyhow::Result<()> {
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
