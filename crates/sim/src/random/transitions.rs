//! A chain's alias tables, packed so that a vector of replicas can draw at once.

use pulp::Simd;
use rand::Rng as _;
use surestep_markov::{AliasSlot, FiniteChain, Rng, Target};
use surestep_simd::Isa;

use super::outcome::{Datum, Outcome, SLOT, Table};
use super::pairs::Pairs;
use surestep_sa::source::StartedChain;

/// The most slots of a state from which vectors draw.
pub(super) const WIDEST_ROW: usize = i16::MAX as usize;

/// Where a state's slots begin, in bytes, and how many they are.
///
/// A width of zero stands for a draw that vectors do not make. The link then points past the slots,
/// and counts through the restarts, the start, and the states with too many edges.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Link {
    pub(super) first: u32,
    pub(super) width: u32,
}

/// Whether every slot of the chain has an offset of 32 bits.
pub(crate) fn addressable(chain: &FiniteChain) -> bool {
    let slots = chain.edges().len() + chain.restarts().len() + 1 + chain.states();
    slots <= (u32::MAX / SLOT) as usize
}

pub(crate) struct Transitions<'a> {
    chain: &'a StartedChain,
    /// If a draw takes two steps. The fields below are then about the chain of pairs.
    pairs: Option<Pairs>,
    /// Where each state's slots begin.
    firsts: Vec<u32>,
    /// The states with more than [`WIDEST_ROW`] edges.
    crowded: Vec<usize>,
    /// The slot that each edge owns.
    owned: Vec<u32>,
    /// As [`pack`](Self::pack) writes them, and then zeros for each draw that vectors do not make.
    pub(super) slots: Vec<[u32; 4]>,
    data: Vec<Datum>,
}

impl<'a> Transitions<'a> {
    /// `of_edge` gives the datum of the edge with an index. The chain is [`addressable`].
    pub(crate) fn new(chain: &'a StartedChain, of_edge: impl Fn(usize) -> Datum) -> Self {
        let mut transitions = Self::without_data(chain);
        transitions.data = transitions.by_outcome(of_edge);
        transitions
    }

    /// For a kernel that keeps its own tables by outcome. The chain is [`addressable`].
    pub(crate) fn without_data(chain: &'a StartedChain) -> Self {
        Self::drawing(chain, Pairs::of(chain.kernel()))
    }

    pub(super) fn drawing(chain: &'a StartedChain, pairs: Option<Pairs>) -> Self {
        let kernel = pairs.as_ref().map_or(chain.kernel(), |pairs| &pairs.chain);
        let (mut owned, mut count) = (vec![0; kernel.edges().len()], 0);
        let place = |state| {
            let first = count;
            for slot in kernel.alias_slots(state) {
                owned[slot.own as usize] = count;
                count += 1;
            }
            first
        };
        let crowded = |state: &usize| kernel.alias_slots(*state).len() > WIDEST_ROW;
        let transitions = Self {
            chain,
            firsts: (0..kernel.states()).map(place).collect(),
            crowded: (0..kernel.states()).filter(crowded).collect(),
            owned,
            pairs,
            slots: Vec::new(),
            data: Vec::new(),
        };
        let padded =
            count as usize + chain.kernel().restarts().len() + 1 + transitions.crowded.len();
        let mut slots = Vec::with_capacity(padded);
        slots.extend(all_slots(transitions.drawn()).map(|slot| transitions.pack(slot)));
        slots.resize(padded, [0; 4]);
        Self {
            slots,
            ..transitions
        }
    }

    /// The chain whose edges are drawn.
    fn drawn(&self) -> &FiniteChain {
        self.pairs
            .as_ref()
            .map_or(self.chain.kernel(), |pairs| &pairs.chain)
    }

    /// Whether a draw takes two steps.
    pub(super) fn is_paired(&self) -> bool {
        self.pairs.is_some()
    }

    /// The top 16 bits of the threshold come first, and the rest as [`unpack`] reads it.
    fn pack(&self, slot: &AliasSlot) -> [u32; 4] {
        let edges = [slot.own, slot.alias].map(|edge| edge as usize);
        let (top, [below, above]) = (
            ((slot.threshold >> 48) as u32) << 16,
            edges.map(|edge| self.link(edge)),
        );
        let Some(pairs) = &self.pairs else {
            let distance =
                (self.owned[edges[1]] + WIDEST_ROW as u32).wrapping_sub(self.owned[edges[0]]);
            return [
                top | below.width,
                below.first,
                above.first,
                distance << 16 | above.width,
            ];
        };
        let both = |[low, high]: [u16; 2]| u32::from(high) << 16 | u32::from(low);
        [
            top | above.width << 8 | below.width,
            both([below, above].map(|link| (link.first / SLOT) as u16)),
            both(pairs.edges[edges[0]]),
            both(pairs.edges[edges[1]]),
        ]
    }

    /// What `of_edge` gives for the edge behind each outcome.
    pub(crate) fn by_outcome<T>(&self, of_edge: impl Fn(usize) -> T) -> Vec<T> {
        let kernel = self.chain.kernel();
        let mut values = Vec::with_capacity(kernel.edges().len());
        if self.is_paired() {
            values.extend((0..kernel.edges().len()).map(of_edge));
        } else {
            values.extend(all_slots(kernel).map(|slot| of_edge(slot.own as usize)));
        }
        values
    }

    #[inline(always)]
    pub(crate) fn table(&self) -> Table<'_> {
        Table(&self.data)
    }

    /// Asks for an outcome's datum, and for the slots that come soon in a replayed recording.
    #[inline(always)]
    pub(super) fn prefetch<S: Isa>(&self, simd: S, outcome: Outcome) {
        simd.prefetch(self.data.as_ptr().wrapping_add(outcome.index()));
        simd.prefetch(self.slots.as_ptr().wrapping_add(outcome.index() + 16));
    }

    /// Where every walk starts.
    pub(super) fn start(&self) -> Link {
        self.past_slots(self.chain.kernel().restarts().len())
    }

    fn past_slots(&self, index: usize) -> Link {
        Link {
            first: SLOT * (self.owned.len() + index) as u32,
            width: 0,
        }
    }

    /// Where a drawn edge leads. A restart that has one state needs no draw.
    pub(super) fn link(&self, edge: usize) -> Link {
        let kernel = self.drawn();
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

    /// The outcomes of a drawn edge's two steps. Without pairs they are the same.
    pub(super) fn outcomes(&self, edge: usize) -> [Outcome; 2] {
        let indices = match &self.pairs {
            Some(pairs) => pairs.edges[edge].map(u32::from),
            None => [self.owned[edge]; 2],
        };
        indices.map(|index| Outcome(SLOT * index))
    }

    /// Draws an edge from the row of the slot at this offset. It starts with these 32 bits, and
    /// takes any more that it needs from `rng`.
    pub(super) fn draw(&self, offset: u32, bits: u32, rng: &mut Rng) -> usize {
        let (restarts, slot) = (self.chain.kernel().restarts(), offset / SLOT);
        let state = match (slot as usize).checked_sub(self.owned.len()) {
            None => self.firsts.partition_point(|&first| first <= slot) - 1,
            Some(index) => match index.checked_sub(restarts.len()) {
                None => restarts[index].sample(rng),
                Some(0) => self.chain.start().sample(rng),
                Some(past_start) => self.crowded[past_start - 1],
            },
        };
        self.leave(state, u64::from(bits) << 32 | u64::from(rng.next_u32()))
    }

    /// The high half of `word·width` picks the slot, and the low half is uniform within it.
    pub(super) fn leave(&self, state: usize, word: u64) -> usize {
        let columns = self.drawn().alias_slots(state);
        let wide = u128::from(word) * columns.len() as u128;
        let column = columns[(wide >> 64) as usize];
        let below = (wide as u64) < column.threshold;
        std::hint::select_unpredictable(below, column.own, column.alias) as usize
    }
}

fn all_slots(chain: &FiniteChain) -> impl Iterator<Item = &AliasSlot> {
    (0..chain.states()).flat_map(|state| chain.alias_slots(state))
}

/// What a draw gives in each lane.
#[derive(Clone, Copy)]
pub(super) struct Drawn<V> {
    pub(super) outcomes: [V; 2],
    /// The two parts of the next [`Link`].
    pub(super) link: [V; 2],
}

/// Reads the packed slots at these offsets, on the side of each threshold that `is_below` tells.
#[inline(always)]
pub(super) fn unpack<S: Simd, const PAIRED: bool>(
    simd: S,
    offsets: S::u32s,
    [head, second, third, fourth]: [S::u32s; 4],
    is_below: S::m32s,
) -> Drawn<S::u32s> {
    macro_rules! bits {
        ($word:expr, & $mask:expr) => {
            simd.and_u32s($word, simd.splat_u32s($mask))
        };
        ($word:expr, >> $by:expr) => {
            simd.wrapping_dyn_shr_u32s($word, simd.splat_u32s($by))
        };
        ($word:expr, << $by:expr) => {
            simd.wrapping_dyn_shl_u32s($word, simd.splat_u32s($by))
        };
    }
    // Either half of a word counts slots, and is wanted in bytes.
    let (scale, offset) = (SLOT.ilog2(), 0xffff * SLOT);
    if PAIRED {
        let edges = simd.select_u32s(is_below, third, fourth);
        let first = simd.select_u32s(
            is_below,
            bits!(second, << scale),
            bits!(second, >> 16 - scale),
        );
        let width = simd.select_u32s(is_below, head, bits!(head, >> 8));
        return Drawn {
            outcomes: [
                bits!(bits!(edges, << scale), &offset),
                bits!(bits!(edges, >> 16 - scale), &offset),
            ],
            link: [bits!(first, &offset), bits!(width, &0xff)],
        };
    }
    let nearest = simd.sub_u32s(offsets, simd.splat_u32s(SLOT * WIDEST_ROW as u32));
    let alias = simd.add_u32s(nearest, bits!(bits!(fourth, >> 16 - scale), &offset));
    Drawn {
        outcomes: [simd.select_u32s(is_below, offsets, alias); 2],
        link: [
            simd.select_u32s(is_below, second, third),
            bits!(simd.select_u32s(is_below, head, fourth), &0xffff),
        ],
    }
}
