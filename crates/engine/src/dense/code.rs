//! A step as passes over whole vectors, with arithmetic on numbers between them.

use super::remembered::Remembered;
use crate::builder::{Instruction, Register};
use crate::numbers::NumberCode;
use crate::tape::Inputs;

/// The most terms that one pass adds.
pub(super) const TERMS_PER_PASS: usize = 4;

/// The shelves that hold a kept vector and its past. With one, it changes in place.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Ring {
    pub(super) first: usize,
    pub(super) len: usize,
}

impl Ring {
    /// The shelf of the value of `lag` steps ago, after `turns` steps. The next value goes where
    /// that of `len − 1` steps ago is.
    #[inline(always)]
    pub(super) fn shelf(self, turns: u64, lag: usize) -> usize {
        self.first + ((turns + (self.len - lag) as u64) % self.len as u64) as usize
    }
}

/// Where an operand lies. A run's vectors are kept on numbered shelves.
#[derive(Clone, Copy, Debug)]
pub(super) enum Place {
    Shelf(usize),
    Past(Ring, usize),
    /// A row of data, with the shelf that it is copied to unless it can be read where it is.
    Row {
        slot: usize,
        shelf: usize,
    },
    List(usize),
}

/// Vectors are named by their index among the code's places.
#[derive(Clone, Debug)]
pub(super) enum Pass {
    Numbers(Vec<Instruction>),
    /// The inner products of one vector with one or two others.
    Dots(usize, Vec<(usize, Register)>),
    /// A sum of up to [`TERMS_PER_PASS`] multiples, which is also added to `total`.
    Combine {
        out: usize,
        terms: Vec<(Register, usize)>,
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
    pub(super) places: Vec<Place>,
    pub(super) passes: Vec<Pass>,
}

impl Code {
    /// The loads and stores for each coordinate, and the instructions on numbers.
    pub(crate) fn work(&self) -> [usize; 2] {
        let mut work = [0; 2];
        for pass in &self.passes {
            match pass {
                Pass::Numbers(instructions) => work[1] += instructions.len(),
                Pass::Dots(_, others) => work[0] += 1 + others.len(),
                Pass::Combine { terms, total, .. } => {
                    work[0] += terms.len() + usize::from(total.is_some());
                }
                Pass::Scale { .. } => work[0] += 2,
            }
        }
        work
    }

    /// The vectors that a step touches.
    pub(crate) fn vectors(&self) -> usize {
        self.places.len()
    }
}

#[derive(Clone, Debug)]
pub(crate) struct DensePlan {
    pub(crate) step: Code,
    /// A filter's output error, without a step.
    pub(crate) error: Code,
    pub(crate) error_parts: [Register; 2],
    /// By variable. A number's is empty.
    pub(super) rings: Vec<Ring>,
    /// The shelf of the sum of `θ` after each step.
    pub(super) total: usize,
    pub(super) shelves: usize,
    pub(super) lists: Vec<Vec<f64>>,
    pub(crate) remembered: Vec<Remembered>,
}
