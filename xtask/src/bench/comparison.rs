//! Tables that set a task on one thread beside its peer in Python, once both give the same answer.

use anyhow::{Context, Result, ensure};
use cpu_time::ProcessTime;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Arguments, peers};
use crate::table::Table;

/// A time is the best of this many, or of as many as start within `PATIENCE` seconds.
const REPEATS: usize = 25;
const PATIENCE: f64 = 2.0;
/// A task that takes fewer seconds is timed in runs of about this long.
const LEAST_RUN: f64 = 1e-3;

/// Answers may differ by this share, and sampled ones also by this many standard errors.
const ROUNDING: f64 = 1e-6;
const STANDARD_ERRORS: f64 = 5.0;

/// surestep's side, and the task to hand to the peer if there is one.
pub type Measured = (Timing, Option<Value>);

#[derive(Deserialize)]
pub struct Timing {
    pub seconds: f64,
    /// Each with its standard error.
    values: Vec<(f64, f64)>,
}

impl Timing {
    /// With the same task in the words of its peer.
    pub fn beside(self, task: Value) -> Measured {
        (self, Some(task))
    }
}

/// The answer of a task. It is read outside the timing.
pub trait Answer {
    fn values(self) -> Result<Vec<(f64, f64)>>;
}

impl Answer for Vec<f64> {
    fn values(self) -> Result<Vec<(f64, f64)>> {
        Ok(self.into_iter().map(|value| (value, 0.0)).collect())
    }
}

impl Answer for Vec<(f64, f64)> {
    fn values(self) -> Result<Self> {
        Ok(self)
    }
}

/// The mean of independent samples, and its standard error.
pub fn mean(samples: impl Iterator<Item = f64>) -> (f64, f64) {
    let (count, sum, squares) = samples.fold((0.0, 0.0, 0.0), |(count, sum, squares), x| {
        (count + 1.0, sum + x, squares + x * x)
    });
    let variance: f64 = (squares - sum * sum / count) / (count - 1.0);
    (sum / count, (variance.max(0.0) / count).sqrt())
}

/// The processor time of `job`, and its answer.
pub fn time<A: Answer>(mut job: impl FnMut() -> Result<A>) -> Result<Timing> {
    let began = ProcessTime::now();
    let mut seconds = f64::INFINITY;
    let mut answer = None;
    for _ in (0..REPEATS).take_while(|_| began.elapsed().as_secs_f64() < PATIENCE) {
        let calls = (LEAST_RUN / seconds) as u32 + 1;
        let start = ProcessTime::now();
        for _ in 0..calls {
            answer = Some(job()?);
        }
        seconds = seconds.min(start.elapsed().as_secs_f64() / f64::from(calls));
    }
    let values = answer.context("the task never ran")?.values()?;
    Ok(Timing { seconds, values })
}

/// The table of a section whose peers are in the script of its name. Each of its `rows` is a kind of task
/// and its sizes, as in `limit-64x8`.
pub fn table(
    arguments: &Arguments,
    section: &str,
    rows: &[&str],
    measure: fn(&str, &[usize]) -> Result<Measured>,
) -> Result<Table> {
    let mut table = Table::new("task | >surestep | peer | >its time | >ratio");
    for row in rows {
        if !arguments.begins(&format!("{section}/{row}")) {
            continue;
        }
        let (kind, sizes) = row.rsplit_once('-').context("a row has no sizes")?;
        let sizes: Vec<usize> = sizes.split('x').map(str::parse).collect::<Result<_, _>>()?;
        let (ours, task) = measure(kind, &sizes)?;
        let mut peer = "none | |".to_owned();
        if let Some(task) = task {
            let (name, theirs) = fastest_peer(&format!("{section}.py"), task, row, &ours)?;
            let ratio = theirs.seconds / ours.seconds;
            peer = format!("{name} | {} | {ratio:.1}x", duration(theirs.seconds));
        }
        table.push(format!("{row} | {} | {peer}", duration(ours.seconds)));
    }
    Ok(table)
}

/// The name and the timing of the fastest way that the peers in `script` have to do the task of this `row`.
/// Every way must give our answer.
pub fn fastest_peer(
    script: &str,
    mut task: Value,
    row: &str,
    ours: &Timing,
) -> Result<(String, Timing)> {
    task["timing"] = json!({ "repeats": REPEATS, "patience": PATIENCE, "least_run": LEAST_RUN });
    let ways: Vec<(String, Timing)> = peers::ask(script, &task)?;
    for (peer, theirs) in &ways {
        check_agreement(ours, theirs).with_context(|| format!("{row} differs from {peer}"))?;
    }
    let fastest = ways
        .into_iter()
        .min_by(|a, b| a.1.seconds.total_cmp(&b.1.seconds));
    fastest.context("no peer ran")
}

fn check_agreement(ours: &Timing, theirs: &Timing) -> Result<()> {
    let count = ours.values.len();
    let expected = theirs.values.len();
    ensure!(
        count == expected,
        "it has {count} values against {expected}"
    );
    for (index, (ours, theirs)) in ours.values.iter().zip(&theirs.values).enumerate() {
        let allowed = ROUNDING * theirs.0.abs() + STANDARD_ERRORS * ours.1.hypot(theirs.1);
        ensure!(
            (ours.0 - theirs.0).abs() <= allowed,
            "value {index} is {} against {} ± {allowed:e}",
            ours.0,
            theirs.0
        );
    }
    Ok(())
}

fn duration(seconds: f64) -> String {
    if seconds < 1e-3 {
        format!("{:.1} µs", 1e6 * seconds)
    } else {
        format!("{:.2} ms", 1e3 * seconds)
    }
}
