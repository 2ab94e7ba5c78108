//! Held-out parts of a log, and what its structure says of its mean.

use approx::assert_relative_eq;
use rand::RngExt;
use surestep_linalg::is_positive_stable;
use surestep_markov::stream;
use surestep_td::{
    Episodes, Error, ErrorTarget, FeatureLog, Folds, MeanStability, NextFeatures, Note,
};

use crate::fixtures::td;

/// Episodes of these lengths with one constant feature and the reward 1, whole or cut short.
fn constant(lengths: &[usize], whole: bool) -> Episodes {
    let mut log = FeatureLog::new(1).unwrap();
    for &length in lengths {
        for step in 1..=length {
            let next = if whole && step == length {
                NextFeatures::Terminal
            } else {
                NextFeatures::Given(&[1.0])
            };
            log.push(&[1.0], 1.0, next, 1.0).unwrap();
        }
        log.end_episode();
    }
    log.finish().unwrap()
}

/// The value that the held-out returns of one constant feature ask for, over all folds.
fn best_value(folds: &Folds) -> f64 {
    let mut total = 0.0;
    let mut rows = 0.0;
    for index in 0..folds.count() {
        let fold = folds.fold(index).unwrap();
        total -= fold.loss.slope()[0] * fold.scored_rows as f64;
        rows += fold.scored_rows as f64;
    }
    total / rows
}

#[test]
fn each_episode_is_scored_once_and_never_where_it_is_learned() {
    // Episode i has the feature i alone, and the returns 2i and i.
    let mut log = FeatureLog::new(10).unwrap();
    for episode in 0..10 {
        let features: Vec<f64> = (0..10).map(|i| f64::from(i == episode)).collect();
        for next in [NextFeatures::NextRow, NextFeatures::Terminal] {
            log.push(&features, f64::from(episode), next, 1.0).unwrap();
        }
    }
    let method = td(1.0, 0.0, None);
    let folds = method.folds(&log.finish().unwrap(), 5).unwrap();
    assert_eq!((folds.count(), folds.notes()), (5, &[][..]));
    for index in 0..5 {
        let fold = folds.fold(index).unwrap();
        let squares = (index * index + (index + 5) * (index + 5)) as f64;
        assert_relative_eq!(fold.loss.at(&[0.0; 10]), 5.0 * squares / 4.0);
        let learned = method.on_episodes(&fold.learned, None).unwrap();
        assert_eq!(learned.error_target(), Some(ErrorTarget::Returns));
        let others: Vec<usize> = (0..10).filter(|i| i % 5 != index).collect();
        assert_eq!(learned.lsa.span().coordinates(), Some(&others[..]));
    }
    assert!(folds.fold(5).is_err());
}

#[test]
fn one_run_is_split_into_blocks_and_its_tail_is_not_scored() {
    let folds = td(0.5, 0.0, None)
        .folds(&constant(&[1009], false), 4)
        .unwrap();
    // 0.5^10 is the first power below a thousandth.
    assert_eq!(folds.notes(), [Note::UnknownReturns(9)]);
    let sizes: Vec<_> = (0..folds.count())
        .map(|index| folds.fold(index).unwrap())
        .map(|fold| (fold.scored_rows, fold.learned.count()))
        .collect();
    assert_eq!(sizes, [(250, 1), (250, 2), (250, 2), (250, 1)]);
    assert_relative_eq!(best_value(&folds), 2.0, max_relative = 1e-5);
}

#[test]
fn few_episodes_give_few_folds() {
    let method = td(0.9, 0.0, None);
    let folds = method.folds(&constant(&[10, 11, 9, 10], true), 5).unwrap();
    assert_eq!(folds.count(), 4);
    let refusal = method.folds(&constant(&[1], true), 5).unwrap_err();
    assert!(matches!(refusal, Error::TooShortToHoldOut));
}

#[test]
fn episodes_that_are_all_cut_early_have_their_returns_completed() {
    let folds = td(0.99, 0.0, None)
        .folds(&constant(&[20; 10], false), 5)
        .unwrap();
    assert_eq!(folds.notes(), [Note::CompletedReturns]);
    assert_relative_eq!(best_value(&folds), 100.0, max_relative = 1e-3);
}

/// The estimate has a standard error of about 0.035, so this fails by chance less than once in 10,000.
#[test]
fn a_time_limit_does_not_favour_the_episodes_that_end_early() {
    // Each step ends the episode with probability 0.2, so the value is 5. Whole episodes alone give 1.6.
    let rng = &mut stream(3, 0);
    let mut log = FeatureLog::new(1).unwrap();
    for _ in 0..40_000 {
        for _ in 0..3 {
            if rng.random_bool(0.2) {
                log.push(&[1.0], 1.0, NextFeatures::Terminal, 1.0).unwrap();
                break;
            }
            log.push(&[1.0], 1.0, NextFeatures::Given(&[1.0]), 1.0)
                .unwrap();
        }
        log.end_episode();
    }
    let folds = td(1.0, 0.0, None).folds(&log.finish().unwrap(), 5).unwrap();
    assert_relative_eq!(best_value(&folds), 5.0, epsilon = 0.15);
}

/// The estimate has a standard error of about 0.03, so this fails by chance less than once in 10,000.
#[test]
fn weights_give_the_returns_of_the_target_policy() {
    // The behaviour earns 1 half of the time, and the target policy nine times in ten.
    let rng = &mut stream(4, 0);
    let mut log = FeatureLog::new(1).unwrap();
    for _ in 0..5000 {
        let (reward, weight) = if rng.random_bool(0.5) {
            (1.0, 1.8)
        } else {
            (0.0, 0.2)
        };
        log.push(&[1.0], reward, NextFeatures::NextRow, weight)
            .unwrap();
    }
    let episodes = log.finish().unwrap();
    assert_eq!(episodes.mean_stability(), MeanStability::OffPolicy);
    let folds = td(0.9, 0.0, None).folds(&episodes, 5).unwrap();
    assert_eq!(folds.notes(), [Note::CorrectedReturns]);
    assert_relative_eq!(best_value(&folds), 9.0, epsilon = 0.15);
}

#[test]
fn whole_episodes_on_policy_have_a_stable_mean_and_cut_ones_need_not() {
    for seed in 0..50 {
        let rng = &mut stream(seed, 0);
        let mut log = FeatureLog::new(3).unwrap();
        for step in 0..12 {
            let features = [0; 3].map(|_| rng.random_range(-1.0..2.0) * f64::from(1 + step % 6));
            let next = if step % 6 == 5 {
                NextFeatures::Terminal
            } else {
                NextFeatures::NextRow
            };
            log.push(&features, 1.0, next, 1.0).unwrap();
        }
        let episodes = log.finish().unwrap();
        assert_eq!(episodes.mean_stability(), MeanStability::Proved);
        for (lambda, length, block) in [
            (0.0, None, None),
            (0.9, Some(2), Some(3.0)),
            (1.0, None, None),
        ] {
            let lsa = td(1.0, lambda, length)
                .on_episodes(&episodes, block)
                .unwrap()
                .lsa;
            assert!(is_positive_stable(lsa.span_mean().unwrap()).unwrap());
        }
    }
    let mut log = FeatureLog::new(1).unwrap();
    log.push(&[1.0], 0.0, NextFeatures::Given(&[2.0]), 1.0)
        .unwrap();
    let cut = log.finish().unwrap();
    assert_eq!(cut.mean_stability(), MeanStability::OnPolicyWithCuts);
    let lsa = td(0.9, 0.0, None).on_episodes(&cut, None).unwrap().lsa;
    assert!(lsa.span_mean().unwrap()[(0, 0)] < 0.0);
}
