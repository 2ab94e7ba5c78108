//! What the text and the page have in common.

#[derive(Clone, Debug)]
pub enum Block {
    Paragraph(String),
    /// The first row is the header.
    Table(Vec<Vec<String>>),
}

#[derive(Clone, Debug)]
pub struct Section {
    pub title: &'static str,
    pub blocks: Vec<Block>,
}
