//! Paths of a finite chain, with a replica in each lane.
//!
//! A draw spends 32 random bits, and compares them with the top 16 bits of a threshold. About once
//! in 20,000 draws that does not settle it. The lane then draws 32 more bits and compares all 64,
//! so rare edges keep their rate.

use std::ops::Range;

use pulp::{Scalar, Scalar128b, Simd, cast};
use surestep_markov::{Rng, stream};
use surestep_simd::{
    Aligned, Bits, Gather, InstructionSet, Isa, Vectorised, in_one_load, vectorised,
};

use crate::generators::Generators;
use crate::transitions::{SLOT, Transitions, unpack};

/// The most replicas that walk together. Half as many nearly hide the latency of a draw, and
/// every group that a kernel moves together divides this.
pub const LANES: usize = 96;

/// The most 32-bit lanes in a vector.
const WIDEST: usize = 16;

/// The slots of the edges that the lanes took at one step, as offsets. Its length is an odd number
/// of cache lines, which keeps one lane's steps from competing for a set of the cache.
type Step = [u32; LANES + WIDEST];

/// The steps past the end of a walk that may be looked at, to prefetch. They mean nothing.
pub const LOOKAHEAD: usize = 8;

/// The draws whose bits are made together.
const DRAWN: usize = 8;

/// The most slots that can be counted on to stay in a cache.
const CACHED_SLOTS: usize = 1 << 16;

/// Each lane's generators, and its next draw.
#[derive(Clone)]
#[repr(C, align(64))]
struct Draws {
    /// The random bits of each draw, by its index modulo [`DRAWN`].
    bits: [[u32; LANES]; DRAWN],
    /// Those of the last draw before they were made.
    before: [u32; LANES],
    /// The offset of the slot that they pick.
    slots: [u32; LANES],
    /// Just past where they fall within it.
    places: [u32; LANES],
    /// The generators of the even lanes, and those of the odd.
    generators: [Generators<{ LANES / 2 }>; 2],
    /// The draws made, modulo [`DRAWN`].
    phase: usize,
    /// Each lane's stream for the draws that vectors do not make.
    spares: Vec<Rng>,
}

/// Up to [`LANES`] replicas on one chain. Copies of the first fill up the last vector.
#[derive(Clone)]
pub struct Walker<'a> {
    transitions: &'a Transitions<'a>,
    instructions: InstructionSet,
    replicas: usize,
    draws: Draws,
    /// The [`Step`]s. Every entry, even of an idle lane, is the offset of a slot that an edge owns.
    path: Aligned,
    /// The steps of the last walk.
    len: usize,
}

impl<'a> Walker<'a> {
    /// Starts the `replicas` with these indices, of which there must be from 1 to [`LANES`].
    pub fn new(
        transitions: &'a Transitions<'a>,
        instructions: InstructionSet,
        seed: u64,
        replicas: Range<usize>,
    ) -> Self {
        let streams = replicas.map(|index| stream(seed, index as u64));
        Self::from_streams(transitions, instructions, streams.collect())
    }

    /// The same, with each replica's stream given.
    pub fn from_streams(
        transitions: &'a Transitions<'a>,
        instructions: InstructionSet,
        mut spares: Vec<Rng>,
    ) -> Self {
        let replicas = spares.len();
        assert!((1..=LANES).contains(&replicas));
        spares.resize(replicas.next_multiple_of(WIDEST), spares[0].clone());
        let mut generators = <[Generators<_>; 2]>::default();
        for (lane, rng) in spares.iter_mut().enumerate() {
            generators[(lane % 2) ^ usize::from(cfg!(target_endian = "big"))].seed(lane / 2, rng);
        }
        // No vector makes the first draw, so it needs no place.
        let mut draws = Draws {
            bits: [[0; LANES]; DRAWN],
            before: [0; LANES],
            slots: [transitions.start().first; LANES],
            places: [0; LANES],
            generators,
            phase: 0,
            spares,
        };
        (0..draws.spares.len() / 4).for_each(|index| draws.refill(Scalar128b, index));
        Self {
            transitions,
            instructions,
            replicas,
            draws,
            path: Aligned::zeros(0),
            len: 0,
        }
    }

    /// The number of steps in the last walk.
    #[inline(always)]
    pub fn walked(&self) -> usize {
        self.len
    }

    /// The number of replicas.
    #[inline(always)]
    pub fn replicas(&self) -> usize {
        self.replicas
    }

    /// Takes the next `len` steps.
    pub fn walk(&mut self, len: usize) {
        let room = |steps: usize| (steps + 1 + LOOKAHEAD) * size_of::<Step>() / size_of::<f64>();
        if self.path.len() < room(len) {
            self.path = Aligned::zeros(room(len.next_power_of_two()));
        }
        self.len = len;
        match self.replicas {
            1 => self.walk_alone(),
            _ => self.instructions.run(self),
        }
    }

    /// One replica waits on each draw's latency, which is shortest in plain registers.
    fn walk_alone(&mut self) {
        let slots = self.transitions.slots();
        let draws = &mut self.draws;
        let steps: &mut [Step] = bytemuck::cast_slice_mut(&mut self.path).as_chunks_mut().0;
        let mut phase = draws.phase;
        let mut bits = draws.bits[phase][0];
        let mut offset = draws.slots[0];
        let mut place = draws.places[0];
        for step in &mut steps[..self.len] {
            // SAFETY: `pick` made the offset from a link of this table.
            let words = unsafe { Scalar.gather_records(slots, &[offset]) };
            let ([mut outcome, mut first, mut width], unsettled) =
                decide(Scalar, offset, place, words);
            if unsettled {
                [outcome, first, width] = draws.draw_exactly(self.transitions, 0, offset, bits);
            }
            step[0] = outcome;
            phase = (phase + 1) % DRAWN;
            if phase == 0 {
                draws.refill_first();
            }
            bits = draws.bits[phase][0];
            [offset, place] = pick(Scalar, bits, first, width);
        }

        draws.phase = phase;
        draws.slots[0] = offset;
        draws.places[0] = place;
    }

    /// The edge that each replica will take next.
    pub fn next_edges(&self) -> Vec<usize> {
        let mut ahead = Self {
            draws: self.draws.clone(),
            path: Aligned::zeros(0),
            ..*self
        };
        ahead.walk(1);
        let offsets = ahead.steps()[0][..self.replicas].iter();
        offsets
            .map(|&offset| self.transitions.edge_at(offset))
            .collect()
    }

    #[inline(always)]
    fn steps(&self) -> &[Step] {
        &bytemuck::cast_slice(&self.path).as_chunks().0[..self.len + LOOKAHEAD + 1]
    }

    /// Writes the [outcomes](Transitions::by_outcome) of the last walk, by step and by replica.
    pub fn write_outcomes(&self, out: &mut [u32]) {
        let steps = &self.steps()[..self.len];
        vectorised(
            #[inline(always)]
            || match self.replicas {
                1 => out
                    .iter_mut()
                    .zip(steps)
                    .for_each(|(out, step)| *out = step[0] / SLOT),
                replicas => {
                    for (out, step) in out.chunks_exact_mut(replicas).zip(steps) {
                        let (whole, rest) = out.as_chunks_mut::<WIDEST>();
                        for (out, offsets) in whole.iter_mut().zip(step.as_chunks::<WIDEST>().0) {
                            *out = offsets.map(|offset| offset / SLOT);
                        }
                        let offsets = &step[replicas - rest.len()..];
                        rest.iter_mut()
                            .zip(offsets)
                            .for_each(|(out, offset)| *out = offset / SLOT);
                    }
                }
            },
        );
    }

    /// The last walk of `count` lanes from `first` on, as items of a table
    /// [by outcome](Transitions::by_outcome). The lanes may include idle ones.
    #[inline(always)]
    pub fn look_up<'b, T>(&'b self, table: &'b [T], first: usize, count: usize) -> Lookup<'b, T> {
        assert!(table.len() == self.transitions.outcomes() && !table.is_empty());
        assert!(first <= LANES && count < LANES + WIDEST - first);
        Lookup {
            steps: self.steps(),
            table,
            first,
            count,
        }
    }
}

/// What some lanes' edges carry, step by step.
pub struct Lookup<'a, T> {
    steps: &'a [Step],
    table: &'a [T],
    first: usize,
    count: usize,
}

impl<'a, T> Lookup<'a, T> {
    /// The item at a step of the walk, for one of the lanes counted from the first.
    #[inline(always)]
    pub fn get(&self, step: usize, member: usize) -> &'a T {
        assert!(member < self.count);
        // SAFETY: `look_up` checked that all the lanes lie within a step.
        let offset = unsafe { *self.steps[step].get_unchecked(self.first + member) };
        self.at(offset as usize)
    }

    /// The items of the two lanes from `first` on, for one load of the path. The second lane may be
    /// one past those that were looked up.
    #[inline(always)]
    pub fn get_two(&self, step: usize, first: usize) -> [&'a T; 2] {
        assert!(first < self.count);
        // SAFETY: `look_up` checked that all the lanes, and one more, lie within a step.
        let pair = unsafe { *self.steps[step].as_ptr().add(self.first + first).cast() };
        let [even, odd] = in_one_load(pair);
        [self.at(even), self.at(odd)]
    }

    /// The same lanes, as items of another table by outcome.
    #[inline(always)]
    pub fn in_table<U>(&self, table: &'a [U]) -> Lookup<'a, U> {
        assert!(table.len() == self.table.len());
        Lookup {
            steps: self.steps,
            table,
            first: self.first,
            count: self.count,
        }
    }

    /// The offset is from the path.
    #[inline(always)]
    fn at(&self, offset: usize) -> &'a T {
        debug_assert!(offset / (SLOT as usize) < self.table.len());
        // Scaling the offset takes fewer instructions than to turn it into an index.
        let bytes = match size_of::<T>() {
            size if size.is_multiple_of(SLOT as usize) => offset * (size / SLOT as usize),
            size => offset * size / SLOT as usize,
        };
        // SAFETY: a path holds only offsets of owned slots, and `look_up` checked that the table
        // has an item for each of those.
        unsafe { &*self.table.as_ptr().byte_add(bytes) }
    }
}

impl Vectorised for &mut Walker<'_> {
    #[inline(always)]
    fn run<S: Isa>(self, isa: S) {
        let simd = isa.gathering();
        let width = S::Gathering::U32_LANES;
        let replicas = self.replicas.min(LANES);
        let slots = self.transitions.slots();
        let draws = &mut self.draws;
        let steps: &mut [Step] = bytemuck::cast_slice_mut(&mut self.path).as_chunks_mut().0;
        for step in &mut steps[..self.len] {
            let phase = (draws.phase + 1) % DRAWN;
            draws.phase = phase;
            if phase == 0 {
                draws.before = draws.bits[DRAWN - 1];
                for index in 0..replicas.div_ceil(S::U32_LANES) {
                    draws.refill(isa, index);
                }
            }
            for index in 0..replicas.div_ceil(width) {
                let offsets = &draws.slots[index * width..][..width];
                // SAFETY: `aim` made each offset from a link of this table, by adding fewer slots
                // than its width or none.
                let words = unsafe { simd.gather_records(slots, offsets) };
                let offsets = *vector::<S::Gathering>(&mut draws.slots, index);
                let place = *vector::<S::Gathering>(&mut draws.places, index);
                let (mut drawn, unsettled) = decide(simd, offsets, place, words);
                let unsettled = simd.lanes_set(unsettled);
                if unsettled != 0 {
                    let mut settled = drawn;
                    let words = bytemuck::cast_slice_mut(&mut settled);
                    draws.settle(self.transitions, index * width, unsettled, words);
                    drawn = settled;
                }
                let [outcomes, firsts, widths] = drawn;
                *vector::<S::Gathering>(step, index) = outcomes;
                draws.aim(simd, index, phase, firsts, widths);
            }
            if slots.len() > CACHED_SLOTS {
                // A replayed log or recording goes on to the slots that follow.
                for &offset in &step[..replicas] {
                    isa.prefetch(slots.as_ptr().wrapping_add((offset / SLOT) as usize + 16));
                }
            }
        }
    }
}

impl Draws {
    /// Makes the next draws' bits for the vector with this index: the low half of each lane's
    /// word, and then the high half.
    #[inline(always)]
    fn refill<S: Isa>(&mut self, simd: S, index: usize) {
        let mut of_even = self.generators[0].load(simd, index);
        let mut of_odd = self.generators[1].load(simd, index);
        let low = simd.splat_word(0xffff_ffff);
        let high = simd.splat_word(0xffff_ffff << 32);
        for [earlier, later] in self.bits.as_chunks_mut().0 {
            let even = of_even.next();
            let odd = of_odd.next();
            *vector::<S>(earlier, index) = cast(simd.or(simd.and(even, low), simd.shl(odd, 32)));
            *vector::<S>(later, index) = cast(simd.or(simd.shr(even, 32), simd.and(odd, high)));
        }
        self.generators[0].store(index, of_even);
        self.generators[1].store(index, of_odd);
    }

    /// The same for the first lane alone.
    #[inline(always)]
    fn refill_first(&mut self) {
        let generators = &mut self.generators[usize::from(cfg!(target_endian = "big"))];
        let mut own = generators.load(Scalar128b, 0);
        for [earlier, later] in self.bits.as_chunks_mut().0 {
            let [word, _]: [u64; 2] = cast(own.next());
            [earlier[0], later[0]] = [word as u32, (word >> 32) as u32];
        }
        generators.store(0, own);
    }

    /// Sets up the next draw of the vector with this index, given where its links begin and how
    /// wide they are.
    #[inline(always)]
    fn aim<S: Gather>(
        &mut self,
        simd: S,
        index: usize,
        phase: usize,
        firsts: S::u32s,
        widths: S::u32s,
    ) {
        let bits = *vector::<S>(&mut self.bits[phase], index);
        let [offsets, places] = pick(simd, bits, firsts, widths);
        *vector::<S>(&mut self.slots, index) = offsets;
        *vector::<S>(&mut self.places, index) = places;
    }

    /// Draws again, exactly, in each lane after `first` whose bit is set. `words` are the three
    /// vectors that [`unpack`] returns.
    #[cold]
    #[inline(never)]
    fn settle(
        &mut self,
        transitions: &Transitions<'_>,
        first: usize,
        mut lanes: u32,
        words: &mut [u32],
    ) {
        let width = words.len() / 3;
        while lanes != 0 {
            let member = lanes.trailing_zeros() as usize;
            let lane = first + member;
            // The phase is already that of the next draw.
            let bits = self
                .phase
                .checked_sub(1)
                .map_or(&self.before, |phase| &self.bits[phase])[lane];
            let drawn = self.draw_exactly(transitions, lane, self.slots[lane], bits);
            for (part, word) in drawn.into_iter().enumerate() {
                words[part * width + member] = word;
            }
            lanes &= lanes - 1;
        }
    }

    /// A lane's draw with all 64 bits, in the form that [`unpack`] returns.
    #[inline(always)]
    fn draw_exactly(
        &mut self,
        transitions: &Transitions<'_>,
        lane: usize,
        offset: u32,
        bits: u32,
    ) -> [u32; 3] {
        transitions.drawn(transitions.draw(offset, bits, &mut self.spares[lane]))
    }
}

/// The offset of the slot that each lane's bits pick from its link, and just past where they fall in it.
#[inline(always)]
fn pick<S: Gather>(simd: S, bits: S::u32s, firsts: S::u32s, widths: S::u32s) -> [S::u32s; 2] {
    // The high half of this is the slot within the link, and the low half the top of the place.
    let scaled = simd.scale_u32s(simd.add_u32s(bits, simd.splat_u32s(1)), widths);
    let bytes = simd.wrapping_dyn_shr_u32s(scaled, simd.splat_u32s(16 - SLOT.ilog2()));
    let bytes = simd.and_u32s(bytes, simd.splat_u32s(!(SLOT - 1)));
    [
        simd.add_u32s(firsts, bytes),
        simd.wrapping_dyn_shl_u32s(scaled, simd.splat_u32s(16)),
    ]
}

/// What [`unpack`] returns for these places in these slots, and the lanes that 32 bits do not settle.
#[inline(always)]
fn decide<S: Simd>(
    simd: S,
    offsets: S::u32s,
    place: S::u32s,
    words: [S::u32s; 4],
) -> ([S::u32s; 3], S::m32s) {
    let threshold = simd.and_u32s(words[0], simd.splat_u32s(0xffff_0000));
    let drawn = unpack(simd, offsets, words, simd.less_than_u32s(place, threshold));
    // More bits could move the place by less than 2^16, and the threshold likewise. A width of zero
    // gives the place 0, so those draws are settled one by one too.
    let gap = simd.sub_u32s(place, threshold);
    let near_threshold = simd.less_than_u32s(gap, simd.splat_u32s(1 << 17));
    let near_edge = simd.less_than_u32s(place, simd.splat_u32s(1 << 16));
    (drawn, simd.or_m32s(near_threshold, near_edge))
}

#[inline(always)]
fn vector<S: Simd>(words: &mut [u32], index: usize) -> &mut S::u32s {
    &mut bytemuck::cast_slice_mut(words)[index]
}

#[cfg(test)]
impl Walker<'_> {
    /// Makes the next draw follow this edge, with these bits. Returns the lanes' spare streams.
    pub(crate) fn force(&mut self, edge: usize, bits: [u32; LANES]) -> Vec<Rng> {
        let link = self.transitions.link(edge);
        let phase = self.draws.phase;
        self.draws.bits[phase] = bits;
        for lane in 0..LANES {
            self.draws.aim(Scalar, lane, phase, link.first, link.width);
        }
        self.draws.spares.clone()
    }
}
