//! The problems printed in the manual.

use crate::folder::Folder;

const MANUAL: &str = include_str!("../../../docs/problem-files.md");

#[test]
fn every_problem_in_the_manual_loads() {
    let parts: Vec<&str> = MANUAL.split("```").collect();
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
    assert_eq!(problems.len(), 7);
    for text in problems {
        folder = folder.with("problem.toml", text);
        assert!(folder.load().lsa().unwrap().theta_star().is_ok(), "{text}");
    }
}
