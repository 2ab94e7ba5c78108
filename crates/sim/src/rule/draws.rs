//! What the kinds of data have in common.

use std::ops::Range;

use surestep_engine::{Jump, Paths, Runs};
use surestep_kernels::{Job, OutputError};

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

    /// Scores runs of plain LMS with these `errors` on each path's next datum, if it runs on these data.
    fn output_errors(&self, _job: &Job<'_>, _errors: &[f64]) -> Option<Vec<OutputError>> {
        None
    }

    /// Takes steps that no run learns from. They give a filter's error at `θ*` a real past.
    fn skip(&mut self, mut steps: usize) {
        while steps > 0 {
            steps -= self.prepare(steps.min(Runs::MOST_PREPARED));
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
    /// The steps that are prepared, counted from the first of all.
    pub(super) prepared: Range<usize>,
    /// Those that no run learns from, and a jump of every path at the step after them.
    skipped: usize,
    first_jumps: Vec<Jump>,
}

impl<T: Copy> History<T> {
    /// For up to `most` steps at a time.
    pub(super) fn new(
        before_start: T,
        paths: usize,
        most: usize,
        lag: usize,
        skipped: usize,
    ) -> Self {
        let len = (lag + most).next_power_of_two();
        Self {
            items: vec![before_start; len * paths],
            paths,
            mask: len - 1,
            prepared: 0..0,
            skipped,
            first_jumps: (0..paths).map(|path| Jump { step: 0, path }).collect(),
        }
    }

    /// The number of items.
    pub(super) fn len(&self) -> usize {
        self.items.len()
    }

    /// Goes on to this many more steps.
    pub(super) fn advance(&mut self, steps: usize) {
        self.prepared = self.prepared.end..self.prepared.end + steps;
    }

    /// Where a path's item of `lag` steps before a prepared one lies.
    #[inline(always)]
    pub(super) fn index(&self, step: usize, path: usize, lag: usize) -> usize {
        ((self.prepared.start + step).wrapping_sub(lag) & self.mask) * self.paths + path
    }

    #[inline(always)]
    pub(super) fn get(&self, step: usize, path: usize, lag: usize) -> T {
        self.items[self.index(step, path, lag)]
    }

    #[inline(always)]
    pub(super) fn set(&mut self, step: usize, path: usize, item: T) {
        let index = self.index(step, path, 0);
        self.items[index] = item;
    }

    pub(super) fn jumps(&self) -> &[Jump] {
        if self.prepared.start == self.skipped {
            &self.first_jumps
        } else {
            &[]
        }
    }
}
