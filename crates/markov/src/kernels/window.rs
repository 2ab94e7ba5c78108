//! The window chain (44).

use std::collections::VecDeque;

use crate::parameter::count_within;
use crate::{Kernel, OutOfRange, Rng};

/// The chain (44) of the last `τ + 1` states `(x_0, …, x_τ)` of another chain, oldest first.
///
/// Its certificate is [`Certificate::for_window`](crate::Certificate::for_window) of the base chain's.
#[derive(Clone, Debug)]
pub struct WindowChain<K> {
    base: K,
    length: usize,
}

impl<K: Kernel> WindowChain<K> {
    /// The windows of `τ = length` transitions of `base`.
    ///
    /// # Errors
    /// `length` is 0, or over a million.
    pub fn new(base: K, length: usize) -> Result<Self, OutOfRange> {
        count_within("the window length τ", length, 1..=1_000_000)?;
        Ok(Self { base, length })
    }

    /// The chain that the window slides over.
    pub fn base(&self) -> &K {
        &self.base
    }

    /// The number `τ` of transitions in a window.
    pub fn length(&self) -> usize {
        self.length
    }

    /// The window that begins at `first`. If that is stationary, so is the window (Lemma 36).
    pub fn start(&self, mut first: K::State, rng: &mut Rng) -> VecDeque<K::State> {
        let mut window = VecDeque::with_capacity(self.length + 1);
        for _ in 0..self.length {
            window.push_back(first.clone());
            self.base.step(&mut first, rng);
        }
        window.push_back(first);
        window
    }
}

impl<K: Kernel> Kernel for WindowChain<K> {
    type State = VecDeque<K::State>;

    fn step(&self, window: &mut Self::State, rng: &mut Rng) {
        // The oldest state's storage is reused for the newest.
        let Some(mut state) = window.pop_front() else {
            return;
        };
        if let Some(newest) = window.back() {
            state.clone_from(newest);
        }
        self.base.step(&mut state, rng);
        window.push_back(state);
    }
}
