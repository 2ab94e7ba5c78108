//! Recordings of every shape, against windows that are written out one by one.

use approx::{assert_abs_diff_eq, assert_relative_eq};
use rand::RngExt;
use surestep_linalg::{Lu, Matrix, dot, symmetric_eigenvalues, to_rows, trace};
use surestep_lms::{Filter, Normalization, Recording, Wiener};
use surestep_markov::stream;
use surestep_sa::Source;

use crate::recordings::coloured;

/// A window, its desired output and its weight.
type Datum = (Vec<f64>, f64, f64);

/// A recording of a random shape, and its whole windows by the definition.
fn random_recording(seed: u64) -> (Recording, Vec<Datum>) {
    let mut rng = stream(seed, 9);
    let taps = [1, 2, 3, 7, 20][rng.random_range(0..5)];
    let input_delay = rng.random_range(0..3) * 5;
    let desired_delay = rng.random_range(0..3) * 4;
    let intercept = rng.random_bool(0.3);
    let epsilon = rng.random_bool(0.5).then_some(0.1);
    let mut series: Vec<Vec<f64>> = (0..rng.random_range(2..5))
        .map(|index| coloured(0.6, rng.random_range(400..430), 10 * seed + index))
        .collect();
    for _ in 0..rng.random_range(0..4) {
        let gappy = rng.random_range(0..series.len());
        series[gappy][rng.random_range(0..400)] = f64::NAN;
    }
    let desired = series.remove(0);
    let at = |series: &[f64], n: usize, age: usize| {
        series
            .get(n.checked_sub(age)?)
            .copied()
            .filter(|x| !x.is_nan())
    };
    let datum = |n: usize| {
        let samples = series
            .iter()
            .flat_map(|input| (0..taps).map(move |k| at(input, n, input_delay + k)));
        let window: Vec<f64> = samples
            .chain(intercept.then_some(Some(1.0)))
            .collect::<Option<_>>()?;
        let weight = epsilon.map_or(1.0, |epsilon| 1.0 / (epsilon + dot(&window, &window)));
        Some((window, at(&desired, n, desired_delay)?, weight))
    };
    let data = (0..500).filter_map(datum).collect();
    let recording = (series.into_iter())
        .fold(Recording::builder(taps), |builder, input| {
            builder.input("x", input)
        })
        .desired(desired)
        .input_delay(input_delay)
        .desired_delay(desired_delay)
        .intercept(intercept)
        .normalization(epsilon.map_or(Normalization::None, Normalization::Epsilon))
        .build();
    (recording.unwrap(), data)
}

fn means(data: &[Datum], weighted: bool) -> (Matrix, Vec<f64>) {
    let mean = |term: &dyn Fn(&Datum) -> f64| {
        let terms = data
            .iter()
            .map(|datum| term(datum) * if weighted { datum.2 } else { 1.0 });
        terms.sum::<f64>() / data.len() as f64
    };
    let size = data[0].0.len();
    let matrix = Matrix::from_fn(size, size, |i, j| mean(&|datum| datum.0[i] * datum.0[j]));
    (
        matrix,
        (0..size)
            .map(|i| mean(&|datum| datum.0[i] * datum.1))
            .collect(),
    )
}

#[test]
fn stretches_and_the_source_hold_the_whole_windows_in_order() {
    for seed in 0..60 {
        let (recording, data) = random_recording(seed);
        assert_eq!(recording.windows(), data.len());
        let mut expected = data.iter();
        for stretch in recording.stretches() {
            for (j, &desired) in stretch.desired.iter().enumerate() {
                let samples = stretch
                    .inputs
                    .iter()
                    .flat_map(|input| input[j..j + recording.taps()].iter().rev().copied());
                let window: Vec<f64> = samples
                    .chain(recording.has_intercept().then_some(1.0))
                    .collect();
                let datum = expected.next().unwrap();
                assert_eq!((&window, desired), (&datum.0, datum.1));
                assert_relative_eq!(
                    stretch.weights.map_or(1.0, |weights| weights[j]),
                    datum.2,
                    max_relative = 1e-14
                );
            }
        }
        assert!(expected.next().is_none());
        let Source::RankOne(chain) = recording.source(10.0).unwrap() else {
            panic!()
        };
        for (index, edge) in chain.chain().kernel().edges().iter().enumerate() {
            let seen = chain.observation(index);
            assert_eq!(
                seen.features.to_vec(recording.dimension()),
                data[edge.from].0
            );
            assert_eq!(seen.reward, data[edge.from].1);
        }
    }
}

#[test]
fn the_rules_and_the_solutions_are_those_of_the_dense_means() {
    for seed in 0..60 {
        let (recording, data) = random_recording(seed);
        let (matrix, vector) = means(&data, true);
        let rules = recording.rules().unwrap();
        let largest = symmetric_eigenvalues(matrix.as_ref())
            .unwrap()
            .into_iter()
            .fold(0.0, f64::max);
        assert_relative_eq!(rules.eigenvalue, 2.0 / largest, max_relative = 1e-6);
        assert_relative_eq!(
            rules.trace,
            2.0 / trace(matrix.as_ref()),
            max_relative = 1e-13
        );
        let loudest = data
            .iter()
            .map(|(window, _, weight)| weight * dot(window, window))
            .fold(0.0, f64::max);
        assert_relative_eq!(
            recording.any_order_step(),
            2.0 / loudest,
            max_relative = 1e-13
        );

        let filter = Filter::on_recording(&recording, 10.0, None).unwrap();
        let found = filter.lsa().mean_matrix().unwrap();
        assert_abs_diff_eq!(
            to_rows(found.as_ref()).concat()[..],
            to_rows(matrix.as_ref()).concat()[..],
            epsilon = 1e-13
        );
        let theta_star = Lu::new(matrix.as_ref()).unwrap().solve(&vector);
        assert_abs_diff_eq!(
            filter.lsa().theta_star().unwrap()[..],
            theta_star[..],
            epsilon = 1e-11
        );

        let (matrix, vector) = means(&data, false);
        let weights = Lu::new(matrix.as_ref()).unwrap().solve(&vector);
        let wiener = Wiener::of_recording(&recording, None).unwrap();
        assert_abs_diff_eq!(wiener.weights[..], weights[..], epsilon = 1e-11);
        assert_relative_eq!(
            wiener.error,
            recording.desired_power() - dot(&weights, &vector),
            max_relative = 1e-11
        );
        assert_eq!(
            (filter.wiener(), filter.minimum_error()),
            (&wiener.weights[..], wiener.error)
        );
    }
}

#[test]
fn a_long_filter_has_the_mean_of_its_windows() {
    let input = coloured(0.9, 1800, 1);
    let builder = Recording::builder(200).input("x", input.clone());
    let recording = builder
        .normalization(Normalization::Epsilon(0.5))
        .build()
        .unwrap();
    let mean = Filter::on_recording(&recording, 10.0, None)
        .unwrap()
        .lsa()
        .mean_matrix()
        .unwrap();
    for (i, j) in [(0, 0), (199, 0), (3, 150), (96, 95), (199, 199)] {
        let terms = input[..1799]
            .windows(200)
            .map(|u| u[199 - i] * u[199 - j] / (0.5 + dot(u, u)));
        assert_relative_eq!(
            mean[(i, j)],
            terms.sum::<f64>() / 1600.0,
            max_relative = 1e-11
        );
    }
    let largest = symmetric_eigenvalues(mean.as_ref()).unwrap()[199];
    assert_relative_eq!(
        recording.rules().unwrap().eigenvalue,
        2.0 / largest,
        max_relative = 1e-5
    );
}

#[test]
fn a_loud_passage_leaves_the_powers_after_it_exact() {
    let mut input = vec![1e-6; 100];
    input[20..30].fill(1e9);
    let builder = Recording::builder(8).input("x", input);
    let recording = builder
        .normalization(Normalization::Epsilon(0.0))
        .build()
        .unwrap();
    let stretch = recording.stretches().next().unwrap();
    for &weight in &stretch.weights.unwrap()[30..] {
        assert_relative_eq!(weight, 1.0 / 8e-12, max_relative = 1e-14);
    }
}

#[test]
fn labels_name_the_sample_of_each_weight() {
    let builder = || Recording::builder(2).input("a", coloured(0.0, 20, 1));
    assert_eq!(
        builder().input_delay(2).build().unwrap().labels(),
        ["a[n-3]", "a[n-4]"]
    );
    let regression = builder()
        .input("b", coloured(0.0, 20, 2))
        .desired(vec![1.0; 20])
        .desired_delay(1)
        .intercept(true);
    assert_eq!(
        regression.build().unwrap().labels(),
        ["a[n+1]", "a[n]", "b[n+1]", "b[n]", "intercept"]
    );
}

#[test]
fn a_redundant_input_keeps_the_start_outside_the_span() {
    let input = coloured(0.0, 50, 1);
    let twice = Recording::builder(1)
        .input("a", input.clone())
        .input("b", input.clone());
    let wiener =
        Wiener::of_recording(&twice.desired(input).build().unwrap(), Some(&[3.0, 1.0])).unwrap();
    assert_abs_diff_eq!(wiener.weights[..], [1.5, -0.5][..], epsilon = 1e-14);
}
