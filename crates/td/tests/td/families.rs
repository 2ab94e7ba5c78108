//! Sparse rows, and the features of observations.

use std::collections::BTreeSet;
use std::f64::consts::PI;

use approx::assert_abs_diff_eq;
use rand::RngExt;
use surestep_markov::stream;
use surestep_sa::{FeatureLayout, Source};
use surestep_td::{Bounds, Episodes, Family, FeatureLog, Function, NextFeatures, Row};

use crate::fixtures::td;

/// One episode through these observations.
fn episode(observations: &[Vec<f64>]) -> Episodes {
    let mut log = FeatureLog::new(observations[0].len()).unwrap();
    for (index, observation) in observations.iter().enumerate() {
        let next = if index + 1 == observations.len() {
            NextFeatures::Terminal
        } else {
            NextFeatures::NextRow
        };
        log.push(observation, 1.0, next, 1.0).unwrap();
    }
    log.finish().unwrap()
}

/// The features of each transition, as the simulator sees them.
fn rows(episodes: &Episodes) -> Vec<Vec<f64>> {
    let Source::RankOne(chain) = td(0.9, 0.0, None).replay(episodes, None).unwrap() else {
        panic!("a log is a finite chain");
    };
    (0..episodes.rows())
        .map(|step| {
            chain
                .observation(step)
                .features
                .to_vec(episodes.dimension())
        })
        .collect()
}

fn encode(observations: &[Vec<f64>], families: &[Family]) -> (Vec<Vec<f64>>, Vec<String>) {
    let names: Vec<String> = (0..observations[0].len())
        .map(|i| format!("o{i}"))
        .collect();
    let (episodes, labels) = episode(observations)
        .with_features(families, &names)
        .unwrap();
    (rows(&episodes), labels)
}

fn is_sparse(episodes: &Episodes) -> bool {
    matches!(episodes.features().layout(), FeatureLayout::Sparse { .. })
}

#[test]
fn tiles_follow_their_formula_and_only_those_that_occur_count() {
    let rng = &mut stream(1, 0);
    // Some observations lie outside the box.
    let observations: Vec<Vec<f64>> = (0..300)
        .map(|_| (0..3).map(|_| rng.random_range(-1.3..2.3)).collect())
        .collect();
    let bounds = Bounds {
        low: Some(vec![-1.0; 3]),
        high: Some(vec![2.0; 3]),
    };
    let family = Family::Tiles {
        tilings: 7,
        tiles: 11,
        bounds,
    };
    let (rows, labels) = encode(&observations, &[family]);
    let mut all = BTreeSet::new();
    for (x, row) in observations.iter().zip(rows) {
        let expected = (0..7).map(|t| {
            let [a, b, c] = [0, 1, 2].map(|i| {
                let shift = ((2 * i + 1) * t % 7) as f64 / 7.0;
                ((x[i] + 1.0) / 3.0 * 10.0 + shift).floor().clamp(0.0, 10.0) as usize
            });
            format!("tile {t} ({a}, {b}, {c})")
        });
        let expected: Vec<String> = expected.collect();
        let on = labels.iter().zip(&row).filter(|&(_, &x)| x == 1.0);
        assert_eq!(on.map(|on| on.0.clone()).collect::<Vec<_>>(), expected);
        assert_eq!(row.iter().sum::<f64>(), 7.0);
        all.extend(expected);
    }
    assert_eq!(labels.len(), all.len());
}

#[test]
fn the_box_defaults_to_the_range_of_the_log() {
    let observations = [vec![2.0, 5.0], vec![3.0, 5.0], vec![6.0, 5.0]];
    let family = Family::Tiles {
        tilings: 1,
        tiles: 5,
        bounds: Bounds::default(),
    };
    let (_, labels) = encode(&observations, &[family]);
    assert_eq!(labels, ["tile 0 (0, 0)", "tile 0 (1, 0)", "tile 0 (4, 0)"]);
}

#[test]
fn families_follow_one_another() {
    let observations = [vec![0.0, 0.0], vec![1.0, 3.0], vec![4.0, 4.0]];
    let families = [
        Family::Observations,
        Family::Cosines {
            order: 1,
            bounds: Bounds::default(),
        },
        Family::Functions(Function::radial(&[vec![1.0, 1.0]], 2.0).unwrap()),
    ];
    let (rows, labels) = encode(&observations, &families);
    let wave = |u: f64| (PI * u).cos();
    let expected = [1.0, 3.0, 1.0, wave(0.75), wave(0.25), -1.0, (-0.5f64).exp()];
    assert_abs_diff_eq!(rows[1][..], expected[..], epsilon = 1e-14);
    assert_eq!(labels[..4], ["o0", "o1", "cos (0, 0)", "cos (0, 1)"]);
}

#[test]
fn a_family_that_does_not_fit_the_observations_is_refused() {
    let tiles = |tilings, tiles, low: &[f64]| Family::Tiles {
        tilings,
        tiles,
        bounds: Bounds {
            low: Some(low.to_vec()),
            high: Some(vec![1.0]),
        },
    };
    let cosines = Family::Cosines {
        order: usize::MAX,
        bounds: Bounds::default(),
    };
    for (family, cause) in [
        (tiles(0, 4, &[0.0]), "tilings"),
        (tiles(2, 0, &[0.0]), "tiles"),
        (tiles(2, 4, &[1.0]), "above low"),
        (tiles(2, 4, &[0.0, 0.0]), "length of low"),
        (cosines, "number of features"),
        (
            Family::Functions(Function::polynomial(1, 3).unwrap()),
            "finite",
        ),
    ] {
        let refusal = episode(&[vec![1e200]]).with_features(&[family], &["x".into()]);
        let message = refusal.unwrap_err().to_string();
        assert!(message.contains(cause), "{message}");
    }
}

#[test]
fn rows_are_kept_whichever_way_their_density_changes() {
    let unit = |n: usize| (0..64).map(|i| f64::from(i == n % 64)).collect::<Vec<_>>();
    let full = |n: usize| vec![n as f64 + 1.0; 64];
    let thinning: Vec<_> = (0..3).map(full).chain((0..200).map(unit)).collect();
    let filling: Vec<_> = (0..200).map(unit).chain((0..100).map(full)).collect();
    for (observations, sparse) in [(thinning, true), (filling, false)] {
        let episodes = episode(&observations);
        assert_eq!(rows(&episodes), observations);
        assert_eq!(is_sparse(&episodes), sparse);
    }
}

#[test]
fn a_sparse_log_may_be_far_too_wide_to_solve() {
    let mut log = FeatureLog::new(500_000).unwrap();
    for step in 0..20_000u32 {
        let features = Row::Sparse(&[499_999, step % 100], &[2.0, 1.0]);
        let next = match step % 50 {
            49 => NextFeatures::Terminal,
            _ => NextFeatures::Sparse(&[(step + 1) % 100, 499_999], &[1.0, 2.0]),
        };
        log.push_row(features, 1.0, next, 1.0).unwrap();
    }
    for bad in [[3, 3], [3, 500_000]] {
        let row = Row::Sparse(&bad, &[1.0; 2]);
        assert!(log.push_row(row, 0.0, NextFeatures::Terminal, 1.0).is_err());
    }
    let episodes = log.finish().unwrap();
    assert_eq!((episodes.count(), episodes.features().rows()), (400, 100));
    let method = td(0.9, 0.0, None);
    assert_eq!(method.replay(&episodes, None).unwrap().dimension(), 500_000);
    assert!(method.folds(&episodes, 5).unwrap().fold(0).is_ok());
    assert!(method.solve_seconds(&episodes).is_infinite());
    assert!(method.on_episodes(&episodes, None).is_err());
}
