//! Markdown tables.

use std::fmt;

/// A table that prints as nothing until it has a row. Its lines are written as `cell | cell | cell`.
pub struct Table {
    header: String,
    rows: Vec<String>,
    /// A paragraph that follows the rows.
    pub remark: Option<String>,
}

impl Table {
    /// A `>` before a title aligns its column to the right.
    pub fn new(header: &str) -> Self {
        Self {
            header: header.to_owned(),
            rows: Vec::new(),
            remark: None,
        }
    }

    pub fn push(&mut self, row: String) {
        self.rows.push(row);
    }

    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }
}

impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_empty() {
            return Ok(());
        }
        let rule = |title: &str| {
            if title.starts_with('>') {
                "--:|"
            } else {
                "---|"
            }
        };
        let rules: String = self.header.split(" | ").map(rule).collect();
        writeln!(f, "| {} |\n|{rules}", self.header.replace('>', ""))?;
        for row in &self.rows {
            writeln!(f, "| {row} |")?;
        }
        self.remark
            .iter()
            .try_for_each(|text| writeln!(f, "\n{text}"))
    }
}
