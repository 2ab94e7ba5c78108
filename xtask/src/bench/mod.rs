//! Times surestep beside its peers, in one run.
//!
//! Each section returns a Markdown table of the rows that are wanted, or nothing.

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
use surestep_sim::InstructionSet;

use self::peers::Python;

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
    let python = Python::default();
    let sections: [(&str, &dyn Fn() -> Result<String>); _] = [
        ("grid", &|| grid::run(&arguments, &python)),
        ("analyze", &|| sweep::run(&arguments)),
        ("collision", &|| collision::run(&arguments, &python)),
        ("workloads", &|| workloads::run(&arguments, &python)),
        ("rules", &|| rules::run(&arguments, &python)),
        ("sizes", &|| sizes::run(&arguments)),
        ("filters", &|| filters::run(&arguments, &python)),
        ("analysis", &|| analysis::SECTION.run(&arguments, &python)),
        ("library", &|| library::SECTION.run(&arguments, &python)),
        ("command", &|| command::run(&arguments)),
        ("python", &|| python::run(&arguments, &python)),
        ("growth", &|| growth::run(&arguments)),
    ];
    let names = sections.map(|section| section.0);
    for filter in arguments.filters.iter().filter(|_| arguments.bless) {
        ensure!(
            names.contains(&filter.as_str()),
            "--bless writes whole sections, and {filter:?} is none of {names:?}"
        );
    }
    let mut printed = false;
    for (name, section) in sections {
        let table = section()?;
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
fn bless(section: &str, table: &str) -> Result<()> {
    let path = crate::workspace_root().join("docs/performance.md");
    let page = std::fs::read_to_string(&path)?;
    let start = format!("<!-- {section} -->");
    let end = "<!-- end -->";
    let parts = page
        .split_once(&start)
        .and_then(|(before, rest)| Some((before, rest.split_once(end)?.1)));
    let (before, after) =
        parts.with_context(|| format!("{} lacks the marker {start}", path.display()))?;
    Ok(std::fs::write(
        &path,
        format!("{before}{start}\n{table}{end}{after}"),
    )?)
}

/// The nanoseconds of processor time that `work` takes for each of its updates, and its result.
fn per_update<T>(updates: f64, work: impl FnOnce() -> T) -> (f64, T) {
    let start = cpu_time::ProcessTime::now();
    let result = work();
    (1e9 * start.elapsed().as_secs_f64() / updates, result)
}

fn geometric_mean(ratios: &[f64]) -> f64 {
    (ratios.iter().map(|ratio| ratio.ln()).sum::<f64>() / ratios.len() as f64).exp()
}

fn pool(threads: usize) -> Result<rayon::ThreadPool> {
    Ok(rayon::ThreadPoolBuilder::new()
        .num_threads(threads)
        .build()?)
}
