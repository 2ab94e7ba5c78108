//! Problem files of any size, as a user's script writes them. They are kept under `target/bench`.

use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use anyhow::Result;
use rand::RngExt;
use surestep::problem::FILE_NAME;
use surestep_markov::{Rng, stream};

use super::peers::scratch;
use super::process::{Process, SUCCESSORS, normal};

pub const DISCOUNT: f64 = 0.9;
const DIMENSION: usize = 8;
const EPISODE: usize = 200;

/// How the file of a reward process begins.
const PROCESS: &str = "[td]\ntransitions = 'transitions.csv'";

/// The folder of a problem with these `settings`, whose tables `write` has put there.
fn problem(
    name: &str,
    settings: &str,
    write: impl FnOnce(&Path, &mut Rng) -> Result<()>,
) -> Result<PathBuf> {
    let folder = scratch().join("files").join(name);
    // The problem file comes last, so it shows that the tables are whole.
    if !folder.join(FILE_NAME).exists() {
        fs::create_dir_all(&folder)?;
        write(&folder, &mut stream(1, 0))?;
    }
    fs::write(folder.join(FILE_NAME), settings)?;
    Ok(folder)
}

fn table(path: PathBuf, header: &str, rows: impl Iterator<Item = String>) -> Result<()> {
    let mut file = BufWriter::new(File::create(path)?);
    for row in [header.to_owned()].into_iter().chain(rows) {
        writeln!(file, "{row}")?;
    }
    Ok(file.flush()?)
}

fn joined<T: ToString>(cells: impl IntoIterator<Item = T>) -> String {
    Vec::from_iter(cells.into_iter().map(|cell| cell.to_string())).join(",")
}

fn feature_names(dimension: usize) -> impl Iterator<Item = String> {
    (0..dimension).map(|j| format!("f{j}"))
}

/// A random reward process with a feature for each state.
pub fn tabular_process(states: usize) -> Result<PathBuf> {
    let path = process(states, 1)?.join("tabular.toml");
    let settings = format!("{PROCESS}\nfeatures = 'tabular'\ndiscount = {DISCOUNT}\n");
    fs::write(&path, settings)?;
    Ok(path)
}

/// TD(λ) on a small random reward process, with a trace of `length` terms that all count.
pub fn traced_process(length: usize) -> Result<PathBuf> {
    let path = process(64, DIMENSION)?.join("traced.toml");
    let settings = format!(
        "{PROCESS}\nfeatures = 'features.csv'\ndiscount = 0.999\nlambda = 1\ntrace_length = {length}\n"
    );
    fs::write(&path, settings)?;
    Ok(path)
}

/// A random reward process with dense features.
pub fn process(states: usize, dimension: usize) -> Result<PathBuf> {
    let settings = format!("{PROCESS}\nfeatures = 'features.csv'\ndiscount = {DISCOUNT}\n");
    let name = format!("process-{states}x{dimension}");
    problem(&name, &settings, |folder, rng| {
        let process = Process::random(states, dimension, rng);
        let edges = process.edges().map(|(from, k)| {
            let to = process.successors[from][k];
            let probability = process.probabilities[from][k];
            format!("{from},{to},{probability},{}", process.rewards[from][k])
        });
        let header = "from,to,probability,reward";
        table(folder.join("transitions.csv"), header, edges)?;
        let rows = (0..states).map(|state| format!("{state},{}", joined(&process.features[state])));
        let header = format!("state,{}", joined(feature_names(dimension)));
        table(folder.join("features.csv"), &header, rows)
    })
}

/// A walk on 500 named states, for tabular TD.
pub fn state_log(rows: usize) -> Result<PathBuf> {
    const STATES: usize = 500;
    let settings = format!("[td]\nlog = 'log.csv'\nfeatures = 'tabular'\ndiscount = {DISCOUNT}\n");
    let name = format!("log-named-{rows}");
    problem(&name, &settings, |folder, rng| {
        let process = Process::random(STATES, 1, rng);
        let mut state = 0;
        let label = |state: usize| format!("room_{}_{}", state / 20, state % 20);
        let row = |_| {
            let from = state;
            let k = rng.random_range(0..SUCCESSORS);
            let reward = process.rewards[from][k] + normal(rng);
            state = process.successors[from][k];
            format!("{},{reward:.2},{}", label(from), label(state))
        };
        let header = "state,reward,next_state";
        table(folder.join("log.csv"), header, (0..rows).map(row))
    })
}

/// Episodes of eight features that wander.
pub fn feature_log(rows: usize) -> Result<PathBuf> {
    let columns = joined(feature_names(DIMENSION).map(|name| format!("'{name}'")));
    let settings =
        format!("[td]\nlog = 'log.csv'\nfeature_columns = [{columns}]\ndiscount = {DISCOUNT}\n");
    problem(&format!("features-{rows}"), &settings, |folder, rng| {
        let mut features = [0.0; DIMENSION];
        let row = |index: usize| {
            features = features.map(|x| 0.8 * x + 0.2 * normal(rng));
            let cells = joined(features.map(|x| format!("{x:.5}")));
            let ends = (index + 1).is_multiple_of(EPISODE);
            let reward = features[0] + normal(rng);
            format!("{cells},{reward:.3},{}", u8::from(ends))
        };
        let header = format!("{},reward,terminal", joined(feature_names(DIMENSION)));
        table(folder.join("log.csv"), &header, (0..rows).map(row))
    })
}

/// A recording of an autoregression, to be predicted from its past.
pub fn series(samples: usize, taps: usize) -> Result<PathBuf> {
    let settings = format!("[lms]\nseries = 'series.csv'\ninput = 'x'\ntaps = {taps}\n");
    problem(&format!("series-{samples}"), &settings, |folder, rng| {
        let mut x = 0.0;
        let sample = |_| {
            x = 0.8 * x + 0.6 * normal(rng);
            format!("{x:.5}")
        };
        table(folder.join("series.csv"), "x", (0..samples).map(sample))
    })
}
