//! Results from logs of a process whose true answers are known.

use rand::RngExt;
use serde_json::Value;

use crate::json::check_result;
use crate::support::{Folder, flowed, number, timeless};

/// The chance that each of three states moves on to the next, its reward, and its feature.
const STATES: [(f64, f64, f64); 3] = [(0.3, 1.0, 1.0), (0.5, 0.0, 2.0), (0.6, -1.0, 0.5)];

/// A folder with the true problem, and one that reads `log.csv`.
fn folder() -> Folder {
    let folder = Folder::new();
    let mut transitions = "from,to,probability,reward\n".to_owned();
    let mut features = "state,f\n".to_owned();
    for (state, (leave, reward, feature)) in STATES.into_iter().enumerate() {
        transitions += &format!(
            "{state},{state},{},{reward}\n{state},{},{leave},{reward}\n",
            1.0 - leave,
            (state + 1) % 3
        );
        features += &format!("{state},{feature}\n");
    }
    folder.write("transitions.csv", transitions);
    folder.write("features.csv", features);
    for (name, data) in [
        ("true.toml", "transitions = 'transitions.csv'"),
        ("logged.toml", "log = 'log.csv'"),
    ] {
        folder.write(name, format!("[td]\n{data}\nfeatures = 'features.csv'\ndiscount = 0.8\n[run]\nsteps = 300\ntheta0 = [3]\n"));
    }
    folder
}

fn write_log(folder: &Folder, rows: usize, seed: u64) {
    let mut rng = surestep_markov::stream(seed, 0);
    let mut state = 0;
    let mut log = "state,reward,next_state\n".to_owned();
    for _ in 0..rows {
        let (leave, reward, _) = STATES[state];
        let next = (state + usize::from(rng.random_bool(leave))) % 3;
        log += &format!("{state},{reward},{next}\n");
        state = next;
    }
    folder.write("log.csv", log);
}

#[test]
fn the_limit_approaches_the_true_one_and_the_intervals_cover_it() {
    const LOGS: u64 = 10;
    let folder = folder();
    let truth = folder.json("analyze true.toml --replicas 2");
    let limit = number(&truth, "/limits/mean_square/value");
    let step = number(&truth, "/tuning/step");
    let covers = |result: &Value, ends: [&str; 2], value: f64| {
        (number(result, ends[0])..=number(result, ends[1])).contains(&value)
    };
    let mut limits_covered = 0;
    let mut steps_covered = 0;
    let [short, long] = [400, 25_600].map(|rows| {
        let mut squares = 0.0;
        for seed in 0..LOGS {
            write_log(&folder, rows, seed + rows as u64);
            let result = folder.json("analyze logged.toml --replicas 2");
            limits_covered += u64::from(covers(
                &result,
                [
                    "/limits/mean_square/data_interval/0",
                    "/limits/mean_square/data_interval/1",
                ],
                limit,
            ));
            steps_covered += u64::from(covers(
                &result,
                ["/tuning/step_interval/0", "/tuning/step_interval/1"],
                step,
            ));
            squares += (number(&result, "/limits/mean_square/value") / limit - 1.0).powi(2);
        }
        (squares / LOGS as f64).sqrt()
    });
    // 64 times the data give an eighth of the error. By the F law, a half is exceeded once in 10,000 seeds.
    assert!(long < short / 2.0 && long < 0.02, "{short} {long}");
    // Intervals at 95% miss 6 of 20 times or more once in 3,000 seeds.
    assert!(
        limits_covered >= 15 && steps_covered >= 15,
        "{limits_covered} {steps_covered}"
    );
}

#[test]
fn results_from_a_log_are_estimates_about_the_fitted_model_on_any_threads() {
    let folder = folder();
    write_log(&folder, 1000, 1);
    let result = folder.json("analyze logged.toml --threads 1");
    assert_eq!(
        timeless(result.clone()),
        timeless(folder.json("analyze logged.toml --threads 2"))
    );
    check_result(&result);
    let result = folder.json("limits logged.toml --effort quick");
    for limit in
        ["mean", "mean_square", "fourth_moment", "independent"].map(|name| &result["limits"][name])
    {
        assert_eq!(limit["method"], "estimate");
        let ends = [
            "/data_interval/0",
            "/lower",
            "/value",
            "/upper",
            "/data_interval/1",
        ];
        assert!(ends.map(|end| number(limit, end)).is_sorted(), "{limit}");
    }
    let text = flowed(&folder.text("analyze logged.toml"));
    let unqualified = text
        .replace("safe for the fitted model", "")
        .replace("exact for the fitted model", "");
    assert!(
        text.contains("1,000 logged transitions")
            && !["safe", "exact", "proved"]
                .iter()
                .any(|word| unqualified.contains(word)),
        "{text}"
    );
}

#[test]
fn a_real_log_of_features_gets_a_recommendation_with_intervals() {
    let problem = concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/../../tests/data/mountain-car-log/problem.toml"
    );
    let output = Folder::new()
        .command("analyze --json")
        .arg(problem)
        .output()
        .unwrap();
    let result: Value = serde_json::from_slice(&output.stdout).unwrap();
    check_result(&result);
    // ‖θ*‖² by least squares on the log.
    approx::assert_relative_eq!(
        number(&result, "/problem/initial_mse"),
        4821.7158,
        max_relative = 1e-6
    );
    let increasing = [
        "/tuning/step_interval/0",
        "/recommendation/step",
        "/tuning/step_interval/1",
        "/limits/mean_square/data_interval/0",
        "/limits/mean_square/value",
        "/limits/mean_square/data_interval/1",
    ];
    assert!(
        increasing.map(|at| number(&result, at)).is_sorted(),
        "{}",
        result["limits"]
    );
    assert!(
        number(&result, "/recommendation/value_error") < number(&result, "/prediction/value_error")
    );
}
