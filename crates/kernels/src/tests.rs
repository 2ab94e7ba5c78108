//! Every kernel, on every instruction set, against a plain loop over the same draws.

use rand::RngExt;
use surestep_linalg::{Matrix, dot};
use surestep_markov::{Distribution, Edge, FiniteChain, Rng, Target, stream};
use surestep_sa::source::{
    Autoregression, DenseChain, RankOneChain, RankOneEdge, SignalModel, StartedChain,
};
use surestep_sa::{FeatureLayout, FeatureTable, Schedule, Source, TraceRule};
use surestep_simd::InstructionSet;

use crate::reference::{drive, plain_loop, read};
use crate::{Choice, Job, Plan};

fn uniforms(count: usize, rng: &mut Rng) -> Vec<f64> {
    (0..count).map(|_| rng.random_range(-1.0..1.0)).collect()
}

/// The run is long enough to pass a flush, and odd.
#[track_caller]
fn check(source: impl Into<Source>, step: f64, schedules: usize, replicas: usize) {
    check_at(
        &[0, 1, 2, 67, 128, 501, 2201],
        source.into(),
        step,
        schedules,
        replicas,
    );
}

/// A kernel takes as many of the replicas as one batch holds.
#[track_caller]
fn check_at(checkpoints: &[u64], source: Source, step: f64, schedules: usize, replicas: usize) {
    let schedule = |k: usize| {
        Schedule::polynomial(step / (1.0 + 0.1 * k as f64), 0.0, 0.1 * (k % 2) as f64).unwrap()
    };
    let schedules: Vec<Schedule> = (0..schedules).map(schedule).collect();
    let steps = checkpoints[checkpoints.len() - 1];
    let rng = &mut stream(9, 9);
    // The kernels take `θ*` as given, so any will do.
    let mut job = Job {
        plan: Plan {
            checkpoints,
            replicas,
            seed: 7,
            average_from: 501,
            ..Plan::new(&source, &schedules, steps)
        },
        start: uniforms(source.dimension(), rng),
        origin: uniforms(source.dimension(), rng),
    };
    let run = |index: usize| [index / schedules.len(), index % schedules.len()];
    let runs = (0..replicas * schedules.len()).map(run);
    let expected: Vec<_> = runs
        .map(|[replica, schedule]| plain_loop(&job, 3 + replica, schedule))
        .collect();
    for instructions in InstructionSet::available() {
        job.plan.instructions = instructions;
        let choices = Choice::all(&job.plan, instructions.width());
        // The general kernel draws other paths.
        let tuned = choices
            .into_iter()
            .filter(|own| !matches!(own.0, Choice::General));
        for (number, (choice, _)) in tuned.enumerate() {
            let count = replicas.min(choice.build(&job).batch_size());
            let found = errors(&job, choice, 3..3 + count);
            for (index, (found, expected)) in found.iter().zip(&expected).enumerate() {
                for (mark, (x, y)) in found.iter().zip(expected).enumerate() {
                    let gap: f64 = x.iter().zip(y).map(|(x, y)| (x - y).powi(2)).sum();
                    assert!(
                        gap.is_finite() && gap <= 1e-19 * dot(y, y),
                        "{instructions}, choice {number}, run {index}, mark {mark}: {x:?} for {y:?}"
                    );
                }
            }
            // Neither the other replicas nor the checkpoints change a bit.
            let mut alone = job.clone();
            let needed: Vec<u64> = checkpoints
                .iter()
                .copied()
                .filter(|&done| done == 501 || done == steps)
                .collect();
            alone.plan = Plan {
                checkpoints: &needed,
                replicas: 1,
                ..job.plan
            };
            let alone = errors(&alone, choice, 2 + count..3 + count);
            for (alone, among) in alone.iter().zip(&found[found.len() - alone.len()..]) {
                assert_eq!(alone.last_chunk::<2>(), among.last_chunk::<2>());
            }
        }
    }
}

/// By run, what [`plain_loop`] gives. It checks any squared errors on the way.
fn errors(
    job: &Job<'_>,
    choice: Choice<'_>,
    replicas: std::ops::Range<usize>,
) -> Vec<Vec<Vec<f64>>> {
    let mut errors = vec![Vec::new(); replicas.len() * job.schedules()];
    drive(job, choice, replicas, |batch, done| {
        let mut squares = vec![0.0; errors.len()];
        let has_squares = batch.squared_errors(&mut squares);
        for (index, (errors, square)) in errors.iter_mut().zip(squares).enumerate() {
            let run = [index / job.schedules(), index % job.schedules()];
            let error = read(job, batch, run, None);
            assert!(!has_squares || (dot(&error, &error) - square).abs() <= 1e-12 * square);
            errors.push(error);
            errors.extend((done == job.plan.steps).then(|| read(job, batch, run, Some(done))));
        }
    });
    errors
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
        uniforms((12_000 / dimension.max(2)) * dimension, &mut stream(2, 0)),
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
    for dimension in [1, 3, 5, 6, 8, 9, 10, 12, 16, 21, 32, 33, 70, 110, 210] {
        let step = 0.3 / dimension as f64;
        check(
            td(dense(dimension), dimension % 2 == 0, &[1.0], 0.0, None),
            step,
            1,
            if dimension == 8 { 17 } else { 5 },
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
fn lags_that_are_summed_on_the_way_give_the_average_of_the_iterates() {
    check_at(
        &[1_100_001],
        td(dense(10), true, &[1.0], 0.0, None).into(),
        0.001,
        1,
        1,
    );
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
    for dimension in [2, 3, 5, 7, 9, 11, 15, 20, 30] {
        for (episodic, decay, length) in [
            (false, 0.0, None),
            (false, 0.8, Some(5)),
            (true, 0.8, Some(5)),
            (true, 0.8, None),
        ] {
            let source = td(dense(dimension), episodic, &[1.0], decay, length);
            check_at(&[61], source.into(), 0.01, 2, 96);
        }
    }
}

#[test]
fn traces_with_resets_and_weights() {
    for features in [
        dense(7),
        dense(19),
        many(13),
        FeatureTable::one_hot(37),
        sparse(),
    ] {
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
