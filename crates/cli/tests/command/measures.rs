//! The errors that the options choose, against plain loops and closed forms.

use approx::assert_relative_eq;
use rand::RngExt;
use serde_json::Value;

use crate::json::check_result;
use crate::support::{Folder, flowed, number, timeless};

/// One state whose episode is one step, with the feature 2 and a reward of 0 or 2. From `θ = 0` the
/// error `2θ − 1` has the mean `−(1 − 4α)ⁿ`, and its noise is that of a running mean with the step `4α`.
fn coin() -> Folder {
    let folder = Folder::new();
    folder.write(
        "t.csv",
        "from,to,probability,reward,terminal\na,a,0.5,0,1\na,a,0.5,2,1\n",
    );
    folder.write("f.csv", "state,f\na,2\n");
    folder.write("coin.toml", "[td]\ntransitions = 't.csv'\nfeatures = 'f.csv'\ndiscount = 0.9\nstart = 'a'\n[run]\nstep = 0.0125\n");
    folder
}

/// `E[e_m·e_n]` for that error, with `m ≤ n` and the effective step `rate`.
fn covariance(rate: f64, m: i32, n: i32) -> f64 {
    let left = (1.0 - rate).powi(2 * m);
    (left + (1.0 - left) * rate / (2.0 - rate)) * (1.0 - rate).powi(n - m)
}

/// Checks an exact error, and a simulated one to 4.5 standard errors: a false alarm once in 150,000 seeds.
#[track_caller]
fn assert_error(folder: &Folder, options: &str, expected: f64) {
    let predicted = folder.json(&format!("predict coin.toml {options}"));
    check_result(&predicted);
    assert_eq!(predicted["prediction"]["method"], "exact");
    assert_relative_eq!(
        number(&predicted, "/prediction/error"),
        expected,
        max_relative = 1e-6
    );
    let run =
        &folder.json(&format!("simulate coin.toml --replicas 4000 {options}"))["simulation"][0];
    assert!(
        (number(run, "/error") - expected).abs() < 4.5 * number(run, "/error_stderr"),
        "{run}"
    );
}

#[test]
fn the_mean_over_time_and_the_tail_average_have_their_closed_forms() {
    let folder = coin();
    for steps in [7, 1000] {
        let mean = (1..=steps).map(|n| covariance(0.05, n, n)).sum::<f64>() / f64::from(steps);
        assert_error(&folder, &format!("--steps {steps} --measure mean"), mean);
        assert_error(
            &folder,
            &format!("--steps {steps} --measure mean --loss parameter"),
            mean / 4.0,
        );
        let plain = folder.json(&format!("predict coin.toml --steps {steps}"));
        assert_relative_eq!(
            number(&plain, "/prediction/mean_value_error"),
            mean,
            max_relative = 1e-6
        );

        let tail = || steps / 2 + 1..=steps;
        let sum: f64 = tail()
            .flat_map(|m| tail().map(move |n| covariance(0.05, m.min(n), m.max(n))))
            .sum();
        assert_error(
            &folder,
            &format!("--steps {steps} --iterate tail"),
            sum / (tail().count() as f64).powi(2),
        );
    }
}

#[test]
fn the_projected_error_is_that_of_the_expected_update() {
    // A state that returns to itself has A = 4·(1 − γ) and C = 4, so the projected error is (1 − γ)² times the value error.
    let folder = coin();
    folder.write(
        "t.csv",
        "from,to,probability,reward\na,a,0.5,0\na,a,0.5,2\n",
    );
    let value_error = number(
        &folder.json("predict coin.toml --steps 500"),
        "/prediction/value_error",
    );
    assert_error(&folder, "--steps 500 --loss projected", 0.01 * value_error);
    folder.refuses(
        "predict two.toml --loss projected",
        &["needs a [td] problem"],
    );
}

#[test]
fn the_area_under_the_curve_is_tuned_like_any_error() {
    let folder = coin();
    let area = |step: f64| {
        (1..=2000)
            .map(|n| covariance(4.0 * step, n, n))
            .sum::<f64>()
            / 2000.0
    };
    let best = (0..400)
        .map(|k| area(0.2 * 0.98f64.powi(k)))
        .fold(f64::INFINITY, f64::min);
    let result = folder.json("analyze coin.toml --steps 2000 --measure mean");
    check_result(&result);
    assert!(area(number(&result, "/tuning/step")) < 1.01 * best);
    let text = flowed(&folder.text("analyze coin.toml --steps 2000 --measure mean"));
    assert!(
        text.contains("Over 2,000 steps the mean value error")
            && text.matches("agrees").count() == 2,
        "{text}"
    );
}

/// TD(λ) on the walk of 19 states, as in figure 12.6 of Sutton and Barto (2018): the mean over ten episodes
/// of the root mean square error, and its standard error.
fn walk_by_hand(step: f64, lambda: f64) -> (f64, f64) {
    const RUNS: usize = 1000;
    let rng = &mut surestep_markov::stream(9, 0);
    let mut run = || {
        let mut values = [0.0; 21];
        let mut total = 0.0;
        for _ in 0..10 {
            let mut trace = [0.0; 21];
            let mut state = 10;
            while state % 20 != 0 {
                let next = if rng.random_bool(0.5) {
                    state + 1
                } else {
                    state - 1
                };
                let delta =
                    f64::from(next == 20) - f64::from(next == 0) + values[next] - values[state];
                trace.iter_mut().for_each(|entry| *entry *= lambda);
                trace[state] += 1.0;
                values
                    .iter_mut()
                    .zip(trace)
                    .for_each(|(value, entry)| *value += step * delta * entry);
                state = next;
            }
            let squares: f64 = (1..20)
                .map(|state| (values[state] - (state as f64 - 10.0) / 10.0).powi(2))
                .sum();
            total += (squares / 19.0).sqrt();
        }
        total / 10.0
    };
    let errors: Vec<f64> = (0..RUNS).map(|_| run()).collect();
    let mean = errors.iter().sum::<f64>() / RUNS as f64;
    (
        mean,
        errors
            .iter()
            .map(|error| (error - mean).powi(2))
            .sum::<f64>()
            .sqrt()
            / RUNS as f64,
    )
}

/// Two checks at 4.5 standard errors: a false alarm once in 70,000 seeds.
#[test]
fn root_errors_over_episodes_are_the_textbooks_whole_or_in_shards() {
    let folder = Folder::new();
    folder.text("init random-walk-19 walk");
    let text = folder
        .read("walk/problem.toml")
        .replace("[td]", "[td]\nlambda = 0.8\nstate_weights = 'uniform'");
    folder.write("walk/problem.toml", &text);
    let options = "--step 0.3 --episodes 10 --measure mean --root --checkpoints 5 --replicas 1000";
    let whole = folder.json(&format!("simulate walk {options}"));
    check_result(&whole);
    let (expected, noise) = walk_by_hand(0.3, 0.8);
    let agrees = |run: &Value| {
        (number(run, "/error") - expected).abs() < 4.5 * number(run, "/error_stderr").hypot(noise)
    };
    assert!(
        agrees(&whole["simulation"][0]),
        "{expected} {}",
        whole["simulation"][0]["error"]
    );
    let times: Vec<_> = whole["simulation"][0]["curve"]
        .as_array()
        .unwrap()
        .iter()
        .map(|point| number(point, "/steps"))
        .collect();
    assert_eq!(times, [2.0, 4.0, 6.0, 8.0, 10.0]);

    for index in [1, 2] {
        folder.text(&format!(
            "simulate walk {options} --shard {index}/2 --output {index}.json"
        ));
    }
    assert_eq!(
        timeless(folder.json("merge 1.json 2.json")),
        timeless(whole)
    );

    // With no momentum to speak of, this rule is TD(λ) by another kernel.
    let own = "[algorithm]\nvectors = ['z', 'v']\ncleared = ['z']\nrule = '''\nz = gamma*lambda*z + x\n\
        v = 1e-9*v + alpha*(reward + gamma*dot(next, theta) - dot(x, theta))*z\ntheta += v\n'''\n";
    folder.write("walk/problem.toml", text + own);
    assert!(agrees(
        &folder.json(&format!("simulate walk {options}"))["simulation"][0]
    ));
}

#[test]
fn errors_that_have_no_meaning_are_refused() {
    let folder = coin();
    folder.refuses("simulate two.toml --episodes 5", &["whose episodes end"]);
    folder.refuses(
        "tune coin.toml --measure mean --iterate tail",
        &["last iterate"],
    );
    folder.refuses(
        "simulate --example gaussian-lms --root",
        &["can be negative"],
    );
}
