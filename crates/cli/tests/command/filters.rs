//! LMS and NLMS.

use approx::assert_relative_eq;
use serde_json::Value;

use crate::json::check_result;
use crate::support::{Folder, flowed, number};

fn interval(figure: &Value) -> std::ops::RangeInclusive<f64> {
    number(figure, "/data_interval/0")..=number(figure, "/data_interval/1")
}

fn one_tap(settings: &str) -> Value {
    let folder = Folder::new();
    folder.write("filter.toml", format!("[lms]\ntaps = 1\n{settings}\n"));
    folder.json("limits filter.toml")
}

#[test]
fn one_tap_on_white_gaussian_input_has_the_limit_two_thirds_over_the_power() {
    let result = one_tap("ar = [0.0]\nvariance = 4");
    assert_relative_eq!(
        number(&result, "/limits/mean_square/value"),
        2.0 / 12.0,
        max_relative = 0.05
    );
    assert_eq!(result["filter"]["rules"][1]["verdict"], "unsafe");
    assert_ne!(result["filter"]["rules"][2]["verdict"], "unsafe");
    check_result(&result);
}

#[test]
fn one_tap_on_correlated_input_is_far_below_the_rule_for_independent_data() {
    let result = one_tap("ar = [0.9]\nvariance = 0.19");
    assert_relative_eq!(
        number(&result, "/limits/mean_square/value"),
        0.048,
        max_relative = 0.15
    );
    assert_relative_eq!(
        number(&result, "/limits/independent/value"),
        2.0 / 3.0,
        max_relative = 1e-6
    );
    assert_relative_eq!(
        number(&result, "/filter/wiener/0"),
        0.9,
        max_relative = 1e-9
    );
    assert!(
        result["filter"]["rules"]
            .as_array()
            .unwrap()
            .iter()
            .all(|rule| rule["verdict"] == "unsafe")
    );
}

#[test]
fn a_safe_step_of_nlms_comes_with_its_large_error() {
    // Inputs of size 1 and 0.001 and noise of size 0.01, in blocks of one, so that they are independent.
    let folder = Folder::new();
    folder.write(
        "signal.csv",
        format!(
            "x,d\n{}",
            "1,0.01\n1,-0.01\n0.001,0.01\n0.001,-0.01\n".repeat(10)
        ),
    );
    let settings = "series = 'signal.csv'\ninput = 'x'\ndesired = 'd'\ntaps = 1\nnormalized = true\nepsilon = 0\nblock = 1";
    folder.write(
        "filter.toml",
        format!("[lms]\n{settings}\n[run]\nstep = 0.5\n"),
    );
    let text = flowed(&folder.text("limits filter.toml"));
    assert!(text.contains("settles at 16.7"), "{text}");
}

#[test]
fn sunspots_get_an_interval_the_verdict_on_the_rules_and_a_replay() {
    let result = Folder::new().json("analyze --example sunspots");
    check_result(&result);
    let limit = &result["limits"]["mean_square"];
    let filter = &result["filter"];
    assert_relative_eq!(number(limit, "/value"), 2.1e-5, max_relative = 0.05);
    assert!(
        interval(limit).contains(&number(limit, "/value"))
            && *interval(limit).end() > 1.05 * interval(limit).start()
    );
    assert_eq!(
        [
            &limit["method"],
            &result["prediction"]["method"],
            &result["tuning"]["method"]
        ],
        [&Value::from("estimate"); 3]
    );
    let step = number(&result, "/recommendation/step");
    assert!(
        (number(&result, "/tuning/step_interval/0")..number(&result, "/tuning/step_interval/1"))
            .contains(&step)
    );
    assert!(step < *interval(limit).start());
    // Stata's first coefficient, and the rules 2/tr R and 2/max‖u‖².
    assert_relative_eq!(
        number(filter, "/wiener/0"),
        1.19582389902985,
        max_relative = 1e-9
    );
    assert_relative_eq!(number(filter, "/rules/1/step"), 5.3e-5, max_relative = 0.01);
    assert!((1e30..1e33).contains(&number(filter, "/rules/1/peak_error")));
    assert_relative_eq!(
        number(filter, "/rules/3/step"),
        1.48e-5,
        max_relative = 0.01
    );
    assert_eq!(
        [
            &filter["rules"][1]["verdict"],
            &filter["rules"][3]["verdict"]
        ],
        ["unsafe", "safe_in_any_order"]
    );
    assert_eq!(number(filter, "/replay/step"), step);
    assert!(number(filter, "/replay/mean_squared_error") < number(filter, "/desired_power"));
    let excess = number(&result, "/recommendation/value_error");
    assert_relative_eq!(
        number(&result, "/recommendation/misadjustment"),
        excess / number(filter, "/minimum_error")
    );

    let answer = surestep::answer::Answer::from_json(result.to_string().as_bytes()).unwrap();
    let text = flowed(&surestep::render::text(&answer));
    assert!(
        [
            "300 recorded windows",
            "diverges",
            "On resampled data",
            "misadjustment"
        ]
        .iter()
        .all(|part| text.contains(part)),
        "{text}"
    );
}

#[test]
fn a_gaussian_state_has_the_mixing_time_of_a_quadrature() {
    // From 3, the law after n steps is N(3·0.9ⁿ, 1 − 0.81ⁿ), and the stationary one is standard.
    let density = |x: f64, mean: f64, variance: f64| {
        (-0.5 * (x - mean).powi(2) / variance).exp() / (std::f64::consts::TAU * variance).sqrt()
    };
    let distance = |n: i32| {
        let mean = 3.0 * 0.9f64.powi(n);
        let variance = 1.0 - 0.81f64.powi(n);
        let gap = |x: f64| (density(x, mean, variance) - density(x, 0.0, 1.0)).abs();
        (-1000..1000)
            .map(|k| 0.005 * gap(0.01 * f64::from(k)))
            .sum::<f64>()
    };
    let steps = (1..).find(|&n| distance(n) <= 0.25).unwrap();
    let td = "[td]\nfeatures = { family = 'polynomial', degree = 0 }\nreward = { quadratic = 1 }\ndiscount = 0.5";
    for section in ["[lms]\ntaps = 1\nnormalized = true", td] {
        let folder = Folder::new();
        folder.write(
            "ar.toml",
            format!("{section}\nar = [0.9]\nvariance = 0.19\n"),
        );
        let text = flowed(&folder.text("analyze ar.toml --steps 10"));
        let words = format!("state mixes in {steps} steps from 3 standard deviations out");
        assert!(text.contains(&words), "{text}");
    }
}

#[test]
fn means_from_a_simulated_path_are_not_called_exact() {
    let folder = Folder::new();
    let signal =
        "ar = [0.5]\nresponse = [1, 0.5]\nnoise_variance = 0.1\ntaps = 2\nnormalized = true";
    folder.write(
        "filter.toml",
        format!("[lms]\n{signal}\n[algorithm]\nname = 'leaky-lms'\n"),
    );
    let command = "analyze filter.toml --steps 200 --effort quick";
    let text = flowed(&folder.text(command));
    assert!(
        text.contains("below the desired signal (estimate, one simulated path)"),
        "{text}"
    );
    assert!(!text.contains("(exact)"), "{text}");
    let result = folder.json(command);
    assert!(number(&result, "/problem/sampled_steps") >= 5e4);
    check_result(&result);
}

/// The model of the secondary path has the wrong sign.
#[test]
fn an_obstacle_in_sampled_means_is_an_estimate() {
    let folder = Folder::new();
    let signal = "ar = [0.5]\nresponse = [1, 0.5]\ntaps = 2\nnormalized = true";
    let algorithm = "name = 'filtered-x'\nsecondary_model = [-1]";
    folder.write(
        "filter.toml",
        format!("[lms]\n{signal}\n[algorithm]\n{algorithm}\n"),
    );
    let text = flowed(&folder.text("limits filter.toml"));
    assert!(
        text.contains("No step is safe (estimate, one simulated path)"),
        "{text}"
    );
    assert_eq!(
        folder.json("limits filter.toml")["limits"]["mean_square"]["method"],
        "estimate"
    );
}

/// The model of the path is nearly a quarter turn off, so θ spirals, and it passes the Wiener filter
/// `w = (0.5, 0.2, 0.1, 0)` only early on. There `θ ≈ nα·b` with `b = (0.815, 0.406, 0.203, 0.1)`,
/// which is nearest at `nα = w·b / b·b = 0.58`.
#[test]
fn a_filter_that_spirals_gets_the_step_of_its_first_pass() {
    let folder = Folder::new();
    let signal = "ar = []\nresponse = [1, 0.5, 0.2, 0.1]\ntaps = 4\nnoise_variance = 0.01";
    let paths = "secondary_path = [0, 1, 0]\nsecondary_model = [1, 0.03, -1]";
    folder.write(
        "filter.toml",
        format!("[lms]\n{signal}\n[algorithm]\nname = 'filtered-x'\n{paths}\n"),
    );
    let result = folder.json("analyze filter.toml --steps 10000 --effort quick");
    assert_relative_eq!(number(&result, "/tuning/step"), 5.8e-5, max_relative = 0.25);
}
