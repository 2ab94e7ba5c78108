//! Inner products that an earlier step has taken already.
//!
//! A normal form writes `past(dot(x, theta), k)` as the product of two old vectors. That is what the
//! step of `k` steps ago computed, unless the data have jumped since and brought another past.

use std::collections::BTreeMap;

use surestep_rule::{Line, NormalForm, Operation};

use crate::algebra::Register;

/// A line, and how many steps back it is read.
pub(super) type Reading = (Line, usize);

/// The inner product of two lines, whose values at earlier steps are kept.
#[derive(Clone, Debug)]
pub(crate) struct Remembered {
    /// Its newest value's operands, in ascending order.
    pub(super) pair: [Reading; 2],
    pub(super) newest: Register,
    /// The ages above 0 at which the output error reads it.
    pub(super) in_error: Vec<usize>,
}

/// The pairs whose product a step reads at several ages. Each comes with its nodes, and with how much
/// older each of them is than the pair.
pub(super) fn repeated_dots(step: &NormalForm) -> Vec<([Reading; 2], Vec<[usize; 2]>)> {
    let mut ages = BTreeMap::<[Reading; 2], Vec<[usize; 2]>>::new();
    for node in 0..step.nodes.len() {
        if let Operation::Dot(u, v) = step.nodes[node].operation
            && let [Some(u), Some(v)] = [u, v].map(|at| step.nodes[at].operation.as_read())
        {
            let age = u.1.min(v.1);
            let pair = [u.min(v), u.max(v)].map(|(line, lag)| (line, lag - age));
            ages.entry(pair).or_default().push([node, age]);
        }
    }
    let repeated = ages.into_iter().filter_map(|(pair, nodes)| {
        let newest = nodes.iter().map(|own| own[1]).min()?;
        let older = nodes.iter().map(|&[node, age]| [node, age - newest]);
        let pair = pair.map(|(line, lag)| (line, lag + newest));
        (nodes.len() > 1).then(|| (pair, older.collect()))
    });
    repeated.collect()
}
