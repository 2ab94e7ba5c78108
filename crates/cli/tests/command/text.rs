//! What a reader sees. Simulated numbers are kept out of the snapshots, so these hold on any processor.

use insta::assert_snapshot;

use crate::support::{Folder, flowed};

/// The text with single spaces between cells, and with each line that holds a simulated or a
/// searched number cut at its first digit.
fn stable(text: &str) -> String {
    let line = |line: &str| {
        let varies = ["estimate", "interval from", "± is", "C =", "most "]
            .iter()
            .any(|mark| line.contains(mark));
        let kept = if varies {
            line.split(|c: char| c.is_ascii_digit()).next().unwrap()
        } else {
            line
        };
        format!(
            "{}{}\n",
            flowed(kept),
            if kept.len() < line.len() { " …" } else { "" }
        )
    };
    text.lines().map(line).collect()
}

#[test]
fn frozen_lake_fits_one_screen_and_leads_with_its_recommendation() {
    let (text, notes) = Folder::new().run("analyze --example frozen-lake", 0);
    assert!(
        text.lines().count() <= 24 && text.lines().count() + notes.lines().count() <= 28,
        "{notes}{text}"
    );
    assert!(
        text.lines().all(|line| line.chars().count() <= 80),
        "{text}"
    );
    assert!(text.starts_with("Recommendation: use the constant step"));
    assert_eq!(text.matches("estimate, agrees").count(), 2, "{text}");
    assert_snapshot!(stable(&text));
}

#[test]
fn baird_says_that_no_step_is_safe_and_why() {
    assert_snapshot!(stable(&Folder::new().text("analyze --example baird")));
}

#[test]
fn limits_show_that_the_rule_for_independent_data_misleads() {
    assert_snapshot!(stable(&Folder::new().text("limits two.toml --step 0.05")));
}

#[test]
fn predict_splits_the_value_error() {
    assert_snapshot!(Folder::new().text("predict --example cliff-walking --steps 2000"));
}

#[test]
fn tune_leads_with_a_schedule_that_can_be_pasted() {
    let folder = Folder::new();
    let text = flowed(&folder.text("tune two.toml --steps 1e4"));
    let (_, advice) = text
        .split_once("Recommendation: use the schedule ")
        .unwrap();
    let (schedule, advice) = advice.split_once(" (n =").unwrap();
    let promised: f64 = advice
        .split_once("error is ")
        .unwrap()
        .1
        .split(' ')
        .next()
        .unwrap()
        .parse()
        .unwrap();
    let predicted = folder.json(&format!("predict two.toml --steps 1e4 --step {schedule}"));
    approx::assert_relative_eq!(
        predicted["prediction"]["mse"].as_f64().unwrap(),
        promised,
        max_relative = 0.01
    );
}

#[test]
fn warnings_go_to_standard_error_and_results_to_standard_output() {
    let (text, notes) = Folder::new().run("simulate two.toml --step 0.15 --replicas 50", 0);
    assert!(
        flowed(&notes).contains("standard error means nothing") && !notes.contains('`'),
        "{notes}"
    );
    assert!(text.contains("median") && !text.contains("note:"), "{text}");
}

#[test]
fn at_most_two_notes_precede_the_answer_unless_all_are_asked_for() {
    let notes = |options: &str| {
        Folder::new()
            .run(
                &format!("limits --example sunspots --effort quick --step 1 {options}"),
                0,
            )
            .1
    };
    let brief = notes("");
    let full = notes("--verbose");
    let count = |notes: &str| notes.matches("note: ").count();
    assert!(count(&brief) == 2 && count(&full) > 2, "{brief}{full}");
    assert!(
        brief.contains(&format!("--verbose shows {} more", count(&full) - 2))
            && brief.starts_with("note: The step 1 has no certificate")
    );
}
