//! What the kinds of data have in common.

use surestep_engine::{Paths, Runs};

/// The random paths of a batch's replicas.
pub(super) trait Draws: Paths + Clone {
    /// How far a coordinate of a path's `θ*` has drifted.
    fn drift(&self, _path: usize, _coordinate: usize) -> f64 {
        0.0
    }

    /// For each path, the part of its next desired output that is independent of all else. It is
    /// empty if there is none.
    fn next_noise(&mut self) -> Vec<f64> {
        Vec::new()
    }

    /// Takes steps that no run learns from. They give a filter's error at `θ*` a real past.
    fn skip(&mut self, mut steps: usize) {
        while steps > 0 {
            let ready = self.prepare(steps.min(Runs::MOST_PREPARED));
            (0..ready).for_each(|_| self.step());
            steps -= ready;
        }
    }
}

/// An item for each path at each step that is prepared or that a rule can look back to.
#[derive(Clone)]
pub(super) struct History<T> {
    items: Vec<T>,
    paths: usize,
    /// One less than the steps that it holds, which are a power of two.
    mask: usize,
    /// The steps so far, the present one included.
    pub(super) steps: usize,
}

impl<T: Copy> History<T> {
    pub(super) fn new(before_start: T, paths: usize, lag: usize) -> Self {
        let len = (lag + Runs::MOST_PREPARED).next_power_of_two();
        Self {
            items: vec![before_start; len * paths],
            paths,
            mask: len - 1,
            steps: 0,
        }
    }

    /// The number of items.
    pub(super) fn len(&self) -> usize {
        self.items.len()
    }

    /// Where a path's item lies, this many steps after the present one.
    #[inline(always)]
    pub(super) fn index(&self, path: usize, later: isize) -> usize {
        (self.steps.wrapping_add_signed(later) & self.mask) * self.paths + path
    }

    /// Every path's item of `lag` steps ago.
    #[inline(always)]
    pub(super) fn get(&self, lag: usize) -> &[T] {
        &self.items[self.index(0, -(lag as isize))..][..self.paths]
    }

    /// Every path's item, this many steps after the present one.
    #[inline(always)]
    pub(super) fn at(&mut self, later: isize) -> &mut [T] {
        let first = self.index(0, later);
        &mut self.items[first..first + self.paths]
    }
}
