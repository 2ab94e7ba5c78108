//! The time of `analyze` as one size at a time goes from small to large, which shows any cliff.

use std::path::PathBuf;

use anyhow::Result;

use super::{Arguments, command, files};
use crate::table::Table;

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

pub fn run(arguments: &Arguments) -> Result<Table> {
    let mut table = Table::new("size | value: seconds of `analyze`");
    for (name, values, problem) in ROWS {
        if !arguments.begins(&format!("analyze/{name}")) {
            continue;
        }
        let mut cells = Vec::new();
        for &value in values {
            let usage = command::usage("analyze --threads 1", problem(value)?, 1)?;
            cells.push(format!("{value}: **{:.1}**", usage.processor_seconds));
        }
        table.push(format!("{name} | {}", cells.join("; ")));
    }
    Ok(table)
}
