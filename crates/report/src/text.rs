//! Plain text for a terminal.

use textwrap::core::display_width;
use textwrap::{Options, WordSplitter};

use crate::block::{Block, printable};
use crate::sections;
use surestep_answer::{Answer, Importance};

const WIDTH: usize = 80;
const BRIEF_NOTES: usize = 2;

/// The result in words, without its notes.
pub fn text(answer: &Answer) -> String {
    let mut parts: Vec<String> = sections::body(answer)
        .iter()
        .map(|section| blocks(&section.blocks))
        .collect();
    if let Some(bounds) = answer
        .bounds
        .as_ref()
        .filter(|_| !crate::words::is_analysis(answer))
    {
        // The table's own verdict gives the true limit.
        parts.truncate(1);
        parts.push(format!("{}\n", bounds.to_string().trim_end()));
    }
    parts.splice(
        ..0,
        sections::headline(answer).map(|block| blocks(&[block])),
    );
    parts.join("\n")
}

/// How many of an answer's notes are shown.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verbosity {
    /// The two that matter most, of those on the data and on numbers that could mislead.
    Brief,
    /// All of them.
    Full,
}

/// The notes for a reader, followed by a blank line if there are any.
pub fn notes(answer: &Answer, verbosity: Verbosity) -> String {
    let all = answer.remarks();
    let shown = match verbosity {
        Verbosity::Brief => all
            .iter()
            .take(BRIEF_NOTES)
            .filter(|note| note.importance() <= Importance::Data)
            .count(),
        Verbosity::Full => all.len(),
    };
    let mut text: String = all[..shown]
        .iter()
        .map(|note| paragraph(&format!("note: {note}"), "  "))
        .collect();
    if shown == 0 {
        return text;
    }
    if shown < all.len() {
        text += &format!("(--verbose shows {} more)\n", all.len() - shown);
    }
    text + "\n"
}

/// A table stands apart from what comes before it.
fn blocks(blocks: &[Block]) -> String {
    let mut text = String::new();
    for block in blocks {
        match block {
            Block::Paragraph(words) => text += &paragraph(words, ""),
            Block::Table(rows) if text.is_empty() => text += &table(rows),
            Block::Table(rows) => text += &format!("\n{}", table(rows)),
        }
    }
    text
}

/// Wraps text to the width of a terminal, and starts each later line with `indent`.
pub fn paragraph(text: &str, indent: &str) -> String {
    // A control character in a user's label or file name must not steer the terminal.
    let text = printable(text);
    let options = Options::new(WIDTH)
        .subsequent_indent(indent)
        .break_words(false)
        .word_splitter(WordSplitter::NoHyphenation);
    textwrap::fill(&text, options) + "\n"
}

/// Aligns the columns, and indents the rows under the header.
fn table(rows: &[Vec<String>]) -> String {
    let indent = |row: usize, column: usize| if row > 0 && column == 0 { 2 } else { 0 };
    let width = |column: usize| {
        let cells = rows.iter().enumerate().filter_map(|(row, cells)| {
            Some(indent(row, column) + display_width(cells.get(column)?))
        });
        cells.max().unwrap_or(0)
    };
    let widths: Vec<usize> = (0..rows.first().map_or(0, Vec::len)).map(width).collect();
    let mut text = String::new();
    for (row, cells) in rows.iter().enumerate() {
        let mut line = String::new();
        for (column, (cell, width)) in cells.iter().zip(&widths).enumerate() {
            let before = indent(row, column);
            line += &format!(
                "{:before$}{cell}{:after$}",
                "",
                "",
                after = width + 2 - before - display_width(cell)
            );
        }
        text += line.trim_end();
        text.push('\n');
    }
    text
}
