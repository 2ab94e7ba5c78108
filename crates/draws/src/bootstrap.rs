//! The paths of a [`Walker`](crate::Walker) on the circular stationary bootstrap, without its tables.
//!
//! Every state of that chain has the same two edges, one to the next state and one to a random state,
//! so one alias table serves them all. A replica spends the same bits as its lane of a walker does.

use std::ops::Range;

use rand::{Rng as _, SeedableRng};
use surestep_markov::{AliasSlot, Edge, FiniteChain, Rng, Target, stream};

/// More bits could move a place within its slot by less than this, and a threshold likewise.
const NEAR: u64 = 1 << 16;

/// The top 16 bits of a threshold, as a place.
fn rough_threshold(slot: &AliasSlot) -> u32 {
    (slot.threshold >> 32) as u32 & 0xffff_0000
}

/// The chain that goes round its states in order, and now and then jumps to a random one.
#[derive(Clone, Copy, Debug)]
pub struct Bootstrap {
    states: usize,
    /// The outcome 0 goes on, and the outcome 1 jumps.
    slots: [AliasSlot; 2],
    /// The first of the places that go on in both slots, with no need of more bits, and their number.
    quiet: [u32; 2],
}

impl Bootstrap {
    /// Each step jumps with the probability `jump`. There is no such chain if that is no probability,
    /// or without states.
    pub fn new(states: usize, jump: f64) -> Option<Self> {
        let edges = [1.0 - jump, jump].map(|probability| Edge {
            from: 0,
            to: Target::State(0),
            probability,
        });
        let row = FiniteChain::new(1, edges.to_vec(), Vec::new()).ok()?;
        let slots: [AliasSlot; 2] = row.alias_slots(0).try_into().ok()?;
        let mut quiet = NEAR..1 << 32;
        for slot in &slots {
            let threshold = u64::from(rough_threshold(slot));
            match (slot.own, slot.alias) {
                (0, _) => quiet.end = quiet.end.min(threshold),
                (_, 0) => quiet.start = quiet.start.max(threshold + 2 * NEAR),
                _ => quiet.end = 0,
            }
        }
        let quiet = [quiet.start, quiet.end.saturating_sub(quiet.start)].map(|word| word as u32);
        (states > 0).then_some(Self {
            states,
            slots,
            quiet,
        })
    }

    /// The alias table of every state. The outcome 0 goes on, and the outcome 1 jumps.
    pub fn slots(&self) -> [AliasSlot; 2] {
        self.slots
    }

    #[inline(always)]
    fn surely_goes_on(&self, bits: u32) -> bool {
        (bits.wrapping_add(1) << 1).wrapping_sub(self.quiet[0]) < self.quiet[1]
    }

    /// The path of the replica with this index.
    pub fn path(self, seed: u64, replica: usize) -> BootstrapPath {
        let mut spare = stream(seed, replica as u64);
        let mut words = [[0; 8]; 4];
        words.fill_with(|| spare.next_u64().to_le_bytes());
        let mut path = BootstrapPath {
            chain: self,
            words: Rng::from_seed(bytemuck::cast(words)),
            high_half: None,
            spare,
            state: 0,
            has_landed: true,
            has_jumped: false,
        };
        path.land();
        path
    }
}

/// One replica on a [`Bootstrap`].
#[derive(Clone, Debug)]
pub struct BootstrapPath {
    chain: Bootstrap,
    /// Each gives the bits of two draws.
    words: Rng,
    high_half: Option<u32>,
    /// For where a jump lands, and for the draws that 32 bits do not settle.
    spare: Rng,
    state: usize,
    /// Whether the state was drawn. The next draw then takes 64 bits.
    has_landed: bool,
    has_jumped: bool,
}

impl BootstrapPath {
    /// The state that the next step leaves.
    pub fn state(&self) -> usize {
        self.state
    }

    /// Takes up to `most` steps, as long as the states follow one another, and returns those it left.
    #[inline]
    pub fn walk(&mut self, most: usize) -> Range<usize> {
        let first = self.state;
        let last = self.chain.states.min(first + most);
        let mut end = first;
        let mut jumps = false;
        while !jumps {
            end += self.skip_pairs(last - end);
            if end == last {
                break;
            }
            let bits = self.high_half.take().unwrap_or_else(|| {
                let word = self.words.next_u64();
                self.high_half = Some((word >> 32) as u32);
                word as u32
            });
            jumps = self.jumps(bits);
            end += 1;
        }
        self.has_jumped = jumps;
        self.state = if end == self.chain.states { 0 } else { end };
        // A restart that has one state needs no draw.
        if jumps && self.chain.states > 1 {
            self.land();
        }
        first..end
    }

    /// Whether the last step of the last walk jumped.
    pub fn has_jumped(&self) -> bool {
        self.has_jumped
    }

    /// Takes up to `most` steps that surely go on, a word at a time, and returns their number.
    #[inline(always)]
    fn skip_pairs(&mut self, most: usize) -> usize {
        if self.has_landed || self.high_half.is_some() {
            return 0;
        }
        let mut words = self.words.clone();
        let mut taken = 0;
        while taken + 2 <= most {
            let mut ahead = words.clone();
            let word = ahead.next_u64();
            let halves = [word as u32, (word >> 32) as u32];
            if !halves.iter().all(|&bits| self.chain.surely_goes_on(bits)) {
                break;
            }
            words = ahead;
            taken += 2;
        }
        self.words = words;
        taken
    }

    fn land(&mut self) {
        let wide = u128::from(self.spare.next_u64()) * self.chain.states as u128;
        self.state = (wide >> 64) as usize;
        self.has_landed = true;
    }

    #[inline(always)]
    fn jumps(&mut self, bits: u32) -> bool {
        let past = bits.wrapping_add(1);
        let slot = &self.chain.slots[(past >> 31) as usize];
        let place = past << 1;
        let threshold = rough_threshold(slot);
        let gap = u64::from(place.wrapping_sub(threshold));
        if self.has_landed | (gap < 2 * NEAR) | (u64::from(place) < NEAR) {
            return self.settle(bits);
        }
        std::hint::select_unpredictable(place < threshold, slot.own, slot.alias) == 1
    }

    #[cold]
    fn settle(&mut self, bits: u32) -> bool {
        self.has_landed = false;
        let word = u64::from(bits) << 32 | u64::from(self.spare.next_u32());
        let slot = self.chain.slots[(word >> 63) as usize];
        let is_below = word << 1 < slot.threshold;
        (if is_below { slot.own } else { slot.alias }) == 1
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use surestep_sa::source::{RankOneEdge, Sequence};
    use surestep_sa::{FeatureTable, TraceRule};
    use surestep_simd::InstructionSet;

    use super::*;
    use crate::{Transitions, Walker};

    /// The paths are long enough for several draws that 32 bits do not settle.
    #[test]
    fn the_paths_are_a_walkers() {
        const STEPS: usize = 100_000;
        for (states, block) in [
            (1, 3.0),
            (2, 2.0),
            (49, 1.0),
            (49, 1.5),
            (1000, 317.0),
            (77, 1e6),
        ] {
            let datum = RankOneEdge {
                row: 0,
                next_row: None,
                reward: 0.0,
                weight: 1.0,
            };
            let features = Arc::new(FeatureTable::one_hot(1));
            let source = Sequence::new(vec![datum; states], vec![states])
                .and_then(|data| data.replay(Some(block), features, 0.0, TraceRule::NONE))
                .unwrap();
            let transitions = Transitions::new(source.chain());
            let left = transitions.by_outcome(|edge| source.chain().kernel().edges()[edge].from);
            let mut walker = Walker::new(&transitions, InstructionSet::best(), 5, 2..8);
            walker.walk(STEPS);
            let expected = walker.look_up(&left, 0, 6);
            for lane in 0..6 {
                let chain = Bootstrap::new(states, block.recip()).unwrap();
                let mut path = chain.path(5, 2 + lane);
                let found = (0..).flat_map(|call| path.walk(1 + call % 19));
                for (step, state) in found.take(STEPS).enumerate() {
                    assert_eq!(
                        state,
                        *expected.get(step, lane),
                        "step {step} of {states} states"
                    );
                }
            }
        }
    }
}
