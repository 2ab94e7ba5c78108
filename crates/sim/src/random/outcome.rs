//! The edge that a step took, and what kernels look up with it.

use bytemuck::{Pod, Zeroable};

use surestep_simd::halves;

/// The bytes of a slot, and of a datum.
pub(super) const SLOT: u32 = 16;

/// What a kernel keeps on an edge.
#[derive(Clone, Copy, Default)]
#[repr(C, align(16))]
pub(crate) struct Datum {
    pub(crate) row: u32,
    pub(crate) next: u32,
    pub(crate) residual: f64,
}

/// The edge that a step took, as the offset in bytes of its datum. Only tables of the same
/// chain may be read with it.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub(crate) struct Outcome(pub(super) u32);

// SAFETY: it is a `u32`.
unsafe impl Zeroable for Outcome {}
// SAFETY: likewise.
unsafe impl Pod for Outcome {}

impl Outcome {
    /// Its place in what [`by_outcome`](super::Transitions::by_outcome) returns.
    #[inline(always)]
    pub(crate) fn index(self) -> usize {
        (self.0 / SLOT) as usize
    }

    /// The first four, in two loads.
    ///
    /// # Safety
    /// They start at an even lane of a path.
    #[inline(always)]
    pub(crate) unsafe fn four(outcomes: &[Self]) -> [Self; 4] {
        let pairs = outcomes[..4].as_ptr().cast::<u64>();
        debug_assert!(pairs.is_aligned());
        // SAFETY: both pairs lie in the slice, and the caller vouches for their alignment.
        let [[a, b], [c, d]] = unsafe { [halves(pairs), halves(pairs.add(1))] };
        [Self(a), Self(b), Self(c), Self(d)]
    }

    /// Its item in a table by outcome, in fewer instructions than an index takes.
    ///
    /// # Safety
    /// The table is of the outcome's chain.
    #[inline(always)]
    pub(crate) unsafe fn of<T>(self, table: &[T]) -> &T {
        debug_assert!(self.index() < table.len());
        let offset = match (size_of::<T>(), SLOT as usize) {
            (size, slot) if size.is_multiple_of(slot) => self.0 as usize * (size / slot),
            (size, slot) => self.0 as usize * size / slot,
        };
        // SAFETY: as the caller vouches.
        unsafe { &*table.as_ptr().byte_add(offset) }
    }
}

/// The data of some [`Transitions`](super::Transitions), in a form that stays in a register.
#[derive(Clone, Copy)]
pub(crate) struct Table<'a>(pub(super) &'a [Datum]);

impl<'a> Table<'a> {
    /// By outcome.
    pub(crate) fn entries(self) -> &'a [Datum] {
        self.0
    }

    /// # Safety
    /// The outcome comes from this table.
    #[inline(always)]
    pub(crate) unsafe fn entry(self, outcome: Outcome) -> &'a Datum {
        // SAFETY: as the caller vouches.
        unsafe { outcome.of(self.0) }
    }

    /// A copy of the entry, for where all of it is needed.
    ///
    /// # Safety
    /// The outcome comes from this table.
    #[inline(always)]
    pub(crate) unsafe fn datum(self, outcome: Outcome) -> Datum {
        // SAFETY: as the caller vouches.
        let datum = unsafe { self.entry(outcome) };
        // SAFETY: the two addresses fill the datum's first word.
        let [row, next] = unsafe { halves(std::ptr::from_ref(datum).cast()) };
        Datum {
            row,
            next,
            residual: datum.residual,
        }
    }
}
