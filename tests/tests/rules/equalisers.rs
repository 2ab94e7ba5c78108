//! Equalisers of complex symbols, against complex arithmetic written out.

use approx::assert_relative_eq;
use rand::RngExt;
use surestep_files::Problem;
use surestep_limits::{Finder, Method, Wanted};
use surestep_linalg::Complex;
use surestep_markov::stream;
use surestep_problem::Solution;

use crate::support::{load, simulation, theta_star};

const CHANNEL: [Complex; 2] = [Complex::new(1.0, 0.0), Complex::new(0.3, -0.4)];
const KEYS: &str = "[lms]\ntaps = 2\ndesired_delay = 1\nchannel = [1, '0.3-0.4j']\n";

fn equaliser(keys: &str) -> Problem {
    load(&format!("{KEYS}{keys}"), "")
}

fn weights(problem: &Problem) -> [Complex; 2] {
    let parts = theta_star(problem);
    [0, 2].map(|i| Complex::new(parts[i], parts[i + 1]))
}

/// Solves `(E[conj(u)·uᵀ] + leak·I)·θ = E[conj(u)·s]`, by a sum over the three symbols in a window.
fn wiener(symbols: &[Complex], noise: f64, leak: f64) -> [Complex; 2] {
    let mut input = [[Complex::ZERO; 2]; 2];
    let mut cross = [Complex::ZERO; 2];
    let count = symbols.len();
    for index in 0..count.pow(3) {
        let s = [0, 1, 2].map(|age| symbols[index / count.pow(age) % count]);
        let u = [0, 1].map(|age| CHANNEL[0] * s[age] + CHANNEL[1] * s[age + 1]);
        for i in 0..2 {
            cross[i] += u[i].conj() * s[1];
            (0..2).for_each(|j| input[i][j] += u[i].conj() * u[j]);
            input[i][i] += noise + leak;
        }
    }
    let [[a, b], [c, d]] = input;
    [d * cross[0] - b * cross[1], a * cross[1] - c * cross[0]].map(|entry| entry / (a * d - b * c))
}

fn qpsk() -> Vec<Complex> {
    (0..4)
        .map(|k| Complex::cis(std::f64::consts::FRAC_PI_4 * f64::from(2 * k + 1)))
        .collect()
}

#[test]
fn the_rest_point_is_the_wiener_solution() {
    let levels = [-3.0, -1.0, 1.0, 3.0].map(|level| level / 10f64.sqrt());
    let qam = levels
        .iter()
        .flat_map(|&re| levels.map(|im| Complex::new(re, im)));
    // Off centre, and wider along one diagonal than the other.
    let skewed = vec![
        Complex::new(1.0, 2.0),
        Complex::new(-1.0, -0.5),
        Complex::ONE,
    ];
    for (name, symbols) in [
        ("'QPSK'", qpsk()),
        ("'16-QAM'", qam.collect()),
        ("'bpsk'", vec![Complex::ONE, -Complex::ONE]),
        ("['(1+2j)', '-1-0.5i', 1]", skewed),
    ] {
        for (algorithm, leak) in [
            ("'lms'", 0.0),
            ("'leaky-lms'\nleakage = 0.2", 0.2),
            ("'delayed-lms'", 0.0),
            ("'momentum-lms'", 0.0),
            ("'block-lms'", 0.0),
            ("'filtered-x'", 0.0),
        ] {
            let keys =
                format!("symbols = {name}\nnoise_variance = 0.1\n[algorithm]\nname = {algorithm}");
            let expected = wiener(&symbols, 0.1, leak);
            for (found, expected) in weights(&equaliser(&keys)).into_iter().zip(expected) {
                assert!(
                    (found - expected).norm() < 1e-10,
                    "{keys}: {found} is not {expected}"
                );
            }
        }
    }
}

#[test]
fn a_file_gives_the_same_channel_as_a_list() {
    let expected = equaliser("symbols = 'qpsk'");
    let keys = "[lms]\ntaps = 2\ndesired_delay = 1\nchannel = 'data.csv'\nsymbols = 'qpsk'";
    for table in ["1\n(0.3-0.4j)\n", "1+0i,0.3-0.4i\n", "tap\n1\n0.3-0.4j\n"] {
        assert_eq!(theta_star(&load(keys, table)), theta_star(&expected));
    }
}

/// Chance fails this about once in 20,000 seeds.
#[test]
fn the_simulator_agrees_with_a_plain_loop() {
    const RUNS: usize = 20_000;
    const STEPS: usize = 30;
    let symbols = qpsk();
    for (algorithm, momentum) in [("'lms'", 0.0), ("'momentum-lms'\nmomentum = 0.5", 0.5)] {
        let problem = equaliser(&format!(
            "symbols = 'qpsk'\n[algorithm]\nname = {algorithm}"
        ));
        let Ok(Solution::Filter(filter)) = problem.solution() else {
            panic!("not a filter");
        };
        let best = weights(&problem);
        let rng = &mut stream(3, 0);
        let mut means = [0.0; 2];
        for _ in 0..RUNS {
            let sent: Vec<Complex> = (0..STEPS + 3)
                .map(|_| symbols[rng.random_range(0..4)])
                .collect();
            let mut theta = [Complex::ZERO; 2];
            let mut velocity = [Complex::ZERO; 2];
            for (step, s) in sent.windows(3).enumerate() {
                let u = [2, 1].map(|k| CHANNEL[0] * s[k] + CHANNEL[1] * s[k - 1]);
                let error = s[1] - theta[0] * u[0] - theta[1] * u[1];
                if step == STEPS {
                    means[0] += (theta[0] - best[0]).norm_sqr() + (theta[1] - best[1]).norm_sqr();
                    means[1] += error.norm_sqr() - filter.minimum_error();
                }
                for i in 0..2 {
                    velocity[i] = momentum * velocity[i] + error * u[i].conj();
                    theta[i] += 0.05 * velocity[i];
                }
            }
        }
        let runs = simulation(filter.lsa(), 0.05, STEPS as u64).run().unwrap();
        let summary = &runs.summaries()[0];
        for (found, total) in [summary.error, summary.loss.unwrap()].iter().zip(means) {
            let expected = total / RUNS as f64;
            assert!(
                (found.mean - expected).abs() < 6.0 * found.standard_error,
                "{found:?}: {expected}"
            );
        }
    }
}

fn limit_of(keys: &str) -> surestep_limits::Bracket {
    let problem = load(keys, "");
    let finder = Finder::new(problem.lsa().unwrap()).wanted(Wanted::MEAN_SQUARE);
    finder.seconds(1.0).find().unwrap().mean_square.unwrap()
}

/// With one tap and no echo, the error is multiplied by `1 − α·|s|²`, so the limit is `2·E|s|²/E|s|⁴`.
#[test]
fn limits_have_their_closed_forms() {
    let found = limit_of("[lms]\ntaps = 1\nchannel = ['1j']\nsymbols = '16qam'");
    assert!(found.holds(2.0 / 1.32), "{found:?}");
    assert_relative_eq!(found.value(), 2.0 / 1.32, max_relative = 0.05);
    let normalised = limit_of(&format!(
        "{KEYS}symbols = 'qpsk'\nnormalized = true\nepsilon = 0"
    ));
    assert_eq!(
        (normalised.method(), normalised.value()),
        (Method::Proved, 2.0)
    );
}
