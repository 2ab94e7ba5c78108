//! Times surestep beside its peers, in one run.
//!
//! Each section returns a table of the rows that are wanted. It runs on one thread, unless it says otherwise.

mod analysis;
mod collision;
mod command;
mod comparison;
mod files;
mod filters;
mod floor;
mod grid;
mod growth;
mod library;
mod peers;
mod process;
mod python;
mod rules;
mod sizes;
mod sweep;
mod variants;
mod workloads;

use anyhow::{Context, Result, bail, ensure};
use surestep_sim::{InstructionSet, Samples, Simulation};

use crate::table::Table;

/// A section's name, and the function that times it.
type Section = (&'static str, fn(&Arguments) -> Result<Table>);

const SECTIONS: [Section; 12] = [
    ("grid", grid::run),
    ("analyze", sweep::run),
    ("collision", collision::run),
    ("workloads", workloads::run),
    ("rules", rules::run),
    ("sizes", sizes::run),
    ("filters", filters::run),
    ("analysis", analysis::run),
    ("library", library::run),
    ("command", command::run),
    ("python", python::run),
    ("growth", growth::run),
];

#[derive(clap::Args)]
pub struct Arguments {
    /// Run only the rows whose name contains one of these, such as `td-small`, or a section:
    /// `grid`, `analyze`, `collision`, `workloads`, `rules`, `sizes`, `filters`, `analysis`, `library`, `command`, `python` or `growth`
    filters: Vec<String>,
    /// Write the tables into docs/performance.md. Any filters must name whole sections
    #[arg(long, conflicts_with_all = ["no_ordinary", "instructions"])]
    bless: bool,
    /// Draw the problems and the paths from this seed
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// Keep the best of this many timings, taken in turns with the peers
    #[arg(long, default_value_t = 7, value_parser = clap::value_parser!(u32).range(1..))]
    repeats: u32,
    /// Leave out the ordinary peers, which take longest to compile
    #[arg(long)]
    no_ordinary: bool,
    /// Run surestep on these instructions: portable, AVX2 or AVX-512 [default: the fastest]
    #[arg(long, value_parser = instruction_set)]
    instructions: Option<InstructionSet>,
}

impl Arguments {
    fn wants(&self, name: &str) -> bool {
        let picks = |filter: &String| match self.bless {
            true => name.split('/').next() == Some(filter),
            false => name.contains(filter),
        };
        self.filters.is_empty() || self.filters.iter().any(picks)
    }

    /// Whether to time the row with this full name, which is then announced.
    fn begins(&self, name: &str) -> bool {
        let is_wanted = self.wants(name);
        if is_wanted {
            eprintln!("timing {name}");
        }
        is_wanted
    }

    fn instructions(&self) -> InstructionSet {
        self.instructions.unwrap_or_else(InstructionSet::best)
    }

    /// AVX2, where the processor has that and surestep is timed on something else.
    fn avx2(&self) -> Option<InstructionSet> {
        let mut others = InstructionSet::available().into_iter();
        others.find(|set| set.to_string() == "AVX2" && set.width() != self.instructions().width())
    }
}

pub fn run(arguments: Arguments) -> Result<()> {
    if cfg!(debug_assertions) {
        bail!("timings need a release build: run `cargo xtask bench`");
    }
    let names = SECTIONS.map(|section| section.0);
    for filter in arguments.filters.iter().filter(|_| arguments.bless) {
        ensure!(
            names.contains(&filter.as_str()),
            "--bless writes whole sections, and {filter:?} is none of {names:?}"
        );
    }
    let mut printed = false;
    for (name, section) in SECTIONS {
        let table = pool(1)?.install(|| section(&arguments))?;
        if !table.is_empty() {
            println!("{table}");
            printed = true;
        }
        if arguments.bless && arguments.wants(name) {
            bless(name, &table)?;
        }
    }
    ensure!(
        printed,
        "no row's name contains any of {:?}",
        arguments.filters
    );
    Ok(())
}

fn instruction_set(name: &str) -> Result<InstructionSet> {
    let mut available = InstructionSet::available().into_iter();
    let found = available.find(|set| set.to_string().eq_ignore_ascii_case(name));
    found.context("this processor has no such instruction set")
}

/// Replaces the text between a section's two markers.
fn bless(section: &str, table: &Table) -> Result<()> {
    let path = crate::workspace_root().join("docs/performance.md");
    let page = std::fs::read_to_string(&path)?;
    let start = format!("<!-- {section} -->");
    let end = "<!-- end -->";
    let parts = page
        .split_once(&start)
        .and_then(|(before, rest)| Some((before, rest.split_once(end)?.1)));
    let (before, after) =
        parts.with_context(|| format!("{} lacks the marker {start}", path.display()))?;
    let page = format!("{before}{start}\n{table}{end}{after}");
    Ok(std::fs::write(&path, page)?)
}

/// The seconds of processor time that `work` takes, and its result.
fn timed<T>(work: impl FnOnce() -> Result<T>) -> Result<(f64, T)> {
    let start = cpu_time::ProcessTime::now();
    let result = work()?;
    Ok((start.elapsed().as_secs_f64(), result))
}

/// The nanoseconds of processor time that a simulation takes for each update, and its samples.
fn per_update(plan: &Simulation<'_>, steps: u64) -> Result<(f64, Samples)> {
    let (seconds, samples) = timed(|| Ok(plan.run()?))?;
    let runs = samples.replicas().len() * samples.schedules();
    Ok((1e9 * seconds / (steps as f64 * runs as f64), samples))
}

fn geometric_mean(ratios: &[f64]) -> f64 {
    (ratios.iter().map(|ratio| ratio.ln()).sum::<f64>() / ratios.len() as f64).exp()
}

fn pool(threads: usize) -> Result<rayon::ThreadPool> {
    Ok(rayon::ThreadPoolBuilder::new()
        .num_threads(threads)
        .build()?)
}
