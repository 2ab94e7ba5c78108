//! NLMS with many taps on a recording: replayed in order, and simulated on resampled blocks.

use anyhow::Result;
use serde_json::json;
use surestep_lms::{Normalization, Recording};
use surestep_markov::stream;
use surestep_replay::{Passage, Replay};
use surestep_sim::{InstructionSet, Quantity, Simulation};

use super::comparison::{Timing, fastest_peer, mean, time};
use super::process::normal;
use super::{Arguments, floor, geometric_mean, peers};
use crate::table::Table;

const SAMPLES: usize = 200_000;
const TAPS: [usize; 4] = [128, 512, 1024, 4096];
const EPSILON: f64 = 0.01;
/// The runs of a simulation, or none for a replay, and the number of step sizes.
const JOBS: [(Option<usize>, usize); 8] = [
    (None, 1),
    (None, 20),
    (Some(1), 1),
    (Some(50), 1),
    (Some(1000), 1),
    (Some(1), 20),
    (Some(50), 20),
    (Some(1000), 20),
];
/// The peer's time for a run does not depend on their number, so it makes at most this many.
const MOST_PEER_RUNS: usize = 50;

struct Row {
    taps: usize,
    runs: Option<usize>,
    step_sizes: Vec<f64>,
}

impl Row {
    fn name(&self) -> String {
        let job = match self.runs {
            None => "replay".to_owned(),
            Some(1) => "1 run".to_owned(),
            Some(runs) => format!("{runs} runs"),
        };
        format!("{} | {job} | {}", self.taps, self.step_sizes.len())
    }

    /// The updates of one filter.
    fn steps(&self) -> usize {
        match self.runs {
            None => SAMPLES + 1 - self.taps,
            Some(runs) => (2_000_000 / (runs * self.step_sizes.len())).clamp(4000, SAMPLES),
        }
    }

    fn nanoseconds(&self, timing: &Timing, runs: usize) -> f64 {
        1e9 * timing.seconds / (runs * self.steps() * self.step_sizes.len()) as f64
    }

    fn measure(
        &self,
        arguments: &Arguments,
        instructions: InstructionSet,
        recording: &Recording,
    ) -> Result<Timing> {
        let schedules = crate::constant_schedules(&self.step_sizes)?;
        let Some(runs) = self.runs else {
            let passages = recording.stretches().map(|stretch| Passage {
                inputs: stretch.inputs,
                desired: stretch.desired,
                weights: stretch.weights,
            });
            let replay = Replay::new(passages.collect(), vec![0.0; self.taps])?
                .instruction_set(instructions);
            return time(|| {
                let passes = replay.run(&schedules, &|| false).into_iter();
                Ok(passes
                    .map(|pass| pass.mean_squared_error)
                    .collect::<Vec<_>>())
            });
        };
        let source = recording.source(recording.suggested_block())?;
        let simulation = Simulation::from_source(&source, schedules, self.steps() as u64)
            .replicas(0..runs)
            .seed(arguments.seed)
            .instruction_set(instructions);
        time(|| {
            let samples = simulation.run()?;
            let last = Quantity::Error(samples.checkpoints().len() - 1);
            let mut means = Vec::new();
            // One run has no standard error.
            for schedule in (0..self.step_sizes.len()).filter(|_| runs > 1) {
                for quantity in [last, Quantity::AveragedError] {
                    means.push(mean(samples.values(schedule, quantity).into_iter()));
                }
            }
            Ok(means)
        })
    }
}

/// An autoregression, and its noisy echo.
fn signals(seed: u64) -> [Vec<f64>; 2] {
    let rng = &mut stream(seed, 0);
    let mut input = vec![0.0; SAMPLES];
    let mut desired = vec![0.0; SAMPLES];
    for n in 100..SAMPLES {
        input[n] = 0.8 * input[n - 1] + 0.6 * normal(rng);
        desired[n] = 0.5 * input[n - 7] - 0.3 * input[n - 100] + 0.1 * normal(rng);
    }
    [input, desired]
}

pub fn run(arguments: &Arguments) -> Result<Table> {
    let mut table = Table::new(
        ">taps | job | >step sizes | >surestep | >on AVX2 | >ordinary | >ratio | >arithmetic alone | >distance",
    );
    let mut rows = Vec::new();
    for taps in TAPS {
        for (runs, count) in JOBS {
            let step_sizes = (0..count).map(|k| 0.8f64.powi(k as i32)).collect();
            rows.push(Row {
                taps,
                runs,
                step_sizes,
            });
        }
    }
    rows.retain(|row| arguments.wants(&format!("filters/{}", row.name().replace(" | ", "/"))));
    if rows.is_empty() {
        return Ok(table);
    }
    let [input, desired] = signals(arguments.seed);
    let path = peers::scratch().join("echo.f64");
    std::fs::create_dir_all(peers::scratch())?;
    let bytes = input.iter().chain(&desired).flat_map(|x| x.to_le_bytes());
    std::fs::write(&path, bytes.collect::<Vec<_>>())?;
    let peak = floor::peak()?;

    let mut ratios = Vec::new();
    let mut of_many = Vec::new();
    for row in &rows {
        eprintln!("timing NLMS: {}", row.name());
        let recording = Recording::builder(row.taps)
            .input("x", input.clone())
            .desired(desired.clone())
            .normalization(Normalization::Epsilon(EPSILON))
            .build()?;
        let on = |set| row.measure(arguments, set, &recording);
        let on_avx2 = arguments.avx2().map(on).transpose()?;
        let ours = on(arguments.instructions())?;
        let runs = row.runs.unwrap_or(1);
        let peer_runs = runs.min(MOST_PEER_RUNS);
        let task = json!({
            "peer": if row.runs.is_some() { "simulate" } else { "replay" },
            "path": path,
            "taps": row.taps,
            "epsilon": EPSILON,
            "step_sizes": row.step_sizes,
            "runs": peer_runs,
            "steps": row.steps(),
            "block": recording.suggested_block(),
        });
        let (peer, theirs) = fastest_peer("filters.py", task, &row.name(), &ours)?;
        let ours = row.nanoseconds(&ours, runs);
        let on_avx2 = on_avx2.map_or(String::new(), |own| {
            format!("{:.1}", row.nanoseconds(&own, runs))
        });
        let theirs = row.nanoseconds(&theirs, peer_runs);
        let alone = 2.0 * row.taps as f64 / peak;
        table.push(format!(
            "{} | {ours:.1} | {on_avx2} | {theirs:.1} ({peer}) | {:.1}x | {alone:.1} | {:.2}x",
            row.name(),
            theirs / ours,
            ours / alone,
        ));
        ratios.push(theirs / ours);
        of_many.extend((runs > 1).then_some(theirs / ours));
    }
    table.remark = Some(format!(
        "The geometric mean of the ratios is {:.1}x, and {:.1}x with 50 runs or more, on {}.",
        geometric_mean(&ratios),
        geometric_mean(&of_many),
        arguments.instructions()
    ));
    Ok(table)
}
