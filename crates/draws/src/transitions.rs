//! A chain's alias tables, packed so that a vector of replicas can draw at once.
//!
//! Each edge owns one slot of its state's alias table. The index of that slot is called the edge's
//! outcome, and kernels keep their data in that order.

use pulp::Simd;
use rand::Rng as _;
use surestep_markov::{AliasSlot, FiniteChain, Rng, Target};
use surestep_sa::source::StartedChain;

/// The bytes of a slot. Vectors address slots by their offset in bytes.
pub(crate) const SLOT: u32 = 16;

/// The most slots of a state from which vectors draw.
pub const WIDEST_ROW: usize = i16::MAX as usize;

/// Where a state's slots begin, in bytes, and how many they are.
///
/// A width of zero stands for a draw that vectors do not make. The link then points past the slots,
/// and counts through the restarts, the start, and the states with too many edges.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Link {
    pub(crate) first: u32,
    pub(crate) width: u32,
}

/// Whether every slot of the chain has an offset of 32 bits.
pub fn addressable(chain: &FiniteChain) -> bool {
    let slots = chain.edges().len() + chain.restarts().len() + 1 + chain.states();
    slots <= (u32::MAX / SLOT) as usize
}

/// A chain's alias tables, laid out for draws in vectors. The chain must be [`addressable`].
pub struct Transitions<'a> {
    chain: &'a StartedChain,
    /// Where each state's slots begin.
    firsts: Vec<u32>,
    /// The states with more than [`WIDEST_ROW`] edges.
    crowded: Vec<usize>,
    /// The outcome of each edge.
    outcomes: Vec<u32>,
    /// The edge behind each outcome.
    edges: Vec<u32>,
    slots: Vec<[u32; 4]>,
}

impl<'a> Transitions<'a> {
    /// # Panics
    /// If the chain is not [`addressable`].
    pub fn new(chain: &'a StartedChain) -> Self {
        let kernel = chain.kernel();
        assert!(addressable(kernel));
        let mut transitions = Self {
            chain,
            firsts: Vec::with_capacity(kernel.states()),
            crowded: Vec::new(),
            outcomes: vec![0; kernel.edges().len()],
            edges: Vec::with_capacity(kernel.edges().len()),
            slots: Vec::new(),
        };
        for state in 0..kernel.states() {
            let row = kernel.alias_slots(state);
            assert!(!row.is_empty() && row.len() == kernel.edges_from(state).len());
            transitions.firsts.push(transitions.edges.len() as u32);
            if row.len() > WIDEST_ROW {
                transitions.crowded.push(state);
            }
            for slot in row {
                transitions.outcomes[slot.own as usize] = transitions.edges.len() as u32;
                transitions.edges.push(slot.own);
            }
        }
        let count =
            transitions.outcomes() + kernel.restarts().len() + 1 + transitions.crowded.len();
        let mut slots = Vec::with_capacity(count);
        let rows = (0..kernel.states()).flat_map(|state| kernel.alias_slots(state));
        slots.extend(rows.map(|slot| transitions.pack(slot)));
        slots.resize(count, [0; 4]);
        transitions.slots = slots;
        transitions
    }

    /// The top 16 bits of the threshold come first, and the rest as [`unpack`] reads it.
    fn pack(&self, slot: &AliasSlot) -> [u32; 4] {
        let own = self.link(slot.own as usize);
        let alias = self.link(slot.alias as usize);
        let threshold = (slot.threshold >> 48) as u32;
        let distance = (self.outcomes[slot.alias as usize] + WIDEST_ROW as u32)
            .wrapping_sub(self.outcomes[slot.own as usize]);
        [
            threshold << 16 | own.width,
            own.first,
            alias.first,
            distance << 16 | alias.width,
        ]
    }

    /// The packed slots, and then zeros for each draw that vectors do not make. Every [`Link`] that
    /// this table gives lies within them.
    pub(crate) fn slots(&self) -> &[[u32; 4]] {
        &self.slots
    }

    /// The slots for hardware that addresses them by index. Each holds the top 16 bits of its threshold with
    /// the width of the own edge's link, where that link and the alias's begin, and [`WIDEST_ROW`] plus the
    /// distance to the alias with the width of its link.
    ///
    /// A link of width 0 counts through the restarts, the start and the [`crowded`](Self::crowded) states.
    pub fn slots_by_index(&self) -> Vec<[u32; 4]> {
        let index = |first: u32, head: u32| match head & 0xffff {
            0 => first / SLOT - self.outcomes() as u32,
            _ => first / SLOT,
        };
        let slots = self.slots[..self.outcomes()].iter();
        slots
            .map(|&[head, own, alias, tail]| [head, index(own, head), index(alias, tail), tail])
            .collect()
    }

    /// The states with more than [`WIDEST_ROW`] edges.
    pub fn crowded(&self) -> &[usize] {
        &self.crowded
    }

    /// The number of outcomes, which is that of the edges.
    pub fn outcomes(&self) -> usize {
        self.edges.len()
    }

    /// The outcome of an edge.
    pub fn outcome(&self, edge: usize) -> usize {
        self.outcomes[edge] as usize
    }

    /// The edge behind an outcome.
    #[inline]
    pub fn edge(&self, outcome: usize) -> usize {
        self.edges[outcome] as usize
    }

    /// What `of_edge` gives for the edge behind each outcome.
    pub fn by_outcome<T>(&self, mut of_edge: impl FnMut(usize) -> T) -> Vec<T> {
        self.edges
            .iter()
            .map(|&edge| of_edge(edge as usize))
            .collect()
    }

    /// What [`unpack`] returns where this edge is drawn.
    #[inline]
    pub(crate) fn drawn(&self, edge: usize) -> [u32; 3] {
        let outcome = self.outcomes[edge];
        let [head, first, ..] = self.slots[outcome as usize];
        [SLOT * outcome, first, head & 0xffff]
    }

    /// The edge that owns the slot at this offset.
    pub(crate) fn edge_at(&self, offset: u32) -> usize {
        self.edges[(offset / SLOT) as usize] as usize
    }

    /// Where every walk starts.
    pub(crate) fn start(&self) -> Link {
        self.past_slots(self.chain.kernel().restarts().len())
    }

    fn past_slots(&self, index: usize) -> Link {
        Link {
            first: SLOT * (self.outcomes() + index) as u32,
            width: 0,
        }
    }

    /// Where an edge leads. A restart that has one state needs no draw.
    pub(crate) fn link(&self, edge: usize) -> Link {
        let kernel = self.chain.kernel();
        let state = match kernel.edges()[edge].to {
            Target::State(state) => state,
            Target::Restart(index) => match *kernel.restarts()[index].states() {
                [state] => state,
                _ => return self.past_slots(index),
            },
        };
        match self.crowded.binary_search(&state) {
            Ok(index) => self.past_slots(kernel.restarts().len() + 1 + index),
            Err(_) => Link {
                first: SLOT * self.firsts[state],
                width: kernel.edges_from(state).len() as u32,
            },
        }
    }

    /// Draws an edge from the row of the slot at this offset. It starts with these 32 bits, and
    /// takes any more that it needs from `rng`.
    #[inline]
    pub(crate) fn draw(&self, offset: u32, bits: u32, rng: &mut Rng) -> usize {
        let kernel = self.chain.kernel();
        let state = match ((offset / SLOT) as usize).checked_sub(self.outcomes()) {
            None => kernel.edges()[self.edge_at(offset)].from,
            Some(index) => match index.checked_sub(kernel.restarts().len()) {
                None => kernel.restarts()[index].sample(rng),
                Some(0) => self.chain.start().sample(rng),
                Some(past_start) => self.crowded[past_start - 1],
            },
        };
        self.leave(state, u64::from(bits) << 32 | u64::from(rng.next_u32()))
    }

    /// The high half of `word·width` picks the slot, and the low half is uniform within it.
    #[inline]
    pub(crate) fn leave(&self, state: usize, word: u64) -> usize {
        let row = self.chain.kernel().alias_slots(state);
        let wide = u128::from(word) * row.len() as u128;
        let slot = row[(wide >> 64) as usize];
        let is_below = (wide as u64) < slot.threshold;
        std::hint::select_unpredictable(is_below, slot.own, slot.alias) as usize
    }
}

/// Reads the packed slots at these offsets, on the side of each threshold that `is_below` tells.
///
/// Returns the offset of each drawn edge's own slot, and the two parts of its [`Link`].
#[inline(always)]
pub(crate) fn unpack<S: Simd>(
    simd: S,
    offsets: S::u32s,
    [own_head, own_first, alias_first, alias_head]: [S::u32s; 4],
    is_below: S::m32s,
) -> [S::u32s; 3] {
    let distance = simd.wrapping_dyn_shr_u32s(alias_head, simd.splat_u32s(16 - SLOT.ilog2()));
    let distance = simd.and_u32s(distance, simd.splat_u32s(0xffff * SLOT));
    let earliest = simd.sub_u32s(offsets, simd.splat_u32s(SLOT * WIDEST_ROW as u32));
    let head = simd.select_u32s(is_below, own_head, alias_head);
    [
        simd.select_u32s(is_below, offsets, simd.add_u32s(earliest, distance)),
        simd.select_u32s(is_below, own_first, alias_first),
        simd.and_u32s(head, simd.splat_u32s(0xffff)),
    ]
}
