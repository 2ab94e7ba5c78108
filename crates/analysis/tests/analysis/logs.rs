//! Advice from logs.

use rand::RngExt;
use rand_distr::StandardNormal;
use surestep_analysis::{Analysis, Request, merge};
use surestep_answer::{Doubt, Judge, Note, ValueTarget};
use surestep_fixtures::problems::constant;
use surestep_markov::stream;
use surestep_problem::Problem;
use surestep_td::{FeatureLog, FeatureTable, Next, NextFeatures, StateLog, Td};

use crate::{analyzed, budget};

/// Episodes of one step, whose rewards have the variance 1 and nothing to do with the features.
fn noise(episodes: usize, dimension: usize) -> Problem {
    let rng = &mut stream(1, 0);
    let mut log = FeatureLog::new(dimension).unwrap();
    for _ in 0..episodes {
        let features: Vec<f64> = (0..dimension).map(|_| rng.sample(StandardNormal)).collect();
        let reward = if rng.random_bool(0.5) { 1.0 } else { -1.0 };
        log.push(&features, reward, NextFeatures::Terminal, 1.0)
            .unwrap();
    }
    Problem::from_feature_log(Td::new(0.9).unwrap(), log.finish().unwrap())
}

#[test]
fn a_log_that_can_be_learned_by_heart_is_judged_on_other_episodes() {
    // Thirty features fit thirty rewards exactly, yet nothing predicts another episode's better than 0 does.
    let problem = noise(30, 30);
    let request = Request {
        schedules: vec![constant(0.02)],
        ..budget(5000)
    };
    let analysis = Analysis::new(&problem, request);
    let answer = analysis.analyze().unwrap();
    assert_eq!(
        answer.problem.value_target,
        Some(ValueTarget::HeldOutReturns)
    );
    assert!(answer.tuning.get().unwrap().outcome.error.unwrap() > 0.8);
    let predicted = analysis.predict().unwrap().prediction.get().unwrap().errors;
    let simulated = analysis.simulate(None).unwrap().simulation.get().unwrap()[0].errors;
    assert!(
        predicted.value_error > Some(2.0) && simulated.value_error > Some(2.0),
        "{predicted:?} {simulated:?}"
    );
    assert!(answer.tuning.get().unwrap().step < 1e-4);
}

#[test]
fn shards_of_a_held_out_simulation_merge_into_the_whole() {
    let problem = noise(40, 3);
    let request = Request {
        schedules: vec![constant(0.02)],
        replicas: Some(23),
        ..budget(200)
    };
    let analysis = Analysis::new(&problem, request);
    let shard = |name: &str| {
        (
            name.to_owned(),
            Ok(analysis
                .simulate(name.parse().ok())
                .unwrap()
                .to_json()
                .into_bytes()),
        )
    };
    let merged = merge(["2/3", "1/3", "3/3"].map(shard)).unwrap();
    let whole = analysis.simulate(None).unwrap();
    let [merged, whole] = [merged, whole].map(|answer| answer.simulation.get().unwrap()[0].clone());
    assert_eq!(
        (merged.errors, merged.precision, merged.curve),
        (whole.errors, whole.precision, whole.curve)
    );
}

#[test]
fn a_log_that_cannot_show_stability_says_so_beside_its_step() {
    // From the feature 1 to the feature 2 the mean matrix gains 1 − 2γ, weighted by 2. Back it gains 4 − 2γ,
    // weighted by 0.5 on average, but by 0 or 5 on a row. So it is −0.05 for the process.
    let doubts = |seed: u64, rows: usize| {
        let rng = &mut stream(seed, 0);
        let mut log = StateLog::default();
        for _ in 0..rows / 2 {
            log.push(0, 1.0, Next::State(1), 2.0).unwrap();
            log.push(
                1,
                0.0,
                Next::State(0),
                if rng.random_bool(0.1) { 5.0 } else { 0.0 },
            )
            .unwrap();
        }
        let features = FeatureTable::from_rows(1, vec![1.0, 2.0]).unwrap();
        let problem =
            Problem::from_state_log(Td::new(0.82).unwrap(), log.finish().unwrap(), features)
                .unwrap();
        let answer = Analysis::new(&problem, budget(1000)).analyze().unwrap();
        answer.tuning.get().map(|tuning| tuning.doubts.clone())
    };
    // A log that seems stable and has no doubt comes about once in 100 seeds; these seeds have none.
    let seemingly_stable: Vec<_> = (0..10).filter_map(|seed| doubts(seed, 200)).collect();
    assert!(
        !seemingly_stable.is_empty()
            && seemingly_stable
                .iter()
                .all(|doubts| doubts == &[Doubt::UnstableResamples])
    );
}

#[test]
fn a_hundred_tabular_states_are_tuned_by_simulation() {
    let rng = &mut stream(2, 0);
    let mut log = StateLog::default();
    let mut state = 0usize;
    for _ in 0..5000 {
        let next = (state + [1, 99, 10, 90][rng.random_range(0..4)]) % 100;
        log.push(state, f64::from(next == 55), Next::State(next), 1.0)
            .unwrap();
        state = next;
    }
    let td = Td::new(0.95).unwrap();
    let problem =
        Problem::from_state_log(td, log.finish().unwrap(), FeatureTable::one_hot(100)).unwrap();
    let tuning = analyzed(&problem, budget(10_000));
    assert_eq!(tuning.judged_by, Some(Judge::Simulation));
    let schedules = [0.5, 1.0, 2.0]
        .map(|factor| constant(factor * tuning.step))
        .into();
    let request = Request {
        schedules,
        replicas: Some(400),
        ..budget(10_000)
    };
    let answer = Analysis::new(&problem, request).simulate(None).unwrap();
    let errors: Vec<_> = answer
        .simulation
        .get()
        .unwrap()
        .iter()
        .map(|run| run.errors.value_error)
        .collect();
    assert!(errors[1] < errors[0] && errors[1] < errors[2], "{errors:?}");
}

#[test]
fn the_default_block_grows_until_doubling_it_hardly_lowers_the_limit() {
    // Off policy, the first 300 steps push θ outwards, and short blocks leave them too soon.
    let mut log = FeatureLog::new(1).unwrap();
    for n in 0..2000 {
        let (feature, weight) = if n < 300 {
            [(1.0, 1.0), (2.0, 0.0)][n % 2]
        } else {
            (2.0, 1.0)
        };
        log.push(&[feature], 1.0, NextFeatures::NextRow, weight)
            .unwrap();
    }
    let problem = Problem::from_feature_log(Td::new(0.9).unwrap(), log.finish().unwrap());
    let answer = Analysis::new(&problem, budget(100)).analyze().unwrap();
    let block = answer.notes.iter().find_map(|note| match *note {
        Note::Blocks {
            length,
            checked: true,
        } => Some(length),
        _ => None,
    });
    let limit = |block: f64| {
        let blocked = problem.clone().with_block(Some(block));
        surestep_moments::limits::mean_square(&blocked.lsa().unwrap().edge_model(2000).unwrap())
            .unwrap()
    };
    let [first, chosen, doubled] = [45.0, block.unwrap(), 2.0 * block.unwrap()].map(limit);
    assert!(
        first > 1.05 * chosen && doubled > 0.95 * chosen,
        "{block:?}: {first}, {chosen}, {doubled}"
    );
    assert_eq!(
        answer.mean_square_limit().unwrap().admits(0.999 * chosen),
        Some(true)
    );
    assert_eq!(
        answer.mean_square_limit().unwrap().admits(1.001 * chosen),
        Some(false)
    );
}
