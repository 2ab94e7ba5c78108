//! Berbee's coupling (104).

use crate::parameter::at_least;
use crate::{Error, OutOfRange, Rng};

/// Berbee's coupling (104) at a time `k`, which begins at 0, for a gap `m`.
///
/// From `Z_k` and `Z_(k+m)` it draws a `Z*` that has the law of `Z_k`, is independent of `Z_(k+m)` and
/// all that follows, and differs from `Z_k` with probability `β(k, m)`, the least possible. It couples
/// the law of `Z_k` given `Z_(k+m)` maximally with the law of `Z_k`.
pub trait BerbeeCoupling: Clone {
    /// A state of the chain.
    type State;

    /// The gap `m`.
    fn gap(&self) -> u64;

    /// Moves the time `k` on by `steps`.
    ///
    /// # Errors
    /// A factorisation failed.
    fn advance(&mut self, steps: u64) -> Result<(), Error>;

    /// The mixing coefficient `β(k, m)`: the total variation distance between the law of
    /// `(Z_k, Z_(k+m))` and that of two independent copies.
    fn coefficient(&self) -> f64;

    /// Draws `Z*`, given `earlier = Z_k` and `later = Z_(k+m)`.
    ///
    /// # Errors
    /// The chain cannot take these states.
    fn decouple(
        &self,
        earlier: &Self::State,
        later: &Self::State,
        rng: &mut Rng,
    ) -> Result<Self::State, Error>;

    /// The blocked sequence `Z*_k, Z*_(k+m), Z*_(k+2m), …` of Lemma 32, for a `path` that begins with `Z_k`.
    ///
    /// Its terms are independent of each other, and each is independent of the path from the next
    /// block on. It ends with the last term for which `path` holds the state `m` steps later.
    ///
    /// # Errors
    /// As [`BerbeeCoupling::decouple`].
    fn blocked_sequence(
        &self,
        path: &[Self::State],
        rng: &mut Rng,
    ) -> Result<Vec<Self::State>, Error> {
        let blocks = path.iter().step_by(self.gap() as usize);
        let mut coupling = self.clone();
        let mut sequence = Vec::with_capacity(blocks.len());
        for (earlier, later) in blocks.clone().zip(blocks.skip(1)) {
            coupling.advance(if sequence.is_empty() { 0 } else { self.gap() })?;
            sequence.push(coupling.decouple(earlier, later, rng)?);
        }
        Ok(sequence)
    }
}

pub(super) fn check_gap(gap: u64) -> Result<(), OutOfRange> {
    at_least("the gap m", gap as f64, 1.0).map(drop)
}
