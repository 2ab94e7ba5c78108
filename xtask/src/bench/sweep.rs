//! The time of `analyze` as one size at a time goes from small to large, which shows any cliff.

use std::fmt::Write;
use std::path::PathBuf;

use anyhow::Result;

use super::command::Binary;
use super::{Arguments, files};

/// What is varied, its values, and the problem at a value.
type Row = (&'static str, &'static [usize], fn(usize) -> Result<PathBuf>);

const ROWS: [Row; 6] = [
    (
        "states, tabular",
        &[10, 30, 100, 300, 1000, 22_000],
        files::tabular_process,
    ),
    (
        "states, d = 8",
        &[20, 200, 2000, 6000, 20_000, 100_000],
        |states| files::process(states, 8),
    ),
    (
        "d, on 1,000 states",
        &[4, 16, 32, 64, 256, 900],
        |dimension| files::process(1000, dimension),
    ),
    (
        "rows of a log of 8 features",
        &[300, 3000, 10_000, 30_000, 100_000, 1_000_000],
        files::feature_log,
    ),
    (
        "samples, 8 taps",
        &[300, 3000, 10_000, 30_000, 100_000, 1_000_000],
        |samples| files::series(samples, 8),
    ),
    (
        "taps, on 960,000 samples",
        &[16, 64, 256, 1024, 2048, 4096],
        |taps| files::series(960_000, taps),
    ),
];

pub fn run(arguments: &Arguments) -> Result<String> {
    let wanted = |row: &Row| arguments.wants(&format!("analyze/{}", row.0));
    if !ROWS.iter().any(wanted) {
        return Ok(String::new());
    }
    let binary = Binary::build()?;
    let mut table = String::from("| size | value: seconds of `analyze` |\n|---|---|\n");
    for (name, values, problem) in ROWS.into_iter().filter(wanted) {
        eprintln!("timing analyze against the {name}");
        let mut cells = Vec::new();
        for &value in values {
            let usage = binary.usage("analyze --threads 1", problem(value)?, 1)?;
            cells.push(format!("{value}: **{:.1}**", usage.processor_seconds));
        }
        writeln!(table, "| {name} | {} |", cells.join("; "))?;
    }
    Ok(table)
}
