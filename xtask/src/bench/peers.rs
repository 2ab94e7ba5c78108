//! The peers' Python environment, and the process that times the simulator's peers.

use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::sync::OnceLock;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use surestep_sim::Samples;
use xshell::{Shell, cmd};

/// The folder of the peers' sources.
pub fn sources() -> PathBuf {
    crate::workspace_root().join("xtask/peers")
}

pub fn scratch() -> PathBuf {
    crate::workspace_root().join("target/bench")
}

/// The Python of a virtual environment under `target/`, which is made when it is first needed.
pub fn interpreter() -> Result<&'static Path> {
    static PYTHON: OnceLock<PathBuf> = OnceLock::new();
    if let Some(path) = PYTHON.get() {
        return Ok(path);
    }
    let shell = Shell::new()?;
    let venv = scratch().join("venv");
    let python = venv.join(if cfg!(windows) {
        "Scripts/python"
    } else {
        "bin/python"
    });
    let wanted = sources().join("requirements.txt");
    let installed = venv.join("requirements.txt");
    if shell.read_file(&installed).ok() != Some(shell.read_file(&wanted)?) {
        cmd!(shell, "python3 -m venv {venv}")
            .run()
            .context("the peers need Python 3.11 or later")?;
        cmd!(
            shell,
            "{python} -m pip install --quiet --requirement {wanted}"
        )
        .run()?;
        shell.copy_file(&wanted, &installed)?;
    }
    Ok(PYTHON.get_or_init(|| python))
}

/// The JSON that a script of the peers prints for this `task`, on one thread.
pub fn ask<T: DeserializeOwned>(script: &str, task: &Value) -> Result<T> {
    let shell = Shell::new()?;
    let python = interpreter()?;
    let script = sources().join(script);
    let threads = ["OMP", "OPENBLAS", "NUMBA", "RAYON"];
    let answer = cmd!(shell, "{python} -B {script}")
        .envs(threads.map(|name| (format!("{name}_NUM_THREADS"), "1")))
        .env_remove("OPENBLAS_CORETYPE")
        .env_remove("OPENBLAS_L2_SIZE")
        .stdin(task.to_string())
        .read()?;
    Ok(serde_json::from_str(&answer)?)
}

#[derive(Deserialize)]
pub struct Workload {
    pub name: String,
    pub path: PathBuf,
    pub steps: u64,
    pub replicas: usize,
    pub step_sizes: Vec<f64>,
}

/// One run of a peer.
#[derive(Deserialize)]
pub struct Timing {
    pub name: String,
    pub nanoseconds: f64,
    #[serde(flatten)]
    pub errors: Errors,
}

/// A peer's squared errors. Each step size has a pair: the last iterate's, and the average's.
#[derive(Deserialize)]
pub struct Errors {
    means: Vec<[f64; 2]>,
    standard_errors: Vec<[f64; 2]>,
}

impl Errors {
    /// Fails if one of our means is further from the peer's than so many standard errors.
    pub fn check(&self, samples: &Samples, step_sizes: &[f64], agreement: f64) -> Result<()> {
        for (index, summary) in samples.summaries().iter().enumerate() {
            for (k, ours) in [summary.error, summary.averaged_error].iter().enumerate() {
                let theirs = self.means[index][k];
                let spread = self.standard_errors[index][k].hypot(ours.standard_error);
                ensure!(
                    (ours.mean - theirs).abs() <= agreement * spread,
                    "at the step {}, the {} iterate's error is {}, but the peer gives {theirs} ± {spread}",
                    step_sizes[index],
                    ["last", "averaged"][k],
                    ours.mean,
                );
            }
        }
        Ok(())
    }
}

/// `serve.py`, which keeps the peers compiled between timings.
pub struct Server {
    child: Child,
    answers: BufReader<ChildStdout>,
}

impl Server {
    pub fn start(seed: u64) -> Result<(Self, Vec<Workload>)> {
        let mut child = Command::new(interpreter()?)
            .arg("-B")
            .args([sources().join("serve.py"), scratch().join("problems")])
            .arg(seed.to_string())
            // Where these are set they slow OpenBLAS.
            .env_remove("OPENBLAS_CORETYPE")
            .env_remove("OPENBLAS_L2_SIZE")
            .envs([("OPENBLAS_NUM_THREADS", "1"), ("JAX_PLATFORMS", "cpu")])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()?;
        let answers = BufReader::new(child.stdout.take().context("the peers have no output")?);
        let mut server = Self { child, answers };
        let workloads = server.answer()?;
        Ok((server, workloads))
    }

    /// `kind` is "vectorised", or "ordinary" for the fastest of those.
    pub fn time(&mut self, workload: &str, kind: &str) -> Result<Timing> {
        let requests = self
            .child
            .stdin
            .as_mut()
            .context("the peers have no input")?;
        writeln!(requests, "{}", serde_json::json!([workload, kind]))?;
        self.answer()
    }

    fn answer<T: DeserializeOwned>(&mut self) -> Result<T> {
        let mut line = String::new();
        ensure!(
            self.answers.read_line(&mut line)? > 0,
            "the peers stopped; their error is above"
        );
        Ok(serde_json::from_str(&line)?)
    }
}

impl Drop for Server {
    /// Waiting closes its input, which ends it.
    fn drop(&mut self) {
        let _ = self.child.wait();
    }
}
