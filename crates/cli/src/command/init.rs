//! What `surestep init` prints.

use std::path::PathBuf;

use surestep_files::examples::Example;
use surestep_report::paragraph;

/// The list of the built-in problems.
pub fn examples(examples: &[Example]) -> String {
    let width = examples
        .iter()
        .map(|example| example.name.len())
        .max()
        .unwrap_or(0)
        + 2;
    let line = |example: &Example| {
        paragraph(
            &format!("{:width$}{}", example.name, example.summary),
            &" ".repeat(width),
        )
    };
    examples.iter().map(line).collect::<String>()
        + "\n`surestep init NAME` copies one into a folder, and `--example NAME` runs it.\n"
}

/// What `init` wrote, and what to do next.
pub fn written(example: &Example, files: &[PathBuf]) -> String {
    let wrote: String = files
        .iter()
        .map(|file| format!("wrote {}\n", file.display()))
        .collect();
    let credit = paragraph(
        &format!(
            "Source: {}. Licence: {}.",
            example.credit.trim_end_matches('.'),
            example.licence
        ),
        "",
    );
    format!("{wrote}{credit}Edit the files, then run `surestep analyze` on the first.\n")
}
