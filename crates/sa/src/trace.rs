use crate::error::{Error, check_limit, check_range};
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
        check_range(
            "the trace's decay",
            decay,
            "between 0 and 1",
            (0.0..=1.0).contains(&decay),
        )?;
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

/// The running trace of one path. A step costs `O(d)` on average, whatever `τ` is.
///
/// A truncated trace never subtracts its oldest term, so rounding cannot build up. Time is cut
/// into blocks of `τ` steps, and the trace is the sum over this block plus a stored tail of the last.
#[derive(Clone, Debug)]
pub struct Trace {
    rule: TraceRule,
    /// The factor that the next step puts on all earlier terms.
    next_factor: f64,
    /// The sum over this block.
    head: Vec<f64>,
    /// The product of this block's factors.
    carried: f64,
    /// Before `position`, this block's features. From it on, the tails of the last block.
    slots: Vec<f64>,
    factors: Vec<f64>,
    position: usize,
    direction: Vec<f64>,
}

impl Trace {
    /// The empty trace.
    pub fn new(rule: TraceRule, dimension: usize) -> Self {
        let dimension = if rule.is_none() { 0 } else { dimension };
        let length = rule.length.filter(|_| dimension > 0).unwrap_or(0);
        Self {
            rule,
            next_factor: 0.0,
            head: vec![0.0; dimension],
            carried: 1.0,
            slots: vec![0.0; length * dimension],
            factors: vec![0.0; length],
            position: 0,
            direction: vec![0.0; length.min(1) * dimension],
        }
    }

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
        let factor = self.next_factor;
        self.next_factor = if observation.reset {
            0.0
        } else {
            self.rule.decay * observation.weight
        };
        self.head.iter_mut().for_each(|entry| *entry *= factor);
        observation.features.add_to(1.0, &mut self.head);
        if self.factors.is_empty() {
            return Row::Dense(&self.head);
        }
        self.slide(factor, observation.features);
        Row::Dense(&self.direction)
    }

    fn slide(&mut self, factor: f64, features: Row<'_>) {
        let dimension = self.head.len();
        let (slot, later) = self.slots[self.position * dimension..].split_at_mut(dimension);
        slot.fill(0.0);
        features.add_to(1.0, slot);
        self.factors[self.position] = factor;
        self.carried *= factor;
        self.position += 1;
        self.direction.copy_from_slice(&self.head);
        match later.get(..dimension) {
            Some(tail) => Row::Dense(tail).add_to(self.carried, &mut self.direction),
            None => self.close_block(),
        }
    }

    fn close_block(&mut self) {
        let dimension = self.head.len();
        self.head.fill(0.0);
        let mut scale = 1.0;
        for (slot, factor) in self.slots.chunks_mut(dimension).zip(&self.factors).rev() {
            Row::Dense(slot).add_to(scale, &mut self.head);
            slot.copy_from_slice(&self.head);
            scale *= factor;
        }
        self.head.fill(0.0);
        (self.position, self.carried) = (0, 1.0);
    }
}
