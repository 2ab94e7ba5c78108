//! The forms of text in which an answer goes to Python.

use surestep::answer::Answer;
use surestep::render::{self, Verbosity};

/// Writes an answer in one form.
pub type Writer = fn(&Answer) -> String;

/// Each form, with its name.
pub const FORMS: [(&str, Writer); 6] = [
    ("json", Answer::to_json),
    ("text", |answer| screen(answer, Verbosity::Brief)),
    ("verbose", |answer| screen(answer, Verbosity::Full)),
    ("html", render::html),
    ("csv", render::csv),
    ("plots", plots),
];

/// What the command shows on a terminal.
fn screen(answer: &Answer, verbosity: Verbosity) -> String {
    render::notes(answer, verbosity) + &render::text(answer)
}

/// The plots of the report, as a JSON list.
fn plots(answer: &Answer) -> String {
    let plots: Vec<_> = render::charts(answer)
        .into_iter()
        .map(|(plot, _)| plot)
        .collect();
    serde_json::json!(plots).to_string()
}
