//! Plain TD and LMS on the same paths: as rules, as the simulator would run them, and in a plain loop.

use std::sync::Arc;

use approx::assert_relative_eq;
use rand::RngExt;
use surestep_draws::{Transitions, Walker};
use surestep_linalg::dot;
use surestep_markov::{Distribution, Edge, FiniteChain, Target, stream};
use surestep_rule::{BuiltIn, Setting};
use surestep_sa::rule::RuleSource;
use surestep_sa::source::{
    Autoregression, Channel, RankOneChain, RankOneEdge, Sequence, SignalModel, StartedChain,
};
use surestep_sa::{FeatureTable, Schedule, Source, Trace, TraceRule};
use surestep_sim::{InstructionSet, Quantity, Simulation};

const STEPS: u64 = 700;

fn noise(seed: u64, len: usize) -> Vec<f64> {
    let rng = &mut stream(seed, 0);
    (0..len).map(|_| rng.random_range(-0.3..0.3)).collect()
}

/// `plain` and `data` give the same updates.
fn check(plain: &Source, data: Source, setting: Setting) {
    let program = BuiltIn::plain(setting.family()).rule().compile(&setting);
    let rule: Source = RuleSource::new(data, program.unwrap()).unwrap().into();
    for count in [1, 11] {
        let schedule = |index: usize| Schedule::polynomial(1.0, 20.0 + index as f64, 0.7).unwrap();
        let schedules: Vec<Schedule> = (0..count).map(schedule).collect();
        for instructions in InstructionSet::available() {
            let run = |source, replicas, checkpoints| {
                let plan = Simulation::from_source(source, schedules.clone(), STEPS);
                let plan = plan.replicas(replicas).checkpoints(checkpoints).seed(3);
                plan.instruction_set(instructions).run().unwrap()
            };
            let expected = run(plain, 0..19, vec![]);
            let found = run(&rule, 0..19, vec![]);
            let alone = run(&rule, 17..18, vec![1, 130, 333]);
            for quantity in [Quantity::Error(0), Quantity::AveragedError] {
                let [found, expected] =
                    [&found, &expected].map(|own| own.values(count - 1, quantity));
                assert_relative_eq!(found[..], expected[..], max_relative = 1e-9);
            }
            let last = |samples: &surestep_sim::Samples| samples.values(0, Quantity::AveragedError);
            assert_eq!(last(&alone), [last(&found)[17]]);
        }
    }
}

/// Thirty states with three successors, weights, and episodes that end.
fn chain(features: &FeatureTable, trace: TraceRule) -> Source {
    chain_with(features, trace, true).into()
}

/// The same, or without weights and ends.
fn chain_with(features: &FeatureTable, trace: TraceRule, is_rough: bool) -> RankOneChain {
    let rng = &mut stream(1, 0);
    let mut edges = Vec::new();
    let mut data = Vec::new();
    for from in 0..30 {
        for (jump, probability) in [(1, 0.6), (7, 0.38), (0, 0.02)] {
            let next = (jump > 0 || !is_rough).then_some((from + jump) % 30);
            edges.push(Edge {
                from,
                to: next.map_or(Target::Restart(0), Target::State),
                probability,
            });
            data.push(RankOneEdge {
                row: from as u32,
                next_row: next.map(|next| next as u32),
                reward: rng.random(),
                weight: if is_rough {
                    rng.random_range(0.5..1.2)
                } else {
                    1.0
                },
            });
        }
    }
    let kernel = FiniteChain::new(30, edges, vec![Distribution::point(4)]).unwrap();
    let chain = StartedChain::new(kernel, Some(Distribution::point(0))).unwrap();
    RankOneChain::new(chain, data, features.clone(), 0.9, trace).unwrap()
}

/// `‖θ‖²` at the end of a replica's path with the seed 3, and that of its average. Then `‖θ‖²` at the end
/// of each episode on the way.
fn plain_loop(chain: &RankOneChain, schedule: &Schedule, replica: usize) -> ([f64; 2], Vec<f64>) {
    let transitions = Transitions::new(chain.chain());
    let edges = transitions.by_outcome(|edge| edge);
    let mut walker = Walker::new(
        &transitions,
        InstructionSet::PORTABLE,
        3,
        replica..replica + 1,
    );
    walker.walk(STEPS as usize);
    let dimension = chain.features().dimension();
    let mut trace = Trace::new(chain.trace(), dimension);
    let [mut theta, mut mean, mut scratch] = [(); 3].map(|()| vec![0.0; dimension]);
    let mut at_ends = Vec::new();
    for done in 0..STEPS {
        let edge = *walker.look_up(&edges, 0, 1).get(done as usize, 0);
        let update = trace.observe(chain.observation(edge));
        update.learn(schedule.step(done + 1), &mut theta, &mut scratch);
        for (mean, theta) in mean.iter_mut().zip(&theta) {
            *mean += theta / STEPS as f64;
        }
        at_ends.extend((chain.observation(edge).reset).then(|| dot(&theta, &theta)));
    }
    ([dot(&theta, &theta), dot(&mean, &mean)], at_ends)
}

#[test]
fn runs_in_episodes_stop_where_a_plain_loop_ends_each() {
    let schedule = |index: usize| Schedule::polynomial(0.3, 20.0 + index as f64, 0.7).unwrap();
    for features in [
        FeatureTable::from_rows(5, noise(2, 150)).unwrap(),
        FeatureTable::from_rows(70, noise(2, 2100)).unwrap(),
        FeatureTable::one_hot(30),
    ] {
        for (decay, length) in [(0.0, None), (0.7, None), (0.9, Some(5))] {
            let chain = chain_with(&features, TraceRule::new(decay, length).unwrap(), true);
            let source = Source::from(chain.clone());
            for count in [1, 9] {
                let (_, expected) = plain_loop(&chain, &schedule(count - 1), 4);
                let episodes = expected.len() as u64;
                let schedules = (0..count).map(schedule).collect();
                let plan = Simulation::from_source(&source, schedules, episodes).in_episodes();
                let plan = plan.replicas(3..5).checkpoints((1..episodes).collect());
                let samples = plan.seed(3).run().unwrap();
                let found = |index| samples.values(count - 1, Quantity::Error(index))[1];
                let found: Vec<f64> = (0..expected.len()).map(found).collect();
                assert!(episodes > 5);
                assert_relative_eq!(found[..], expected[..], max_relative = 1e-9);
            }
        }
    }
}

/// Most of these sizes go to the engine, which takes plain TD as a rule.
#[test]
fn plain_td_of_any_size_follows_a_plain_loop() {
    for (dimension, count) in [(5, 1), (7, 9), (14, 16), (41, 1), (41, 3), (130, 1)] {
        let features = FeatureTable::from_rows(dimension, noise(2, 30 * dimension)).unwrap();
        let schedule = |index: usize| Schedule::polynomial(0.3, 20.0 + index as f64, 0.7).unwrap();
        let schedules: Vec<Schedule> = (0..count).map(schedule).collect();
        for (decay, length) in [(0.0, None), (0.7, None), (0.9, Some(5))] {
            for is_rough in [false, true] {
                let chain = chain_with(&features, TraceRule::new(decay, length).unwrap(), is_rough);
                let (expected, _) = plain_loop(&chain, &schedules[count - 1], 4);
                let source = Source::from(chain);
                for instructions in InstructionSet::available() {
                    let plan = Simulation::from_source(&source, schedules.clone(), STEPS);
                    let plan = plan.replicas(0..5).checkpoints(vec![]).seed(3);
                    let samples = plan.instruction_set(instructions).run().unwrap();
                    let found = [Quantity::Error(0), Quantity::AveragedError]
                        .map(|own| samples.values(count - 1, own)[4]);
                    assert_relative_eq!(found[..], expected[..], max_relative = 1e-9);
                }
            }
        }
    }
}

#[test]
fn td_on_dense_and_on_sparse_features() {
    let tile = |at: usize| f64::from((at % 400 + 3 * (at / 400)).is_multiple_of(100));
    for features in [
        FeatureTable::from_rows(5, noise(2, 150)).unwrap(),
        FeatureTable::from_rows(70, noise(2, 2100)).unwrap(),
        FeatureTable::from_rows(400, (0..12_000).map(tile).collect()).unwrap(),
        FeatureTable::one_hot(30),
    ] {
        let [cut, full] = [Some(200), None].map(|length| TraceRule::new(0.72, length).unwrap());
        let setting = Setting::td(features.dimension(), 0.9).lambda(0.8);
        check(&chain(&features, cut), chain(&features, full), setting);
    }
}

#[test]
fn lms_on_a_recording() {
    let features = Arc::new(FeatureTable::sliding(9, noise(3, 308)).unwrap());
    let datum = |(row, reward): (usize, f64)| RankOneEdge {
        row: 299 - row as u32,
        next_row: None,
        reward,
        weight: 1.0,
    };
    let data = noise(4, 300).into_iter().enumerate().map(datum).collect();
    let sequence = Sequence::new(data, vec![300]).unwrap();
    let source: Source = sequence
        .replay(Some(40.0), features, 0.0, TraceRule::NONE)
        .unwrap()
        .into();
    check(&source, source.clone(), Setting::filter(9));
}

#[test]
fn lms_on_models_of_signals() {
    for taps in [1, 2, 7, 8, 9] {
        let input = Autoregression::new(vec![0.9], 0.19).unwrap();
        let source = Source::from(
            SignalModel::identifier(input, vec![1.0])
                .build(taps)
                .unwrap(),
        );
        check(&source, source.clone(), Setting::filter(taps));
    }
    let input = Autoregression::new(vec![0.5], 0.5).unwrap();
    let drifting = SignalModel::identifier(input, noise(5, 6))
        .noise_variance(0.1)
        .drift_variance(1e-4);
    let channel = Channel::new(vec![-1.0, 1.0], vec![0.3, 0.9, 0.3]).unwrap();
    let equaliser = SignalModel::equaliser(channel.with_noise_variance(0.01).unwrap())
        .desired_delay(4)
        .epsilon(Some(0.1));
    for model in [drifting, equaliser] {
        let model = model.build(7).unwrap();
        let setting = Setting::filter(7).normalized(model.epsilon());
        let source = Source::from(model);
        check(&source, source.clone(), setting);
    }
}
