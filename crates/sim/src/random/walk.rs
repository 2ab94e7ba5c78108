//! Paths of a finite chain, with a replica in each lane.
//!
//! A draw spends 32 random bits, and compares them with the top 16 bits of a threshold. About once
//! in 20,000 draws that does not settle it. The lane then draws 32 more bits and compares all 64,
//! so rare edges keep their rate.

use std::ops::Range;

use pulp::{Scalar128b, Simd, cast};
use surestep_markov::{Rng, stream};
use surestep_simd::{Aligned, Bits, Gather, InstructionSet, Isa, Vectorised};

use super::Generators;
use super::outcome::{Outcome, SLOT};
use super::transitions::{Drawn, Transitions, unpack};

/// The most replicas that walk together. Half as many nearly hide the latency of a draw, and
/// every group that a kernel moves together divides this.
pub(crate) const LANES: usize = 96;

/// The most lanes in a vector.
const WIDEST: usize = 16;

/// The outcomes of one step. A group of replicas may run past the last lane, and an odd number of
/// cache lines keeps one lane's steps from competing for a set.
pub(crate) type Step = [Outcome; LANES + WIDEST];

/// The steps past the end of a walk that may be looked at.
pub(crate) const LOOKAHEAD: usize = 8;

/// The draws whose bits are made together.
const DRAWN: usize = 8;

/// The most slots that can be counted on to stay in a cache.
const CACHED_SLOTS: usize = 1 << 16;

/// Each lane's next draw.
#[derive(Clone)]
#[repr(C, align(64))]
struct Lanes {
    /// The random bits of each draw, by its index modulo [`DRAWN`].
    bits: [[u32; LANES]; DRAWN],
    /// Those of this draw.
    used: [u32; LANES],
    /// The offset of the slot that they pick.
    slots: [u32; LANES],
    /// Just past where they fall within it.
    places: [u32; LANES],
}

/// Up to [`LANES`] replicas on one chain. Copies of the first fill up the last vector.
#[derive(Clone)]
pub(crate) struct Walker<'a> {
    lanes: Lanes,
    /// Those of the even lanes, and those of the odd.
    generators: [Generators<{ LANES / 2 }>; 2],
    transitions: &'a Transitions<'a>,
    replicas: usize,
    /// Each lane's stream for the draws that vectors do not make.
    spares: Vec<Rng>,
    /// The draws made, modulo [`DRAWN`].
    phase: usize,
    /// The second step of a pair that the last walk stopped within.
    held: Option<Step>,
    path: Aligned,
    len: usize,
}

impl<'a> Walker<'a> {
    pub(crate) fn new(transitions: &'a Transitions<'a>, seed: u64, replicas: Range<usize>) -> Self {
        Self::from_streams(
            transitions,
            replicas.map(|index| stream(seed, index as u64)).collect(),
        )
    }

    pub(crate) fn from_streams(transitions: &'a Transitions<'a>, mut spares: Vec<Rng>) -> Self {
        let (replicas, mut generators) = (spares.len(), <[Generators<_>; 2]>::default());
        spares.resize(replicas.next_multiple_of(WIDEST), spares[0].clone());
        for (lane, rng) in spares.iter_mut().enumerate() {
            generators[(lane % 2) ^ usize::from(cfg!(target_endian = "big"))].seed(lane / 2, rng);
        }
        // No vector makes the first draw, so it needs no place.
        let mut lanes = Lanes {
            bits: [[0; LANES]; DRAWN],
            used: [0; LANES],
            slots: [transitions.start().first; LANES],
            places: [0; LANES],
        };
        (0..spares.len() / 4).for_each(|index| lanes.refill(Scalar128b, index, &mut generators));
        lanes.used = lanes.bits[0];
        Self {
            lanes,
            generators,
            transitions,
            replicas,
            spares,
            phase: 0,
            held: None,
            path: Aligned::zeros(0),
            len: 0,
        }
    }

    #[inline(always)]
    pub(crate) fn replicas(&self) -> usize {
        self.replicas
    }

    /// Takes the next `len` steps, which are at least one.
    pub(crate) fn walk(&mut self, instructions: InstructionSet, len: usize) {
        let room = |steps: usize| (steps + LOOKAHEAD) * size_of::<Step>() / size_of::<f64>();
        if self.path.len() < room(len) {
            self.path = Aligned::zeros(room(len.next_power_of_two()));
        }
        self.len = len;
        // A few replicas wait on each draw's latency, which is shorter without vectors.
        let instructions = if self.replicas <= 4 {
            InstructionSet::PORTABLE
        } else {
            instructions
        };
        let held = self.held.take();
        let first = usize::from(held.is_some());
        if let Some(step) = held {
            self.steps_mut()[0] = step;
        }
        if self.transitions.is_paired() {
            instructions.run(Walk::<true>(self, first));
            self.held = ((len - first) % 2 == 1).then(|| self.path_and_beyond()[len]);
        } else {
            instructions.run(Walk::<false>(self, first));
        }
    }

    /// The edge that each replica takes next.
    pub(crate) fn next_edges(&self) -> Vec<usize> {
        let mut ahead = self.clone();
        ahead.walk(InstructionSet::PORTABLE, 1);
        let edges = self.transitions.by_outcome(|edge| edge);
        ahead.path()[0][..self.replicas]
            .iter()
            .map(|outcome| edges[outcome.index()])
            .collect()
    }

    fn steps_mut(&mut self) -> &mut [Step] {
        bytemuck::cast_slice_mut(&mut self.path).as_chunks_mut().0
    }

    /// The outcomes of the last walk, by step and lane. Those of idle lanes are valid too.
    #[inline(always)]
    pub(crate) fn path(&self) -> &[Step] {
        &self.path_and_beyond()[..self.len]
    }

    /// The same, followed by [`LOOKAHEAD`] valid steps that mean nothing.
    #[inline(always)]
    pub(crate) fn path_and_beyond(&self) -> &[Step] {
        &bytemuck::cast_slice(&self.path).as_chunks().0[..self.len + LOOKAHEAD]
    }
}

/// The steps of a walk from this one on.
struct Walk<'a, 'b, const PAIRED: bool>(&'a mut Walker<'b>, usize);

impl<const PAIRED: bool> Vectorised for Walk<'_, '_, PAIRED> {
    #[inline(always)]
    fn run<S: Isa>(self, isa: S) {
        let simd = isa.walking();
        let Walk(
            Walker {
                lanes,
                generators,
                transitions,
                replicas,
                spares,
                phase,
                path,
                len,
                ..
            },
            first,
        ) = self;
        let (width, slots, stride) = (
            S::Walking::U32_LANES,
            transitions.slots.as_slice(),
            1 + usize::from(PAIRED),
        );
        let count = (*replicas).min(LANES).div_ceil(width);
        let steps = bytemuck::cast_slice_mut::<_, u32>(path).as_chunks_mut::<{ LANES + WIDEST }>();
        for steps in steps.0[first..]
            .chunks_exact_mut(stride)
            .take((*len - first).div_ceil(stride))
        {
            let next = (*phase + 1) % DRAWN;
            *phase = next;
            if next == 0 {
                for index in 0..(*replicas).min(LANES).div_ceil(S::U32_LANES) {
                    lanes.refill(isa, index, generators);
                }
            }
            for index in 0..count {
                let first = index * width;
                // SAFETY: each is where a link begins, plus fewer slots than its width or none.
                let words = unsafe { simd.gather_records(slots, &lanes.slots[first..][..width]) };
                let place = *vector::<S::Walking>(&mut lanes.places, index);
                let threshold = simd.and_u32s(words[0], simd.splat_u32s(0xffff_0000));
                let is_below = simd.less_than_u32s(place, threshold);
                let mut drawn = unpack::<_, PAIRED>(
                    simd,
                    *vector::<S::Walking>(&mut lanes.slots, index),
                    words,
                    is_below,
                );
                // More bits could move the place by less than 2^16, and the threshold likewise. A
                // width of zero gives the place 0.
                let near_threshold =
                    simd.less_than_u32s(simd.sub_u32s(place, threshold), simd.splat_u32s(1 << 17));
                let near_edge = simd.less_than_u32s(place, simd.splat_u32s(1 << 16));
                let unsettled = simd.lanes_set(simd.or_m32s(near_threshold, near_edge));
                if unsettled != 0 {
                    let mut parts = [drawn.outcomes, drawn.link];
                    let draws = [&lanes.slots[first..], &lanes.used[first..]];
                    let words = bytemuck::cast_slice_mut(parts.as_flattened_mut());
                    settle(transitions, unsettled, draws, &mut spares[first..], words);
                    drawn = Drawn {
                        outcomes: parts[0],
                        link: parts[1],
                    };
                }
                for (step, outcomes) in steps.iter_mut().zip(drawn.outcomes) {
                    *vector::<S::Walking>(step, index) = outcomes;
                }
                lanes.aim(simd, index, next, drawn.link);
            }
            if !PAIRED && slots.len() > CACHED_SLOTS {
                for &outcome in &steps[0][..*replicas] {
                    transitions.prefetch(isa, Outcome(outcome));
                }
            }
        }
    }
}

impl Lanes {
    /// Makes the next draws' bits for the vector with this index: the low half of each lane's
    /// word, and then the high half.
    #[inline(always)]
    fn refill<S: Isa>(
        &mut self,
        simd: S,
        index: usize,
        [even, odd]: &mut [Generators<{ LANES / 2 }>; 2],
    ) {
        let (mut first, mut second) = (even.load(simd, index), odd.load(simd, index));
        let (low, high) = (
            simd.splat_word(0xffff_ffff),
            simd.splat_word(0xffff_ffff << 32),
        );
        for [earlier, later] in self.bits.as_chunks_mut().0 {
            let (even, odd) = (first.next(), second.next());
            *vector::<S>(earlier, index) = cast(simd.or(simd.and(even, low), simd.shl(odd, 32)));
            *vector::<S>(later, index) = cast(simd.or(simd.shr(even, 32), simd.and(odd, high)));
        }
        even.store(index, first);
        odd.store(index, second);
    }

    /// Sets up the next draw of the vector with this index, given where its links begin and how
    /// wide they are.
    #[inline(always)]
    fn aim<S: Simd>(&mut self, simd: S, index: usize, phase: usize, [first, width]: [S::u32s; 2]) {
        let bits = *vector::<S>(&mut self.bits[phase], index);
        *vector::<S>(&mut self.used, index) = bits;
        let past = simd.add_u32s(bits, simd.splat_u32s(1));
        let (place, column) = simd.widening_mul_u32s(past, width);
        let bytes = simd.wrapping_dyn_shl_u32s(column, simd.splat_u32s(SLOT.ilog2()));
        *vector::<S>(&mut self.slots, index) = simd.add_u32s(first, bytes);
        *vector::<S>(&mut self.places, index) = place;
    }
}

#[inline(always)]
fn vector<S: Simd>(words: &mut [u32], index: usize) -> &mut S::u32s {
    &mut bytemuck::cast_slice_mut(words)[index]
}

/// Draws again, exactly, in each lane whose bit is set. `words` are the four vectors of a [`Drawn`].
#[cold]
#[inline(never)]
fn settle(
    transitions: &Transitions<'_>,
    mut lanes: u32,
    [slots, bits]: [&[u32]; 2],
    spares: &mut [Rng],
    words: &mut [u32],
) {
    let width = words.len() / 4;
    while lanes != 0 {
        let lane = lanes.trailing_zeros() as usize;
        let edge = transitions.draw(slots[lane], bits[lane], &mut spares[lane]);
        let ([first, second], link) = (transitions.outcomes(edge), transitions.link(edge));
        for (part, word) in [first.0, second.0, link.first, link.width]
            .into_iter()
            .enumerate()
        {
            words[part * width + lane] = word;
        }
        lanes &= lanes - 1;
    }
}

#[cfg(test)]
impl Walker<'_> {
    /// Makes the next draw one from this link, with these bits. Returns the lanes' spare streams.
    pub(super) fn force(&mut self, link: super::transitions::Link, bits: [u32; LANES]) -> Vec<Rng> {
        self.lanes.bits[self.phase] = bits;
        for index in 0..LANES / 4 {
            let links = cast([[link.first; 4], [link.width; 4]]);
            self.lanes.aim(Scalar128b, index, self.phase, links);
        }
        self.spares.clone()
    }
}
