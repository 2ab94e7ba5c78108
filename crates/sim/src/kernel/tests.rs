//! Every kernel, on every instruction set, against the general one fed with the same draws.

use std::sync::{Arc, Mutex};

use rand::RngExt;
use surestep_linalg::Matrix;
use surestep_markov::{Distribution, Edge, FiniteChain, Rng, Target, stream};

use super::reference::Replay;
use crate::checked::Checked;
use crate::measure::Meter;
use crate::{InstructionSet, Quantity, Samples, Simulation};
use surestep_draws::LANES;
use surestep_kernels::Choice;
use surestep_sa::source::{Autoregression, SignalModel};
use surestep_sa::source::{DenseChain, RankOneChain, RankOneEdge, StartedChain};
use surestep_sa::{
    Curvature, FeatureLayout, FeatureTable, Lsa, QuadraticLoss, Schedule, Source, Span, TraceRule,
};

/// Long enough to pass a flush, and odd.
const STEPS: u64 = 2201;

fn uniforms(count: usize, rng: &mut Rng) -> Vec<f64> {
    (0..count).map(|_| rng.random_range(-1.0..1.0)).collect()
}

/// The kernels take `θ*` as given, so any will do, with any start and any loss.
fn around_a_random_point(source: Source) -> Lsa {
    let (dimension, rng) = (source.dimension(), &mut stream(9, 9));
    let (start, star, slope) = (
        uniforms(dimension, rng),
        uniforms(dimension, rng),
        uniforms(dimension, rng),
    );
    let curvature = Matrix::from_fn(dimension, dimension, |i, j| {
        if (i + j) % 3 == 1 {
            0.0
        } else {
            1.0 / (1 + i.abs_diff(j)) as f64
        }
    });
    let loss = QuadraticLoss::new(Curvature::Dense(curvature), slope, 100.0).unwrap();
    let identity = Matrix::identity(dimension, dimension);
    let lsa = Lsa::with_means(source, Some(start), identity, star, Span::full(dimension));
    lsa.unwrap().with_prediction_loss(loss).unwrap()
}

fn run(plan: &Simulation<'_>, choice: Choice<'_>) -> Samples {
    let checked = Checked::new(plan).unwrap();
    let reported = Mutex::new(0);
    let progress = |steps| *reported.lock().unwrap() += steps;
    let mut values = vec![0.0; checked.header.values_of(checked.replicas().len())];
    let kernel = choice.build(&checked.job);
    crate::run::run(&checked, &*kernel, &mut values, &progress).unwrap();
    let samples = crate::Samples::new(checked.header.clone(), checked.replicas(), values);
    assert_eq!(
        reported.into_inner().unwrap(),
        plan.steps * plan.replicas.len() as u64
    );
    samples
}

#[track_caller]
fn check(source: impl Into<Source>, step: f64, schedules: usize, replicas: usize) {
    let source = source.into();
    let replay = around_a_random_point(Source::Custom(Arc::new(Replay(source.clone(), STEPS))));
    let lsa = around_a_random_point(source);
    let schedule = |k: usize| {
        Schedule::polynomial(step / (1.0 + 0.1 * k as f64), 0.0, 0.1 * (k % 2) as f64).unwrap()
    };
    let plan = |lsa| {
        let plan = Simulation::new(lsa, (0..schedules).map(schedule).collect(), STEPS);
        plan.seed(7)
            .replicas(3..3 + replicas)
            .checkpoints(vec![0, 1, 2, 67, 128, 1001])
            .average_from(if replicas == 5 { 501 } else { 0 })
            .peaks()
    };
    let expected = run(&plan(&replay), Choice::General);
    let quantities = (0..7).flat_map(|mark| [Quantity::Error(mark), Quantity::Loss(mark)]);
    let mut quantities: Vec<_> = quantities
        .chain([Quantity::AveragedError, Quantity::AveragedLoss])
        .collect();
    // Peaks of a long sparse θ are looked for less often than those of the reference.
    if Meter::peak_interval(&plan(&lsa)) == Meter::peak_interval(&plan(&replay)) {
        quantities.push(Quantity::PeakError);
    }
    for instructions in InstructionSet::available() {
        for (index, (choice, _)) in Choice::all(&plan(&lsa).plan(), instructions.width())
            .into_iter()
            .enumerate()
        {
            let plan = plan(&lsa).instruction_set(instructions);
            let found = run(&plan, choice);
            let alone = run(
                &plan
                    .clone()
                    .replicas(2 + replicas..3 + replicas)
                    .checkpoints(vec![]),
                choice,
            );
            for schedule in 0..schedules {
                for &quantity in &quantities {
                    for (x, y) in found
                        .values(schedule, quantity)
                        .into_iter()
                        .zip(expected.values(schedule, quantity))
                    {
                        let close = y.is_finite() && (x - y).abs() <= 1e-9 * y.abs();
                        assert!(
                            close,
                            "{instructions}, choice {index}, schedule {schedule}, {quantity:?}: {x} for {y}"
                        );
                    }
                }
                let last = |samples: &Samples, quantity| samples.values(schedule, quantity).pop();
                assert_eq!(
                    last(&alone, Quantity::Error(0)),
                    last(&found, Quantity::Error(6))
                );
                assert_eq!(
                    last(&alone, Quantity::AveragedLoss),
                    last(&found, Quantity::AveragedLoss)
                );
            }
        }
    }
}

/// Rows of one to five edges. Episodic chains restart at one state, or at any.
fn chain(states: usize, episodic: bool, rng: &mut Rng) -> StartedChain {
    let mut edges = Vec::new();
    for from in 0..states {
        let weights: Vec<f64> = (0..1 + from % 5)
            .map(|_| rng.random_range(0.1..1.0))
            .collect();
        for (k, weight) in weights.iter().enumerate() {
            let to = match k {
                0 => Target::State((from + 1) % states),
                3 | 4 if episodic => Target::Restart(k - 3),
                _ => Target::State(rng.random_range(0..states)),
            };
            edges.push(Edge {
                from,
                to,
                probability: weight / weights.iter().sum::<f64>(),
            });
        }
    }
    let restarts = vec![Distribution::point(1), Distribution::uniform(states)];
    StartedChain::new(FiniteChain::new(states, edges, restarts).unwrap(), None).unwrap()
}

fn td(
    features: FeatureTable,
    episodic: bool,
    weights: &[f64],
    decay: f64,
    length: Option<usize>,
) -> RankOneChain {
    let chain = chain(
        features.rows(),
        episodic,
        &mut stream(1, features.dimension() as u64),
    );
    td_on(
        chain,
        features,
        weights,
        TraceRule::new(decay, length).unwrap(),
    )
}

fn td_on(
    chain: StartedChain,
    features: FeatureTable,
    weights: &[f64],
    trace: TraceRule,
) -> RankOneChain {
    let rng = &mut stream(8, features.dimension() as u64);
    let datum = |edge: &Edge| RankOneEdge {
        row: edge.from as u32,
        next_row: if let Target::State(to) = edge.to {
            Some(to as u32)
        } else {
            None
        },
        reward: rng.random(),
        weight: weights[rng.random_range(0..weights.len())],
    };
    let data = chain.kernel().edges().iter().map(datum).collect();
    RankOneChain::new(chain, data, features, 0.9, trace).unwrap()
}

fn dense(dimension: usize) -> FeatureTable {
    FeatureTable::from_rows(dimension, uniforms(20 * dimension, &mut stream(2, 0))).unwrap()
}

/// Too many rows for the regressors to be written out.
fn many(dimension: usize) -> FeatureTable {
    FeatureTable::from_rows(
        dimension,
        uniforms((3000 / dimension.max(2)) * dimension, &mut stream(2, 0)),
    )
    .unwrap()
}

fn sparse() -> FeatureTable {
    let entries = uniforms(40 * 30, &mut stream(3, 0)).into_iter();
    let table = FeatureTable::from_rows(
        30,
        entries
            .map(|x| if x.abs() > 0.9 { x } else { 0.0 })
            .collect(),
    )
    .unwrap();
    assert!(matches!(table.layout(), FeatureLayout::Sparse { .. }));
    table
}

/// Three tilings of nine tiles.
fn tiles() -> FeatureTable {
    let is_on = |at: usize| at % 9 == (at / 27 + 2 * (at / 9 % 3)) / (1 + at / 9 % 3) % 9;
    let table =
        FeatureTable::from_rows(27, (0..27 * 20).map(|at| f64::from(is_on(at))).collect()).unwrap();
    assert!(matches!(table.layout(), FeatureLayout::Sparse { .. }));
    table
}

#[test]
fn dense_features_of_every_width() {
    for dimension in [1, 3, 5, 6, 8, 9, 10, 12, 16, 21, 32, 33, 70, 110] {
        let step = 0.3 / dimension as f64;
        check(
            td(dense(dimension), dimension % 2 == 0, &[1.0], 0.0, None),
            step,
            1,
            if dimension == 8 { 101 } else { 5 },
        );
        check(td(many(dimension), true, &[1.0], 0.0, None), step, 1, 2);
    }
}

#[test]
fn any_number_of_schedules() {
    for schedules in [2, 8, 13, 21] {
        check(
            td(dense(7), true, &[0.5, 1.5], 0.5, None),
            0.02,
            schedules,
            2,
        );
        check(td(many(14), true, &[1.0], 0.0, None), 0.02, schedules, 2);
        check(
            td(dense(37), true, &[0.5, 1.5], 0.5, Some(3)),
            0.005,
            schedules,
            5,
        );
        check(td(tiles(), true, &[1.0], 0.7, None), 0.02, schedules, 3);
        check(td(dense(5), true, &[1.0], 0.0, None), 0.02, schedules, 4);
        check(
            td(FeatureTable::one_hot(9), true, &[1.0], 0.0, None),
            0.1,
            schedules,
            2,
        );
    }
}

#[test]
fn lags_that_are_folded_on_the_way_give_the_average_of_the_iterates() {
    for steps in [1_100_001, 2_200_000] {
        let source = td(dense(40), true, &[1.0], 0.0, None);
        let lsa = around_a_random_point(source.clone().into());
        let plan =
            Simulation::new(&lsa, vec![Schedule::constant(0.001).unwrap()], steps).replicas(0..2);
        let average = |choice| run(&plan, choice).values(0, Quantity::AveragedError);
        let summed = average(Choice::Dense(&source));
        for (choice, _) in Choice::all(&plan.plan(), plan.instructions.width()) {
            if matches!(choice, Choice::Chained(_)) {
                approx::assert_relative_eq!(average(choice)[..], summed[..], max_relative = 1e-9);
            }
        }
    }
}

#[test]
fn weights_on_features_of_several_vectors() {
    for dimension in [5, 10, 13, 27, 64] {
        check(
            td(dense(dimension), true, &[0.0, 0.7, 2.0], 0.0, None),
            0.005,
            2,
            5,
        );
        check(
            td(many(dimension), false, &[0.5, 1.5], 0.0, None),
            0.005,
            1,
            2,
        );
    }
}

/// Whatever the width of a vector, groups of replicas must tile a full batch.
#[test]
fn full_batches_of_every_size_of_group() {
    for dimension in [3, 5, 7, 9, 11, 15, 20, 30] {
        for (decay, length) in [(0.0, None), (0.8, Some(5))] {
            let source = td(dense(dimension), false, &[1.0], decay, length);
            let lsa = around_a_random_point(source.clone().into());
            let schedules = [0.01, 0.02].map(|step| Schedule::constant(step).unwrap());
            let plan = Simulation::new(&lsa, schedules.to_vec(), 61).replicas(0..2 * LANES);
            let errors = |plan: &Simulation<'_>, choice| {
                let pool = rayon::ThreadPoolBuilder::new()
                    .num_threads(1)
                    .build()
                    .unwrap();
                pool.install(|| run(plan, choice))
                    .values(1, Quantity::AveragedError)
            };
            let expected = errors(&plan, Choice::Dense(&source));
            for instructions in InstructionSet::available() {
                let sizes = plan.plan();
                let plan = plan.clone().instruction_set(instructions);
                for (choice, _) in Choice::all(&sizes, instructions.width()) {
                    approx::assert_relative_eq!(
                        errors(&plan, choice)[..],
                        expected[..],
                        max_relative = 1e-9
                    );
                }
            }
        }
    }
}

#[test]
fn traces_with_resets_and_weights() {
    for features in [dense(7), many(19), FeatureTable::one_hot(37), sparse()] {
        for (episodic, weights) in [
            (false, &[1.0][..]),
            (true, &[1.0]),
            (true, &[0.0, 0.7, 1.0, 2.0]),
        ] {
            for (decay, length) in [
                (0.0, None),
                (0.8, None),
                (0.8, Some(2)),
                (0.9, Some(17)),
                (0.1, Some(300)),
            ] {
                check(
                    td(features.clone(), episodic, weights, decay, length),
                    0.01,
                    2,
                    5,
                );
            }
        }
    }
}

/// The rounding of a subtracted term grows threefold a step in the first, and never decays in the
/// second. In the third the oldest terms fall out of range before they leave.
#[test]
fn rounding_does_not_build_up_in_a_truncated_trace() {
    for features in [dense(5), FeatureTable::one_hot(11)] {
        check(
            td(features.clone(), false, &[3.0], 1.0, Some(3)),
            0.001,
            1,
            2,
        );
        check(
            td(features.clone(), false, &[1.0], 1.0, Some(40)),
            0.001,
            1,
            2,
        );
        check(
            td(features, false, &[0.001, 0.01, 2.0], 0.9, Some(900)),
            0.01,
            1,
            2,
        );
    }
}

#[test]
fn overlapping_rows() {
    let series = uniforms(20_000, &mut stream(4, 0));
    for (dimension, weights, decay) in [
        (5, &[1.0][..], 0.0),
        (13, &[0.5, 1.0], 0.0),
        (40, &[0.5, 1.0], 0.0),
        (43, &[1.0], 0.0),
        (3, &[1.0], 0.7),
    ] {
        let features = FeatureTable::sliding(dimension, series.clone()).unwrap();
        let states = features.rows();
        let edge = |from| {
            [
                (Target::State((from + 1) % states), 0.9),
                (Target::Restart(0), 0.1 * f64::from(decay == 0.0)),
            ]
        };
        let edges = (0..states).flat_map(|from| {
            let [(on, stay), (off, leave)] = edge(from);
            [
                Edge {
                    from,
                    to: on,
                    probability: stay / (stay + leave),
                },
                Edge {
                    from,
                    to: off,
                    probability: leave,
                },
            ]
        });
        let edges: Vec<Edge> = edges.filter(|edge| edge.probability > 0.0).collect();
        let datum = |edge: &Edge| RankOneEdge {
            row: edge.from as u32,
            next_row: None,
            reward: series[edge.from].abs(),
            weight: weights[edge.from % weights.len()],
        };
        let data = edges.iter().map(datum).collect();
        let kernel = FiniteChain::new(states, edges, vec![Distribution::uniform(states)]).unwrap();
        let chain = StartedChain::with_stationary(
            kernel,
            Distribution::uniform(states),
            vec![1.0 / states as f64; states],
        );
        let trace = TraceRule::new(decay, Some(4)).unwrap();
        check(
            RankOneChain::new(chain, data, features, 0.0, trace).unwrap(),
            0.01,
            1 + dimension % 8,
            3,
        );
    }
}

#[test]
fn matrices_sorted_by_state_or_not() {
    for (dimension, schedules, replicas) in
        [(1, 1, 3), (4, 2, 17), (9, 1, 41), (17, 3, 14), (35, 2, 2)]
    {
        let rng = &mut stream(5, 0);
        let mut matrix = |_| {
            Matrix::from_fn(dimension, dimension, |i, j| {
                f64::from(i == j) + rng.random_range(-0.2..0.2)
            })
        };
        let matrices = (0..5).map(&mut matrix).collect();
        let vectors = (0..5).map(|_| uniforms(dimension, rng)).collect();
        check(
            DenseChain::new(chain(5, true, rng), matrices, vectors).unwrap(),
            0.05,
            schedules,
            replicas,
        );
    }
}

#[test]
fn gaussian_filters() {
    let system = |length: usize| Some(uniforms(length, &mut stream(6, 0)));
    let cases = [
        (vec![0.9], 8, None, None, 35),
        (vec![], 1, system(3), Some(0.0), 1),
        (vec![0.5, -0.3, 0.1], 2, None, Some(0.1), 3),
        (vec![0.7], 11, None, None, 2),
        (vec![0.7], 13, None, Some(0.1), 35),
        (vec![0.2, 0.1], 70, system(2), None, 2),
    ];
    for (ar, taps, system, epsilon, replicas) in cases {
        check(
            match (Autoregression::new(ar, 0.2).unwrap(), system) {
                (input, Some(response)) => {
                    SignalModel::identifier(input, response).noise_variance(0.3)
                }
                (input, None) => SignalModel::predictor(input),
            }
            .epsilon(epsilon)
            .build(taps)
            .unwrap(),
            0.01,
            2,
            replicas,
        );
    }
}
