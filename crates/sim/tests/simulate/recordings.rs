//! A resampled recording, read from its samples, against the same chain read from its tables.

use std::sync::Arc;

use approx::assert_relative_eq;
use rand::RngExt;
use surestep_kernels::{Choice, Plan};
use surestep_markov::stream;
use surestep_sa::source::{RankOneChain, RankOneEdge, Sequence};
use surestep_sa::{FeatureTable, Schedule, Source, TraceRule};
use surestep_sim::{InstructionSet, Quantity, Simulation};

fn noise(seed: u64, len: usize) -> Vec<f64> {
    let rng = &mut stream(seed, 0);
    (0..len).map(|_| rng.random_range(-1.0..1.0)).collect()
}

/// A recording with weights and gaps, as a resampling and as a chain like any other.
fn sources(taps: &[usize], samples: usize) -> [Source; 2] {
    let series = [noise(1, samples), noise(5, samples), vec![1.0; samples]];
    let features = match *taps {
        [taps] => FeatureTable::sliding(taps, noise(1, samples)),
        _ => {
            let series = series.iter().map(Vec::as_slice).zip(taps.iter().copied());
            FeatureTable::windows(&series.collect::<Vec<_>>())
        }
    };
    let features = Arc::new(features.unwrap());
    let desired = noise(2, samples);
    let rows = (0..features.rows()).rev().filter(|row| row % 601 > 2);
    let data: Vec<RankOneEdge> = rows
        .map(|row| RankOneEdge {
            row: row as u32,
            next_row: None,
            reward: desired[row],
            weight: (row % 3) as f64,
        })
        .collect();
    let ends = vec![data.len()];
    let none = TraceRule::NONE;
    let resampled = Sequence::new(data, ends)
        .and_then(|data| data.replay(Some(400.0), features.clone(), 0.0, none))
        .unwrap();
    let edges = resampled.edges().to_vec();
    let tabulated = RankOneChain::new(resampled.chain().clone(), edges, features, 0.0, none);
    [resampled.into(), tabulated.unwrap().into()]
}

#[test]
fn the_samples_give_the_numbers_of_the_tables_whatever_the_checkpoints() {
    const STEPS: u64 = 4501;
    for (inputs, samples, count) in [
        (&[5][..], 110_000, 1),
        (&[37], 110_000, 1),
        (&[256], 1500, 3),
        (&[301], 900, 2),
        (&[150, 150, 1], 900, 1),
    ] {
        let [resampled, tabulated] = sources(inputs, samples);
        let taps: usize = inputs.iter().sum();
        let schedule = |k: usize| Schedule::polynomial(1.0 / taps as f64, 1.0, 0.1 * k as f64);
        let schedules: Vec<Schedule> = (0..count).map(|k| schedule(k).unwrap()).collect();
        let start = noise(3, taps);
        let origin = noise(4, taps);
        let plan = |source| {
            Simulation::from_source(source, schedules.clone(), STEPS)
                .start(&start)
                .origin(&origin)
                .output_error()
                .replicas(3..8)
                .average_from(501)
                .checkpoints(vec![0, 1, 2, 67, 128, 1030, 1033])
                .peaks()
        };
        let expected = plan(&tabulated).run().unwrap();
        let ends = [
            Quantity::AveragedError,
            Quantity::AveragedLoss,
            Quantity::PeakError,
        ];
        let marks = (0..8).flat_map(|mark| [Quantity::Error(mark), Quantity::Loss(mark)]);
        let quantities: Vec<Quantity> = marks.chain(ends).collect();
        for instructions in InstructionSet::available() {
            let sizes = Plan::new(&resampled, &schedules, STEPS);
            let (choice, _) = Choice::fastest(&sizes, instructions.width());
            assert!(
                taps < 8 || matches!(choice, Choice::Recording(_)),
                "{taps} taps"
            );
            let plan = plan(&resampled).instruction_set(instructions);
            let found = plan.run().unwrap();
            let alone = plan.replicas(7..8).checkpoints(vec![]).run().unwrap();
            for schedule in 0..count {
                for &quantity in &quantities {
                    assert_relative_eq!(
                        found.values(schedule, quantity)[..],
                        expected.values(schedule, quantity)[..],
                        epsilon = 1e-12,
                        max_relative = 1e-9
                    );
                }
                for (own, among) in [(Quantity::Error(0), Quantity::Error(7)), (ends[1], ends[1])] {
                    assert_eq!(
                        alone.values(schedule, own),
                        found.values(schedule, among)[4..]
                    );
                }
            }
        }
    }
}
