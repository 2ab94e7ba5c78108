//! The terms of a truncated trace over sparse features, so that each can be subtracted when it leaves.

use std::collections::VecDeque;

/// A term this small beside a newer one stays so, as both get the same factors from then on.
pub(crate) const NEGLIGIBLE_TERM: f64 = 1e-20;

/// The factor by which the scale may drift from 1.
const SCALE_RANGE: f64 = 1e5;

/// How far the terms that left may outweigh those that stay before their rounding matters.
const MOST_RESIDUE: f64 = 1e4;

#[derive(Clone, Copy)]
pub(crate) struct Term {
    pub(crate) row: u32,
    /// Its coefficient in the trace, divided by the scale.
    pub(crate) coefficient: f64,
}

/// The trace as `scale·Σ coefficient·row`. A full trace keeps the scale alone.
pub(crate) struct Terms {
    length: Option<usize>,
    /// Oldest first, and without a gap up to the newest.
    terms: VecDeque<Term>,
    scale: f64,
    /// The coefficient that the subtracted terms would have by now. Their rounding grows with it.
    residue: f64,
    last_to_leave: f64,
}

impl Terms {
    pub(crate) fn new(length: Option<usize>) -> Self {
        let terms = VecDeque::with_capacity(length.unwrap_or(0));
        Self {
            length,
            terms,
            scale: 1.0,
            residue: 0.0,
            last_to_leave: 0.0,
        }
    }

    #[inline(always)]
    pub(crate) fn scale(&self) -> f64 {
        self.scale
    }

    pub(crate) fn is_truncated(&self) -> bool {
        self.length.is_some()
    }

    /// Adds a row with the coefficient 1. Returns its term, and the one that it pushes out.
    #[inline(always)]
    pub(crate) fn push(&mut self, row: u32) -> (Term, Option<Term>) {
        let term = Term {
            row,
            coefficient: self.scale.recip(),
        };
        let Some(length) = self.length else {
            return (term, None);
        };
        let oldest = if self.terms.len() == length {
            self.terms.pop_front()
        } else {
            None
        };
        self.terms.push_back(term);
        self.last_to_leave = oldest.map_or(0.0, |oldest| self.scale * oldest.coefficient);
        self.residue += self.last_to_leave;
        (term, oldest)
    }

    /// Multiplies the trace by `factor`. Returns whether it is time to [`rebase`](Self::rebase)
    /// and sum it afresh: the scale has drifted too far, or rounding could build up.
    #[inline(always)]
    pub(crate) fn shrink(&mut self, factor: f64) -> bool {
        self.scale *= factor;
        self.residue *= factor;
        let in_range = (SCALE_RANGE.recip()..SCALE_RANGE).contains(&self.scale);
        !in_range
            || (self.residue > MOST_RESIDUE && self.residue > MOST_RESIDUE * self.last_to_leave)
    }

    /// Moves the scale into the coefficients, and returns the terms that still matter.
    pub(crate) fn rebase(&mut self) -> impl Iterator<Item = Term> + '_ {
        let scale = std::mem::replace(&mut self.scale, 1.0);
        self.residue = 0.0;
        if scale == 0.0 {
            self.terms.clear();
        }
        self.terms
            .iter_mut()
            .for_each(|term| term.coefficient *= scale);
        while self
            .terms
            .front()
            .is_some_and(|term| term.coefficient < NEGLIGIBLE_TERM)
        {
            self.terms.pop_front();
        }
        self.terms.iter().copied()
    }
}
