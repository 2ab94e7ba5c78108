//! The functions that one rule is compiled to, and the calls to them.

use std::ops::Range;

use surestep_jit::Frame;

use crate::data::Sizes;
use crate::tape::{RowKind, Tape};

/// What a function does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Task {
    Steps,
    /// A filter's output error at one step, from which the runs do not learn.
    Errors,
}

/// All that a function is written for, besides the rule.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Variant {
    pub(crate) task: Task,
    pub(crate) paths: usize,
    /// The vectors of schedules, or 1 where lanes are not schedules.
    pub(crate) blocks: usize,
    pub(crate) rows: RowKind,
    /// Whether the rule may look back to before the first step.
    pub(crate) is_early: bool,
}

/// The runs that one call moves.
#[derive(Clone, Debug)]
pub(crate) struct Members {
    pub(crate) paths: Range<usize>,
    pub(crate) schedules: Range<usize>,
}

impl Members {
    /// The vectors of this width that its schedules fill.
    pub(crate) fn blocks(&self, width: usize) -> usize {
        self.schedules.len().div_ceil(width)
    }
}

/// Some consecutive steps of a tape.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Stretch<'a> {
    pub(crate) tape: &'a Tape<'a>,
    /// The sizes of the tape's steps.
    pub(crate) sizes: Sizes<'a>,
    pub(crate) first: usize,
    pub(crate) len: usize,
    /// At the tape's first step: the steps so far, which `every` and `past` go by, and those by which
    /// the rings have turned.
    pub(crate) done: u64,
    pub(crate) turns: u64,
}

/// A compiled function, and what one thread needs to call it.
#[derive(Clone, Debug)]
pub(crate) struct Caller {
    pub(crate) variant: Variant,
    pub(crate) frame: Frame,
    /// The lengths of the rings that the function was written for.
    pub(crate) rings: Vec<usize>,
    /// The step sizes that it reads at each step.
    pub(crate) lanes: usize,
    /// Room for its arguments.
    pub(crate) arguments: Vec<usize>,
}

impl Caller {
    /// Calls the function with what [`Arguments`](crate::arguments::Arguments) lists.
    ///
    /// # Safety
    /// The function was written for the rule whose tape this is. `memory` is as long as it takes that
    /// to be, and the stretch has a length that it takes.
    #[inline]
    pub(crate) unsafe fn call(
        &mut self,
        memory: &mut [f64],
        members: &Members,
        stretch: Stretch<'_>,
    ) {
        let Stretch {
            tape,
            sizes,
            first,
            len,
            ..
        } = stretch;
        assert!(len > 0 && first + len <= tape.steps && members.paths.end <= tape.paths);
        assert!(self.variant.paths == members.paths.len() && self.variant.rows == tape.kind);
        let own_sizes = &sizes.after(first).values[members.schedules.start..]
            [..(len - 1) * sizes.stride + self.lanes];
        let done = (stretch.done + first as u64) as f64;
        let stride = tape.paths * size_of::<u32>();
        self.arguments.clear();
        self.arguments.extend([
            memory.as_mut_ptr() as usize,
            &raw const done as usize,
            own_sizes.as_ptr() as usize,
            sizes.stride * size_of::<f64>(),
            stride,
            (len - 1) * stride,
        ]);
        tape.add_addresses(first, members.paths.start, &mut self.arguments);
        let position = |&ring: &usize| ((stretch.turns + first as u64) % ring as u64) as usize;
        self.arguments.extend(self.rings.iter().map(position));
        // SAFETY: the steps and the paths lie on the tape, which has checked what its tracks lead to.
        // The sizes of those steps exist, and the caller vouches for the memory.
        unsafe { self.frame.call(&self.arguments) }
    }
}
