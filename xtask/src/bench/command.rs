//! The wall time and peak memory of each command, on the examples.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use anyhow::{Context, Result};
use serde::Deserialize;
use xshell::{Shell, cmd};

use super::{Arguments, peers};
use crate::table::Table;
use crate::workspace_root;

const COMMANDS: [&str; 6] = ["analyze", "limits", "predict", "tune", "simulate", "bounds"];
const PROBLEMS: [&str; 10] = [
    "crates/files/problems/boyan",
    "crates/files/problems/frozen-lake",
    "crates/files/problems/cliff-walking",
    "crates/files/problems/frozen-lake-8x8",
    "crates/files/problems/taxi",
    "crates/files/problems/gaussian-td",
    "crates/files/problems/sunspots",
    "crates/files/problems/echo-room",
    "crates/files/problems/mountain-car-tiles",
    "tests/data/mountain-car-log",
];
/// The problems whose files give no step.
const WITHOUT_STEP: [&str; 2] = ["echo-room", "mountain-car-tiles"];

/// A run is repeated while the runs have taken fewer seconds than this.
const PATIENCE: f64 = 1.0;

#[derive(Clone, Copy, Deserialize)]
pub struct Usage {
    pub wall_seconds: f64,
    pub processor_seconds: f64,
    pub megabytes: f64,
}

/// The `surestep` command, which is built when it is first needed.
fn binary() -> Result<&'static Path> {
    static BINARY: OnceLock<PathBuf> = OnceLock::new();
    if BINARY.get().is_none() {
        let shell = Shell::new()?;
        shell.change_dir(workspace_root());
        // Naming both keeps the features that the libraries were just compiled with.
        cmd!(shell, "cargo build --release -p surestep -p xtask").run()?;
    }
    let path = std::env::current_exe()?.with_file_name("surestep");
    Ok(BINARY.get_or_init(|| path))
}

/// What the quickest of a few runs takes. `words` are a command and its options.
pub fn usage(words: &str, problem: PathBuf, repeats: u32) -> Result<Usage> {
    let shell = Shell::new()?;
    let script = peers::sources().join("usage.py");
    let binary = binary()?;
    let words = &words.split(' ').collect::<Vec<_>>();
    let mut runs = Vec::<Usage>::new();
    while runs.len() < repeats as usize
        && runs.iter().map(|run| run.wall_seconds).sum::<f64>() < PATIENCE
    {
        let answer = cmd!(shell, "python3 -S {script} {binary} {words...} {problem}").read()?;
        runs.push(serde_json::from_str(&answer)?);
    }
    runs.sort_by(|a, b| a.wall_seconds.total_cmp(&b.wall_seconds));
    runs.first().copied().context("the command never ran")
}

pub fn run(arguments: &Arguments) -> Result<Table> {
    let mut table = Table::new(&format!("problem | >{}", COMMANDS.join(" | >")));
    for folder in PROBLEMS {
        let name = folder.rsplit('/').next().unwrap_or(folder);
        if !arguments.begins(&format!("command/{name}")) {
            continue;
        }
        let mut row = format!("`{name}`");
        for command in COMMANDS {
            let needs_step =
                ["predict", "simulate"].contains(&command) && WITHOUT_STEP.contains(&name);
            let words = format!("{command}{}", if needs_step { " --step=0.05" } else { "" });
            let used = usage(&words, workspace_root().join(folder), arguments.repeats)?;
            row += &format!(" | {:.2} s, {:.0} MB", used.wall_seconds, used.megabytes);
        }
        table.push(row);
    }
    Ok(table)
}
