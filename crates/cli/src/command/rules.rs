//! What `surestep rules` prints.

use surestep_report::paragraph;
use surestep_rule::{BuiltIn, Family};

/// The list of the built-in algorithms.
pub fn list() -> String {
    let width = BuiltIn::all()
        .map(|rule| rule.name().len())
        .max()
        .unwrap_or(0)
        + 2;
    let line = |rule: BuiltIn| {
        let mut text = format!("  {:width$}{}", rule.name(), rule.summary());
        let names: Vec<String> = rule
            .rule()
            .parameters()
            .map(|(name, _)| name.to_owned())
            .collect();
        if !names.is_empty() {
            text += &format!(" Parameters: {}.", names.join(", "));
        }
        paragraph(&text, &" ".repeat(width + 2))
    };
    let of_family = |family: Family| -> String {
        BuiltIn::all()
            .filter(|rule| rule.family() == family)
            .map(line)
            .collect()
    };
    format!(
        "For [td]:\n{}\nFor [lms]:\n{}\nChoose one with `name = \"tdc\"` under [algorithm]. \
         `surestep rules NAME` prints one to edit.\n",
        of_family(Family::Td),
        of_family(Family::Filter)
    )
}
