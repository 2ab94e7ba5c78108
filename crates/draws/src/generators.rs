//! xoshiro256++ in every lane.

use rand::Rng as _;
use surestep_markov::Rng;
use surestep_simd::Bits;

/// The states of `N` xoshiro256++ generators (Blackman and Vigna), word by word. The default is
/// a whole number of pairs, and of triples, of any vector.
#[derive(Clone)]
#[repr(align(64))]
pub struct Generators<const N: usize = 48>([[u64; N]; 4]);

impl<const N: usize> Default for Generators<N> {
    fn default() -> Self {
        Self([[0; N]; 4])
    }
}

impl<const N: usize> Generators<N> {
    /// Seeds the generator of one lane, which must be below `N`.
    pub fn seed(&mut self, lane: usize, rng: &mut Rng) {
        self.0
            .iter_mut()
            .for_each(|words| words[lane] = rng.next_u64());
    }

    /// The generators in the vector with this index, for as long as they are in use.
    #[inline(always)]
    pub(crate) fn load<A: Bits>(&self, simd: A, index: usize) -> Xoshiro<A> {
        let mut state = [simd.splat(0.0); 4];
        for (vector, words) in state.iter_mut().zip(&self.0) {
            *vector = bytemuck::cast_slice(words)[index];
        }
        Xoshiro { simd, state }
    }

    #[inline(always)]
    pub(crate) fn store<A: Bits>(&mut self, index: usize, generators: Xoshiro<A>) {
        for (words, vector) in self.0.iter_mut().zip(generators.state) {
            bytemuck::cast_slice_mut(words)[index] = vector;
        }
    }
}

/// A generator in each lane of a vector.
pub(crate) struct Xoshiro<A: Bits> {
    simd: A,
    state: [A::V; 4],
}

impl<A: Bits> Xoshiro<A> {
    #[inline(always)]
    pub(crate) fn next(&mut self) -> A::V {
        let simd = self.simd;
        let [a, b, c, d] = self.state;
        let ca = simd.xor(c, a);
        let db = simd.xor(d, b);
        self.state = [
            simd.xor(a, db),
            simd.xor(b, ca),
            simd.xor(ca, simd.shift_left(b, 17)),
            rotate_left(simd, db, 45),
        ];
        simd.add_words(rotate_left(simd, simd.add_words(a, d), 23), a)
    }
}

#[inline(always)]
pub(crate) fn rotate_left<A: Bits>(simd: A, word: A::V, by: u32) -> A::V {
    simd.or(simd.shift_left(word, by), simd.shift_right(word, 64 - by))
}
