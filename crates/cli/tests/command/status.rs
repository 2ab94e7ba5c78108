//! Exit statuses, bad input, and files.

use std::process::Stdio;

use crate::support::{Folder, TWO_STATE};

const COMMANDS: [&str; 8] = [
    "analyze", "limits", "predict", "tune", "simulate", "bounds", "merge", "init",
];

#[test]
fn every_help_has_examples() {
    let folder = Folder::new();
    for command in COMMANDS {
        assert!(
            folder
                .text(&format!("{command} --help"))
                .contains(&format!("\n  surestep {command} ")),
            "{command}"
        );
    }
    assert!(
        folder
            .text("--help")
            .contains("surestep analyze --example frozen-lake")
    );
}

#[test]
fn bad_options_are_named() {
    let folder = Folder::new();
    for (arguments, parts) in [
        (
            "predict two.toml --step -0.1",
            &["--step", "positive", "-0.1"][..],
        ),
        ("predict two.toml --step nan", &["--step", "NaN"]),
        ("predict two.toml --step 0,1", &["comma"]),
        (
            "predict two.toml --step 1/n^2",
            &["power", "between 0 and 1"],
        ),
        ("predict two.toml --steps 0", &["--steps", "whole number"]),
        ("simulate two.toml --replicas -5", &["--replicas"]),
        ("simulate two.toml --replicas 1e12", &["past the limit"]),
        ("simulate two.toml --shard 0/2", &["1 ≤ I ≤ N"]),
        ("simulate two.toml --shard 1/8 --replicas 4", &["too few"]),
        ("limits two.toml --threads 0", &["--threads"]),
        ("tune two.toml --loss prediction", &["[td] or [lms]"]),
        ("tune two.toml --target 0", &["--target", "positive"]),
        ("bounds two.toml --moment 0.5", &["0.5"]),
        ("analyze two.toml --replicas 1e9", &["past the limit"]),
        (
            "predict --example gaussian-td --steps 1e12",
            &["out of reach", "--replicas"],
        ),
        ("analyze", &["PROBLEM"]),
        ("analyze two.toml --example boyan", &["cannot be used with"]),
        ("analyze --example frozenlake", &["frozen-lake"]),
        ("analyze absent.toml", &["absent.toml"]),
    ] {
        folder.refuses(arguments, parts);
    }
}

#[test]
fn a_bad_file_is_named_with_its_line() {
    let folder = Folder::new();
    folder.write("bad.toml", TWO_STATE.replace("step = 0.05", "step = -0.05"));
    folder.refuses("analyze bad.toml", &["bad.toml:8:", "step"]);
    folder.write("stepless.toml", TWO_STATE.replace("step = 0.05", ""));
    folder.refuses("predict stepless.toml", &["--step"]);
    assert!(
        folder
            .text("analyze stepless.toml")
            .contains("Recommendation")
    );
}

#[test]
fn no_safe_step_is_a_result_for_every_command() {
    let folder = Folder::new();
    folder.write(
        "singular.toml",
        TWO_STATE
            .replace("[[-0.5]]", "[[-1.0]]")
            .replace("[0.2, 0.8]", "[0.1, 0.9]"),
    );
    for command in &COMMANDS[..6] {
        let says = |problem: &str| {
            folder
                .text(&format!("{command} {problem}"))
                .contains("No step is safe")
        };
        assert!(says("singular.toml"), "{command}");
        assert!(says("--example baird"), "{command}");
    }
}

#[test]
fn a_closed_pipe_is_no_failure() {
    let folder = Folder::new();
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let mut command = folder.command("predict two.toml --json");
    let output = command
        .stdout(writer)
        .stderr(Stdio::piped())
        .output()
        .unwrap();
    assert_eq!((output.status.code(), output.stderr.len()), (Some(0), 0));
}

#[cfg(target_os = "linux")]
#[test]
fn a_full_disk_is_a_failure_that_loses_no_other_output() {
    let folder = Folder::new();
    let full = std::fs::OpenOptions::new()
        .write(true)
        .open("/dev/full")
        .unwrap();
    let output = folder
        .command("predict two.toml --csv curve.csv")
        .stdout(full)
        .output()
        .unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert!(String::from_utf8_lossy(&output.stderr).contains("standard output: cannot be written"));
    assert!(folder.read("curve.csv").starts_with("problem,curve,"));
}

#[test]
fn outputs_never_replace_inputs_or_each_other() {
    let folder = Folder::new();
    folder.write_named_states("named.toml", ["a", "b"]);
    let before = folder.names();
    let table = folder.read("named.csv");
    folder.refuses(
        "predict named.toml --csv ./named.csv",
        &["named.csv", "never overwritten"],
    );
    folder.refuses(
        "predict named.toml --output named.toml",
        &["never overwritten"],
    );
    folder.refuses("predict named.toml --csv out --html out", &["two outputs"]);
    folder.refuses(
        "predict named.toml --html absent/report.html",
        &["folder does not exist"],
    );
    folder.refuses("predict named.toml --html .", &["name a file"]);
    assert_eq!((folder.names(), folder.read("named.csv")), (before, table));
}

#[test]
fn a_failed_run_leaves_the_old_output_and_a_good_one_leaves_only_the_new() {
    let folder = Folder::new();
    folder.write("result.txt", "old");
    folder.refuses("tune two.toml --loss prediction --output result.txt", &[]);
    assert_eq!(folder.read("result.txt"), "old");
    assert_eq!(folder.text("predict two.toml --output result.txt"), "");
    assert_eq!(folder.read("result.txt"), folder.text("predict two.toml"));
    assert_eq!(folder.names(), ["result.txt", "two.toml"]);
}

#[test]
fn init_writes_a_problem_that_runs_and_never_overwrites() {
    let folder = Folder::new();
    assert!(folder.text("init").contains("frozen-lake"));
    assert!(folder.text("init boyan").contains("problem.toml"));
    let copied = folder.json("predict boyan/problem.toml");
    let built_in = folder.json("predict --example boyan");
    assert_eq!(copied["prediction"], built_in["prediction"]);
    folder.write("boyan/problem.toml", "edited");
    folder.refuses("init boyan", &["never overwritten"]);
    assert_eq!(folder.read("boyan/problem.toml"), "edited");
}
