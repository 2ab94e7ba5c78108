//! The simulator beside both kinds of peer, on the workloads of `vectorised.py`.

use std::fmt::Write;
use std::time::Instant;

use anyhow::{Context, Result};
use surestep::problem::Problem;
use surestep_sim::Simulation;

use super::peers::{Python, Server, Timing, Workload};
use super::{Arguments, floor, geometric_mean, per_update, pool};
use crate::constant_schedules;

const NAMES: [&str; 7] = [
    "td-small",
    "td-large",
    "td-tabular",
    "td-trace",
    "td-sweep",
    "lsa-dense",
    "lms-ar",
];

/// The standard errors by which two means may differ. A full run makes 88 such checks, and raises a
/// false alarm about once in 10,000 runs.
const AGREEMENT: f64 = 5.0;

/// The best times, in nanoseconds an update.
struct Row {
    ours: f64,
    /// Ours on AVX2, where the processor has that and runs on something else.
    on_avx2: Option<f64>,
    vectorised: f64,
    ordinary: Option<(String, f64)>,
    multiply_adds: f64,
    two_threads: f64,
}

pub fn run(arguments: &Arguments, python: &Python) -> Result<String> {
    let wanted = |name: &str| arguments.wants(&format!("workloads/{name}"));
    if !NAMES.into_iter().any(wanted) {
        return Ok(String::new());
    }
    let (mut server, workloads) = Server::start(python, arguments.seed)?;
    let repeats = || 0..arguments.repeats;
    let rate = |(nanoseconds, count): (f64, f64)| count / nanoseconds;
    let peak = repeats()
        .map(|_| rate(per_update(1.0, floor::saturate)))
        .fold(0.0, f64::max);
    let instructions = arguments.instructions();
    let mut table = format!(
        "| workload | surestep, {instructions} | on AVX2 | ordinary | ratio | vectorised | ratio | arithmetic alone | distance | two threads |\n\
         |---|--:|--:|--:|--:|--:|--:|--:|--:|--:|\n",
    );
    let mut ratios = Vec::new();
    for workload in workloads.iter().filter(|workload| wanted(&workload.name)) {
        eprintln!("timing {}", workload.name);
        let Row {
            ours,
            on_avx2,
            vectorised,
            ordinary,
            multiply_adds,
            two_threads,
        } = measure(arguments, &mut server, workload)?;
        let ordinary = ordinary.map_or("|".into(), |(name, time)| {
            format!("{time:.2} ({name}) | {:.1}x", time / ours)
        });
        let on_avx2 = on_avx2.map_or(String::new(), |time| format!("{time:.2}"));
        let name = &workload.name;
        let floor = multiply_adds / peak;
        let ratio = vectorised / ours;
        write!(
            table,
            "| {name} | {ours:.2} | {on_avx2} | {ordinary} | {vectorised:.2} | {ratio:.2}x "
        )?;
        writeln!(
            table,
            "| {floor:.2} | {:.1}x | {two_threads:.2}x |",
            ours / floor
        )?;
        ratios.push(ratio);
    }
    let mean = geometric_mean(&ratios);
    let mut scaling = Scaling::new()?;
    for _ in repeats() {
        scaling.time(&|| {
            rayon::join(floor::saturate, floor::saturate);
            Ok(())
        })?;
    }
    let ceiling = scaling.speed_up();
    writeln!(
        table,
        "\nThe geometric mean against the vectorised peer is {mean:.2}x, on {instructions}. One core does {peak:.0} \
         multiply-adds a nanosecond, and two do {ceiling:.2}x that."
    )?;
    Ok(table)
}

fn measure(arguments: &Arguments, server: &mut Server, workload: &Workload) -> Result<Row> {
    let problem = Problem::load(&workload.path)?;
    let single = pool(1)?;
    let schedules = constant_schedules(&workload.step_sizes)?;
    let plan = Simulation::new(problem.lsa()?, schedules, workload.steps)
        .replicas(0..workload.replicas)
        .seed(arguments.seed)
        .instruction_set(arguments.instructions());
    let updates = workload.steps as f64 * (workload.replicas * workload.step_sizes.len()) as f64;
    let mut ours = f64::INFINITY;
    let mut vectorised = f64::INFINITY;
    let mut ordinary = None;
    let mut on_avx2: Option<f64> = None;
    let mut scaling = Scaling::new()?;
    for _ in 0..arguments.repeats {
        // Between the peers' turns, so that one burst of other load cannot spoil every repeat.
        scaling.time(&|| Ok(plan.run().map(drop)?))?;
        let (time, samples) = per_update(updates, || single.install(|| plan.run()));
        let samples = samples?;
        ours = ours.min(time);
        if let Some(avx2) = arguments.avx2() {
            let plan = plan.clone().instruction_set(avx2);
            let (time, samples) = per_update(updates, || single.install(|| plan.run()));
            samples?;
            on_avx2 = Some(on_avx2.map_or(time, |best| best.min(time)));
        }
        let mut peer = |kind| {
            let timing = server.time(&workload.name, kind)?;
            let agrees = timing
                .errors
                .check(&samples, &workload.step_sizes, AGREEMENT);
            agrees.with_context(|| format!("{} differs from {}", workload.name, timing.name))?;
            anyhow::Ok(timing)
        };
        vectorised = vectorised.min(peer("vectorised")?.nanoseconds);
        if !arguments.no_ordinary {
            let Timing {
                name, nanoseconds, ..
            } = peer("ordinary")?;
            ordinary = Some((
                name,
                ordinary.map_or(nanoseconds, |(_, best)| nanoseconds.min(best)),
            ));
        }
    }
    Ok(Row {
        ours,
        on_avx2,
        vectorised,
        ordinary,
        multiply_adds: floor::multiply_adds(problem.lsa()?.source()),
        two_threads: scaling.speed_up(),
    })
}

/// The best wall times on one thread and on two.
struct Scaling {
    pools: [rayon::ThreadPool; 2],
    best: [f64; 2],
}

impl Scaling {
    fn new() -> Result<Self> {
        Ok(Self {
            pools: [pool(1)?, pool(2)?],
            best: [f64::INFINITY; 2],
        })
    }

    fn time(&mut self, work: &(dyn Fn() -> Result<()> + Sync)) -> Result<()> {
        for (pool, best) in self.pools.iter().zip(&mut self.best) {
            let start = Instant::now();
            pool.install(work)?;
            *best = best.min(start.elapsed().as_secs_f64());
        }
        Ok(())
    }

    fn speed_up(&self) -> f64 {
        self.best[0] / self.best[1]
    }
}
