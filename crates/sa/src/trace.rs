use surestep_simd::Real;

use crate::Error;
use crate::check::{check_limit, check_range, check_share};
use crate::{Observation, Row, Update};

/// The longest truncated trace, `τ`. A longer one is as good as the full trace.
pub const MAX_TRACE_LENGTH: usize = 10_000;

/// How past features enter an update: the eligibility trace (41).
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct TraceRule {
    decay: f64,
    length: Option<usize>,
}

impl TraceRule {
    /// No trace: TD(0) and LMS.
    pub const NONE: Self = Self {
        decay: 0.0,
        length: Some(1),
    };

    /// A trace that decays by `λγ` a step, cut to `length` terms (`τ`) or full.
    pub fn new(decay: f64, length: Option<usize>) -> Result<Self, Error> {
        check_share("the trace's decay", decay)?;
        if let Some(length) = length {
            check_range("the trace length", length as f64, "at least 1", length >= 1)?;
            check_limit("the trace length", length, MAX_TRACE_LENGTH)?;
        }
        Ok(if decay == 0.0 || length == Some(1) {
            Self::NONE
        } else {
            Self { decay, length }
        })
    }

    /// `λγ`, or 0 where there is no trace.
    pub fn decay(&self) -> f64 {
        self.decay
    }

    /// `τ`, or `None` for the full trace.
    pub fn length(&self) -> Option<usize> {
        self.length
    }

    /// Whether an update uses the current features alone.
    pub fn is_none(&self) -> bool {
        *self == Self::NONE
    }
}

/// The running trace of one path, or of one in each lane. A step costs `O(d)` on average, whatever `τ` is.
///
/// A truncated trace never subtracts its oldest term, so rounding cannot build up. Time is cut
/// into blocks of `τ` steps, and the trace is the sum over this block plus a stored tail of the last.
#[derive(Debug)]
pub struct Trace<T = f64> {
    rule: TraceRule,
    /// The factor that the next step puts on all earlier terms.
    next_factor: T,
    /// The sum over this block.
    head: Vec<T>,
    /// The product of this block's factors.
    carried: T,
    /// Before `position`, this block's features. From it on, the tails of the last block.
    slots: Vec<T>,
    factors: Vec<T>,
    position: usize,
    direction: Vec<T>,
}

impl<T: Real> Clone for Trace<T> {
    fn clone(&self) -> Self {
        let mut copy = Self::new(TraceRule::NONE, 0);
        copy.clone_from(self);
        copy
    }

    /// Reuses the storage, as particles are copied at nearly every step.
    fn clone_from(&mut self, source: &Self) {
        self.rule = source.rule;
        self.next_factor = source.next_factor;
        self.head.clone_from(&source.head);
        self.carried = source.carried;
        self.slots.clone_from(&source.slots);
        self.factors.clone_from(&source.factors);
        self.position = source.position;
        self.direction.clone_from(&source.direction);
    }
}

impl Trace {
    /// Takes in a datum of the trace's dimension, and returns its update.
    #[inline]
    pub fn observe<'a>(&'a mut self, observation: Observation<'a>) -> Update<'a> {
        Update::RankOne {
            direction: self.advance(&observation),
            observation,
        }
    }

    /// Takes in a datum, and returns `decay·z + u`.
    #[inline]
    pub(crate) fn advance<'a>(&'a mut self, observation: &Observation<'a>) -> Row<'a> {
        if self.head.is_empty() {
            return observation.features;
        }
        let weight = if observation.reset {
            0.0
        } else {
            observation.weight
        };
        Row::Dense(self.extend(weight, |sum| observation.features.add_to(1.0, sum)))
    }
}

impl<T: Real> Trace<T> {
    /// The empty trace.
    pub fn new(rule: TraceRule, dimension: usize) -> Self {
        let dimension = if rule.is_none() { 0 } else { dimension };
        let length = rule.length.filter(|_| dimension > 0).unwrap_or(0);
        let zero = T::from(0.0);
        Self {
            rule,
            next_factor: zero,
            head: vec![zero; dimension],
            carried: T::from(1.0),
            slots: vec![zero; length * dimension],
            factors: vec![zero; length],
            position: 0,
            direction: vec![zero; length.min(1) * dimension],
        }
    }

    /// Takes in dense features `u`, and returns `decay·z + u`. The `weight` then multiplies the
    /// trace, so 0 clears it.
    #[inline(always)]
    pub fn take_in<'a>(&'a mut self, features: &'a [T], weight: T) -> &'a [T] {
        if self.head.is_empty() {
            return features;
        }
        self.extend(
            weight,
            #[inline(always)]
            |sum| {
                for (entry, &feature) in sum.iter_mut().zip(features) {
                    *entry = *entry + feature;
                }
            },
        )
    }

    #[inline(always)]
    fn extend(&mut self, weight: T, add_features: impl Fn(&mut [T])) -> &[T] {
        let factor = std::mem::replace(&mut self.next_factor, weight * self.rule.decay);
        for entry in &mut self.head {
            *entry = *entry * factor;
        }
        add_features(&mut self.head);
        if self.factors.is_empty() {
            return &self.head;
        }
        let dimension = self.head.len();
        let (slot, later) = self.slots[self.position * dimension..].split_at_mut(dimension);
        slot.fill(T::from(0.0));
        add_features(slot);
        self.factors[self.position] = factor;
        self.carried = self.carried * factor;
        self.position += 1;
        if later.is_empty() {
            self.close_block();
        } else {
            for ((entry, &head), &tail) in self.direction.iter_mut().zip(&self.head).zip(&*later) {
                *entry = head + self.carried * tail;
            }
        }
        &self.direction
    }

    #[inline(always)]
    fn close_block(&mut self) {
        let dimension = self.head.len();
        std::mem::swap(&mut self.direction, &mut self.head);
        self.head.fill(T::from(0.0));
        let mut scale = T::from(1.0);
        for (slot, &factor) in self
            .slots
            .chunks_exact_mut(dimension)
            .zip(&self.factors)
            .rev()
        {
            for (entry, sum) in slot.iter_mut().zip(&mut self.head) {
                *sum = *sum + scale * *entry;
                *entry = *sum;
            }
            scale = scale * factor;
        }
        self.head.fill(T::from(0.0));
        (self.position, self.carried) = (0, T::from(1.0));
    }
}
