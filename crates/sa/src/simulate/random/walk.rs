//! Paths of a finite chain, with a replica in each lane.
//!
//! A step spends 32 random bits, and compares them with the top 16 bits of a threshold. About once
//! in 20,000 steps that does not settle it. The lane then draws 32 more bits and compares all 64,
//! so rare edges keep their rate.

use std::ops::Range;

use pulp::{Scalar128b, cast};
use surestep_markov::{Rng, stream};

use super::Generators;
use super::transitions::{Link, Outcome, THRESHOLD_BITS, Transitions, WIDTH_BITS};
use crate::simulate::memory::{Aligned, vectors};
use crate::simulate::simd::{Arithmetic, Bits, InstructionSet, Isa, Vectorised};

/// The most replicas that walk together. It takes this many to hide the latency of a step.
pub(in crate::simulate) const LANES: usize = 32;

/// The most lanes in a vector.
const WIDEST: usize = 8;

/// The most slots that can be counted on to stay in a cache.
const CACHED_SLOTS: usize = 1 << 16;

/// Each lane's next step.
#[repr(C, align(64))]
struct Lanes {
    links: [Link; LANES],
    /// This step's random bits in the low half, and on every other step the next one's above them.
    bits: [u64; LANES],
    /// Four times the slot that the bits pick.
    slots: [u64; LANES],
    /// Just past where they fall within it, in 32 bits.
    places: [u64; LANES],
}

/// Up to [`LANES`] replicas on one chain. Copies of the first fill up the last vector.
pub(in crate::simulate) struct Walker<'a> {
    lanes: Lanes,
    generators: Generators<LANES>,
    transitions: &'a Transitions<'a>,
    replicas: usize,
    /// Each lane's stream for the draws that vectors do not make.
    spares: Vec<Rng>,
    /// Whether the bits of the step after the next are drawn already.
    drawn: bool,
    path: Aligned,
    len: usize,
}

impl<'a> Walker<'a> {
    pub(in crate::simulate) fn new(
        transitions: &'a Transitions<'a>,
        seed: u64,
        replicas: Range<usize>,
    ) -> Self {
        Self::from_streams(
            transitions,
            replicas.map(|index| stream(seed, index as u64)).collect(),
        )
    }

    pub(in crate::simulate) fn from_streams(
        transitions: &'a Transitions<'a>,
        mut spares: Vec<Rng>,
    ) -> Self {
        let (replicas, mut generators) = (spares.len(), Generators::default());
        spares.resize(replicas.next_multiple_of(WIDEST), spares[0].clone());
        spares
            .iter_mut()
            .enumerate()
            .for_each(|(lane, rng)| generators.seed(lane, rng));
        // No vector makes the first draw, so it needs neither a slot nor a place.
        let mut lanes = Lanes {
            links: [transitions.start(); LANES],
            bits: [0; LANES],
            slots: [0; LANES],
            places: [0; LANES],
        };
        for index in 0..LANES / Scalar128b::WIDTH {
            *vector::<Scalar128b>(&mut lanes.bits, index) = generators.next(Scalar128b, index);
        }
        Self {
            lanes,
            generators,
            transitions,
            replicas,
            spares,
            drawn: true,
            path: Aligned::zeros(0),
            len: 0,
        }
    }

    #[inline(always)]
    pub(in crate::simulate) fn replicas(&self) -> usize {
        self.replicas
    }

    /// Takes the next `len` steps.
    pub(in crate::simulate) fn walk(&mut self, instructions: InstructionSet, len: usize) {
        if self.path.len() < len * LANES {
            self.path = Aligned::zeros(len.next_power_of_two() * LANES);
        }
        self.len = len;
        // One or two replicas wait on each step's latency, which is shorter without vectors.
        if self.replicas <= 2 {
            InstructionSet::PORTABLE
        } else {
            instructions
        }
        .run(self);
    }

    /// The outcomes of the last walk, by step and lane. Those of idle lanes are valid too.
    #[inline(always)]
    pub(in crate::simulate) fn path(&self) -> &[[Outcome; LANES]] {
        &bytemuck::cast_slice(&self.path).as_chunks().0[..self.len]
    }
}

impl Vectorised for &mut Walker<'_> {
    #[inline(always)]
    fn run<S: Isa>(self, simd: S) {
        let Walker {
            lanes,
            generators,
            transitions,
            replicas,
            spares,
            drawn,
            path,
            len,
        } = self;
        let (count, slots) = (
            (*replicas).min(LANES).div_ceil(S::WIDTH),
            transitions.slots.as_slice(),
        );
        for outcomes in &mut vectors::<u64>(path).as_chunks_mut::<LANES>().0[..*len] {
            let shift = std::mem::replace(drawn, !*drawn);
            for index in 0..count {
                let first = index * S::WIDTH;
                // SAFETY: each is four times a link's high half plus at most its width.
                let [above, below] =
                    unsafe { simd.gather_pairs(slots, &lanes.slots[first..][..S::WIDTH]) };
                let place = cast(*vector::<S>(&mut lanes.places, index));
                let threshold = cast(simd.and(above, simd.splat_word(THRESHOLD_BITS)));
                let is_below = simd.less_than_i64s(cast(place), cast(threshold));
                // More bits could move the place by less than 2^16, and the threshold likewise. A
                // width of zero gives the place 0.
                let near_threshold =
                    simd.less_than_u64s(simd.sub_u64s(place, threshold), simd.splat_u64s(1 << 17));
                let near_edge = simd.less_than_i64s(cast(place), simd.splat_i64s(1 << 16));
                let unsettled = simd.lanes_set(simd.or_m64s(near_threshold, near_edge));
                let slot = *vector::<S>(&mut lanes.slots, index);
                *vector::<S>(outcomes, index) =
                    simd.select_f64s(is_below, simd.add_words(slot, simd.splat_word(2)), slot);
                let mut link = simd.select_f64s(is_below, below, above);
                if unsettled != 0 {
                    let mut links = [link];
                    settle(
                        transitions,
                        bytemuck::cast_slice_mut(&mut links),
                        first,
                        unsettled,
                        lanes,
                        spares,
                        outcomes,
                    );
                    link = links[0];
                }
                let bits = if shift {
                    simd.shr(*vector::<S>(&mut lanes.bits, index), 32)
                } else {
                    generators.next(simd, index)
                };
                lanes.aim(simd, index, link, bits);
            }
            if slots.len() > CACHED_SLOTS {
                for &outcome in &outcomes[..*replicas] {
                    transitions.prefetch(simd, bytemuck::cast(outcome));
                }
            }
        }
    }
}

impl Lanes {
    /// Sets up the next step of the vector with this index.
    #[inline(always)]
    fn aim<S: Isa>(&mut self, simd: S, index: usize, link: S::f64s, bits: S::f64s) {
        let width = simd.and(link, simd.splat_word(WIDTH_BITS));
        let product = simd.add_words(simd.mul_low_halves(bits, width), width);
        let first = simd.shl(simd.shr(link, 32), 2);
        *vector::<S>(&mut self.slots, index) =
            simd.add_words(first, simd.shl(simd.shr(product, 32), 2));
        *vector::<S>(&mut self.places, index) = simd.and(product, simd.splat_word(u32::MAX.into()));
        *vector::<S>(&mut self.links, index) = link;
        *vector::<S>(&mut self.bits, index) = bits;
    }
}

#[inline(always)]
fn vector<S: Isa>(words: &mut [u64; LANES], index: usize) -> &mut S::f64s {
    &mut bytemuck::cast_slice_mut(words)[index]
}

/// Draws again, exactly, in those lanes from `first` on whose bit is set in `unsettled`.
#[cold]
#[inline(never)]
fn settle(
    transitions: &Transitions<'_>,
    links: &mut [Link],
    first: usize,
    mut unsettled: u32,
    lanes: &Lanes,
    spares: &mut [Rng],
    outcomes: &mut [u64; LANES],
) {
    while unsettled != 0 {
        let offset = unsettled.trailing_zeros() as usize;
        let lane = first + offset;
        let (outcome, link) = transitions.draw(
            lanes.links[lane],
            lanes.bits[lane] as u32,
            &mut spares[lane],
        );
        (outcomes[lane], links[offset]) = (bytemuck::cast(outcome), link);
        unsettled &= unsettled - 1;
    }
}

#[cfg(test)]
mod tests {
    use surestep_markov::{Edge, FiniteChain, Target};

    use super::*;
    use crate::simulate::random::Datum;
    use crate::source::StartedChain;

    const PROBABILITIES: [f64; 5] = [0.3, 1e-12, 0.0, 0.5 - 1e-12, 0.2];

    fn one_state(probabilities: &[f64]) -> StartedChain {
        let edges = probabilities.iter().map(|&probability| Edge {
            from: 0,
            to: Target::State(0),
            probability,
        });
        StartedChain::new(
            FiniteChain::new(1, edges.collect(), Vec::new()).unwrap(),
            None,
        )
        .unwrap()
    }

    fn numbered(chain: &StartedChain) -> Transitions<'_> {
        Transitions::new(chain, |edge| Datum {
            row: edge as u32,
            ..Datum::default()
        })
    }

    /// The first word of each slot, the first word past its threshold, and its end.
    fn switches(transitions: &Transitions<'_>, width: u32) -> Vec<[u128; 3]> {
        let outcome = |word: u128| transitions.leave(0, word as u64).0.index();
        let boundary = |slot: u32| (u128::from(slot) << 64).div_ceil(width.into());
        let bisect = |slot| {
            let (first, end) = (boundary(slot), boundary(slot + 1));
            let (mut low, mut high) = (first, end);
            while low + 1 < high {
                let middle = (low + high) / 2;
                *(if outcome(middle) == outcome(first) {
                    &mut low
                } else {
                    &mut high
                }) = middle;
            }
            [first, high, end]
        };
        (0..width).map(bisect).collect()
    }

    #[test]
    fn a_probability_of_1e_minus_12_has_its_share_of_all_words() {
        let chain = one_state(&PROBABILITIES);
        let transitions = numbered(&chain);
        let edges = transitions.by_outcome(|edge| edge);
        let edge = |word: u128| edges[transitions.leave(0, word as u64).0.index()];
        let mut words = [0; 5];
        for [first, switch, end] in switches(&transitions, 5) {
            words[edge(first)] += switch - first;
            words[edge(end - 1)] += end - switch;
        }
        for (count, probability) in words.into_iter().zip(PROBABILITIES) {
            assert!((count as f64 / 2f64.powi(64) - probability).abs() <= 1e-6 * probability);
        }
    }

    /// Tries the bits around every switch, on the widest row that vectors take and on a wider one.
    #[test]
    fn vectors_give_what_all_64_bits_give() {
        let ramp = |count: usize| {
            (0..count)
                .map(|k| (2 * k + 1) as f64 / (count * count) as f64)
                .collect()
        };
        for probabilities in [PROBABILITIES.to_vec(), ramp(65_535), ramp(65_536)] {
            let chain = one_state(&probabilities);
            let transitions = numbered(&chain);
            let switches = switches(&transitions, probabilities.len() as u32);
            let words = switches.iter().step_by(1 + switches.len() / 200).flatten();
            for (word, instructions) in words.flat_map(|word| {
                InstructionSet::available()
                    .into_iter()
                    .map(move |set| (word, set))
            }) {
                let mut walker = Walker::new(&transitions, 0, 0..LANES);
                walker.walk(instructions, 1);
                let spread = |lane: usize| {
                    (lane as i32 - 16).pow(1 + 2 * (lane as u32 % 2) + (lane as u32 % 4 / 3) * 2)
                };
                let bits: [u32; LANES] = std::array::from_fn(|lane| {
                    ((word >> 32) as u32).wrapping_add_signed(spread(lane))
                });
                for (index, bits) in bits.as_chunks::<2>().0.iter().enumerate() {
                    let links = *vector::<Scalar128b>(&mut walker.lanes.links, index);
                    walker
                        .lanes
                        .aim(Scalar128b, index, links, cast(bits.map(u64::from)));
                }
                let (links, mut spares) = (walker.lanes.links, walker.spares.clone());
                walker.walk(instructions, 1);
                for lane in 0..LANES {
                    let (outcome, link) =
                        transitions.draw(links[lane], bits[lane], &mut spares[lane]);
                    assert_eq!(
                        (walker.path()[0][lane].index(), walker.lanes.links[lane]),
                        (outcome.index(), link)
                    );
                }
            }
        }
    }
}
