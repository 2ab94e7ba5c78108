//! From an [`Answer`](surestep_answer::Answer) to text, a page or a table. Nothing is computed here.

pub mod plot;

mod charts;
mod csv;
mod html;
mod sections;
mod text;
mod words;

pub use self::csv::csv;
pub use self::html::html;
pub use self::text::{notes, paragraph, text};

/// What the text and the page have in common.
#[derive(Clone, Debug)]
enum Block {
    Paragraph(String),
    /// The first row is the header.
    Table(Vec<Vec<String>>),
}

#[derive(Clone, Debug)]
struct Section {
    title: &'static str,
    blocks: Vec<Block>,
}
