use approx::assert_relative_eq;
use serde_json::Value;
use surestep_analysis::{Analysis, BoundsOptions, Request};
use surestep_answer::Method;
use surestep_files::Problem;

use crate::support::{assert_agrees, example, limit, load, model, predict, simulation, theta_star};

#[test]
fn limits_and_errors_match_the_reference() {
    let cases: Vec<Value> =
        serde_json::from_str(include_str!("../../data/reference/rules.json")).unwrap();
    assert_eq!(cases.len(), 21);
    for case in cases {
        let keys = case["algorithm"].as_object().unwrap().iter();
        let algorithm: String = keys
            .map(|(key, value)| format!("{key} = {value}\n"))
            .collect();
        let lambda = format!("lambda = {}", case["lambda"]);
        let problem = example(case["problem"].as_str().unwrap(), &lambda, &algorithm);
        let number = |key: &str| case[key].as_f64().unwrap();
        let last = predict(&model(&problem), number("step"), number("steps") as u64);
        for (key, found) in [
            ("mean_square", limit(&problem)),
            ("value_error", last.loss.unwrap().total),
            ("mean_value_error", last.mean_loss.unwrap()),
        ] {
            assert!(
                (found / number(key) - 1.0).abs() < 1e-6,
                "{key} is {found} in {case}"
            );
        }
    }
}

#[test]
fn the_simulator_agrees_with_exact_errors() {
    for name in ["tdc", "htd", "etd", "vtrace", "momentum-td"] {
        let problem = example(
            "collision",
            "lambda = 0.6\ntrace_length = 3",
            &format!("name = '{name}'"),
        );
        let exact = predict(&model(&problem), 0.004, 150);
        let runs = simulation(problem.lsa().unwrap(), 0.004, 150)
            .run()
            .unwrap();
        let summary = &runs.summaries()[0];
        assert_agrees(&summary.error, exact.mse, name);
        assert_agrees(&summary.averaged_error, exact.averaged_mse, name);
        assert_agrees(
            summary.loss.as_ref().unwrap(),
            exact.loss.unwrap().total,
            name,
        );
    }
}

const CYCLE: &str = "from,to,probability,reward,weight
a,a,0.3,1,2
a,b,0.7,0,0.5714285714285714
b,c,1,2,1
c,a,0.5,-1,0.4
c,b,0.5,0,1.6";

fn on_cycle(table: &str, td: &str, algorithm: &str) -> Problem {
    let features = "[[1, 0], [0.5, 1], [-0.3, 2]]";
    let keys = format!(
        "[td]\ntransitions = 'data.csv'\nfeatures = {features}\ndiscount = 0.8\n{td}\n[algorithm]\n{algorithm}"
    );
    load(&keys, table)
}

/// On a chain with cycles the trace takes infinitely many values, and the means need no list of them.
#[test]
fn gradient_momentum_and_true_online_methods_have_the_fixed_point_of_td() {
    let on_policy: Vec<&str> = CYCLE
        .lines()
        .map(|line| line.rsplit_once(',').unwrap().0)
        .collect();
    let on_policy = on_policy.join("\n");
    for trace in ["lambda = 0.7", "lambda = 0.7\ntrace_length = 12"] {
        for name in ["tdc", "gtd2", "tdrc", "htd", "momentum-td"] {
            let plain = on_cycle(CYCLE, trace, "");
            let problem = on_cycle(CYCLE, trace, &format!("name = '{name}'"));
            assert!(!problem.is_plain());
            assert_relative_eq!(
                theta_star(&problem),
                theta_star(&plain),
                max_relative = 1e-10
            );
        }
    }
    let problem = on_cycle(&on_policy, "lambda = 0.7", "name = 'true-online'");
    let plain = on_cycle(&on_policy, "lambda = 0.7", "");
    assert_eq!(
        surestep_stacked::RuleMeans::of(problem.lsa().unwrap())
            .unwrap()
            .sampled_steps(),
        None
    );
    assert_relative_eq!(
        theta_star(&problem),
        theta_star(&plain),
        max_relative = 1e-10
    );
}

/// Two states that alternate, with the features 1 and 2. Each has the follow-on weight 1/(1 − γ).
#[test]
fn emphatic_td_has_the_mean_of_its_closed_form() {
    let keys = "[td]\ntransitions = 'data.csv'\nfeatures = [[1], [2]]\ndiscount = 0.9\n[algorithm]\nname = 'etd'";
    let problem = load(keys, "from,to,probability,reward\na,b,1,1\nb,a,1,0");
    let mean = 10.0 * 0.5 * ((1.0 - 1.8) + 2.0 * (2.0 - 0.9));
    assert_relative_eq!(
        problem.lsa().unwrap().span_mean().unwrap()[(0, 0)],
        mean,
        max_relative = 1e-10
    );
    assert_relative_eq!(theta_star(&problem)[0], 5.0 / mean, max_relative = 1e-10);
}

#[test]
fn where_td_has_no_safe_step_the_answer_names_a_rule_that_has() {
    let problem = Problem::example("baird").unwrap();
    let answer = Analysis::new(&problem, Request::default())
        .limits()
        .unwrap();
    let alternative = answer.alternative.unwrap();
    let own = example("baird", "", &format!("name = '{}'", alternative.algorithm));
    assert_relative_eq!(alternative.limit.value, limit(&own), max_relative = 1e-6);
}

#[test]
fn the_certificate_and_the_papers_bounds_cover_a_rule_of_their_form_and_no_other() {
    for (name, is_covered) in [("tdc", true), ("momentum-td", false)] {
        let problem = example("collision", "", &format!("name = '{name}'"));
        let answer = Analysis::new(&problem, Request::default())
            .bounds(BoundsOptions::default())
            .unwrap();
        let method = answer.mean_square_limit().unwrap().method;
        assert_eq!(
            method,
            if is_covered {
                Method::Proved
            } else {
                Method::Exact
            }
        );
        assert_eq!(
            answer.bounds.unwrap().assumptions[0].holds,
            is_covered.then_some(true)
        );
    }
}
