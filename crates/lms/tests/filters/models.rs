//! Equalisers, delays and drift, against published figures and sampled paths.

use approx::{assert_abs_diff_eq, assert_relative_eq};
use surestep_linalg::{apply, dot, symmetric_eigenvalues, trace};
use surestep_lms::{Filter, Normalization};
use surestep_markov::stream;
use surestep_sa::source::{Autoregression, Channel, SignalBuilder, SignalModel};
use surestep_sa::{Estimate, Update};

fn equaliser(symbols: &[f64], response: &[f64], noise_variance: f64) -> SignalBuilder {
    let channel = Channel::new(symbols.to_vec(), response.to_vec()).unwrap();
    SignalModel::equaliser(channel.with_noise_variance(noise_variance).unwrap())
}

fn coloured() -> Autoregression {
    Autoregression::new(vec![0.9, -0.4], 1.0).unwrap()
}

fn solve(model: SignalBuilder, taps: usize) -> Filter {
    Filter::on_signal(model.build(taps).unwrap(), Normalization::None, None).unwrap()
}

/// Haykin, *Adaptive Filter Theory*, the computer experiment on adaptive equalisation, at `W = 3.5`.
#[test]
fn haykins_channel_has_the_books_correlations_and_eigenvalues() {
    let filter = solve(
        equaliser(&[-1.0, 1.0], &[0.38874, 1.0, 0.38874], 0.001).desired_delay(6),
        11,
    );
    let mean = filter.lsa().mean_matrix().unwrap();
    assert_abs_diff_eq!(
        mean.col_as_slice(0)[..4],
        [1.3032, 0.7775, 0.1511, 0.0][..],
        epsilon = 1e-4
    );
    let values = symmetric_eigenvalues(mean.as_ref()).unwrap();
    assert_abs_diff_eq!(
        [values[0], values[10]][..],
        [0.0656, 3.0707][..],
        epsilon = 2e-4
    );
    assert_relative_eq!(
        filter.rules().eigenvalue,
        2.0 / values[10],
        max_relative = 1e-9
    );
    assert_eq!(filter.labels()[6], "x[n]");
}

/// About 90 means, each held to 2.5 times its 95% margin: a false alarm about once in 5,000 seeds.
#[test]
fn sampled_paths_have_the_stated_means_and_least_error() {
    let models = [
        equaliser(&[-3.0, -1.0, 1.0, 3.0], &[0.3, 1.0, -0.5], 0.2).desired_delay(1),
        equaliser(&[0.0, 1.0], &[0.5, 0.2, 1.0], 0.0)
            .desired_delay(4)
            .input_delay(1),
        equaliser(&[0.0, 1.0], &[1.0], 0.1).input_delay(1),
        SignalModel::identifier(coloured(), vec![1.0, -0.5, 0.3])
            .noise_variance(0.1)
            .input_delay(2),
        SignalModel::identifier(coloured(), vec![1.0, -0.5]).desired_delay(2),
        SignalModel::predictor(coloured()).input_delay(2),
    ];
    for (model, epsilon) in models
        .iter()
        .flat_map(|model| [(model, None), (model, Some(0.5))])
    {
        let filter = solve(model.clone().epsilon(epsilon), 3);
        let lsa = filter.lsa();
        let theta = [1.0, 2.0, -1.0];
        let pull = apply(lsa.mean_matrix().unwrap().as_ref(), &theta);
        let expected = [&pull[..], lsa.mean_vector(), &[filter.minimum_error()]].concat();
        let sample = |replica| {
            let rng = &mut stream(1, replica);
            let mut path = lsa.source().path(rng);
            let mut sums = [0.0; 7];
            for _ in 0..300 {
                let Update::RankOne {
                    observation: seen, ..
                } = path.advance(rng)
                else {
                    panic!()
                };
                seen.features
                    .add_to(seen.weight * seen.features.dot(&theta), &mut sums[..3]);
                seen.features
                    .add_to(seen.weight * seen.reward, &mut sums[3..6]);
                sums[6] += (seen.reward - seen.features.dot(filter.wiener())).powi(2);
            }
            sums.map(|sum| sum / 300.0)
        };
        let samples: Vec<[f64; 7]> = (0..300).map(sample).collect();
        for (i, expected) in expected.iter().enumerate() {
            let found = Estimate::of_mean(&samples.iter().map(|sums| sums[i]).collect::<Vec<_>>());
            assert!(
                (found.value - expected).abs() < 2.5 * (found.upper - found.value) + 1e-12,
                "{model:?}, {i}: {found:?}, {expected}"
            );
        }
    }
}

#[test]
fn a_delay_moves_the_response_along_the_weights() {
    let system = || SignalModel::identifier(coloured(), vec![0.0, 0.0, 1.0, -0.5]);
    assert_eq!(solve(system().input_delay(2), 3).wiener(), [1.0, -0.5, 0.0]);
    assert_eq!(
        solve(system().input_delay(2).desired_delay(1), 3).wiener(),
        [0.0, 1.0, -0.5]
    );
    // Two steps ahead, the recursion is applied twice.
    let predictor = solve(SignalModel::predictor(coloured()).input_delay(1), 2);
    assert_abs_diff_eq!(
        predictor.wiener()[..],
        [0.81 - 0.4, -0.36][..],
        epsilon = 1e-14
    );
    assert_relative_eq!(predictor.minimum_error(), 1.81, max_relative = 1e-14);
}

#[test]
fn a_long_normalised_filter_has_the_rules_of_its_mean() {
    let input = Autoregression::new(vec![0.9], 0.19).unwrap();
    let filter = solve(
        SignalModel::identifier(input, vec![1.0]).epsilon(Some(50.0)),
        520,
    );
    let mean = filter.lsa().mean_matrix().unwrap();
    let largest = symmetric_eigenvalues(mean.as_ref()).unwrap()[519];
    assert_relative_eq!(
        filter.rules().eigenvalue,
        2.0 / largest,
        max_relative = 0.02
    );
    assert_relative_eq!(
        filter.rules().trace,
        2.0 / trace(mean.as_ref()),
        max_relative = 0.002
    );
}

#[test]
fn the_desired_output_follows_the_drifting_response() {
    let model = SignalModel::identifier(coloured(), vec![1.0, 0.0])
        .drift_variance(0.01)
        .desired_delay(1);
    let refusal = model.clone().build(2).unwrap_err().to_string();
    assert!(refusal.contains("reach all of the response"), "{refusal}");
    let filter = solve(model, 4);
    let rng = &mut stream(2, 0);
    let mut path = filter.lsa().source().path(rng);
    for _ in 0..50 {
        let drift = path.drift().to_vec();
        let Update::RankOne {
            observation: seen, ..
        } = path.advance(rng)
        else {
            panic!()
        };
        let window = seen.features.to_vec(4);
        assert_abs_diff_eq!(
            seen.reward,
            window[1] + dot(&drift, &window),
            epsilon = 1e-13
        );
    }
    let moved: Vec<bool> = path.drift().iter().map(|&entry| entry != 0.0).collect();
    assert_eq!(moved, [false, true, true, false]);
}

#[test]
fn a_channel_that_carries_nothing_is_refused() {
    let refusal = |symbols: &[f64], response: &[f64]| {
        Channel::new(symbols.to_vec(), response.to_vec())
            .unwrap_err()
            .to_string()
    };
    assert!(refusal(&[1.0, 1.0], &[1.0]).contains("different symbols"));
    assert!(refusal(&[], &[1.0]).contains("different symbols"));
    assert!(refusal(&[-1.0, 1.0], &[0.0]).contains("gain"));
}
