//! The Poisson equation of a large chain that mixes quickly, by a fixed number of Gauss–Seidel sweeps.

use rand::RngExt;

use super::iteration::{DAMPING, QUICK_SWEEPS, SWEEPS_PER_CHECK, converge};
use crate::elimination::{Arc, Groups, add_scaled};
use crate::stream;

/// The factor by which the sweeps must shrink a random error.
const REDUCTION: f64 = 1e-16;

#[derive(Clone, Debug)]
pub(super) struct Sweeps {
    outgoing: Groups<(u32, f64)>,
    incoming: Groups<(u32, f64)>,
    leaving: Vec<f64>,
    /// Fixed in advance, so that the solution is linear in the right-hand side.
    sweeps: usize,
}

impl Sweeps {
    /// Counts the sweeps that flatten a random function. None if they are too many.
    pub fn new(nodes: usize, arcs: &[Arc]) -> Option<Self> {
        let outgoing = Groups::new(nodes, arcs.iter().map(|arc| (arc.from, (arc.to, arc.rate))));
        let incoming = Groups::new(nodes, arcs.iter().map(|arc| (arc.to, (arc.from, arc.rate))));
        let leaving: Vec<f64> = (0..nodes)
            .map(|node| outgoing.get(node).iter().map(|arc| arc.1).sum())
            .collect();
        // The sweeps divide by these, which an absorbing state does not allow.
        leaving.iter().all(|&rate| rate > 1e-6).then_some(())?;
        let mut this = Self {
            outgoing,
            incoming,
            leaving,
            sweeps: 0,
        };
        let mut rng = stream(0, 0);
        let zero = vec![0.0; nodes];
        let mut error: Vec<f64> = (0..nodes).map(|_| rng.random()).collect();
        this.sweeps = converge(QUICK_SWEEPS, REDUCTION, || {
            (0..SWEEPS_PER_CHECK).for_each(|_| this.sweep(&mut error, &zero, 1, false));
            let first = error[0];
            error.iter_mut().for_each(|value| *value -= first);
            Some(
                error
                    .iter()
                    .fold(0.0, |largest, value| value.abs().max(largest)),
            )
        })?;
        Some(this)
    }

    /// Replaces `B`, a row of `count` entries for each node, with a solution of `(I − P)X = B` or its transpose.
    pub fn solve(&self, values: &mut [f64], count: usize, transposed: bool) {
        let sides = values.to_vec();
        values.fill(0.0);
        (0..self.sweeps).for_each(|_| self.sweep(values, &sides, count, transposed));
    }

    /// The two directions run in opposite orders, which makes them adjoint and equally fast.
    fn sweep(&self, values: &mut [f64], sides: &[f64], count: usize, transposed: bool) {
        let nodes = self.leaving.len();
        let mut sum = vec![0.0; count];
        for step in 0..nodes {
            let (node, arcs) = if transposed {
                (step, &self.incoming)
            } else {
                (nodes - 1 - step, &self.outgoing)
            };
            sum.copy_from_slice(&sides[node * count..][..count]);
            for &(other, rate) in arcs.get(node) {
                add_scaled(&mut sum, rate, &values[other as usize * count..]);
            }
            let scale = (1.0 - DAMPING) / self.leaving[node];
            values[node * count..]
                .iter_mut()
                .zip(&sum)
                .for_each(|(value, sum)| *value = DAMPING * *value + scale * sum);
        }
    }
}
