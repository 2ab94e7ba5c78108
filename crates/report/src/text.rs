//! Plain text for a terminal.

use itertools::{Itertools, chain};
use textwrap::core::display_width;
use textwrap::{Options, WordSplitter};

use crate::block::{Block, printable};
use crate::sections;
use crate::words::is_analysis;
use surestep_answer::{Answer, Importance};

const WIDTH: usize = 80;
const BRIEF_NOTES: usize = 2;

/// The result in words, without its notes.
pub fn text(answer: &Answer) -> String {
    let body = sections::body(answer);
    let mut parts = body.iter().map(|one| blocks(&one.blocks)).collect_vec();
    if let Some(bounds) = answer.bounds.as_ref().filter(|_| !is_analysis(answer)) {
        // The table's own verdict gives the true limit.
        parts.truncate(1);
        parts.push(format!("{}\n", bounds.to_string().trim_end()));
    }
    let headline = sections::headline(answer).map(|block| blocks(&[block]));
    chain(headline, parts).join("\n")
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
    let mut rows = rows.to_vec();
    for first in rows.iter_mut().skip(1).filter_map(|row| row.first_mut()) {
        first.insert_str(0, "  ");
    }
    let width = |column: usize| {
        let cells = rows.iter().filter_map(|row| row.get(column));
        cells.map(|cell| display_width(cell)).max().unwrap_or(0)
    };
    let widths: Vec<usize> = (0..rows.first().map_or(0, Vec::len)).map(width).collect();
    let padded =
        |(cell, width): (&String, &usize)| cell.clone() + &" ".repeat(width - display_width(cell));
    let line = |row: &Vec<String>| row.iter().zip(&widths).map(padded).join("  ");
    (rows
        .iter()
        .map(|row| line(row).trim_end().to_owned() + "\n"))
    .collect()
}
