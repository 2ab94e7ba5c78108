//! The kernel trait, and the random streams that drive it.

use rand::{Rng as _, SeedableRng};
use rand_xoshiro::SplitMix64;

/// The random number generator of every sampler.
pub type Rng = rand_xoshiro::Xoshiro256PlusPlus;

/// The generator of replica `index` under `seed`, whichever thread or shard runs it.
///
/// Distinct pairs `(seed, index)` give distinct states.
pub fn stream(seed: u64, index: u64) -> Rng {
    // The first word determines the seed, and then the second determines the index.
    let key = SplitMix64::seed_from_u64(seed).next_u64();
    let mut words = SplitMix64::seed_from_u64(key ^ SplitMix64::seed_from_u64(index).next_u64());
    let state = [key, words.next_u64(), words.next_u64(), words.next_u64()];
    let mut bytes = [0; 32];
    bytes.copy_from_slice(state.map(u64::to_le_bytes).as_flattened());
    Rng::from_seed(bytes)
}

/// A Markov kernel `P` on any state space, given by its sampler.
pub trait Kernel: Send + Sync {
    /// A point of the state space.
    type State: Clone + Send + Sync;

    /// Replaces `state` with a draw from `P(state, ·)`.
    fn step(&self, state: &mut Self::State, rng: &mut Rng);
}

impl<K: Kernel + ?Sized> Kernel for &K {
    type State = K::State;

    fn step(&self, state: &mut Self::State, rng: &mut Rng) {
        (**self).step(state, rng);
    }
}
