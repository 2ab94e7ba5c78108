//! The code of a step's vectors at one coordinate, within a loop over `i` and `j`.
//!
//! No vector but the kept ones is ever stored. Each loop works out those that it needs.

use std::collections::BTreeMap;

use surestep_rule::{Input, Line, Operation};

use super::numbers::Purpose;
use crate::layout::{Layout, Rows};
use crate::tables::list_offset;

/// A vector is linear in those that are read, so it is the sum of what each of them gives.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Part {
    /// All but what sparse features give.
    Dense,
    /// What the sparse row of this node gives, in a loop over its entries.
    Row(usize),
    Whole,
}

/// The body of one loop.
pub(super) struct Body<'a> {
    layout: &'a Layout<'a>,
    purpose: Purpose,
    /// The node of the sparse row over whose entries the loop goes, if it does.
    row: Option<usize>,
    /// By node, part and offset from `j`, the name of the value, unless it is zero.
    names: BTreeMap<(usize, Part, usize), Option<String>>,
    /// By offset, the name of a fixed filter's weight.
    fixed: [Option<String>; 2],
    values: Vec<String>,
    /// These come after all values, so that every value is of the time before the update.
    effects: Vec<String>,
}

impl<'a> Body<'a> {
    pub(super) fn new(layout: &'a Layout<'a>, purpose: Purpose, row: Option<usize>) -> Self {
        Self {
            layout,
            purpose,
            row,
            names: BTreeMap::new(),
            fixed: [None, None],
            values: Vec::new(),
            effects: Vec::new(),
        }
    }

    /// The offsets from `j` that one round takes: both parts of a complex weight, if they are mixed.
    pub(super) fn offsets(&self) -> std::ops::Range<usize> {
        0..1 + usize::from(self.layout.subject.turns())
    }

    /// The name of a part of a vector at `j + offset`, unless that part is zero.
    pub(super) fn value(&mut self, node: usize, part: Part, offset: usize) -> Option<String> {
        if let Some(name) = self.names.get(&(node, part, offset)) {
            return name.clone();
        }
        let name = self
            .expression(node, part, offset)
            .map(|expression| self.named(&expression));
        self.names.insert((node, part, offset), name.clone());
        name
    }

    fn named(&mut self, expression: &str) -> String {
        let name = format!("v{}", self.values.len());
        self.values
            .push(format!("const double {name} = {expression};"));
        name
    }

    fn fixed(&mut self, offset: usize) -> String {
        let known = self.fixed[offset].take();
        let name = known
            .unwrap_or_else(|| self.named(&format!("fixed(weights, i + {offset}, j + {offset})")));
        self.fixed[offset].insert(name).clone()
    }

    fn expression(&mut self, node: usize, part: Part, offset: usize) -> Option<String> {
        let form = self.layout.subject.form();
        match form.nodes[node].operation {
            Operation::Read {
                line: Line::Input(input),
                lag,
            } => {
                let is_sparse = self.layout.rows == Rows::Sparse;
                match part {
                    Part::Row(row) if row != node => None,
                    Part::Dense if is_sparse => None,
                    _ if self.row == Some(node) => Some("value".to_owned()),
                    _ if self.layout.in_registers && lag == 0 => Some(match input {
                        Input::Next => format!("next[i + {offset}]"),
                        _ => format!("features[i + {offset}]"),
                    }),
                    _ => Some(format!("n{node}.at(j + {offset})")),
                }
            }
            Operation::Read { .. } if matches!(part, Part::Row(_)) => None,
            Operation::Read {
                line: Line::Kept(variable),
                lag,
            } => {
                let own = match lag {
                    0 => kept(self.layout.variables.homes[variable].index, offset),
                    _ => self.past(variable, lag, offset)?,
                };
                Some(match (self.purpose, variable) {
                    (Purpose::OutputError, 0) => {
                        // Both are loaded first, since a branch for each lag would slow the compiler down.
                        let own = self.named(&own);
                        let fixed = self.fixed(offset);
                        format!("weights == LEARNING ? {own} : {fixed}")
                    }
                    _ => own,
                })
            }
            Operation::Combination(ref terms) => {
                let mut written: Vec<(bool, String)> = Vec::new();
                for &(factor, vector) in terms {
                    let is_constant = form.nodes[factor].operation.operands().is_empty();
                    let value = self.value(vector, part, offset);
                    written
                        .extend(value.map(|value| (!is_constant, format!("n{factor} * {value}"))));
                }
                // With the factor 1 first, each further term is one fused multiply-add.
                written.sort_by_key(|term| term.0);
                let terms = written.into_iter().map(|term| term.1);
                terms.reduce(|sum, term| format!("{sum} + {term}"))
            }
            Operation::Scaled(_, vector) => {
                let first = list_offset(self.layout, node) + offset;
                let value = self.value(vector, part, offset)?;
                Some(format!("a.lists[{first} + j] * {value}"))
            }
            Operation::Turned(vector) => {
                let sign = if offset == 0 { "-" } else { "" };
                Some(format!("{sign}{}", self.value(vector, part, 1 - offset)?))
            }
            _ => unreachable!("a number has no coordinates"),
        }
    }

    /// Where a variable's value of `lag` steps ago lies, if its past is kept.
    pub(super) fn past(&self, variable: usize, lag: usize, offset: usize) -> Option<String> {
        let ring = self.layout.variables.homes[variable].ring?;
        Some(format!("stored({}, j + {offset})", ring.place(lag)))
    }

    pub(super) fn effect(&mut self, statement: String) {
        self.effects.push(statement);
    }

    /// Adds to a place in memory. Its load comes before every store, so that it waits for none.
    pub(super) fn add(&mut self, place: &str, change: &str) {
        let sum = self.named(&format!("{place} + {change}"));
        self.effect(format!("{place} = {sum};"));
    }

    /// The loop, or nothing if it has no effect.
    pub(super) fn finish(self) -> Vec<String> {
        if self.effects.is_empty() {
            return Vec::new();
        }
        let (open, close) = match self.row {
            Some(row) => (format!("EACH_ENTRY(n{row})"), "END_ENTRIES"),
            None if self.layout.subject.turns() => ("EACH if (i % 2 == 0) {".to_owned(), "}"),
            None => ("EACH {".to_owned(), "}"),
        };
        let body = self.values.iter().chain(&self.effects);
        let mut lines = vec![open];
        lines.extend(body.map(|line| format!("    {line}")));
        lines.push(close.to_owned());
        lines
    }
}

/// A coordinate of the kept vector with this index, or of the sum that follows them.
pub(super) fn kept(index: usize, offset: usize) -> String {
    format!("kept({index}, i + {offset}, j + {offset})")
}
