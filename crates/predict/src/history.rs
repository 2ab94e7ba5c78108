//! The polynomial through the last few values of a sequence.

use std::collections::VecDeque;

use surestep_simd::Aligned;

use crate::parts::weighted_sum;

/// The weight of each node in the polynomial through all of them, at the time 0.
pub(crate) fn lagrange_weights(nodes: &[f64]) -> Vec<f64> {
    let weight = |node: f64| {
        let others = nodes.iter().filter(|&&other| other != node);
        others.map(|other| other / (other - node)).product()
    };
    nodes.iter().copied().map(weight).collect()
}

/// Vectors at increasing times. The oldest is dropped to make room.
#[derive(Debug)]
pub(crate) struct History {
    nodes: VecDeque<(u64, Aligned)>,
    capacity: usize,
}

impl History {
    pub fn new(capacity: usize) -> Self {
        Self {
            nodes: VecDeque::new(),
            capacity,
        }
    }

    pub fn push(&mut self, time: u64, value: Aligned) {
        if self.is_full() {
            self.nodes.pop_front();
        }
        self.nodes.push_back((time, value));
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

    pub fn values(&self) -> impl Iterator<Item = &Aligned> {
        self.nodes.iter().map(|(_, value)| value)
    }

    /// The polynomial's value. The history is not empty.
    pub fn at(&self, time: u64) -> Aligned {
        let weights = lagrange_weights(&self.times(time).collect::<Vec<_>>());
        weighted_sum(&weights, self.values())
    }
}
