use approx::assert_abs_diff_eq;
use rand::RngExt;
use surestep_linalg::{dot, to_rows};
use surestep_lms::{Filter, Normalization, Recording, RecordingBuilder};
use surestep_markov::stream;
use surestep_sa::{Error, Lsa};

fn builder(input: &[f64], desired: Option<&[f64]>, taps: usize) -> RecordingBuilder {
    let builder = Recording::builder(taps).input("x", input.to_vec());
    match desired {
        Some(desired) => builder.desired(desired.to_vec()),
        None => builder,
    }
}

fn filter(
    input: &[f64],
    desired: Option<&[f64]>,
    taps: usize,
    normalization: Normalization,
) -> Filter {
    let recording = builder(input, desired, taps)
        .normalization(normalization)
        .build()
        .unwrap();
    Filter::on_recording(&recording, recording.suggested_block(), None).unwrap()
}

/// `x_n = pole·x_{n−1}` plus uniform noise.
pub fn coloured(pole: f64, length: usize, seed: u64) -> Vec<f64> {
    let mut rng = stream(seed, 0);
    let mut sample = 0.0;
    let next = |_| {
        sample = pole * sample + rng.random_range(-1.0..1.0);
        sample
    };
    (0..length).map(next).collect()
}

#[test]
fn an_alternating_signal_predicts_its_opposite() {
    let input: Vec<f64> = (0..100)
        .map(|n| if n % 2 == 0 { 10000.0 } else { -10000.0 } / 32768.0)
        .collect();
    let one_tap = filter(&input, None, 1, Normalization::None);
    assert_abs_diff_eq!(one_tap.wiener()[..], [-1.0][..], epsilon = 1e-15);
    let rules = one_tap.rules();
    assert_abs_diff_eq!(
        [rules.eigenvalue, rules.trace, rules.any_order.unwrap()][..],
        [21.47; 3][..],
        epsilon = 0.005
    );
    assert_eq!(one_tap.misadjustment(1.0), None);

    let redundant = filter(&input, None, 2, Normalization::None);
    assert_eq!(redundant.lsa().span().dimension(), 1);
    assert_abs_diff_eq!(redundant.wiener()[..], [-0.5, 0.5][..], epsilon = 1e-14);
}

#[test]
fn the_newest_sample_comes_first() {
    let input = coloured(0.5, 200, 1);
    let desired: Vec<f64> = (0..200)
        .map(|n| input[n] + if n > 0 { 0.5 * input[n - 1] } else { 99.0 })
        .collect();
    for normalization in [Normalization::None, Normalization::DefaultEpsilon] {
        let filter = filter(&input, Some(&desired), 2, normalization);
        assert_eq!(filter.recording().unwrap().windows(), 199);
        assert_abs_diff_eq!(
            filter.lsa().theta_star().unwrap()[..],
            [1.0, 0.5][..],
            epsilon = 1e-13
        );
    }
}

/// With independent windows, the stationary error is `α/(2 − α)·E[(noise/x)²]`.
#[test]
fn nlms_without_epsilon_is_stable_up_to_two_yet_far_off() {
    let recording = builder(
        &[1.0, 1.0, 1e-3, 1e-3],
        Some(&[0.01, -0.01, 0.01, -0.01]),
        1,
    )
    .normalization(Normalization::Epsilon(0.0))
    .build()
    .unwrap();
    let filter = Filter::on_recording(&recording, 1.0, None).unwrap();
    assert_abs_diff_eq!(
        [filter.rules().any_order.unwrap(), filter.rules().trace][..],
        [2.0, 2.0][..],
        epsilon = 1e-15
    );
    let model = filter.lsa().edge_model(4).unwrap();
    let edges = 0..model.chain().kernel().edges().len();
    let noise: f64 = edges
        .map(|edge| model.chain().edge_share(edge) * model.dense_edge(edge).1[0].powi(2))
        .sum();
    assert_abs_diff_eq!([noise * 0.5 / 1.5][..], [16.667][..], epsilon = 5e-4);
}

#[test]
fn silence_makes_no_update() {
    let input = [vec![0.0; 20], coloured(0.5, 30, 2), vec![0.0; 20]].concat();
    let filter = filter(&input, None, 3, Normalization::Epsilon(0.0));
    assert_eq!(filter.recording().unwrap().silent_windows(), 35);
    assert!(crate::replay(&filter, 0.5).mean_squared_error.is_finite());
    assert_abs_diff_eq!(
        [filter.rules().trace][..],
        [2.0 * 67.0 / 32.0][..],
        epsilon = 1e-13
    );

    let refusal = builder(&[0.0; 9], None, 2)
        .normalization(Normalization::DefaultEpsilon)
        .build();
    assert!(matches!(refusal, Err(Error::NothingToLearn)));
}

#[test]
fn the_default_epsilon_does_not_depend_on_the_units() {
    let input = coloured(0.8, 100, 3);
    let louder: Vec<f64> = input.iter().map(|x| 32768.0 * x).collect();
    let [quiet, loud] =
        [input, louder].map(|input| filter(&input, None, 3, Normalization::DefaultEpsilon));
    assert_abs_diff_eq!(
        quiet.lsa().theta_star().unwrap()[..],
        loud.lsa().theta_star().unwrap()[..],
        epsilon = 1e-14
    );
}

#[test]
fn centring_removes_each_columns_mean() {
    let input = coloured(0.3, 50, 4)
        .iter()
        .map(|x| x + 7.0)
        .collect::<Vec<_>>();
    let desired: Vec<f64> = input.iter().map(|x| 2.0 * x - 100.0).collect();
    let recording = builder(&input, Some(&desired), 2)
        .center(true)
        .build()
        .unwrap();
    assert_abs_diff_eq!(
        Filter::on_recording(&recording, 5.0, None)
            .unwrap()
            .wiener()[..],
        [2.0, 0.0][..],
        epsilon = 1e-13
    );
}

fn assert_means_are_the_chains(lsa: &Lsa) {
    let direct = Lsa::finite(lsa.source().clone(), None).unwrap();
    let entries = |lsa: &Lsa| to_rows(lsa.mean_matrix().unwrap().as_ref()).concat();
    assert_abs_diff_eq!(entries(lsa)[..], entries(&direct)[..], epsilon = 1e-14);
    assert_abs_diff_eq!(
        lsa.mean_vector()[..],
        direct.mean_vector()[..],
        epsilon = 1e-14
    );
    let chain = lsa.source().finite_chain().unwrap();
    assert_abs_diff_eq!(
        chain.kernel().advance(chain.stationary())[..],
        chain.stationary()[..],
        epsilon = 1e-16
    );
}

#[test]
fn the_means_equal_a_sum_over_the_chains_edges() {
    for (length, taps) in [(200, 1), (200, 7), (12, 6), (11, 6), (7, 6)] {
        for normalization in [Normalization::None, Normalization::Epsilon(0.1)] {
            let filter = filter(&coloured(0.7, length, 5), None, taps, normalization);
            assert_means_are_the_chains(filter.lsa());
            assert_means_are_the_chains(filter.with_block(1.0).unwrap().lsa());
            assert_means_are_the_chains(&filter.resample(&mut stream(5, 1)).unwrap().unwrap());
        }
    }
}

#[test]
fn the_excess_error_is_the_output_error_above_the_minimum() {
    let input = coloured(0.9, 80, 6);
    let filter = filter(&input, None, 2, Normalization::DefaultEpsilon)
        .with_block(7.0)
        .unwrap();
    let theta = [0.2, 0.4];
    let theta_star = filter.lsa().theta_star().unwrap();
    let direct = input
        .windows(3)
        .map(|x| (x[2] - dot(&theta, &[x[1], x[0]])).powi(2))
        .sum::<f64>()
        / 78.0;
    let excess = filter.lsa().prediction_loss().unwrap();
    assert!(
        excess.floor() > 1e-6,
        "NLMS does not reach the Wiener solution"
    );
    let found = excess.at(&[theta[0] - theta_star[0], theta[1] - theta_star[1]]);
    assert_abs_diff_eq!(
        [found + filter.minimum_error()][..],
        [direct][..],
        epsilon = 1e-14
    );
}

/// The input's power has a long-run variance 4.6 times what independent samples would give. At a
/// true rate of 91%, fewer than 79 of 100 has a chance of about 5e-5; independence would cover 64%.
#[test]
fn the_bootstrap_interval_covers_the_power_of_a_dependent_signal() {
    let power = 1.0 / 3.0 / (1.0 - 0.64);
    let covered = (0..100).filter(|&seed| {
        let filter = filter(&coloured(0.8, 1500, seed), None, 1, Normalization::None);
        let rng = &mut stream(seed, 1);
        let below = (0..39).filter(|_| {
            filter
                .resample(rng)
                .unwrap()
                .unwrap()
                .mean_matrix()
                .unwrap()[(0, 0)]
                < power
        });
        (1..39).contains(&below.count())
    });
    let covered = covered.count();
    assert!(covered >= 79, "{covered}");
}

#[test]
fn bad_recordings_are_refused_with_their_cause() {
    let refusal = |input: Vec<f64>, desired: Option<Vec<f64>>, taps| {
        builder(&input, desired.as_deref(), taps)
            .build()
            .unwrap_err()
            .to_string()
    };
    assert!(refusal(vec![1.0; 3], None, 3).contains("more than the number of taps"));
    assert!(refusal(vec![1.0; 3], Some(vec![1.0; 2]), 3).contains("number of samples"));
    assert!(refusal(vec![1.0, f64::INFINITY], None, 1).contains("a sample must be finite"));
    assert!(refusal(vec![1.0, f64::NAN], None, 1).contains("without a missing sample"));
    assert!(refusal(vec![1e200; 2], None, 1).contains("the power of the input"));
    assert!(refusal(vec![1.0; 2], Some(vec![1e200; 2]), 1).contains("the power of the desired"));
    assert!(refusal(vec![1.0; 3], None, 0).contains("taps"));
    let recording = builder(&[1.0, 2.0], None, 1).build().unwrap();
    assert!(Filter::on_recording(&recording, 0.5, None).is_err());
    assert!(
        builder(&[1.0, 2.0], None, 1)
            .normalization(Normalization::Epsilon(-1.0))
            .build()
            .is_err()
    );
}
