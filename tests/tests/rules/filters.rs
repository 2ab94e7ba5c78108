use std::f64::consts::PI;

use approx::assert_relative_eq;
use rand::RngExt;
use surestep_files::Problem;
use surestep_limits::Finder;
use surestep_markov::stream;
use surestep_replay::Replay;
use surestep_rule::{Learner, Sample};
use surestep_sa::Schedule;

use crate::support::{
    assert_agrees, limit, load, model, predict, simulation, theta_star, try_load,
};

fn recorded(samples: impl IntoIterator<Item = (f64, f64)>, lms: &str, algorithm: &str) -> Problem {
    let rows: String = samples
        .into_iter()
        .map(|(x, d)| format!("{x:?},{d:?}\n"))
        .collect();
    let keys = format!(
        "[lms]\nseries = 'data.csv'\ninput = 'x'\ndesired = 'd'\n{lms}\n[algorithm]\n{algorithm}"
    );
    load(&keys, &format!("x,d\n{rows}"))
}

fn noisy_samples(count: usize) -> Vec<(f64, f64)> {
    let rng = &mut stream(5, 0);
    let mut last = 0.0;
    let sample = |_| {
        let x = 0.5 * last + rng.random_range(-1.0..1.0);
        (
            x,
            std::mem::replace(&mut last, x) + rng.random_range(-0.3..0.3),
        )
    };
    (0..count).map(sample).collect()
}

const RULES: [&str; 5] = [
    "name = 'leaky-lms'\nleakage = 0.1",
    "name = 'delayed-lms'\ndelay = 2",
    "name = 'filtered-x'\nsecondary_path = [0, 0.9, 0.3]\nsecondary_model = [0.1, 1]",
    "name = 'momentum-lms'\nmomentum = 0.5",
    "name = 'block-lms'\nbatch = 3",
];

#[test]
fn limits_on_a_constant_input_have_their_closed_forms() {
    let on_constant = |algorithm: &str| recorded([(2.0, 1.0); 20], "taps = 1", algorithm);
    for delay in [1.0, 2.0, 5.0] {
        let problem = on_constant(&format!("name = 'delayed-lms'\ndelay = {delay}"));
        let expected = 2.0 * (PI / (4.0 * delay + 2.0)).sin() / 4.0;
        assert_relative_eq!(limit(&problem), expected, max_relative = 1e-6);
    }
    for (algorithm, expected, weight) in [
        ("name = 'leaky-lms'\nleakage = 1", 2.0 / 5.0, 0.4),
        (
            "name = 'momentum-lms'\nmomentum = 0.5",
            2.0 * 1.5 / 4.0,
            0.5,
        ),
        ("name = 'block-lms'\nbatch = 3", 2.0 / 4.0, 0.5),
    ] {
        let problem = on_constant(algorithm);
        assert_relative_eq!(limit(&problem), expected, max_relative = 1e-6);
        assert_relative_eq!(theta_star(&problem)[0], weight, max_relative = 1e-10);
    }
}

/// The noise arrives through the same delay as the output, from a recording that starts in silence.
#[test]
fn filtered_x_with_a_pure_delay_is_delayed_lms() {
    let rng = &mut stream(6, 0);
    let signs: Vec<f64> = (0..30)
        .map(|_| if rng.random_bool(0.5) { 1.0 } else { -1.0 })
        .collect();
    let noise = [0.0; 3].into_iter().chain(signs.iter().map(|x| 0.5 * x));
    let algorithm = "name = 'filtered-x'\nsecondary_path = [0, 0, 0, 1]";
    let problem = recorded(signs.iter().copied().zip(noise), "taps = 1", algorithm);
    assert_relative_eq!(theta_star(&problem)[0], 0.5, max_relative = 1e-10);
    assert_relative_eq!(
        limit(&problem),
        2.0 * (PI / 14.0).sin(),
        max_relative = 1e-6
    );
}

/// The tone has twelve samples in a period, so each sample of delay is 30°.
#[test]
fn filtered_x_on_a_tone_has_no_safe_step_past_a_phase_error_of_90_degrees() {
    for (delay, is_stable) in [
        (0, true),
        (2, true),
        (4, false),
        (6, false),
        (8, false),
        (10, true),
    ] {
        let tone = (0..49)
            .map(|n| (PI * f64::from(n) / 6.0).sin())
            .map(|x| (x, x));
        let model = format!(
            "name = 'filtered-x'\nsecondary_model = [{}1]",
            "0, ".repeat(delay)
        );
        let problem = recorded(tone, "taps = 2", &model);
        let obstacle = Finder::new(problem.lsa().unwrap()).obstacle().unwrap();
        assert_eq!(obstacle.is_none(), is_stable, "a delay of {delay}");
    }
}

#[test]
fn the_simulator_agrees_with_exact_errors_on_a_resampled_recording() {
    for algorithm in RULES {
        let problem = recorded(
            noisy_samples(25),
            "taps = 2\nblock = 5\nnormalized = true\nepsilon = 0.5",
            algorithm,
        );
        let model = model(&problem);
        for steps in [1, 40, 1100] {
            let exact = predict(&model, 0.1, steps);
            let runs = simulation(problem.lsa().unwrap(), 0.1, steps)
                .run()
                .unwrap();
            let summary = &runs.summaries()[0];
            assert_agrees(&summary.error, exact.mse, algorithm);
            assert_agrees(
                summary.loss.as_ref().unwrap(),
                exact.loss.unwrap().total,
                algorithm,
            );
            let averaged = summary.averaged_loss.as_ref().unwrap();
            assert_agrees(averaged, exact.averaged_loss.unwrap(), algorithm);
        }
    }
}

#[test]
fn a_replay_is_the_learner_run_through_the_recording() {
    let samples = noisy_samples(300);
    for algorithm in RULES {
        let problem = recorded(samples.clone(), "taps = 2", algorithm);
        let source = problem.source().unwrap();
        let steps: Vec<f64> = (1..=11).map(|k| 0.02 * f64::from(k)).collect();
        let schedules: Vec<Schedule> = steps
            .iter()
            .map(|&step| Schedule::constant(step).unwrap())
            .collect();
        let replay = Replay::of_rule(source.rule().unwrap(), vec![0.0; 2]).unwrap();
        for (replayed, step) in replay.run(&schedules, &|| false).iter().zip(steps) {
            let mut learner =
                Learner::new(&problem.rule().unwrap(), &problem.setting.unwrap()).unwrap();
            let mut total = 0.0;
            for pair in samples.windows(2) {
                learner
                    .learn(Sample::window(&[pair[1].0, pair[0].0], pair[1].1), step)
                    .unwrap();
                total += learner.error()[0].powi(2);
            }
            assert_relative_eq!(&replayed.weights[..], learner.theta(), max_relative = 1e-12);
            assert_relative_eq!(
                replayed.mean_squared_error,
                total / 299.0,
                max_relative = 1e-12
            );
        }
    }
}

/// The input has the autocorrelation 0.5^k, so `R = [[1, 0.5], [0.5, 1]]`.
#[test]
fn means_on_a_signal_model_are_those_of_its_covariances() {
    let on_signal = |response: &str, algorithm: &str| {
        let keys = "[lms]\nar = [0.5]\nvariance = 0.75\nnoise_variance = 0.1\ntaps = 2";
        load(
            &format!("{keys}\nresponse = {response}\n[algorithm]\n{algorithm}"),
            "",
        )
    };
    let leaky = on_signal("[1, 0]", "name = 'leaky-lms'\nleakage = 1");
    assert_relative_eq!(
        theta_star(&leaky),
        &[7.0 / 15.0, 2.0 / 15.0][..],
        max_relative = 1e-10
    );
    for (algorithm, gain) in [(RULES[1], 1.0), (RULES[3], 2.0), (RULES[4], 1.0 / 3.0)] {
        let problem = on_signal("[1, -2]", algorithm);
        assert_relative_eq!(theta_star(&problem), &[1.0, -2.0][..], max_relative = 1e-10);
        assert_relative_eq!(
            problem.lsa().unwrap().span_mean().unwrap()[(0, 1)],
            0.5 * gain,
            max_relative = 1e-10
        );
    }
    // The response is the secondary path followed by the weights (1, −2).
    let problem = on_signal("[0, 0.9, -1.5, -0.6]", RULES[2]);
    let filter = problem.solution().unwrap().filter().unwrap();
    assert_relative_eq!(theta_star(&problem), &[1.0, -2.0][..], max_relative = 1e-10);
    assert_relative_eq!(filter.wiener(), &[1.0, -2.0][..], max_relative = 1e-10);
    assert_relative_eq!(filter.minimum_error(), 0.1, max_relative = 1e-10);
}

/// The response is the secondary path, six ones, followed by the weights (1, −1).
#[test]
fn long_filters_rest_at_the_weights_that_made_their_data() {
    let on_signal = |response: &str, algorithm: &str| {
        let keys = "[lms]\nar = [0.5]\nvariance = 0.75\nnoise_variance = 0.1\ntaps = 40";
        load(
            &format!("{keys}\nresponse = {response}\n[algorithm]\n{algorithm}"),
            "",
        )
    };
    let mut weights = vec![0.0; 40];
    weights[..2].copy_from_slice(&[1.0, -1.0]);
    let filtered = "name = 'filtered-x'\nsecondary_path = [1, 1, 1, 1, 1, 1]";
    let problem = on_signal("[1, 0, 0, 0, 0, 0, -1]", filtered);
    assert_relative_eq!(theta_star(&problem), &weights[..], epsilon = 1e-9);
    let filter = problem.solution().unwrap().filter().unwrap();
    assert_relative_eq!(filter.minimum_error(), 0.1, max_relative = 1e-9);
    for (algorithm, gain) in [(RULES[1], 1.0), (RULES[3], 2.0), (RULES[4], 1.0 / 3.0)] {
        let problem = on_signal("[1, -1]", algorithm);
        assert_relative_eq!(theta_star(&problem), &weights[..], epsilon = 1e-10);
        let mean = problem.lsa().unwrap().span_mean().unwrap();
        assert_relative_eq!(mean[(0, 1)], 0.5 * gain, max_relative = 1e-10);
    }
}

/// The refusal of a filter on these `data`, when it is read or when it is solved.
fn refusal(data: &str, algorithm: &str) -> String {
    let row = |(x, d): (f64, f64)| format!("{x:?},{d:?}\n");
    let table = format!(
        "x,d\n{}",
        String::from_iter(noisy_samples(50).into_iter().map(row))
    );
    match try_load(&format!("[lms]\n{data}\n[algorithm]\n{algorithm}"), &table) {
        Ok(problem) => problem.lsa().unwrap_err().to_string(),
        Err(error) => error.to_string(),
    }
}

#[test]
fn sums_that_never_forget_are_refused() {
    let own = |update: &str| {
        format!(
            "vectors = ['velocity']\nrule = '''error = desired - dot(x, theta)\n\
             {update}\ntheta += alpha*velocity'''"
        )
    };
    let algorithms = [
        "name = 'momentum-lms'\nmomentum = 1".to_owned(),
        "name = 'momentum-lms'\nmomentum = -1".to_owned(),
        own("velocity += error*x - past(error*x, 4)"),
        // Only running this one shows that it never forgets.
        own("velocity = 0.5*velocity + 0.5*past(velocity, 2) + error*x"),
    ];
    for data in [
        "ar = [0.5]\nresponse = [1, 0.5]",
        "ar = [0.0]\nresponse = [1, 0.5]",
        "series = 'data.csv'\ninput = 'x'\ndesired = 'd'",
    ] {
        for (taps, algorithm) in [2, 25]
            .into_iter()
            .flat_map(|taps| algorithms.iter().map(move |own| (taps, own)))
        {
            let refusal = refusal(&format!("{data}\ntaps = {taps}"), algorithm);
            assert!(refusal.contains("`velocity` does not settle"), "{refusal}");
        }
    }
}

#[test]
fn a_sum_that_its_own_feedback_damps_settles() {
    let keys = "[lms]\nar = [0.5]\nresponse = [1, -2]\ntaps = 2\n[algorithm]\nvectors = ['total']";
    let rule = "error = desired - dot(x, theta)\ntotal += error*x - 0.2*past(total, 2)\ntheta += alpha*total";
    let problem = load(&format!("{keys}\nrule = '''{rule}'''"), "");
    assert_relative_eq!(theta_star(&problem), &[1.0, -2.0][..], max_relative = 1e-10);
}

#[test]
fn drift_through_a_secondary_path_is_refused() {
    let data = "ar = []\ntaps = 2\nresponse = [0, 1]\ndrift_variance = 1e-4";
    let refusal = refusal(data, "name = 'filtered-x'\nsecondary_path = [2]");
    assert!(refusal.contains("with `drift_variance`"), "{refusal}");
}

/// The input is (−1.5 + 0.5i)·iⁿ, whose power is 2.5, and the desired output is (0.8 − 0.4i) times it.
#[test]
fn complex_samples_are_read_as_numpy_and_matlab_write_them() {
    let numpy =
        "(-1.5+0.5j),(-1+1j)\n(-0.5-1.5j),(-1-1j)\n(1.5e+00-5e-01j),(1-1j)\n(0.5+1.5j),(1+1j)\n"
            .repeat(5);
    let matlab = numpy.replace(['(', ')'], "").replace('j', "i");
    for rows in [numpy, matlab] {
        for (algorithm, expected) in [("", 0.8), ("name = 'delayed-lms'", 0.4)] {
            let keys = format!(
                "[lms]\nseries = 'data.csv'\ninput = 'x'\ndesired = 'd'\ntaps = 1\n[algorithm]\n{algorithm}"
            );
            let problem = load(&keys, &format!("x,d\n{rows}"));
            assert_relative_eq!(theta_star(&problem), &[0.8, -0.4][..], max_relative = 1e-10);
            assert_relative_eq!(limit(&problem), expected, max_relative = 1e-6);
            let exact = predict(&model(&problem), 0.1, 4).loss.unwrap().total;
            let runs = simulation(problem.lsa().unwrap(), 0.1, 4).run().unwrap();
            assert_agrees(runs.summaries()[0].loss.as_ref().unwrap(), exact, algorithm);
            let filter = problem.solution().unwrap().filter().unwrap();
            assert_relative_eq!(filter.rules().eigenvalue, 0.8, max_relative = 1e-6);
        }
    }
}
