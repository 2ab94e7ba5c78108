use approx::assert_abs_diff_eq;
use rand::RngExt;
use surestep_markov::stream;
use surestep_td::{Distribution, EmpiricalProcess, Error, Next, Note, RewardProcess, StateLog};

use crate::fixtures::{covers, random_process, run, tabular, td, theta_star};

fn fit(rows: impl IntoIterator<Item = (usize, f64, Next, f64)>) -> EmpiricalProcess {
    let mut log = StateLog::default();
    rows.into_iter()
        .for_each(|(state, reward, next, weight)| log.push(state, reward, next, weight).unwrap());
    log.finish().unwrap()
}

fn sample(process: &RewardProcess, rows: usize, seed: u64) -> EmpiricalProcess {
    fit(run(process, &mut stream(seed, 0))
        .take(rows)
        .map(|step| (step.from, step.reward, step.to, step.weight)))
}

fn values(process: &RewardProcess) -> Vec<f64> {
    theta_star(&tabular(&td(0.9, 0.0, None), process)).to_vec()
}

/// `E f(reward, weight)` over the transitions of a process with one state.
fn mean(fitted: &EmpiricalProcess, f: impl Fn(f64, f64) -> f64) -> f64 {
    fitted
        .process()
        .transitions()
        .iter()
        .map(|step| step.probability * f(step.reward, step.weight))
        .sum()
}

#[test]
fn a_cut_is_not_a_terminal() {
    let log =
        |last| fit((1..=50).map(|n| (0, 1.0, if n % 5 == 0 { last } else { Next::State(0) }, 1.0)));
    assert_abs_diff_eq!(
        values(log(Next::Cut(0)).process())[..],
        [10.0][..],
        epsilon = 1e-13
    );
    assert_abs_diff_eq!(
        values(log(Next::Terminal).process())[..],
        [1.0 / 0.28][..],
        epsilon = 1e-13
    );

    let mut by_episode = StateLog::default();
    for _ in 0..10 {
        (0..5).for_each(|_| by_episode.push(0, 1.0, Next::State(0), 1.0).unwrap());
        by_episode.end_episode();
    }
    let fitted = by_episode.finish().unwrap();
    assert_eq!((fitted.rows(), fitted.episodes()), (50, 10));
    assert_eq!(
        fitted.process().transitions(),
        log(Next::Cut(0)).process().transitions()
    );
    assert_eq!(
        tabular(&td(0.9, 0.0, None), fitted.process()).notes,
        [Note::CutEpisodes(10)]
    );
}

#[test]
fn a_state_seen_only_last_is_no_trap() {
    let fitted =
        fit([(7, 3), (3, 7), (7, 7), (7, 5)].map(|(from, to)| (from, 1.0, Next::State(to), 1.0)));
    assert_eq!(fitted.ids(), [7, 3, 5]);
    assert_abs_diff_eq!(
        fitted.process().chain().stationary()[..],
        [0.75, 0.25, 0.0][..],
        epsilon = 1e-15
    );
    let problem = tabular(
        &td(0.5, 0.0, None).with_theta0(Some(vec![2.0; 3])),
        fitted.process(),
    );
    assert_abs_diff_eq!(
        problem.values.as_ref().unwrap()[..],
        [2.0; 3][..],
        epsilon = 1e-15
    );
    assert!(problem.notes.contains(&Note::UnknownValues(vec![2])));
}

#[test]
fn a_jump_between_rows_starts_an_episode() {
    let fitted =
        fit([(0, 0), (1, 1), (1, 1), (1, 1)].map(|(from, to)| (from, 1.0, Next::State(to), 1.0)));
    assert_abs_diff_eq!(
        fitted.process().chain().stationary()[..],
        [0.25, 0.75][..],
        epsilon = 1e-15
    );
    assert_eq!(
        tabular(&td(0.9, 0.0, None), fitted.process()).notes,
        [Note::Jumps(1)]
    );
    let restarted = fitted.with_start(Distribution::point(1)).unwrap();
    assert_eq!(
        restarted
            .resample(&mut stream(0, 0))
            .unwrap()
            .chain()
            .stationary(),
        [0.0, 1.0]
    );
}

#[test]
fn continuous_rewards_keep_three_moments_on_two_transitions() {
    let rng = &mut stream(1, 0);
    let rewards: Vec<f64> = (0..10_000)
        .map(|_| 1e6 + rng.random::<f64>().powi(4))
        .collect();
    let fitted = fit(rewards
        .iter()
        .map(|&reward| (0, reward, Next::Terminal, 1.0)));
    assert_eq!(fitted.process().transitions().len(), 2);
    for power in 1..=3 {
        let moment = |reward: f64| (reward - 1e6).powi(power);
        let expected = rewards.iter().map(|&reward| moment(reward)).sum::<f64>() / 1e4;
        assert_abs_diff_eq!(
            [mean(&fitted, |reward, _| moment(reward))][..],
            [expected][..],
            epsilon = 1e-8
        );
    }
}

#[test]
fn a_rare_reward_stays_rare() {
    let fitted =
        fit((0..1000).map(|n| (0, if n == 400 { -100.0 } else { 0.0 }, Next::Terminal, 1.0)));
    let found: Vec<f64> = fitted
        .process()
        .transitions()
        .iter()
        .flat_map(|step| [step.reward, step.probability])
        .collect();
    assert_abs_diff_eq!(found[..], [0.0, 0.999, -100.0, 0.001][..], epsilon = 1e-12);
}

#[test]
fn continuous_weights_keep_the_means_on_few_transitions() {
    let rng = &mut stream(2, 0);
    let mut row = |_| {
        let weight: f64 = rng.random_range(0.0..2.0);
        (3.0 * weight + rng.random::<f64>(), weight)
    };
    let rows: Vec<(f64, f64)> = (0..100_000).map(&mut row).collect();
    let fitted = fit(rows
        .iter()
        .map(|&(reward, weight)| (0, reward, Next::Terminal, weight)));
    assert!(fitted.process().transitions().len() < 1000);
    let check = |f: fn(f64, f64) -> f64, tolerance: f64| {
        let expected = rows.iter().map(|row| f(row.0, row.1)).sum::<f64>() / 1e5;
        assert_abs_diff_eq!(
            [mean(&fitted, f) / expected][..],
            [1.0][..],
            epsilon = tolerance
        );
    };
    check(|_, weight| weight, 1e-12);
    check(|reward, weight| weight * reward, 1e-12);
    check(|_, weight| weight * weight, 3e-4);
    check(|reward, weight| (weight * reward).powi(2), 3e-4);
}

/// The error at the longest log is about 0.01, and is held to 0.06: a false alarm under 1e-6.
#[test]
fn the_fitted_values_approach_the_true_ones() {
    let process = random_process(4, 5, true, true);
    let truth = values(&process);
    let error = |rows| {
        let fitted = sample(&process, rows, 4);
        let found = values(fitted.process());
        fitted
            .ids()
            .iter()
            .zip(found)
            .map(|(&id, value)| (value - truth[id]).abs())
            .fold(0.0, f64::max)
    };
    assert!(error(1_000_000) < 0.06_f64.min(error(100)));
}

/// At a true rate of 94%, a count outside 172 to 199 of 200 has a chance of about 2e-5.
#[test]
fn the_bootstrap_interval_covers_at_its_rate() {
    for episodic in [false, true] {
        let process = random_process(6, 3, episodic, false);
        let truth = values(&process);
        let covered = (0..200).filter(|&seed| {
            let fitted = sample(&process, 1000, seed);
            let rng = &mut stream(seed, 1);
            covers(
                (0..79)
                    .map(|_| values(&fitted.resample(rng).unwrap())[0])
                    .collect(),
                truth[fitted.ids()[0]],
            )
        });
        let covered = covered.count();
        assert!((172..200).contains(&covered), "{covered}");
    }
}

#[test]
fn a_bad_row_is_named_and_changes_nothing() {
    let mut log = StateLog::default();
    assert!(matches!(log.clone().finish(), Err(Error::NoTransitions)));
    log.push(0, 1.0, Next::State(0), 1.0).unwrap();
    assert_eq!(
        log.push(0, f64::INFINITY, Next::Terminal, 1.0)
            .unwrap_err()
            .row(),
        Some(1)
    );
    assert_eq!(
        log.push(usize::MAX, 0.0, Next::Terminal, 1.0)
            .unwrap_err()
            .row(),
        Some(1)
    );
    assert_abs_diff_eq!(
        values(log.finish().unwrap().process())[..],
        [10.0][..],
        epsilon = 1e-13
    );
}
