//! The recommended step beside a grid search: how good it is when followed, and how soon it comes.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result};
use serde::Deserialize;
use surestep_analysis::{Analysis, Request};
use surestep_answer::number::significant;
use surestep_files::Problem;
use xshell::{Shell, cmd};

use super::{Arguments, peers};
use crate::table::Table;
use crate::workspace_root;

/// A row's name, the folder of its data, and the lines that replace those of the folder's problem.
const ROWS: [(&str, &str, &[&str]); 8] = [
    ("echo-room", ECHO, &[]),
    (
        "echo-room, 2,048 taps",
        ECHO,
        &["taps = 2048", "epsilon = 1e-2"],
    ),
    ("echo-room, 32 taps", ECHO, &["taps = 32"]),
    (
        "echo-room, plain LMS",
        ECHO,
        &["taps = 128", "normalized = false", "epsilon"],
    ),
    ("drifting-plant", "tests/data/drifting-plant", &[]),
    ("mountain-car-tiles", TILES, &[]),
    (
        "mountain-car-tiles, 4 × 5²",
        TILES,
        &[COARSE, "steps = 3000"],
    ),
    (
        "mountain-car-tiles, 32 × 20²",
        TILES,
        &[FINE, "steps = 50000"],
    ),
];
const ECHO: &str = "crates/files/problems/echo-room";
const TILES: &str = "crates/files/problems/mountain-car-tiles";
const COARSE: &str = "features = { family = 'tiles', tilings = 4, tiles = 5, low = [-1.2, -0.07], high = [0.6, 0.07] }";
const FINE: &str = "features = { family = 'tiles', tilings = 32, tiles = 20, low = [-1.2, -0.07], high = [0.6, 0.07] }";

/// What `grid.py` prints.
#[derive(Deserialize)]
struct Grid {
    step: f64,
    error: f64,
    seconds: f64,
    /// The error of surestep's step, by the grid's own measure.
    followed: f64,
}

/// A copy of a problem in which each of the `changes` replaces the line of its key. A bare key removes it.
fn changed(folder: &str, changes: &[&str]) -> Result<PathBuf> {
    let copy = peers::scratch().join("grid");
    fs::create_dir_all(&copy)?;
    for file in fs::read_dir(workspace_root().join(folder))? {
        let file = file?;
        fs::copy(file.path(), copy.join(file.file_name()))?;
    }
    let path = copy.join("problem.toml");
    let mut text = String::new();
    for line in fs::read_to_string(&path)?.lines() {
        let has_key = |change: &&&str| change.split(' ').next() == line.split(' ').next();
        text += match changes.iter().find(has_key) {
            Some(change) if change.contains('=') => change,
            Some(_) => "",
            None => line,
        };
        text.push('\n');
    }
    fs::write(&path, text)?;
    Ok(path)
}

pub fn run(arguments: &Arguments) -> Result<Table> {
    let mut table = Table::new(
        "problem | >step | >the grid's | >error over the grid's | >search | >the grid's | >ratio | >all of `analyze`",
    );
    for (name, folder, changes) in ROWS {
        if !arguments.begins(&format!("grid/{name}")) {
            continue;
        }
        let path = changed(folder, changes)?;
        let problem = Problem::load(&path)?;
        let mut step = 0.0;
        let mut search = f64::INFINITY;
        let mut whole = f64::INFINITY;
        for _ in 0..3 {
            // A copy made now has not been solved yet.
            let problem = problem.clone();
            let start = std::time::Instant::now();
            let answer = Analysis::new(&problem, Request::default()).analyze()?;
            let tuning = answer.tuning.get().context("no step is recommended")?;
            step = tuning.step;
            search = search.min(tuning.seconds);
            whole = whole.min(start.elapsed().as_secs_f64());
        }
        let shell = Shell::new()?;
        let interpreter = peers::interpreter()?;
        let script = peers::sources().join("grid.py");
        let followed = step.to_string();
        let printed = cmd!(shell, "{interpreter} -B {script} {path} {followed}").read()?;
        let grid: Grid = serde_json::from_str(&printed)?;
        table.push(format!(
            "{name} | {step} | {} | {:.3} | {:.1} ms | {:.1} ms | {:.1}x | {whole:.1} s",
            significant(grid.step, 2),
            grid.followed / grid.error,
            1e3 * search,
            1e3 * grid.seconds,
            grid.seconds / search,
        ));
    }
    Ok(table)
}
