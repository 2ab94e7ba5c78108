//! The simulator beside both kinds of peer, on the workloads of `vectorised.py`.

use std::time::Instant;

use anyhow::{Context, Result};
use surestep::problem::Problem;
use surestep_sim::Simulation;

use super::peers::{Server, Timing, Workload};
use super::{Arguments, floor, geometric_mean, per_update, pool};
use crate::constant_schedules;
use crate::table::Table;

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

pub fn run(arguments: &Arguments) -> Result<Table> {
    let instructions = arguments.instructions();
    let mut table = Table::new(&format!(
        "workload | >surestep, {instructions} | >on AVX2 | >ordinary | >ratio | >vectorised | >ratio | >arithmetic alone | >distance | >two threads"
    ));
    let full_name = |name: &str| format!("workloads/{name}");
    if !NAMES.iter().any(|name| arguments.wants(&full_name(name))) {
        return Ok(table);
    }
    let (mut server, workloads) = Server::start(arguments.seed)?;
    let mut peak: f64 = 0.0;
    for _ in 0..arguments.repeats {
        peak = peak.max(floor::peak()?);
    }
    let mut ratios = Vec::new();
    for workload in &workloads {
        if arguments.begins(&full_name(&workload.name)) {
            let (row, ratio) = measure(arguments, &mut server, workload, peak)?;
            table.push(row);
            ratios.push(ratio);
        }
    }
    let mean = geometric_mean(&ratios);
    let mut scaling = Scaling::new()?;
    for _ in 0..arguments.repeats {
        scaling.time(&|| {
            rayon::join(floor::saturate, floor::saturate);
            Ok(())
        })?;
    }
    let ceiling = scaling.speed_up();
    table.remark = Some(format!(
        "The geometric mean against the vectorised peer is {mean:.2}x, on {instructions}. One core does {peak:.0} \
         multiply-adds a nanosecond, and two do {ceiling:.2}x that."
    ));
    Ok(table)
}

/// A workload's row of best times, in nanoseconds an update, and its lead over the vectorised peer.
fn measure(
    arguments: &Arguments,
    server: &mut Server,
    workload: &Workload,
    peak: f64,
) -> Result<(String, f64)> {
    let problem = Problem::load(&workload.path)?;
    let schedules = constant_schedules(&workload.step_sizes)?;
    let plan = Simulation::new(problem.lsa()?, schedules, workload.steps)
        .replicas(0..workload.replicas)
        .seed(arguments.seed)
        .instruction_set(arguments.instructions());
    let mut ours = f64::INFINITY;
    let mut vectorised = f64::INFINITY;
    let mut ordinary: Option<Timing> = None;
    let mut on_avx2: Option<f64> = None;
    let mut scaling = Scaling::new()?;
    for _ in 0..arguments.repeats {
        // Between the peers' turns, so that one burst of other load cannot spoil every repeat.
        scaling.time(&|| Ok(plan.run().map(drop)?))?;
        let (time, samples) = per_update(&plan, workload.steps)?;
        ours = ours.min(time);
        if let Some(avx2) = arguments.avx2() {
            let (time, _) = per_update(&plan.clone().instruction_set(avx2), workload.steps)?;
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
            let timings = ordinary.into_iter().chain([peer("ordinary")?]);
            ordinary = timings.min_by(|a, b| a.nanoseconds.total_cmp(&b.nanoseconds));
        }
    }
    let ordinary = ordinary.map_or("|".into(), |peer| {
        let time = peer.nanoseconds;
        format!("{time:.2} ({}) | {:.1}x", peer.name, time / ours)
    });
    let on_avx2 = on_avx2.map_or(String::new(), |time| format!("{time:.2}"));
    let floor = floor::multiply_adds(problem.lsa()?.source()) / peak;
    let ratio = vectorised / ours;
    let row = format!(
        "{} | {ours:.2} | {on_avx2} | {ordinary} | {vectorised:.2} | {ratio:.2}x | {floor:.2} | {:.1}x | {:.2}x",
        workload.name,
        ours / floor,
        scaling.speed_up()
    );
    Ok((row, ratio))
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
