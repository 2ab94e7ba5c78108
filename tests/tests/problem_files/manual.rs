//! The problems printed in the manual.

use crate::folder::Folder;

#[test]
fn every_problem_in_the_manual_loads() {
    loads_every_problem(include_str!("../../../docs/problem-files.md"));
    loads_every_problem(include_str!("../../../docs/logs.md"));
    loads_every_problem(include_str!("../../../docs/filters.md"));
    loads_every_problem(include_str!("../../../docs/rules.md"));
}

/// Each `csv` block is saved under the last name in backticks above it.
fn loads_every_problem(page: &str) {
    let parts: Vec<&str> = page.split("```").collect();
    let blocks = || parts.chunks_exact(2).map(|pair| (pair[0], pair[1]));
    let mut folder = Folder::new();
    for (prose, block) in blocks() {
        if let Some(table) = block.strip_prefix("csv") {
            folder = folder.with(prose.rsplit('`').nth(1).unwrap(), table);
        }
    }
    let problems: Vec<&str> = blocks()
        .filter_map(|(_, block)| block.strip_prefix("toml"))
        .collect();
    assert!(problems.len() >= 2);
    for text in problems {
        folder = folder.with("problem.toml", text);
        assert!(folder.load().lsa().unwrap().theta_star().is_ok(), "{text}");
    }
}
