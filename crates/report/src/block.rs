//! What the text and the page have in common.

#[derive(Clone, Debug)]
pub enum Block {
    Paragraph(String),
    /// The first row is the header.
    Table(Vec<Vec<String>>),
}

impl Block {
    pub fn table(header: Vec<String>, rows: impl IntoIterator<Item = Vec<String>>) -> Self {
        // A stored result can hold any name, and a control character must not steer the terminal.
        let harmless = |row: Vec<String>| row.iter().map(|cell| printable(cell)).collect();
        Self::Table([header].into_iter().chain(rows).map(harmless).collect())
    }
}

/// The text with a replacement for each control character.
pub fn printable(text: &str) -> String {
    text.replace(char::is_control, "\u{fffd}")
}

#[derive(Clone, Debug)]
pub struct Section {
    pub title: &'static str,
    pub blocks: Vec<Block>,
}
