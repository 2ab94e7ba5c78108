//! The numbers and the shape of `--json`. Reference values are from dense double-precision solves.

use approx::assert_relative_eq;
use serde_json::Value;
use surestep::answer::{Answer, ReadError};

use crate::support::{Folder, number, timeless};

fn keys(object: &Value) -> Vec<&str> {
    object
        .as_object()
        .unwrap()
        .keys()
        .map(String::as_str)
        .collect()
}

fn null_fields<'a>(value: &'a Value, found: &mut Vec<&'a str>) {
    match value {
        Value::Array(items) => items.iter().for_each(|item| null_fields(item, found)),
        Value::Object(fields) => fields.iter().for_each(|(key, field)| match field {
            Value::Null => found.push(key),
            _ => null_fields(field, found),
        }),
        _ => {}
    }
}

/// Checks what holds of every result: each `null` has a reason, and it reads back unchanged.
#[track_caller]
pub fn check_result(result: &Value) {
    let notes = result["notes"].to_string();
    let mut nulls = Vec::new();
    null_fields(result, &mut nulls);
    for field in nulls {
        assert!(
            notes.contains(&format!("{field}`")),
            "no reason for the null {field} in {notes}"
        );
    }
    let read = Answer::from_json(result.to_string().as_bytes()).unwrap();
    assert_eq!(
        &serde_json::from_str::<Value>(&read.to_json()).unwrap(),
        result
    );
}

#[test]
fn each_command_gives_its_parts() {
    let folder = Folder::new();
    for (command, parts) in [
        (
            "analyze",
            &[
                "limits",
                "certificate",
                "prediction",
                "tuning",
                "recommendation",
                "simulation",
            ][..],
        ),
        ("limits", &["limits", "certificate", "prediction"]),
        ("predict", &["prediction"]),
        ("tune", &["limits", "tuning"]),
        ("simulate", &["simulation"]),
        ("bounds", &["limits", "certificate", "bounds"]),
    ] {
        let result = folder.json(&format!("{command} two.toml"));
        assert_eq!(
            keys(&result),
            [&["format", "problem", "criterion"], parts, &["notes"]].concat(),
            "{command}"
        );
        assert_eq!(result["format"], 1);
        check_result(&result);
    }
}

#[test]
fn analyze_matches_the_reference_and_its_simulation() {
    let result = Folder::new().json("analyze two.toml --replicas 4000");
    for (pointer, expected) in [
        ("/problem/theta_star/0", 4.0 / 3.0),
        ("/limits/mean/value", 3.0 / 7.0),
        ("/limits/mean_square/value", 0.19345589921232315),
        ("/limits/fourth_moment/value", 0.09228497123475261),
        // Independent draws: E(1 − αA)² = 1 at α = 2·E[A]/E[A²].
        ("/limits/independent/value", 2.0 * 0.5 / 0.75),
        ("/prediction/mse", 0.11382689404126087),
        ("/prediction/averaged_mse", 0.06217994668870433),
        ("/prediction/stationary_mse", 0.128989740446917),
        ("/prediction/stationary_bias/0", 0.08805031446540874),
    ] {
        assert_relative_eq!(number(&result, pointer), expected, max_relative = 1e-6);
    }
    assert_eq!(result["limits"]["mean_square"]["method"], "proved");
    assert!(number(&result, "/certificate/step") >= 0.99 * 0.193455899);
    // Two checks at 4.5 standard errors: a false alarm once in 70,000 seeds.
    for (index, part) in ["prediction", "recommendation"].into_iter().enumerate() {
        let run = &result["simulation"][index];
        assert_eq!(run["step"], result[part]["step"]);
        assert!(
            (number(run, "/mse") - number(&result[part], "/mse")).abs()
                < 4.5 * number(run, "/mse_stderr")
        );
    }
}

#[test]
fn baird_has_no_safe_step_and_a_reason() {
    let result = Folder::new().json("analyze --example baird");
    assert_eq!(number(&result, "/limits/mean_square/value"), 0.0);
    assert_eq!(
        [
            &result["tuning"],
            &result["recommendation"],
            &result["certificate"]
        ],
        [&Value::Null; 3]
    );
    assert!(result["obstacle"].as_str().unwrap().contains("eigenvalue"));
    assert!(number(&result, "/prediction/mse") > 10.0 * number(&result, "/problem/initial_mse"));
    check_result(&result);
}

#[test]
fn a_smaller_step_gets_a_faster_certificate_and_a_true_bound() {
    let folder = Folder::new();
    let widest = folder.json("limits two.toml");
    for step in ["0.05", "5/(n+99)"] {
        let result = folder.json(&format!("limits two.toml --step {step} --steps 1000"));
        assert_relative_eq!(number(&result, "/certificate/step"), 0.05);
        assert!(number(&result, "/certificate/rate") > number(&widest, "/certificate/rate"));
        assert!(
            number(&result, "/certificate/error_bound/mse") >= number(&result, "/prediction/mse")
        );
    }
    let past = folder.json("limits two.toml --step 0.3");
    assert_eq!(past["certificate"], widest["certificate"]);
    assert!(
        past["notes"]
            .to_string()
            .contains("past the mean-square limit")
    );
}

#[test]
fn predict_says_when_a_step_is_unstable() {
    let result = Folder::new().json("predict two.toml --step 0.2");
    assert!(
        result["notes"]
            .to_string()
            .contains("The step 0.2 is not stable")
    );
    assert_eq!(result["prediction"]["stationary_mse"], Value::Null);
    check_result(&result);
}

#[test]
fn tuned_steps_give_the_errors_that_predict_gives() {
    let folder = Folder::new();
    for (options, field) in [
        ("--loss prediction", "value_error"),
        ("--loss parameter --iterate averaged", "averaged_mse"),
    ] {
        let tuning =
            &folder.json(&format!("tune --example boyan --steps 1000 {options}"))["tuning"];
        let error = |step: String| {
            number(
                &folder.json(&format!(
                    "predict --example boyan --steps 1000 --step {step}"
                ))["prediction"],
                &format!("/{field}"),
            )
        };
        let [step, scale, offset, power] = [
            "/step",
            "/schedule/scale",
            "/schedule/offset",
            "/schedule/power",
        ]
        .map(|at| number(tuning, at));
        assert_relative_eq!(
            error(step.to_string()),
            number(tuning, "/error"),
            max_relative = 1e-3
        );
        assert_relative_eq!(
            error(format!("{scale}/(n{offset:+})^{power}")),
            number(tuning, "/schedule/error"),
            max_relative = 1e-3
        );
        assert!(
            [0.7, 1.4]
                .iter()
                .all(|factor| error((factor * step).to_string()) > number(tuning, "/error"))
        );
    }
}

#[test]
fn the_fewest_steps_reach_the_target_and_fewer_do_not() {
    let folder = Folder::new();
    let target = &folder.json("tune two.toml --target 0.01")["tuning"]["target"];
    let steps = number(target, "/steps");
    let step = number(target, "/step");
    assert!(
        number(
            &folder.json(&format!("predict two.toml --step {step} --steps {steps}")),
            "/prediction/mse"
        ) <= 0.01 * 1.001
    );
    assert!(
        number(
            &folder.json(&format!("tune two.toml --steps {}", (0.95 * steps).floor())),
            "/tuning/error"
        ) > 0.01
    );
}

#[test]
fn several_steps_share_their_paths_and_carry_their_warnings() {
    let folder = Folder::new();
    let result = folder.json("simulate two.toml --step 0.05,0.15,3 --steps 3000 --replicas 100");
    let runs = result["simulation"].as_array().unwrap();
    assert_eq!(
        runs.iter()
            .map(|run| run["tails"].as_str().unwrap())
            .collect::<Vec<_>>(),
        ["light", "heavy", "unstable"]
    );
    assert_eq!(
        (&runs[2]["diverged"], &runs[2]["mse"]),
        (&Value::from(100), &Value::Null)
    );
    let notes = result["notes"].to_string();
    assert!(
        notes.contains("fourth-moment limit: the step 0.15")
            && notes.contains("100 of 100 runs diverged")
            && notes.contains("overflows")
    );
    let alone = folder.json("simulate two.toml --step 0.15 --steps 3000 --replicas 100");
    assert_relative_eq!(
        number(&alone, "/simulation/0/mse"),
        number(&runs[1], "/mse"),
        max_relative = 1e-9
    );
    let quantiles = ["p10", "median", "p90", "p99", "max"]
        .map(|name| number(&runs[0]["quantiles"], &format!("/{name}")));
    assert!(quantiles.is_sorted());
    Answer::from_json(result.to_string().as_bytes()).unwrap();
}

#[test]
fn where_exact_analysis_is_out_of_reach_the_error_is_a_labelled_simulation() {
    let result = Folder::new().json("predict --example gaussian-td --steps 500 --replicas 50");
    assert_eq!(result["prediction"]["method"], "estimate");
    assert_eq!(result["prediction"]["simulated"]["replicas"], 50);
    assert_eq!(result["prediction"]["mse"], result["simulation"][0]["mse"]);
    check_result(&result);
}

#[test]
fn threads_change_no_number_and_seeds_do() {
    let folder = Folder::new();
    let run = |options: &str| {
        timeless(folder.json(&format!("analyze --example boyan --steps 2000 {options}")))
    };
    let single = run("--threads 1");
    assert_eq!(single, run("--threads 2"));
    let other = run("--seed 1");
    assert_eq!(single["prediction"], other["prediction"]);
    assert_ne!(
        single["simulation"][0]["mse"],
        other["simulation"][0]["mse"]
    );
}

/// Checks that every stored field is written again, unchanged. A later release adds fields of its own.
fn assert_holds(written: &Value, stored: &Value) {
    match (written, stored) {
        (Value::Object(written), Value::Object(stored)) => stored
            .iter()
            .for_each(|(key, field)| assert_holds(&written[key], field)),
        (Value::Array(written), Value::Array(stored)) if written.len() == stored.len() => written
            .iter()
            .zip(stored)
            .for_each(|(a, b)| assert_holds(a, b)),
        _ => assert_eq!(written, stored),
    }
}

#[test]
fn a_result_of_the_first_release_still_opens() {
    let stored = include_bytes!("stored/result-1.json");
    let answer = Answer::from_json(stored).unwrap();
    assert_relative_eq!(
        answer.mean_square_limit().unwrap().value,
        0.19345589921232315,
        max_relative = 1e-6
    );
    assert!(
        surestep::render::text(&answer).contains("Recommendation")
            && surestep::render::html(&answer).contains("<svg")
    );
    // No field may vanish, which reading alone would not notice.
    let written: Value = serde_json::from_str(&answer.to_json()).unwrap();
    assert_holds(&written, &serde_json::from_slice(stored).unwrap());
    assert!(matches!(
        Answer::from_json(br#"{"format": 2}"#),
        Err(ReadError::Newer(2))
    ));
}
