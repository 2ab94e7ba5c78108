use approx::assert_abs_diff_eq;
use surestep_linalg::Matrix;
use surestep_markov::stream;
use surestep_td::{
    Episodes, Error, FeatureLog, Next, NextFeatures, Note, RewardProcess, Transition,
};

use crate::fixtures::{covers, entries, random_features, random_process, run, td, theta_star};

/// A log of a process on four states, with its next features given or left to the next row.
fn logged(steps: &[Transition], given: bool) -> Episodes {
    let features = random_features(2, 4, 2);
    let mut log = FeatureLog::new(2).unwrap();
    for step in steps {
        let ahead = step.to.state().map(|to| features.row(to).to_vec(2));
        let next = match (step.to, &ahead) {
            (Next::State(_), _) if !given => NextFeatures::NextRow,
            (_, Some(ahead)) => NextFeatures::Given(ahead),
            (_, None) => NextFeatures::Terminal,
        };
        log.push(
            &features.row(step.from).to_vec(2),
            step.reward,
            next,
            step.weight,
        )
        .unwrap();
        if matches!(step.to, Next::Cut(_)) {
            log.end_episode();
        }
    }
    log.finish().unwrap()
}

fn sample(process: &RewardProcess, rows: usize, seed: u64) -> Vec<Transition> {
    run(process, &mut stream(seed, 0)).take(rows).collect()
}

#[test]
fn the_means_are_those_of_least_squares_td() {
    let mut steps = sample(&random_process(1, 4, true, true), 300, 1);
    steps.last_mut().unwrap().to = Next::Terminal;
    let features = random_features(2, 4, 2);
    let mut matrix = Matrix::zeros(2, 2);
    let mut vector = [0.0; 2];
    let mut trace = [0.0; 2];
    for step in &steps {
        let here = features.row(step.from).to_vec(2);
        let next = step
            .to
            .state()
            .map_or(vec![0.0; 2], |to| features.row(to).to_vec(2));
        for i in 0..2 {
            trace[i] = step.weight * (0.72 * trace[i] + here[i]);
            vector[i] += trace[i] * step.reward / 300.0;
            (0..2).for_each(|j| matrix[(i, j)] += trace[i] * (here[j] - 0.9 * next[j]) / 300.0);
        }
        if !matches!(step.to, Next::State(_)) {
            trace = [0.0; 2];
        }
    }
    for given in [false, true] {
        let problem = td(0.9, 0.8, None)
            .on_episodes(&logged(&steps, given), None)
            .unwrap();
        assert_abs_diff_eq!(
            entries(&problem.lsa.mean_matrix().unwrap())[..],
            entries(&matrix)[..],
            epsilon = 1e-14
        );
        assert_abs_diff_eq!(problem.lsa.mean_vector()[..], vector[..], epsilon = 1e-14);
        assert!(problem.notes.contains(&Note::ErrorAgainstFit));
    }
}

#[test]
fn blocks_leave_the_stationary_law_and_the_means_of_td_zero_alone() {
    let episodes = logged(&sample(&random_process(2, 4, true, false), 200, 2), true);
    let [whole, blocks] =
        [None, Some(3.0)].map(|block| td(0.9, 0.0, None).on_episodes(&episodes, block).unwrap());
    assert_abs_diff_eq!(
        theta_star(&whole)[..],
        theta_star(&blocks)[..],
        epsilon = 1e-13
    );
    for problem in [whole, blocks] {
        let chain = problem.lsa.source().finite_chain().unwrap();
        assert_abs_diff_eq!(
            chain.kernel().advance(chain.stationary())[..],
            [0.005; 200][..],
            epsilon = 1e-16
        );
    }
}

#[test]
fn the_means_with_blocks_and_a_trace_are_those_of_the_chain() {
    let episodes = logged(&sample(&random_process(3, 4, true, true), 200, 3), true);
    for (block, length) in [
        (None, Some(3)),
        (Some(4.0), Some(3)),
        (Some(4.0), None),
        (Some(1.0), None),
    ] {
        let lsa = td(0.9, 0.9, length)
            .on_episodes(&episodes, block)
            .unwrap()
            .lsa;
        let direct = surestep_sa::Lsa::finite(lsa.source().clone(), None).unwrap();
        assert_abs_diff_eq!(
            entries(&lsa.mean_matrix().unwrap())[..],
            entries(&direct.mean_matrix().unwrap())[..],
            epsilon = 1e-14
        );
        assert_abs_diff_eq!(
            lsa.mean_vector()[..],
            direct.mean_vector()[..],
            epsilon = 1e-14
        );
    }
}

#[test]
fn a_cut_keeps_its_next_features_and_a_row_without_any_is_left_out() {
    for (next, rows) in [
        (NextFeatures::Given(&[1.0]), 20),
        (NextFeatures::NextRow, 16),
    ] {
        let mut log = FeatureLog::new(1).unwrap();
        for _ in 0..4 {
            (0..5).for_each(|_| log.push(&[1.0], 1.0, next, 1.0).unwrap());
            log.end_episode();
        }
        let episodes = log.finish().unwrap();
        assert_eq!(
            (
                episodes.rows(),
                episodes.count(),
                episodes.suggested_block()
            ),
            (rows, 4, None)
        );
        let problem = td(0.9, 0.5, None).on_episodes(&episodes, None).unwrap();
        assert_abs_diff_eq!(theta_star(&problem)[..], [10.0][..], epsilon = 1e-13);
        assert!(problem.lsa.prediction_loss().unwrap().floor() < 1e-24);
        assert_eq!(problem.notes.contains(&Note::RowsLeftOut(4)), rows == 16);
        assert!(matches!(
            td(1.0, 0.0, None).on_episodes(&episodes, None),
            Err(Error::EndlessEpisodes { .. })
        ));
    }
}

#[test]
fn the_value_error_is_against_the_returns() {
    let mut log = FeatureLog::new(1).unwrap();
    log.push(&[1.0], 1.0, NextFeatures::NextRow, 1.0).unwrap();
    log.push(&[2.0], 4.0, NextFeatures::Terminal, 1.0).unwrap();
    let episode = log.finish().unwrap();
    assert_eq!(episode.suggested_block(), None);
    let problem = td(0.5, 0.0, None).on_episodes(&episode, None).unwrap();
    assert_abs_diff_eq!(theta_star(&problem)[..], [2.25][..], epsilon = 1e-15);
    // The returns are 3 and 4, and θ = 0 predicts neither.
    assert_abs_diff_eq!(
        [problem.lsa.prediction_loss().unwrap().at(&[-2.25])][..],
        [12.5][..],
        epsilon = 1e-14
    );
}

#[test]
fn next_features_that_the_next_row_does_not_have_cut_the_episode() {
    let mut log = FeatureLog::new(1).unwrap();
    for (here, next) in [(1.0, 2.0), (2.0, 3.0), (5.0, 1.0)] {
        log.push(&[here], 1.0, NextFeatures::Given(&[next]), 1.0)
            .unwrap();
    }
    assert_eq!(
        log.push(&[f64::NAN], 1.0, NextFeatures::Terminal, 1.0)
            .unwrap_err()
            .row(),
        Some(3)
    );
    let episodes = log.finish().unwrap();
    let problem = td(0.5, 0.0, None).on_episodes(&episodes, None).unwrap();
    assert_eq!((episodes.count(), &problem.notes[0]), (2, &Note::Jumps(1)));
    assert_abs_diff_eq!(theta_star(&problem)[..], [8.0 / 23.5][..], epsilon = 1e-15);
}

/// At a true rate of 92%, fewer than 80 of 100 has a chance of about 4e-5.
#[test]
fn the_bootstrap_interval_covers_by_episodes_and_by_blocks() {
    let method = td(0.7, 0.0, None);
    for episodic in [false, true] {
        let process = random_process(6, 4, episodic, false);
        let truth = theta_star(
            &method
                .on_process(&process, random_features(2, 4, 2))
                .unwrap(),
        )[0];
        let covered = (0..100).filter(|&seed| {
            let episodes = logged(&sample(&process, 600, seed), true);
            let rng = &mut stream(seed, 1);
            let block = episodes.suggested_block();
            assert_eq!(block.is_none(), episodic);
            let replicate = |_| {
                theta_star(
                    &method
                        .on_episodes(&episodes.resample(block, rng), block)
                        .unwrap(),
                )[0]
            };
            covers((0..39).map(replicate).collect(), truth)
        });
        let covered = covered.count();
        assert!(covered >= 80, "{covered}");
    }
}
