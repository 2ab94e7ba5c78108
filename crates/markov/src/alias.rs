//! Walker's alias method, with 64-bit thresholds so that rare outcomes keep their rate.

use rand::Rng as _;

use crate::Rng;

/// One of the equally likely columns of an alias table, for callers that lay out their own sampler.
///
/// Of the 128-bit product of a random word and the table's length, the high half picks the slot,
/// and the low half is compared with its threshold.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct AliasSlot {
    /// The least low half that gives `alias`.
    pub threshold: u64,
    /// The outcome below the threshold.
    pub own: u32,
    /// The outcome from the threshold on.
    pub alias: u32,
}

/// Scratch space for building one table after another.
#[derive(Default)]
pub(crate) struct Builder {
    shares: Vec<f64>,
    small: Vec<usize>,
    large: Vec<usize>,
}

impl Builder {
    /// Appends to `slots` one slot for each `(outcome, probability)`. The probabilities sum to 1.
    pub(crate) fn append(
        &mut self,
        outcomes: impl ExactSizeIterator<Item = (u32, f64)>,
        slots: &mut Vec<AliasSlot>,
    ) {
        let first = slots.len();
        let count = outcomes.len() as f64;
        self.shares.clear();
        self.small.clear();
        self.large.clear();
        for (index, (own, probability)) in outcomes.enumerate() {
            let share = probability * count;
            self.shares.push(share);
            slots.push(AliasSlot {
                threshold: u64::MAX,
                own,
                alias: own,
            });
            self.pile(share).push(index);
        }
        // Rounding errors gather in the large shares, where they are relatively small.
        let slots = &mut slots[first..];
        while let (Some(small), Some(large)) = (self.small.pop(), self.large.pop()) {
            slots[small].threshold = (self.shares[small] * u64::MAX as f64) as u64;
            slots[small].alias = slots[large].own;
            self.shares[large] = (self.shares[large] - 1.0) + self.shares[small];
            self.pile(self.shares[large]).push(large);
        }
    }

    fn pile(&mut self, share: f64) -> &mut Vec<usize> {
        if share < 1.0 {
            &mut self.small
        } else {
            &mut self.large
        }
    }
}

/// Draws an outcome, with one random word.
#[inline]
pub(crate) fn sample(slots: &[AliasSlot], rng: &mut Rng) -> usize {
    outcome(slots, rng.next_u64())
}

#[inline]
fn outcome(slots: &[AliasSlot], word: u64) -> usize {
    let wide = u128::from(word) * slots.len() as u128;
    let slot = slots[(wide >> 64) as usize];
    std::hint::select_unpredictable((wide as u64) < slot.threshold, slot.own, slot.alias) as usize
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Counts the words that give each outcome, by bisecting for the switch in every slot.
    fn exact_rates(probabilities: &[f64]) -> Vec<f64> {
        let mut slots = Vec::new();
        let outcomes = probabilities
            .iter()
            .enumerate()
            .map(|(i, &p)| (i as u32, p));
        Builder::default().append(outcomes, &mut slots);
        let boundary = |slot: usize| ((slot as u128) << 64).div_ceil(slots.len() as u128);
        let mut words = vec![0_u128; slots.len()];
        for slot in 0..slots.len() {
            let mut low = boundary(slot);
            let mut high = boundary(slot + 1);
            while low < high {
                let middle = (low + high) / 2;
                if outcome(&slots, middle as u64) == slot {
                    low = middle + 1;
                } else {
                    high = middle;
                }
            }
            words[slot] += low - boundary(slot);
            words[outcome(&slots, (boundary(slot + 1) - 1) as u64)] += boundary(slot + 1) - low;
        }
        words
            .iter()
            .map(|&count| count as f64 / 2f64.powi(64))
            .collect()
    }

    #[test]
    fn rare_outcomes_keep_their_rate_and_impossible_ones_never_come() {
        let probabilities = [0.3, 1e-12, 0.0, 0.7 - 1.001e-12, 1e-15];
        for (rate, probability) in exact_rates(&probabilities).into_iter().zip(probabilities) {
            let tolerance = if probability > 0.0 {
                1e-15 * probability + 2e-19
            } else {
                0.0
            };
            assert!(
                (rate - probability).abs() <= tolerance,
                "{rate} for {probability}"
            );
        }
    }
}
