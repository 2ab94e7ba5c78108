//! The ends of episodes, however a log marks them, and the names of its columns.

use crate::folder::{Folder, TABULAR, assert_close, assert_note, problem, theta_star};
use crate::logs::{FEATURED, LABELLED};

/// The value of a constant feature with the reward 1, where every fifth row is terminal.
const ENDED: f64 = 1.0 / 0.28;
/// The same where no row is.
const ENDLESS: f64 = 10.0;

/// A log of features and one of states, with forty rows and the further columns `header`.
fn both(keys: &str, header: &str, cells: impl Fn(usize) -> String) -> [Folder; 2] {
    [(FEATURED, "x,reward", "1,1"), (LABELLED, "s,r,sp", "a,1,a")].map(|(settings, names, row)| {
        let rows: String = (0..40).map(|n| format!("{row},{}\n", cells(n))).collect();
        problem(&format!("{settings}{keys}")).with("log.csv", format!("{names},{header}\n{rows}"))
    })
}

fn last(row: usize) -> String {
    if row % 5 == 4 { "True" } else { "False" }.to_owned()
}

fn time(row: usize) -> String {
    (row % 5).to_string()
}

#[track_caller]
fn assert_value(folders: [Folder; 2], value: f64) {
    for folder in folders {
        assert_close(theta_star(&folder.load()), &[value], 1e-12);
    }
}

/// Checks that the log of features has this many episodes, none of them terminal.
#[track_caller]
fn assert_cut(folders: [Folder; 2], episodes: usize) {
    let rows = folders[0].load().data().observations();
    assert_eq!(rows, Some(40 - episodes));
    assert_value(folders, ENDLESS);
}

#[track_caller]
fn assert_refused(folders: [Folder; 2], line: u64, column: &str, key: &str) {
    for folder in folders {
        folder.refuses(&format!("log.csv:{line}"), &format!("`{column}`"));
        folder.refuses(&format!("log.csv:{line}"), key);
    }
}

#[test]
fn flags_of_either_kind_are_read_under_their_usual_names() {
    for name in [
        "terminateds",
        "Terminations",
        "is_terminal",
        "isTerminated",
        "terminal_flag",
        "absorbing",
    ] {
        assert_value(both("", name, last), ENDED);
    }
    assert_value(
        both("", "not_done", |n| u8::from(n % 5 != 4).to_string()),
        ENDED,
    );
    for name in [
        "truncateds",
        "truncations",
        "Timed Out",
        "infos/TimeLimit.truncated",
    ] {
        assert_cut(both("", name, last), 8);
    }
    for name in ["eps_id", "Episode Index", "traj_id"] {
        assert_cut(both("", name, |n| (700 + n / 5).to_string()), 8);
    }
}

#[test]
fn an_end_of_no_stated_kind_is_refused_until_the_key_states_it() {
    let first = |n: usize| u8::from(n.is_multiple_of(5)).to_string();
    let seconds = |n: usize| format!("0.{}", n % 5 + 1);
    type Cell<'a> = &'a dyn Fn(usize) -> String;
    let marks: [(&str, Cell<'_>, u64); 9] = [
        ("is_done", &last, 1),
        ("dones", &last, 1),
        ("Episode End", &last, 1),
        ("game_over", &last, 1),
        ("is_first", &first, 7),
        ("episode_starts", &first, 7),
        ("step", &time, 7),
        ("t", &time, 7),
        ("Time", &seconds, 7),
    ];
    for (name, cells, line) in marks {
        assert_refused(both("", name, cells), line, name, "episode_ends");
        assert_value(both("episode_ends = 'terminal'", name, cells), ENDED);
        assert_cut(both("episode_ends = 'truncated'", name, cells), 8);
        assert_cut(
            both(&format!("columns.ignore = ['{name}']"), name, cells),
            1,
        );
    }
}

#[test]
fn the_flag_of_one_kind_leaves_the_other_ends_to_the_other_kind() {
    // Half of the episodes are terminal: 4 of 40 rows with states, and 4 of 36 with features.
    let even = |n: usize| u8::from(n % 10 == 4);
    let odd = |n: usize| u8::from(n % 10 == 9);
    for [features, states] in [
        both("", "terminal,done", |n| format!("{},{}", even(n), last(n))),
        both("", "truncated,done", |n| format!("{},{}", odd(n), last(n))),
        both("", "terminal,step", |n| format!("{},{}", even(n), time(n))),
        both("", "terminal,k", |n| format!("{},{}", even(n), time(n))),
    ] {
        assert_close(theta_star(&features.load()), &[1.0 / 0.2], 1e-12);
        assert_close(theta_star(&states.load()), &[1.0 / 0.19], 1e-12);
    }
}

#[test]
fn an_unknown_column_that_looks_like_an_end_is_refused_with_its_key() {
    assert_refused(both("", "move", time), 7, "move", "step = \"move\"");
    let keys = "columns.step = 'move'\nepisode_ends = 'terminal'";
    assert_value(both(keys, "move", time), ENDED);
    for name in ["goalReached", "d", "zzz"] {
        assert_refused(both("", name, last), 1, name, "`terminal`");
        assert_value(
            both(&format!("columns.terminal = '{name}'"), name, last),
            ENDED,
        );
    }
    let mask = |n: usize| u8::from(n % 5 != 4).to_string();
    assert_refused(both("", "mask", mask), 1, "mask", "`continues`");
    assert_value(both("columns.continues = 'mask'", "mask", mask), ENDED);
    let [features, _] = both("", "trial", |n| format!("t{}", n / 5));
    features.refuses("log.csv:7", "episode = \"trial\"");
}

#[test]
fn other_columns_are_left_alone() {
    let others: [(&str, &dyn Fn(usize) -> String); 7] = [
        ("step", &|n| n.to_string()),
        ("step", &|_| "0.1".into()),
        ("time", &|n| (n * n % 7).to_string()),
        ("action", &|n| (n % 3).to_string()),
        ("weekend", &|n| u8::from(n % 7 >= 5).to_string()),
        ("end", &|n| (n + 1).to_string()),
        ("trial", &|n| n.to_string()),
    ];
    for (name, cells) in others {
        assert_cut(both("", name, cells), 1);
    }
}

#[test]
fn a_state_that_the_log_never_gets_out_of_ends_the_episode() {
    let episode = "a,1,b\nb,2,exit\n";
    for rows in [
        episode.repeat(3),
        format!("{episode}exit,0,exit\nexit,0,exit\n").repeat(2),
    ] {
        let folder =
            problem(&LABELLED.replace("0.9", "1")).with("log.csv", format!("s,r,sp\n{rows}"));
        let problem = folder.load();
        assert_eq!(problem.labels, ["a", "b"]);
        assert_close(theta_star(&problem), &[3.0, 2.0], 1e-14);
        assert_note(&problem, "never gets out of `exit`");
    }
    for log in [
        "s,r,sp,truncated\na,1,exit,1\na,1,exit,1",
        "s,r,sp\na,1,exit\nexit,1,exit\nexit,1,exit",
    ] {
        assert_eq!(
            problem(LABELLED).with("log.csv", log).load().labels,
            ["a", "exit"]
        );
    }
}

#[test]
fn columns_are_found_under_short_names_and_under_those_given() {
    let own = "columns = { state = 'here', reward = 'pay', next_state = 'there' }";
    let rows = "1,0,0,2\n2,1,4,1\n1,1,0,2\n2,0,4,1";
    for (keys, header) in [
        ("", "s,a,r,sp"),
        ("", "S,A,R,S'"),
        ("", "obs,actions,rewards,new_obs"),
        ("", "Observation,Action,Reward,Next Observation"),
        (own, "here,reward,pay,there"),
    ] {
        let settings = format!("{}{keys}", LABELLED.replace("0.9", "0.5"));
        let folder = problem(&settings).with("log.csv", format!("My log\n{header}\n{rows}"));
        assert_close(theta_star(&folder.load()), &[8.0 / 3.0, 16.0 / 3.0], 1e-14);
    }
    let unknown = problem(LABELLED).with("log.csv", format!("state,a,reward,there\n{rows}"));
    unknown.refuses("log.csv:1", "columns = { next_state = ");
    let in_order = problem(LABELLED).with("log.csv", "state,reward,terminal\na,1,0\nb,10,1");
    assert_close(theta_star(&in_order.load()), &[10.0, 10.0], 1e-14);
}

#[test]
fn a_missing_value_is_no_state() {
    for word in ["NA", "<NA>", "NULL", "None", "nan"] {
        for row in [format!("{word},1,a"), format!("a,1,{word}")] {
            let log = format!("state,reward,next_state\na,1,a\n{row}");
            problem(LABELLED)
                .with("log.csv", log)
                .refuses("log.csv:3", word);
        }
    }
}

#[test]
fn patterns_take_features_and_pass_over_all_else() {
    let log =
        "X,step,f2,F1,f2_next,F1_next,action,reward,terminal\n1,0,1,0,0,1,7,1,0\n2,1,0,1,,,7,10,1";
    for pattern in ["'f*'", "'*'", "'*2', 'f*'"] {
        let problem = problem(&FEATURED.replace("'x'", pattern))
            .with("log.csv", log)
            .load();
        assert_eq!(problem.labels, ["f2", "F1"]);
        assert_close(theta_star(&problem), &[10.0, 10.0], 1e-14);
    }
    let folder = problem(&FEATURED.replace("'x'", "'g*'")).with("log.csv", log);
    folder.refuses("log.csv:1", "no column fits the pattern `g*`");
    for (header, labels) in [
        ("a,b,r,reward", &["a", "b", "r"][..]),
        ("a,b,c,r", &["b", "c"]),
    ] {
        let log = format!("{header},terminal\n1,1,1,1,1");
        let folder = problem(&FEATURED.replace("'x'", "'*'")).with("log.csv", log);
        assert_eq!(folder.load().labels, labels);
    }
}

#[test]
fn active_columns_list_the_features_that_are_one() {
    let settings = FEATURED.replace("feature_columns = ['x']", "active_columns = ['t*']");
    let load =
        |rows: &str| problem(&settings).with("log.csv", format!("t0,t1,reward,terminal\n{rows}"));
    let small = load("0,,1,0\n3,2,10,1\n2,2,4,1").load();
    assert_eq!(small.labels, ["0", "1", "2", "3"]);
    assert_close(theta_star(&small), &[10.0, 0.0, 4.0, 6.0], 1e-13);
    assert_eq!(load("7,123456789,1,1").load().labels, ["7", "123456789"]);
    load("0,1.5,1,1").refuses("log.csv:2", "whole number");
    let wide: String = (0..5000).map(|n| format!("{n},-1,1,1\n")).collect();
    assert_eq!(load(&wide).load().dimension(), 5000);
}

#[test]
fn the_row_numbers_of_r_are_no_feature() {
    let moves = "from,to,probability,reward\na,b,1,1\nb,a,1,1";
    for (keys, table, labels) in [
        (
            "",
            "\"\",\"X\",\"state\",\"f\"\n\"1\",1,\"a\",1\n\"2\",2,\"b\",2",
            &["f"][..],
        ),
        ("", "...1,state,f\n1,a,1\n2,b,2", &["f"]),
        ("", "X,state,f\n2,a,1\n1,b,2", &["X", "f"]),
        ("", "state,X\na,1\nb,2", &["X"]),
        ("feature_columns = ['X']", "X,state,f\n1,a,1\n2,b,2", &["X"]),
    ] {
        let folder = problem(&format!("{}{keys}", TABULAR.replace("tabular", "f.csv")));
        assert_eq!(
            folder
                .with("t.csv", moves)
                .with("f.csv", table)
                .load()
                .labels,
            labels
        );
    }
}
