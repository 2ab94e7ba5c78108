//! Random numbers for many replicas side by side. Each lane is one replica's own stream, so what a
//! replica draws does not depend on its neighbours or on the width of a vector.

mod normal;
mod transitions;
mod walk;

use rand::Rng as _;
use surestep_markov::Rng;

pub(super) use normal::fill_normals;
pub(super) use transitions::{Datum, Outcome, Table, Transitions};
pub(super) use walk::{LANES, Walker};

use super::simd::Bits;

/// The states of `N` xoshiro256++ generators (Blackman and Vigna), word by word. The default is
/// enough for a pair of the widest vectors.
#[derive(Clone)]
#[repr(align(64))]
pub(super) struct Generators<const N: usize = 16>([[u64; N]; 4]);

impl<const N: usize> Default for Generators<N> {
    fn default() -> Self {
        Self([[0; N]; 4])
    }
}

impl<const N: usize> Generators<N> {
    pub(super) fn seed(&mut self, lane: usize, rng: &mut Rng) {
        self.0
            .iter_mut()
            .for_each(|words| words[lane] = rng.next_u64());
    }

    /// The next word of each generator in the vector with this index.
    #[inline(always)]
    fn next<A: Bits>(&mut self, simd: A, index: usize) -> A::V {
        let [a, b, c, d] = &mut self.0;
        let a: &mut A::V = &mut bytemuck::cast_slice_mut(a)[index];
        let b: &mut A::V = &mut bytemuck::cast_slice_mut(b)[index];
        let c: &mut A::V = &mut bytemuck::cast_slice_mut(c)[index];
        let d: &mut A::V = &mut bytemuck::cast_slice_mut(d)[index];
        let word = simd.add_words(rotate_left(simd, simd.add_words(*a, *d), 23), *a);
        let (ca, db) = (simd.xor(*c, *a), simd.xor(*d, *b));
        *c = simd.xor(ca, simd.shift_left(*b, 17));
        *b = simd.xor(*b, ca);
        *a = simd.xor(*a, db);
        *d = rotate_left(simd, db, 45);
        word
    }
}

#[inline(always)]
fn rotate_left<A: Bits>(simd: A, word: A::V, by: u32) -> A::V {
    simd.or(simd.shift_left(word, by), simd.shift_right(word, 64 - by))
}

#[cfg(test)]
mod tests {
    use rand::SeedableRng;
    use surestep_markov::stream;

    use super::*;

    #[test]
    fn each_lane_is_xoshiro256_plus_plus() {
        let (mut generators, simd) = (Generators::<4>::default(), pulp::Scalar128b);
        let mut references = [0, 1, 2, 3].map(|lane| {
            generators.seed(lane, &mut stream(1, lane as u64));
            Rng::from_rng(&mut stream(1, lane as u64))
        });
        for _ in 0..100 {
            let words: [u64; 4] = pulp::cast([generators.next(simd, 0), generators.next(simd, 1)]);
            assert_eq!(words, references.each_mut().map(|rng| rng.next_u64()));
        }
    }
}
