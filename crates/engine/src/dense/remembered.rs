//! Inner products that an earlier step has taken already.
//!
//! A normal form writes `past(dot(x, theta), k)` as the product of two old vectors. That is what the
//! step of `k` steps ago computed, unless the data have jumped since and brought another past.

use std::collections::BTreeMap;

use surestep_rule::{Line, NormalForm, Operation};

use crate::builder::{Builder, Provenance, Register};
use crate::lower::Kept;
use crate::numbers::DelayLine;

/// A line, and how many steps back it is read.
pub(super) type Reading = (Line, usize);

/// The inner product of two lines, with its values at earlier steps.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Remembered {
    /// Its newest value's operands, in ascending order.
    pub(super) pair: [Reading; 2],
    pub(super) line: DelayLine,
}

impl Remembered {
    /// Those that `roots` need so often that moving their past costs less than computing it.
    pub(super) fn all(
        step: &NormalForm,
        roots: &[usize],
        dimension: usize,
        kept: &Kept,
        builder: &mut Builder,
    ) -> Vec<Self> {
        let reading = |node: usize| match step.nodes[node].operation {
            Operation::Read { line, lag } => Some((line, lag)),
            _ => None,
        };
        let mut ages = BTreeMap::<[Reading; 2], Vec<usize>>::new();
        for (node, is_needed) in step.nodes.iter().zip(step.needed_by(roots.to_vec())) {
            if let (&Operation::Dot(u, v), true) = (&node.operation, is_needed)
                && let (Some(u), Some(v)) = (reading(u), reading(v))
            {
                let age = u.1.min(v.1);
                let pair = [u.min(v), u.max(v)].map(|(line, lag)| (line, lag - age));
                ages.entry(pair).or_default().push(age);
            }
        }
        let worthwhile = ages.into_iter().filter_map(|(pair, ages)| {
            let newest = *ages.iter().min()?;
            let depth = ages.iter().max()? - newest;
            (depth > 0 && depth <= (ages.len() - 1) * (dimension + 16)).then(|| Self {
                pair: pair.map(|(line, lag)| (line, lag + newest)),
                line: DelayLine::new(
                    builder,
                    depth,
                    Provenance::after(pair.map(|own| kept.provenance(own.0))),
                ),
            })
        });
        worthwhile.collect()
    }

    /// The register that holds the product of two readings, if it is an earlier value of this one.
    pub(super) fn register_of(&self, u: Reading, v: Reading) -> Option<Register> {
        let age = u.min(v).1.checked_sub(self.pair[0].1)?;
        let is_same = [u.min(v), u.max(v)] == self.pair.map(|(line, lag)| (line, lag + age));
        (is_same && age <= self.line.depth).then(|| self.line.at(age))
    }
}
