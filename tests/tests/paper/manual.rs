//! `docs/paper.md` names only items and tests that exist, and leaves no result of the paper out.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

const PAGE: &str = include_str!("../../../docs/paper.md");

/// The Rust source under a folder of the workspace, without its comments.
fn source(folder: impl AsRef<Path>) -> String {
    let path = Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("..")
        .join(folder);
    if path.is_dir() {
        return fs::read_dir(path)
            .unwrap()
            .map(|entry| source(entry.unwrap().path()))
            .collect();
    }
    let text = if path.extension().is_some_and(|end| end == "rs") {
        fs::read_to_string(path).unwrap()
    } else {
        String::new()
    };
    text.lines()
        .filter(|line| !line.trim_start().starts_with("//"))
        .flat_map(|line| [line, "\n"])
        .collect()
}

fn quoted() -> impl Iterator<Item = &'static str> {
    PAGE.split('`').skip(1).step_by(2)
}

fn is_word(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

/// Whether `source` has a public item or field, or a variant, with this name.
fn declares(source: &str, name: &str) -> bool {
    let kinds = [
        "pub mod ",
        "pub fn ",
        "pub struct ",
        "pub enum ",
        "pub trait ",
        "pub ",
    ];
    source.lines().map(str::trim_start).any(|line| {
        let rest = |start| line.strip_prefix(start)?.strip_prefix(name);
        kinds
            .into_iter()
            .filter_map(rest)
            .any(|rest| !rest.starts_with(is_word))
            || rest("") == Some(" {")
    })
}

#[test]
fn every_item_exists() {
    let mut count = 0;
    for library in ["linalg", "markov", "sa", "td", "bounds", "moments"] {
        let source = source(format!("crates/{library}/src"));
        for path in quoted().filter_map(|text| text.strip_prefix(library)?.strip_prefix("::")) {
            assert!(
                path.split("::").all(|name| declares(&source, name)),
                "{library}::{path}"
            );
            count += 1;
        }
    }
    // All but the one full path that explains the short ones.
    assert_eq!(
        count,
        quoted().filter(|text| text.contains("::")).count() - 1
    );
}

#[test]
fn every_test_exists() {
    let source = source("crates") + &source("tests/tests");
    let is_test = |text: &&str| text.chars().all(is_word) && text.matches('_').count() >= 3;
    let missing: Vec<_> = quoted()
        .filter(is_test)
        .filter(|name| !source.contains(&format!("fn {name}(")))
        .collect();
    assert_eq!(missing, Vec::<&str>::new());
    for row in index() {
        assert!(
            row[2]
                .split(", ")
                .all(|name| is_test(&name.trim_matches('`'))),
            "{row:?}"
        );
    }
}

/// The cells of the table from the paper to the code.
fn index() -> impl Iterator<Item = Vec<&'static str>> {
    let rows = PAGE
        .lines()
        .skip_while(|line| !line.starts_with("| in the paper"))
        .skip(2);
    rows.take_while(|line| !line.is_empty())
        .map(|line| line.split('|').skip(1).map(str::trim).collect())
}

#[test]
fn every_numbered_result_has_a_row() {
    let mut numbers = BTreeSet::new();
    for row in index() {
        let words: Vec<&str> = row[0].split([' ', ',', ':', ';']).collect();
        let number = |word: &str| word.parse::<u32>().ok();
        numbers.extend(words.iter().filter_map(|word| number(word)));
        for range in words.windows(3).filter(|words| words[1] == "to") {
            numbers.extend(
                number(range[0])
                    .zip(number(range[2]))
                    .into_iter()
                    .flat_map(|(from, to)| from..to),
            );
        }
    }
    assert_eq!(numbers, (1..=37).collect());
}
