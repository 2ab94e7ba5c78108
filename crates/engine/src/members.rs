//! Which runs take each step together.

use std::ops::Range;

use crate::tape::Tape;

/// Some paths, each under some schedules. The lanes count through each path's schedules.
#[derive(Clone, Debug)]
pub(crate) struct Members {
    pub(crate) paths: Range<usize>,
    pub(crate) first_schedule: usize,
    /// The lanes of one path, of which the last may be idle.
    pub(crate) spread: usize,
    /// For each lane, its path's place among `paths`. Idle lanes fill the last vector.
    pub(crate) path_of: Vec<usize>,
}

impl Members {
    pub(crate) fn new(
        paths: Range<usize>,
        first_schedule: usize,
        spread: usize,
        width: usize,
    ) -> Self {
        let lanes = (paths.len() * spread).next_multiple_of(width);
        Self {
            path_of: (0..lanes)
                .map(|lane| (lane / spread).min(paths.len() - 1))
                .collect(),
            paths,
            first_schedule,
            spread,
        }
    }

    /// The lanes that belong to a path.
    #[inline(always)]
    pub(crate) fn runs(&self) -> usize {
        self.paths.len() * self.spread
    }

    /// The index of each path's row in one slot of one step.
    #[inline(always)]
    pub(crate) fn rows<'a>(&self, tape: &Tape<'a>, step: usize, slot: usize) -> &'a [u32] {
        &tape.rows(step, slot)[self.paths.clone()]
    }
}
