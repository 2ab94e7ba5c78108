//! How the command's time and memory grow when one size is made ten times larger.

use std::path::PathBuf;

use anyhow::Result;

use super::{Arguments, command, files};
use crate::table::Table;

/// What is made larger.
#[derive(Clone, Copy, Debug)]
enum Size {
    States,
    Steps,
    Replicas,
    LogRows,
    FeatureRows,
    Samples,
    Features,
    Taps,
    TraceLength,
    StepSizes,
}

const SIMULATE: &str = "simulate --step 0.0001 --replicas 200";
const MANY_RUNS: &str = "simulate --step 0.01 --replicas 1000";
const SHORT_RUNS: &str = "simulate --step 0.01 --steps 1000";
const FEW_RUNS: &str = "simulate --step 0.01 --replicas 8";

/// The command with its options, the size and its usual value, and the factors that the job needs
/// in time and in memory.
const ROWS: &[(&str, Size, usize, [u32; 2])] = &[
    (MANY_RUNS, Size::Steps, 100_000, [10, 1]),
    (SHORT_RUNS, Size::Replicas, 50_000, [10, 10]),
    (MANY_RUNS, Size::States, 20_000, [10, 10]),
    (FEW_RUNS, Size::LogRows, 1_000_000, [10, 1]),
    (FEW_RUNS, Size::FeatureRows, 100_000, [10, 10]),
    (FEW_RUNS, Size::Samples, 100_000, [10, 10]),
    (SIMULATE, Size::Features, 32, [10, 10]),
    (SIMULATE, Size::Taps, 100, [10, 10]),
    (SIMULATE, Size::TraceLength, 100, [1, 10]),
    ("simulate --replicas 200", Size::StepSizes, 10, [10, 10]),
    ("analyze", Size::Taps, 100, [10, 10]),
    ("predict --step 0.001", Size::Features, 4, [100, 100]),
    ("limits", Size::States, 200, [10, 10]),
    ("predict --step 0.01", Size::States, 200, [10, 10]),
    ("predict --step 0.01", Size::Steps, 100_000, [1, 1]),
    ("predict --step 10/(n+100)", Size::Steps, 100_000, [10, 1]),
    ("tune", Size::States, 200, [10, 10]),
    ("tune", Size::Steps, 100_000, [10, 1]),
    ("bounds", Size::States, 200, [100, 100]),
];

impl Size {
    fn name(self) -> &'static str {
        match self {
            Size::States => "states",
            Size::Steps => "steps",
            Size::Replicas => "replicas",
            Size::LogRows => "rows of states",
            Size::FeatureRows => "rows of features",
            Size::Samples => "samples",
            Size::Features => "features",
            Size::Taps => "taps",
            Size::TraceLength => "terms of a trace",
            Size::StepSizes => "schedules",
        }
    }

    /// The command and the problem at this value.
    fn case(self, words: &str, value: usize) -> Result<(String, PathBuf)> {
        Ok(match self {
            Size::Steps | Size::Replicas => (
                format!("{words} --{} {value}", self.name()),
                files::process(64, 8)?,
            ),
            Size::States => (words.into(), files::process(value, 8)?),
            Size::LogRows => (words.into(), files::state_log(value)?),
            Size::FeatureRows => (words.into(), files::feature_log(value)?),
            Size::Samples => (words.into(), files::series(value, 8)?),
            Size::Features => (words.into(), files::process(1000, value)?),
            Size::Taps => (words.into(), files::series(200_000, value)?),
            Size::TraceLength => (words.into(), files::traced_process(value)?),
            Size::StepSizes => {
                let steps: Vec<String> = (1..=value).map(|k| format!("{k}e-4")).collect();
                let words = format!("{words} --step {}", steps.join(","));
                (words, files::process(64, 8)?)
            }
        })
    }
}

pub fn run(arguments: &Arguments) -> Result<Table> {
    let mut table =
        Table::new("command | from | >seconds | >factor | >needed | >MB | >factor | >needed");
    for &(words, size, usual, needed) in ROWS {
        let unit = size.name();
        if !arguments.begins(&format!("growth/{unit}/{words}")) {
            continue;
        }
        let usage = |value| {
            let (words, problem) = size.case(words, value)?;
            command::usage(&words, problem, arguments.repeats)
        };
        let both = [usage(usual)?, usage(10 * usual)?];
        let cells = |[from, to]: [f64; 2], digits: usize, needed: u32| {
            let factor = to / from;
            format!("{from:.digits$} → {to:.digits$} | {factor:.1} | {needed}")
        };
        let time = cells(both.map(|usage| usage.processor_seconds), 2, needed[0]);
        let memory = cells(both.map(|usage| usage.megabytes), 0, needed[1]);
        table.push(format!("`{words}` | {usual} {unit} | {time} | {memory}"));
    }
    Ok(table)
}
