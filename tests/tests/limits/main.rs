//! Critical steps of the problem files, against reference values.

mod corridors;

use std::fs;
use std::path::{Path, PathBuf};

use approx::assert_relative_eq;
use surestep::problem::Problem;
use surestep_limits::{Finder, Limits, Obstacle, Stable, Wanted};
use surestep_moments::limits;

fn reference(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("data/reference")
        .join(name)
}

fn find(problem: &Problem, wanted: Wanted) -> Limits {
    Finder::new(problem.lsa().unwrap())
        .wanted(wanted)
        .seconds(60.0)
        .find()
        .unwrap()
}

/// Loads `problem.toml` from among these files.
fn written(files: &[(&str, &[u8])]) -> Problem {
    let folder = tempfile::tempdir().unwrap();
    for (name, bytes) in files {
        fs::write(folder.path().join(name), bytes).unwrap();
    }
    Problem::load(folder.path().join("problem.toml")).unwrap()
}

fn td(transitions: &str, features: &str, discount: f64) -> Problem {
    let toml = format!(
        "[td]\ntransitions = 't.csv'\nfeatures = 'f.csv'\ndiscount = {discount}\nstart = '0'"
    );
    written(&[
        ("problem.toml", toml.as_bytes()),
        ("t.csv", transitions.as_bytes()),
        ("f.csv", features.as_bytes()),
    ])
}

fn mean_square(problem: &Problem) -> f64 {
    limits::mean_square(&problem.lsa().unwrap().edge_model(10_000).unwrap()).unwrap()
}

#[test]
fn limits_match_the_dense_reference_and_are_certified_to_99_percent() {
    let text = fs::read_to_string(reference("moments.json")).unwrap();
    let values: serde_json::Value = serde_json::from_str(&text).unwrap();
    let mut compared = 0;
    for (name, entry) in values["problems"].as_object().unwrap() {
        let problem = if name.ends_with(".toml") {
            Problem::load(reference(name))
        } else {
            Problem::example(name)
        };
        let found = find(&problem.unwrap(), Wanted::ALL);
        assert_eq!(found.notes, [], "{name}");
        for (key, limit) in [
            ("mean", found.mean),
            ("mean_square", found.mean_square),
            ("fourth_moment", found.fourth_moment),
        ] {
            if let Some(expected) = entry["limits"][key].as_f64() {
                assert_relative_eq!(limit.unwrap().value(), expected, max_relative = 1e-6);
                compared += 1;
            }
        }
        let square = found.mean_square.unwrap();
        assert!(
            square.certificate.unwrap().step() >= 0.99 * square.value(),
            "{name}"
        );
    }
    assert_eq!(compared, 20);
}

#[test]
fn redundant_features_divide_every_limit_by_their_number() {
    let header: String = (0..20).map(|k| format!(",f{k}")).collect();
    let features = format!("state{header}\n0{}\n", ",1".repeat(20));
    let found = find(
        &td(
            "from,to,probability,reward,terminal\n0,0,1,1,true\n",
            &features,
            0.9,
        ),
        Wanted::ALL,
    );
    for limit in [
        found.mean,
        found.mean_square,
        found.fourth_moment,
        found.independent,
    ] {
        assert_relative_eq!(limit.unwrap().value(), 0.1, max_relative = 1e-6);
    }
    assert_relative_eq!(found.almost_sure.unwrap().value(), 0.1, max_relative = 1e-4);
}

/// Baird's star with this many outer states. The centre is the last.
fn star(outer: usize) -> Problem {
    let mut transitions = String::from("from,to,probability,reward,weight\n");
    let mut features = format!(
        "state{}\n",
        (0..outer + 2).map(|k| format!(",f{k}")).collect::<String>()
    );
    for from in 0..=outer {
        for to in 0..=outer {
            let weight = if to == outer { outer + 1 } else { 0 };
            transitions += &format!("{from},{to},{},0,{weight}\n", 1.0 / (outer + 1) as f64);
        }
        let mut row = vec![",0"; outer + 2];
        (row[from], row[outer + 1]) = if from == outer {
            (",1", ",2")
        } else {
            (",2", ",1")
        };
        features += &format!("{from}{}\n", row.concat());
    }
    td(&transitions, &features, 0.99)
}

#[test]
fn bairds_star_has_safe_steps_with_four_outer_states_and_none_with_more() {
    let four = find(
        &star(4),
        Wanted {
            certificate: true,
            ..Wanted::NONE
        },
    );
    assert!(four.obstacle.is_none() && four.mean_square.unwrap().certificate.is_some());
    for (problem, expected) in [
        (star(5), -0.070833),
        (Problem::example("baird").unwrap(), -0.2392504642),
    ] {
        let found = find(&problem, Wanted::ALL);
        let Some(Obstacle::NotHurwitz { least_real_part }) = found.obstacle else {
            panic!("{found:?}")
        };
        assert_relative_eq!(least_real_part, expected, max_relative = 1e-5);
        assert_eq!(found.mean_square.unwrap().value(), 0.0);
    }
}

#[test]
fn sunspots_allow_less_than_independent_windows_would() {
    let problem = Problem::example("sunspots").unwrap();
    let found = find(
        &problem,
        Wanted {
            certificate: true,
            independent: true,
            ..Wanted::NONE
        },
    );
    assert_relative_eq!(
        found.mean_square.unwrap().value(),
        2.1e-5,
        epsilon = 0.05e-5
    );
    assert_relative_eq!(
        found.independent.unwrap().value(),
        3.4e-5,
        epsilon = 0.05e-5
    );
}

#[test]
fn one_tap_on_an_alternating_signal_has_the_limit_two_over_its_power() {
    let sample = 10000.0 / 32768.0;
    let series: String = (0..64)
        .map(|n| format!("{}\n", if n % 2 == 0 { sample } else { -sample }))
        .collect();
    let filter = |options: &str| {
        let toml = format!("[lms]\nseries = 's.csv'\ninput = 'x'\ntaps = 1\n{options}");
        mean_square(&written(&[
            ("problem.toml", toml.as_bytes()),
            ("s.csv", format!("x\n{series}").as_bytes()),
        ]))
    };
    assert_relative_eq!(filter(""), 21.47, epsilon = 0.005);
    assert_relative_eq!(
        filter("normalized = true\nepsilon = 0"),
        2.0,
        max_relative = 1e-6
    );
}

#[test]
fn periodic_and_ill_conditioned_examples_are_certified() {
    for name in ["random-walk-19", "cliff-walking"] {
        let limit = find(
            &Problem::example(name).unwrap(),
            Wanted {
                certificate: true,
                ..Wanted::NONE
            },
        )
        .mean_square
        .unwrap();
        assert!(
            limit.certificate.unwrap().step() >= 0.99 * limit.value(),
            "{name}"
        );
    }
}

#[test]
fn taxi_is_bracketed_from_a_step_that_is_proved_stable() {
    let problem = Problem::example("taxi").unwrap();
    let finder = Finder::new(problem.lsa().unwrap()).wanted(Wanted::MEAN_SQUARE);
    let limit = finder.seconds(1.0).find().unwrap().mean_square.unwrap();
    assert_eq!(limit.proved.evidence, Stable::LargestErrorShrinks);
    assert!(
        limit.proved.step > 1.0 && limit.upper_step() < 2.0,
        "{limit:?}"
    );
}
