//! Each fault is refused with its file, line and cause.

use surestep::problem::Problem;
use surestep_sa::Schedule;

use crate::folder::{Folder, TABULAR, problem};

pub const LSA: &str = "[lsa]\ntransition = [[0.9, 0.1],\n  [0.2, 0.8]]\na = [[[1.0]],\n  [[-0.5]]]\nb = [[1.0], [0.0]]\nstart = 0\n[run]\nstep = 0.05\nsteps = 200\n";

#[test]
fn run_takes_a_schedule_and_counts_in_any_notation() {
    let text = LSA
        .replace("0.05", "{ scale = 10, offset = 100, power = 1 }")
        .replace("200", "1e6\nreplicas = 1_000\nseed = 0");
    let run = problem(&format!("\u{feff}{}", text.replace('\n', "\r\n")))
        .load()
        .run;
    assert_eq!(
        run.schedule,
        Some(Schedule::polynomial(10.0, 100.0, 1.0).unwrap())
    );
    assert_eq!(
        (run.steps, run.replicas, run.seed),
        (Some(1_000_000), Some(1000), Some(0))
    );
}

#[test]
fn faults_in_the_problem_file() {
    let messages = [
        ("0.2, 0.8", "0.2, 0.7"),
        ("0.2, 0.8", "-0.2, 1.2"),
        ("0.2, 0.8", "0.2, 0.4, 0.4"),
        ("[[-0.5]]", "[[nan]]"),
        ("[[-0.5]]", "-0.5"),
        ("[[1.0], [0.0]]", "[[1.0]]"),
        ("[[1.0], [0.0]]", "'b.npy'"),
        ("b = [[1.0], [0.0]]", ""),
        ("start = 0", "start = 2"),
        ("start = 0", "start = [0.5, 0.4]"),
        ("start = 0", "strat = 0"),
        ("start = 0", "zeta = 0"),
        ("[run]", ""),
        ("[run]", "[runs]"),
        ("[run]", "[lms]\n[run]"),
        ("0.05", "-0.05"),
        ("0.05", "'0.05'"),
        ("0.05", "0,05"),
        ("0.05", "{ scale = 1, offest = 1, power = 1 }"),
        ("0.05", "{ scale = 1, offset = -2, power = 1 }"),
        ("200", "0"),
        ("200", "2.5"),
        ("200", "200\ntheta0 = [1, 2]"),
        (LSA, ""),
        (
            LSA,
            "[lsa]\ntransition = [[1, 0], [0, 1]]\na = [[[1]], [[1]]]\nb = [[1], [1]]",
        ),
    ]
    .map(|(from, to)| problem(&LSA.replace(from, to)).refusal());
    let without_system_text =
        messages.map(|message| message.split("b.npy: ").next().unwrap().to_owned());
    insta::assert_snapshot!(without_system_text.join("\n"));
}

#[test]
fn faults_in_a_reward_process() {
    let changed = |file: &str, from: &str, to: &str| {
        let folder = Folder::example("boyan");
        let text = folder.text(file).replacen(from, to, 1);
        folder.with(file, text).refusal()
    };
    let islands = "from,to,probability,reward\nsea,sea,1,0\nhill,dale,1,0\ndale,hill,1,0";
    let messages = [
        changed("transitions.csv", "11,10,0.5", "11,10,0.4"),
        changed("transitions.csv", "11,10,0.5", "11,10,-0.5"),
        changed("transitions.csv", "11,10,0.5,-3", "11,10,0.5,NaN"),
        changed("transitions.csv", "11,10,", "11,ten,"),
        changed("features.csv", "11,0.75,0.25,0,0\n", ""),
        changed("features.csv", "11,0.75", "12,0.75"),
        changed("features.csv", "0.75,0.25,0,0", "0.75,0.25,0"),
        changed("features.csv", "state", "id"),
        changed("problem.toml", "start = \"12\"", ""),
        changed("problem.toml", "\"12\"", "\"twelve\""),
        changed("problem.toml", "discount = 1", "discount = 1.5"),
        changed("problem.toml", "discount = 1", "discuont = 1"),
        changed(
            "problem.toml",
            "discount = 1",
            "discount = 1\ntrace_length = 1000000",
        ),
        changed(
            "problem.toml",
            "discount = 1",
            "discount = 1\nlog = 'log.csv'",
        ),
        changed("problem.toml", "discount = 1", "discount = 1\nblock = 5"),
        changed("problem.toml", "features.csv", "tabluar"),
        problem(TABULAR).with("t.csv", islands).refusal(),
    ];
    insta::assert_snapshot!(messages.join("\n"));
}

#[test]
fn a_missing_file_is_bad_input() {
    let error = Problem::load(Folder::new().path().join("absent.toml")).unwrap_err();
    assert!(error.is_bad_input() && error.to_string().contains("absent.toml: cannot be read"));
}

#[test]
fn a_label_cannot_steer_the_terminal() {
    let rows = "from,to,probability,reward\n\u{1b}[2J,\u{1b}[2J,0.5,0";
    problem(TABULAR)
        .with("t.csv", rows)
        .refuses("t.csv:2", "state `\\u{1b}[2J`");
}

#[test]
fn sizes_past_a_limit_are_refused() {
    let names: String = (0..4097).map(|i| format!(",f{i}")).collect();
    Folder::example("boyan")
        .with("features.csv", format!("state{names}\n"))
        .refuses("features.csv:1", "limit of 4096");
    problem(&"#".repeat((1 << 24) + 1)).refuses("problem.toml", "past the limit");
    let rows: String = (0..500_001)
        .map(|i| format!("{},{},1,0\n", 2 * i, 2 * i + 1))
        .collect();
    let folder = problem(TABULAR).with("t.csv", format!("from,to,probability,reward\n{rows}"));
    folder.refuses(
        "t.csv:500002",
        "the number of states is past the limit of 1000000",
    );
}

#[test]
fn a_number_that_would_overflow_is_refused_where_it_stands() {
    let changed = |file: &str, from: &str, to: &str| {
        let folder = Folder::example("boyan");
        let text = folder.text(file).replacen(from, to, 1);
        folder.with(file, text)
    };
    for huge in ["1e200", "-1e308"] {
        changed("features.csv", "11,0.75", &format!("11,{huge}"))
            .refuses("features.csv:3", "overflows");
        changed(
            "transitions.csv",
            "11,10,0.5,-3",
            &format!("11,10,0.5,{huge}"),
        )
        .refuses("transitions.csv:4", "overflows");
        problem(&LSA.replace("-0.5", huge)).refuses("problem.toml:5", "overflows");
        problem(&format!("{LSA}theta0 = {huge}")).refuses("problem.toml:11", "overflows");
    }
    changed("features.csv", "11,0.75", "11,1e80").refuses("features.csv:3", "fourth power");
    changed("features.csv", "11,0.75", "11,1e999").refuses("features.csv:3", "a finite number");
    let array = crate::matrices::floats("2, 1, 1", &[1.0, 1e200]);
    let folder = problem(&LSA.replace("[[[1.0]],\n  [[-0.5]]]", "'a.npy'")).with("a.npy", array);
    folder.refuses("a.npy", "[1, 0, 0] must be at most 1e75");
}
