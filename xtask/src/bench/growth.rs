//! How the command's time and memory grow when one size is made ten times larger.

use std::fmt::Write;
use std::path::PathBuf;

use anyhow::Result;

use super::command::Binary;
use super::{Arguments, files};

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

/// The command with its options, the size and its usual value, and the factors that the job needs
/// in time and in memory.
const ROWS: &[(&str, Size, usize, [u32; 2])] = &[
    (
        "simulate --step 0.01 --replicas 1000",
        Size::Steps,
        100_000,
        [10, 1],
    ),
    (
        "simulate --step 0.01 --steps 1000",
        Size::Replicas,
        50_000,
        [10, 10],
    ),
    (
        "simulate --step 0.01 --replicas 1000",
        Size::States,
        20_000,
        [10, 10],
    ),
    (
        "simulate --step 0.01 --replicas 8",
        Size::LogRows,
        1_000_000,
        [10, 1],
    ),
    (
        "simulate --step 0.01 --replicas 8",
        Size::FeatureRows,
        100_000,
        [10, 10],
    ),
    (
        "simulate --step 0.01 --replicas 8",
        Size::Samples,
        100_000,
        [10, 10],
    ),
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

pub fn run(arguments: &Arguments) -> Result<String> {
    let wanted = |(words, size, ..): &(&str, Size, _, _)| {
        arguments.wants(&format!("growth/{}/{words}", size.name()))
    };
    if !ROWS.iter().copied().any(|row| wanted(&row)) {
        return Ok(String::new());
    }
    let binary = Binary::build()?;
    let mut table = String::from(
        "| command | from | seconds | factor | needed | MB | factor | needed |\n|---|---|--:|--:|--:|--:|--:|--:|\n",
    );
    for (words, size, usual, [time, memory]) in ROWS.iter().copied().filter(wanted) {
        eprintln!("timing {words} from {usual} {}", size.name());
        let usage = |value| {
            let (words, problem) = size.case(words, value)?;
            binary.usage(&words, problem, arguments.repeats)
        };
        let small = usage(usual)?;
        let large = usage(10 * usual)?;
        let from = small.processor_seconds;
        let to = large.processor_seconds;
        write!(
            table,
            "| `{words}` | {usual} {} | {from:.2} → {to:.2} | {:.1} | {time} ",
            size.name(),
            to / from
        )?;
        let from = small.megabytes;
        let to = large.megabytes;
        writeln!(
            table,
            "| {from:.0} → {to:.0} | {:.1} | {memory} |",
            to / from
        )?;
    }
    Ok(table)
}
