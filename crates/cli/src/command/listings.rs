//! What `surestep init` and `surestep rules` print.

use std::path::PathBuf;

use itertools::Itertools;
use surestep_files::examples::{self, Example};
use surestep_report::paragraph;
use surestep_rule::{BuiltIn, Family};

/// A name in a column of this `width`, with its text wrapped beside it.
fn entry(name: &str, width: usize, text: &str) -> String {
    paragraph(&format!("{name:width$}{text}"), &" ".repeat(width))
}

/// The list of the built-in problems.
pub fn examples() -> String {
    let longest = examples::all().iter().map(|one| one.name.len()).max();
    let line = |one: &Example| entry(one.name, longest.unwrap_or(0) + 2, one.summary);
    examples::all().iter().map(line).join("")
        + "\n`surestep init NAME` copies one into a folder, and `--example NAME` runs it.\n"
}

/// What `init` wrote, and what to do next.
pub fn written(example: &Example, files: &[PathBuf]) -> String {
    let files = files.iter().map(|file| file.display()).join("\nwrote ");
    let source = example.credit.trim_end_matches('.');
    let credit = format!("Source: {source}. Licence: {}.", example.licence);
    let credit = paragraph(&credit, "");
    format!("wrote {files}\n{credit}Edit the files, then run `surestep analyze` on the first.\n")
}

/// The list of the built-in algorithms.
pub fn rules() -> String {
    let longest = BuiltIn::all().map(|rule| rule.name().len()).max();
    let line = |rule: BuiltIn| {
        let text = match rule.rule().parameters().map(|(name, _)| name).join(", ") {
            names if names.is_empty() => rule.summary().to_owned(),
            names => format!("{} Parameters: {names}.", rule.summary()),
        };
        entry(
            &format!("  {}", rule.name()),
            longest.unwrap_or(0) + 4,
            &text,
        )
    };
    let [td, lms] = [Family::Td, Family::Filter].map(|family| {
        let rules = BuiltIn::all().filter(|rule| rule.family() == family);
        rules.map(line).join("")
    });
    format!(
        "For [td]:\n{td}\nFor [lms]:\n{lms}\nChoose one with `name = \"tdc\"` under [algorithm]. \
         `surestep rules NAME` prints one to edit.\n"
    )
}
