//! Chains that trip up other tools.

use std::fmt::Write;

use approx::assert_relative_eq;
use surestep_limits::Finder;
use surestep_linalg::least_real_part;
use surestep_markov::{Kernel, stream};
use surestep_predict::Predictor;
use surestep_problem::Problem;

use crate::folder::{
    Folder, TABULAR, assert_close, assert_note, mean_square_limit, model, problem, theta_star,
};

const WITH_FEATURES: &str = "[td]\ntransitions = 't.csv'\nfeatures = 'f.csv'\ndiscount = 0.99\n";

fn twenty_equal_features() -> Problem {
    let names: String = (0..20).map(|i| format!(",f{i}")).collect();
    problem(&format!("{WITH_FEATURES}start = 'only'"))
        .with("t.csv", "from,to,probability,reward,terminal\nonly,,1,1,1")
        .with("f.csv", format!("state{names}\nonly{}", ",1".repeat(20)))
        .load()
}

#[test]
fn redundant_features_share_the_value() {
    let problem = twenty_equal_features();
    assert_eq!(problem.lsa().unwrap().span().dimension(), 1);
    assert_close(theta_star(&problem), &[0.05; 20], 1e-14);
    assert_note(&problem, "span 1 of 20");
    let found = Finder::new(problem.lsa().unwrap()).find().unwrap();
    let exact =
        [found.mean, found.mean_square, found.fourth_moment].map(|limit| limit.unwrap().value());
    assert_close(&exact, &[0.1; 3], 1e-6);
    assert_relative_eq!(found.almost_sure.unwrap().value(), 0.1, max_relative = 0.01);
}

fn baird(outer: usize) -> Problem {
    let mut transitions = "from,to,probability,reward,weight\n".to_owned();
    let mut features = format!(
        "state{}\n",
        (0..outer + 2).map(|i| format!(",w{i}")).collect::<String>()
    );
    for from in 0..=outer {
        for to in 0..=outer {
            let weight = if to == outer { outer + 1 } else { 0 };
            writeln!(transitions, "{from},{to},1/{},0,{weight}", outer + 1).unwrap();
        }
        let mut row = vec!["0"; outer + 2];
        (row[from], row[outer + 1]) = if from == outer {
            ("1", "2")
        } else {
            ("2", "1")
        };
        writeln!(features, "{from},{}", row.join(",")).unwrap();
    }
    problem(WITH_FEATURES)
        .with("t.csv", transitions)
        .with("f.csv", features)
        .load()
}

#[test]
fn baird_diverges_from_five_outer_states_on() {
    let least = |outer| least_real_part(baird(outer).lsa().unwrap().span_mean().unwrap()).unwrap();
    assert_relative_eq!(least(4), 0.013, epsilon = 5e-4);
    assert_relative_eq!(least(5), -0.070833, epsilon = 1e-6);
    assert!(mean_square_limit(&baird(4)) > 0.0);
    assert_eq!(mean_square_limit(&baird(5)), 0.0);
}

fn scalar(transition: &str) -> Problem {
    problem(&format!(
        "[lsa]\ntransition = {transition}\na = [[[1]], [[1]]]\nb = [[1], [0]]"
    ))
    .load()
}

#[test]
fn probabilities_below_rounding_still_set_the_stationary_law() {
    let matrix = scalar("[[0.99999999999999999, 1e-17], [2e-17, 0.99999999999999998]]");
    let rows = "from,to,probability,reward\na,a,1,0\na,b,1e-17,0\nb,a,2e-17,0\nb,b,1,0";
    for problem in [matrix, problem(TABULAR).with("t.csv", rows).load()] {
        let chain = problem.lsa().unwrap().source().finite_chain().unwrap();
        assert_close(chain.stationary(), &[2.0 / 3.0, 1.0 / 3.0], 1e-14);
        assert_eq!(problem.notes, [""; 0]);
    }
}

#[test]
fn rounded_rows_are_renormalised_and_never_step_past_the_last_state() {
    let problem = scalar("[[0.5, 0.49999], [0.5, 0.49999]]");
    assert_note(&problem, "sum to 0.99999 and were renormalised");
    assert_close(theta_star(&problem), &[0.5 / 0.99999], 1e-14);
    let chain = problem
        .lsa()
        .unwrap()
        .source()
        .finite_chain()
        .unwrap()
        .kernel();
    let mut state = 0;
    let mut rng = stream(1, 0);
    for _ in 0..1_000_000 {
        chain.step(&mut state, &mut rng);
        assert!(state < 2);
    }
}

#[test]
fn thirds_may_be_rounded_in_a_table_and_in_the_start() {
    let rows =
        "from,to,probability,reward,terminal\na,,0.333,0,1\na,,0.333,3,1\na,,0.333,6,1\nb,a,1,0,0";
    let problem = problem(&format!("{TABULAR}start = {{ a = 0.33, b = 0.66 }}"))
        .with("t.csv", rows)
        .load();
    assert_close(theta_star(&problem), &[3.0, 1.5], 1e-14);
    assert_note(&problem, "`start` sum to 0.99");
    assert_note(&problem, "state `a`");
}

#[test]
fn labels_are_not_indices_and_a_transient_state_is_left_out() {
    let rows = "from,to,probability,reward\n1,1,0.1,1\n1,2,0.9,1\n2,2,1,1";
    let problem = problem(&format!("{TABULAR}start = 1"))
        .with("t.csv", rows)
        .load();
    assert_eq!(problem.labels, ["1", "2"]);
    assert_eq!(
        problem
            .lsa()
            .unwrap()
            .source()
            .finite_chain()
            .unwrap()
            .stationary(),
        [0.0, 1.0]
    );
    assert_relative_eq!(theta_star(&problem)[1], 2.0, epsilon = 1e-14);
    assert_eq!(problem.lsa().unwrap().span().recurrent(), 1);
    assert_note(&problem, "left out of the error: state `1`");
}

#[test]
fn tabular_features_follow_first_appearance_in_from() {
    let rows = "from,to,probability,reward\nz,m,1,7\na,z,1,0\nm,a,1,0";
    let problem = problem(TABULAR).with("t.csv", rows).load();
    assert_eq!(problem.labels, ["z", "a", "m"]);
    assert_close(theta_star(&problem), &[8.0, 4.0, 2.0], 1e-14);
}

/// The example with each row of its transitions rewritten.
fn rewritten(name: &str, rewrite: impl Fn(Vec<&str>) -> String) -> Problem {
    let folder = Folder::example(name);
    let text = folder.text("transitions.csv");
    let (header, rows) = text.split_once('\n').unwrap();
    let rows: String = rows
        .lines()
        .map(|row| rewrite(row.split(',').collect()) + "\n")
        .collect();
    folder
        .with("transitions.csv", format!("{header}\n{rows}"))
        .load()
}

#[track_caller]
fn assert_same_results(found: &Problem, expected: &Problem) {
    assert_eq!(
        (&found.labels, found.states()),
        (&expected.labels, expected.states())
    );
    assert_close(theta_star(found), theta_star(expected), 1e-12);
    let errors = |problem: &Problem| {
        let schedule = problem.run.schedule.as_ref().unwrap();
        let last = Predictor::new(&model(problem))
            .unwrap()
            .errors(schedule, 200, &Default::default())
            .unwrap()
            .last;
        [last.mse, last.averaged_mse, last.loss.unwrap().total]
    };
    assert_close(&errors(found), &errors(expected), 1e-10);
    assert_relative_eq!(
        mean_square_limit(found),
        mean_square_limit(expected),
        max_relative = 1e-6
    );
}

#[test]
fn repeated_pairs_add_up() {
    let split = rewritten("frozen-lake", |cells| {
        let share = cells[2].parse::<f64>().unwrap() / 3.0;
        vec![
            format!(
                "{},{},{share},{},{}",
                cells[0], cells[1], cells[3], cells[4]
            );
            3
        ]
        .join("\n")
    });
    assert_same_results(
        &split,
        &surestep_files::Problem::example("frozen-lake").unwrap(),
    );
}

#[test]
fn rows_of_states_never_visited_change_nothing() {
    let changed = rewritten("cliff-walking", |mut cells| {
        if cells[0].parse::<u32>().unwrap() >= 37 {
            cells[3] = "12345";
        }
        cells.join(",")
    });
    assert_same_results(
        &changed,
        &surestep_files::Problem::example("cliff-walking").unwrap(),
    );
}

#[test]
fn a_state_never_visited_needs_no_features() {
    let rows = "from,to,probability,reward\na,a,1,1\nghost,a,1,0";
    let folder = problem(&format!("{WITH_FEATURES}start = 'a'")).with("t.csv", rows);
    assert_close(
        theta_star(&folder.with("f.csv", "state,x\na,2").load()),
        &[50.0],
        1e-12,
    );
}
