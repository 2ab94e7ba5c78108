//! The polynomial through the last few values of a sequence.

use std::collections::VecDeque;

use super::layout::Family;

/// The weight of each node in the polynomial through all of them, at the time 0.
pub(super) fn lagrange_weights(nodes: &[f64]) -> Vec<f64> {
    let weight = |node: f64| {
        nodes
            .iter()
            .filter(|&&other| other != node)
            .map(|other| other / (other - node))
            .product()
    };
    nodes.iter().copied().map(weight).collect()
}

/// Families at increasing times. The oldest is dropped to make room.
pub(super) struct History {
    nodes: VecDeque<(u64, Family)>,
    capacity: usize,
}

impl History {
    pub fn new(capacity: usize) -> Self {
        Self {
            nodes: VecDeque::new(),
            capacity,
        }
    }

    pub fn push(&mut self, time: u64, family: Family) {
        if self.is_full() {
            self.nodes.pop_front();
        }
        self.nodes.push_back((time, family));
    }

    pub fn is_full(&self) -> bool {
        self.nodes.len() == self.capacity
    }

    /// The times, oldest first, counted from `origin`.
    pub fn times(&self, origin: u64) -> impl Iterator<Item = f64> {
        self.nodes
            .iter()
            .map(move |(time, _)| *time as f64 - origin as f64)
    }

    pub fn families(&self) -> impl Iterator<Item = &Family> {
        self.nodes.iter().map(|(_, family)| family)
    }

    /// The polynomial's value. The history is not empty.
    pub fn at(&self, time: u64) -> Family {
        let weights = lagrange_weights(&self.times(time).collect::<Vec<_>>());
        Family::combine(
            self.nodes[0].1.len(),
            weights.into_iter().zip(self.families()),
        )
    }
}
