//! Runs the job-array script on a single-node Slurm, with one task killed and submitted again.

mod slurm;

use std::env;
use std::ffi::OsString;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use xshell::{Shell, cmd};

use self::slurm::Slurm;
use crate::workspace_root;

const SHARDS: &str = "4";
const VICTIM: &str = "2";

/// Long enough that a task is still running when the signal comes.
const RUN: [&str; 10] = [
    "--example",
    "boyan",
    "--step",
    "0.05,0.1",
    "--steps",
    "3e6",
    "--replicas",
    "2000",
    "--seed",
    "7",
];

pub fn run() -> Result<()> {
    let shell = Shell::new()?;
    shell.change_dir(workspace_root());
    cmd!(shell, "cargo build --release --package surestep").run()?;
    // A socket's path must be short, and munge refuses a folder that others cannot enter.
    let folder = tempfile::Builder::new()
        .prefix("surestep-slurm-")
        .tempdir()?;
    cmd!(shell, "chmod 755").arg(folder.path()).quiet().run()?;
    let outcome = exercise(folder.path());
    match outcome {
        Ok(()) => Ok(folder.close()?),
        Err(error) => Err(error.context(format!("the logs are in {}", folder.keep().display()))),
    }
}

fn exercise(folder: &Path) -> Result<()> {
    let mut slurm = Slurm::start(folder)?;
    let shell = slurm.shell();
    let binary = env::current_exe()?.with_file_name("surestep");
    shell.set_var(
        "PATH",
        path_with(binary.parent().context("the binary has no folder")?)?,
    );
    let script = workspace_root().join("docs/simulate.sbatch");
    let submit = |tasks: &str| {
        cmd!(
            shell,
            "sbatch --parsable --array={tasks} {script} {SHARDS} shards {RUN...}"
        )
        .read()
    };
    let queue_is_empty = || Ok(cmd!(shell, "squeue --noheader").read()?.is_empty());
    let merge = || -> Result<_> {
        let shards = shell.read_dir("shards")?;
        Ok(cmd!(shell, "{binary} merge --json {shards...}")
            .ignore_status()
            .output()?)
    };

    let job = submit(&format!("1-{SHARDS}"))?;
    println!("submitted {SHARDS} tasks as job {job}");
    let task = format!("{job}_{VICTIM}");
    slurm.wait_until("the task runs", || {
        Ok(folder.join(format!("surestep-{job}-{VICTIM}.log")).exists())
    })?;
    cmd!(shell, "scancel --signal KILL --full {task}")
        .quiet()
        .run()?;
    println!("killed task {VICTIM}");
    slurm.wait_until("the other tasks end", queue_is_empty)?;

    let refusal = merge()?;
    let message = String::from_utf8(refusal.stderr)?;
    print!("merge refused: {message}");
    ensure!(
        refusal.status.code() == Some(2) && message.contains(&format!("--array={VICTIM}")),
        "merge should have exited with 2 and named shard {VICTIM}"
    );

    println!("submitted task {VICTIM} again as job {}", submit(VICTIM)?);
    slurm.wait_until("the second job ends", queue_is_empty)?;
    let merged = numbers(&merge()?.stdout)?;
    let whole = numbers(
        &cmd!(shell, "{binary} simulate --json {RUN...}")
            .output()?
            .stdout,
    )?;
    ensure!(
        merged == whole,
        "the merged shards differ from the unsharded run"
    );
    println!("the merged shards equal the unsharded run, digit for digit");
    Ok(())
}

fn path_with(first: &Path) -> Result<OsString> {
    let rest = env::var_os("PATH").unwrap_or_default();
    Ok(env::join_paths(
        [first.to_owned()]
            .into_iter()
            .chain(env::split_paths(&rest)),
    )?)
}

/// The simulation's results without its wall time.
fn numbers(json: &[u8]) -> Result<Vec<Value>> {
    let mut answer: Value = serde_json::from_slice(json)?;
    let mut runs: Vec<Value> = serde_json::from_value(answer["simulation"].take())?;
    ensure!(!runs.is_empty(), "the result holds no simulation");
    runs.iter_mut().for_each(|run| run["seconds"] = Value::Null);
    Ok(runs)
}
