//! A chain's alias tables, packed so that a vector of replicas can draw at once.

use bytemuck::{Pod, Zeroable};
use rand::Rng as _;
use surestep_markov::{FiniteChain, Rng, Target};

use crate::simulate::simd::Isa;
use crate::source::StartedChain;

/// The bits of a [`Link`] that hold its width.
pub(super) const WIDTH_BITS: u64 = 0xffff;

/// The bits of a slot's first link that hold the top of its threshold.
pub(super) const THRESHOLD_BITS: u64 = 0xffff_0000;

/// Where a state's slots begin, in the high half, and how many they are.
///
/// A width of zero stands for a draw that vectors do not make. The high half then counts through
/// the restarts, the start, and the states, of which only those with too many edges need it.
pub(super) type Link = u64;

/// What a kernel keeps on an edge.
#[derive(Clone, Copy, Default)]
#[repr(C, align(16))]
pub(in crate::simulate) struct Datum {
    pub(in crate::simulate) row: u32,
    pub(in crate::simulate) next: u32,
    pub(in crate::simulate) residual: f64,
}

/// A step's outcome: four times its slot, and two more below the slot's threshold. That is the
/// place of its datum in words. Only the table that it came from may read it.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub(in crate::simulate) struct Outcome(u64);

// SAFETY: it is a `u64`.
unsafe impl Zeroable for Outcome {}
// SAFETY: likewise.
unsafe impl Pod for Outcome {}

impl Outcome {
    /// Its place in what [`Transitions::by_outcome`] returns.
    #[inline(always)]
    pub(in crate::simulate) fn index(self) -> usize {
        self.0 as usize / 2
    }
}

/// The data of some [`Transitions`], in a form that stays in a register.
#[derive(Clone, Copy)]
pub(in crate::simulate) struct Table<'a>(&'a [Datum]);

impl Table<'_> {
    /// # Safety
    /// The outcome comes from this table.
    #[inline(always)]
    pub(in crate::simulate) unsafe fn datum(self, outcome: Outcome) -> Datum {
        debug_assert!(outcome.index() < self.0.len());
        // SAFETY: as the caller vouches.
        let datum = unsafe { &*self.0.as_ptr().byte_add(8 * outcome.0 as usize) };
        // Loads are what kernels run out of, and a volatile one is not split in two.
        // SAFETY: the two addresses fill the datum's first word.
        let both = unsafe { std::ptr::from_ref(datum).cast::<u64>().read_volatile() };
        let [row, next] = if cfg!(target_endian = "little") {
            [both, both >> 32]
        } else {
            [both >> 32, both]
        };
        Datum {
            row: row as u32,
            next: next as u32,
            residual: datum.residual,
        }
    }
}

pub(in crate::simulate) struct Transitions<'a> {
    chain: &'a StartedChain,
    /// Where each state's slots begin.
    firsts: Vec<u32>,
    /// The link from each slot's threshold on, and the link below it. Padding follows, so that any
    /// link's high half, plus its width, is an index here.
    pub(super) slots: Vec<[Link; 2]>,
    data: Vec<Datum>,
}

impl<'a> Transitions<'a> {
    /// `of_edge` gives the datum of the edge with an index.
    pub(in crate::simulate) fn new(
        chain: &'a StartedChain,
        of_edge: impl Fn(usize) -> Datum,
    ) -> Self {
        let (kernel, mut count) = (chain.kernel(), 0);
        let place = |state| {
            let first = count as u32;
            count += kernel.alias_slots(state).len();
            first
        };
        let firsts = (0..kernel.states()).map(place).collect();
        let mut transitions = Self {
            chain,
            firsts,
            slots: Vec::new(),
            data: Vec::new(),
        };
        let padded = count + kernel.restarts().len() + 1;
        let mut slots = Vec::with_capacity(padded);
        for (threshold, edges) in columns(kernel) {
            let [above, below] = edges.map(|edge| transitions.link(edge));
            slots.push([above | (threshold >> 32 & THRESHOLD_BITS), below]);
        }
        slots.resize(padded, [0; 2]);
        (transitions.slots, transitions.data) = (slots, transitions.by_outcome(of_edge));
        transitions
    }

    /// What `of_edge` gives for the edge behind each outcome.
    pub(in crate::simulate) fn by_outcome<T>(&self, of_edge: impl Fn(usize) -> T) -> Vec<T> {
        let mut values = Vec::with_capacity(2 * self.chain.kernel().edges().len());
        columns(self.chain.kernel()).for_each(|(_, edges)| values.extend(edges.map(&of_edge)));
        values
    }

    #[inline(always)]
    pub(in crate::simulate) fn table(&self) -> Table<'_> {
        Table(&self.data)
    }

    /// Asks for an outcome's datum, and for the slots that come soon in a replayed recording.
    #[inline(always)]
    pub(super) fn prefetch<S: Isa>(&self, simd: S, outcome: Outcome) {
        simd.prefetch(self.data.as_ptr().wrapping_add(outcome.index()).cast());
        simd.prefetch(
            self.slots
                .as_ptr()
                .wrapping_add(outcome.index() / 2 + 16)
                .cast(),
        );
    }

    /// Where every walk starts.
    pub(super) fn start(&self) -> Link {
        (self.chain.kernel().restarts().len() as u64) << 32
    }

    /// Where an edge leads. A restart that has one state needs no draw.
    fn link(&self, edge: usize) -> Link {
        let kernel = self.chain.kernel();
        let state = match kernel.edges()[edge].to {
            Target::State(state) => state,
            Target::Restart(index) => match *kernel.restarts()[index].states() {
                [state] => state,
                _ => return (index as u64) << 32,
            },
        };
        match kernel.alias_slots(state).len() as u64 {
            width @ ..=WIDTH_BITS => u64::from(self.firsts[state]) << 32 | width,
            _ => self.start() + ((state as u64 + 1) << 32),
        }
    }

    /// The draw that starts with these 32 bits, and takes any more that it needs from `rng`.
    pub(super) fn draw(&self, link: Link, bits: u32, rng: &mut Rng) -> (Outcome, Link) {
        let (restarts, high) = (self.chain.kernel().restarts(), (link >> 32) as usize);
        let state = match high.checked_sub(restarts.len()) {
            _ if link & WIDTH_BITS > 0 => self
                .firsts
                .partition_point(|&first| (first as usize) < high),
            None => restarts[high].sample(rng),
            Some(0) => self.chain.start().sample(rng),
            Some(past_start) => past_start - 1,
        };
        self.leave(state, u64::from(bits) << 32 | u64::from(rng.next_u32()))
    }

    /// The high half of `word·width` picks the slot, and the low half is uniform within it.
    pub(super) fn leave(&self, state: usize, word: u64) -> (Outcome, Link) {
        let columns = self.chain.kernel().alias_slots(state);
        let wide = u128::from(word) * columns.len() as u128;
        let column = (wide >> 64) as usize;
        let (slot, below) = (
            self.firsts[state] as usize + column,
            usize::from((wide as u64) < columns[column].threshold),
        );
        (
            Outcome(4 * slot as u64 + 2 * below as u64),
            self.slots[slot][below],
        )
    }
}

/// Each slot's threshold, with its edge from there on and its edge below.
fn columns(kernel: &FiniteChain) -> impl Iterator<Item = (u64, [usize; 2])> {
    let slots = (0..kernel.states()).flat_map(|state| kernel.alias_slots(state));
    slots.map(|slot| (slot.threshold, [slot.alias as usize, slot.own as usize]))
}
