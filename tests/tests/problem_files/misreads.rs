//! Files that could pass for something else: each reads as the clean one does, or is refused.

use crate::folder::{Folder, TABULAR, assert_close, assert_note, problem, theta_star};
use crate::logs::{FEATURED, LABELLED};
use crate::series::samples;

fn log(keys: &str, text: &str) -> Folder {
    problem(&format!("{LABELLED}{keys}")).with("log.csv", text)
}

#[track_caller]
fn assert_same(found: &Folder, clean: &Folder) {
    assert_close(theta_star(&found.load()), theta_star(&clean.load()), 1e-12);
}

/// Ten episodes `a, b, c` that end in `b`, with a further column.
fn episodes(keys: &str, name: &str, [first, middle, last]: [&str; 3]) -> Folder {
    let episode = format!("a,1,b,{first}\nb,2,c,{middle}\nc,3,b,{last}\n");
    log(keys, &format!("s,r,sp,{name}\n{}", episode.repeat(10)))
}

#[test]
fn a_whole_label_may_have_a_decimal_comma() {
    let found = log("", "s;r;sp\n1;0,5;0,0\n0;2;1,0\n1;1;1,0");
    assert_same(&found, &log("", "s,r,sp\n1,0.5,0\n0,2,1\n1,1,1"));
    let grid = log("", "s;r;sp\n1,0;0,5;1,1\n1,1;2;1,0");
    assert_eq!(grid.load().labels, ["1,0", "1,1"]);
}

#[test]
fn a_column_that_singles_out_the_breaks_is_refused_with_the_key_that_reads_it() {
    let clean = episodes("", "terminal", ["0", "0", "1"]);
    for (name, cells) in [
        ("step_type", ["FIRST", "MID", "LAST"]),
        ("gamma", ["0.9", "0.9", "0.0"]),
        ("why", ["", "", "goal"]),
        ("code", ["7", "7", "4"]),
    ] {
        let key = format!(
            "columns = {{ terminal = {name:?}, terminal_values = [{:?}] }}",
            cells[2]
        );
        episodes("", name, cells).refuses("log.csv:1", &key);
        assert_same(&episodes(&key, name, cells), &clean);
    }
    assert_same(
        &episodes("", "status", ["running", "running", "Terminated"]),
        &clean,
    );
    episodes("columns.terminal_values = ['x']", "why", ["x"; 3])
        .refuses("log.csv:1", "also needs `terminal`");
}

#[test]
fn a_column_that_does_not_mark_ends_is_left_alone() {
    let unbroken = "a,1,b,far\nb,2,a,goal\n".repeat(20);
    let absorbed = "a,1,b,far\nb,2,exit,goal\n".repeat(20);
    let unrelated = "a,1,b,x\nb,2,b,x\na,1,b,y\nb,2,b,y\n".repeat(20);
    for rows in [unbroken, absorbed, unrelated] {
        let text = format!("s,r,sp,why\n{rows}");
        assert_same(&log("", &text), &log("columns.ignore = ['why']", &text));
    }
}

#[test]
fn a_pattern_takes_no_next_feature() {
    let folder = |next: &str, rows: &str| {
        problem(&FEATURED.replace("'x'", "'f*'")).with(
            "log.csv",
            format!("f1,f2,{next},reward\n{}", rows.repeat(3)),
        )
    };
    let chained = "1,0,0,1,1\n0,1,1,0,2\n";
    for next in [
        "f1',f2'",
        "f1_prime,f2_prime",
        "f1.next,f2.next",
        "f_next_1,f_next_2",
    ] {
        assert_same(&folder(next, chained), &folder("next_f1,next_f2", chained));
    }
    folder("f1',f2'", "1,0,5,6,1\n0,1,7,8,2\n").refuses("log.csv:1", "a feature or the next");
}

#[test]
fn two_spellings_of_a_state_are_refused_and_two_whole_states_are_kept() {
    log("", "s,r,sp\nlow,1,Low\nlow,1,Low").refuses("log.csv:2", "`Low` and `low`");
    log("", "s;r;sp\n(1, 0);1;(1,0)").refuses("log.csv:2", "`(1,0)` and `(1, 0)`");
    log("", "s,r,sp\nlow,1,low\nLow,1,low").refuses("log.csv:3", "never reached");
    log("", "s,r,sp\nlow,1,low\nlow,1,high\nLow,1,low").refuses("log.csv:4", "never reached");
    let moves = problem(TABULAR).with("t.csv", "from,to,p,r\nlow,Low,1,1");
    moves.refuses("t.csv", "`Low` and `low`");
    let kept = log("", "s,r,sp\na,1,A\nA,2,a").load();
    assert_eq!(kept.labels, ["a", "A"]);
    assert_note(&kept, "`a` and `A` are read as two states");
}

#[test]
fn dates_give_the_order_in_any_spelling() {
    let series = |keys: &str, [a, b, c]: [&str; 3]| {
        problem(&format!("[lms]\nseries = 's.csv'\ntaps = 1\n{keys}"))
            .with("s.csv", format!("date;x\n{a};18\n{b};6\n{c};2"))
    };
    for [new, middle, old] in [
        ["01.08.2024", "31.07.2024", "30.07.2024"],
        ["1/1/2025", "12/31/2024", "12/30/2024"],
        ["01/08/24", "31/07/24", "30/07/24"],
        ["1 Aug 2024", "31 Jul 2024", "30 Jul 2024"],
        ["2024-02", "2024-01", "2023-12"],
        [
            "7/18/2024 1:00 PM",
            "7/18/2024 11:00 AM",
            "7/18/2024 12:00 AM",
        ],
    ] {
        assert_eq!(
            samples(&series("", [new, middle, old]).load()).0,
            [2.0, 6.0]
        );
        assert_eq!(
            samples(&series("", [old, middle, new]).load()).0,
            [18.0, 6.0]
        );
    }
    let shuffled = ["2024-01-19", "2024-06-19", "2024-04-17"];
    series("", shuffled).refuses("s.csv:4", "sort the rows by date");
    let regression = series("input = 'x'\ndesired = 'x'", shuffled).load();
    assert_eq!(samples(&regression).0, [18.0, 6.0, 2.0]);
}

#[test]
fn the_row_numbers_of_r_and_pandas_are_no_data() {
    let features = problem(&TABULAR.replace("tabular", "f.csv"))
        .with("t.csv", "from,to,p,r\na,b,1,1\nb,a,1,1")
        .with("f.csv", "X.1,X,state,f\n1,1,a,1\n2,2,b,3");
    assert_eq!(features.load().labels, ["f"]);
    let matrix = |text| problem(&format!("{TABULAR}reward = [1, 2]")).with("t.csv", text);
    assert_same(
        &matrix("X,X1,X2\n1,0.2,0.8\n2,0.6,0.4"),
        &matrix("0.2,0.8\n0.6,0.4"),
    );
    let named = log("", "s r sp\n7 a 1 b\n8 b 2 b\n11 b 3 a");
    assert_same(&named, &log("", "s,r,sp\na,1,b\nb,2,b\nb,3,a"));
    let regression = problem("[lms]\ninput = 'X.csv'\ndesired = 'y.csv'\ntaps = 1")
        .with("X.csv", ",0,1\n0,1.0,0.0\n1,0.0,1.0\n2,1.0,1.0")
        .with("y.csv", ",0\n0,2.0\n1,3.0\n2,5.0");
    assert_close(theta_star(&regression.load()), &[2.0, 3.0], 1e-12);
}

#[test]
fn a_vector_in_a_cell_is_refused_with_a_remedy() {
    let folder = problem(FEATURED).with("log.csv", "x,reward\n[0.3 1. ],1");
    folder.refuses("log.csv:2", "give each of its numbers a column");
}
