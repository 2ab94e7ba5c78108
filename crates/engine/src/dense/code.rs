//! A step as passes over whole vectors, with arithmetic on numbers between them.

use std::collections::HashSet;

use super::remembered::Remembered;
use crate::builder::{Instruction, Register};
use crate::numbers::NumberCode;
use crate::tape::Inputs;

/// The most terms that one pass adds.
pub(super) const TERMS_PER_PASS: usize = 4;

/// The buffers that hold a kept vector and its past. With one, it changes in place.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Ring {
    pub(super) first: usize,
    pub(super) len: usize,
    pub(super) is_shared: bool,
}

impl Ring {
    /// The buffer of the value of `lag` steps ago, after `turns` steps. The next value goes where
    /// that of `len − 1` steps ago is.
    #[inline(always)]
    pub(super) fn buffer(self, turns: u64, lag: usize) -> usize {
        self.first + ((turns + (self.len - lag) as u64) % self.len as u64) as usize
    }
}

/// Where an operand lies. A run's vectors are kept in numbered buffers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Place {
    Buffer(usize),
    Past(Ring, usize),
    /// A row of data, with the buffer that it is copied to unless it can be read where it is.
    Row {
        slot: usize,
        buffer: usize,
    },
    List(usize),
}

/// Vectors are named by their index among the code's places. Of a pass's operands, the last
/// `broadcast` are those that a path's runs share, where its result is each run's own.
#[derive(Clone, Debug)]
pub(super) enum Pass {
    Numbers(Vec<Instruction>),
    /// The inner products of one vector with one or two others.
    Dots {
        left: usize,
        others: Vec<(usize, Register)>,
        broadcast: usize,
    },
    /// A sum of up to [`TERMS_PER_PASS`] multiples, which is also added to `total`.
    Combine {
        out: usize,
        terms: Vec<(Register, usize)>,
        broadcast: usize,
        total: Option<usize>,
    },
    Scale {
        out: usize,
        list: usize,
        vector: usize,
        swaps: bool,
    },
}

#[derive(Clone, Debug)]
pub(crate) struct Code {
    pub(crate) inputs: Inputs,
    pub(crate) numbers: NumberCode,
    /// Each with whether it is stored once for a path.
    pub(super) places: Vec<(Place, bool)>,
    /// Each with whether it is made once for a path.
    pub(super) passes: Vec<(Pass, bool)>,
}

impl Code {
    /// What a run does for itself, and what a path does for all its runs.
    pub(crate) fn cost(&self) -> [Cost; 2] {
        let mut work = [Cost::default(); 2];
        for (pass, is_shared) in &self.passes {
            let own = &mut work[usize::from(*is_shared)];
            match pass {
                Pass::Numbers(instructions) => own.instructions += instructions.len() as f64,
                Pass::Dots { others, .. } => own.loads += 1.0 + others.len() as f64,
                Pass::Combine { terms, total, .. } => {
                    own.loads += (terms.len() + usize::from(total.is_some())) as f64;
                }
                Pass::Scale { .. } => own.loads += 2.0,
            }
        }
        let places: HashSet<&(Place, bool)> = self.places.iter().collect();
        for (place, is_shared) in places {
            work[usize::from(*is_shared)].vectors += f64::from(!matches!(place, Place::List(_)));
        }
        work
    }
}

/// The size of a step.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Cost {
    /// For each coordinate.
    pub(crate) loads: f64,
    /// On numbers.
    pub(crate) instructions: f64,
    /// Those that it touches.
    pub(crate) vectors: f64,
}

#[derive(Clone, Debug)]
pub(crate) struct DenseRule {
    pub(crate) step: Code,
    /// A filter's output error, without a step.
    pub(crate) error: Code,
    pub(crate) error_parts: [Register; 2],
    /// By variable. A number's is empty.
    pub(super) rings: Vec<Ring>,
    /// The buffer of the sum of `θ` after each step.
    pub(super) total: usize,
    pub(super) buffers: usize,
    /// Whether the runs of a path share any of them.
    pub(super) shares: bool,
    pub(super) lists: Vec<Vec<f64>>,
    pub(crate) remembered: Vec<Remembered>,
}
