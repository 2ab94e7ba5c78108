//! A rule, compiled for one way of storing its vectors.

use surestep_rule::{Family, Program};
use surestep_simd::LINE;

use crate::builder::{Builder, Provenance, Register};
use crate::dense::{self, Cost, DenseRule};
use crate::numbers::DelayLine;
use crate::sparse::{self, SparseRule};
use crate::tape::Inputs;

/// The numbers that a group of runs should stay within: most of a first-level cache.
const GROUP_ROOM: usize = 5120;

/// More runs in a group would save next to nothing on finding each instruction.
const MOST_RUNS: usize = 64;

/// How the vectors of many runs are stored. Numbers always have a run in each lane.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum VectorLayout {
    /// A run in each lane, which suits short vectors.
    Runs,
    /// The same with one path in a vector, which stores its data and its memory once for all its
    /// schedules.
    Schedules,
    /// A run's coordinates in the lanes, which suits long ones.
    Coordinates,
    /// Only the coordinates that sparse rows touch are brought up to date.
    Sparse,
}

impl VectorLayout {
    /// Every layout.
    pub const ALL: [Self; 4] = [Self::Runs, Self::Schedules, Self::Coordinates, Self::Sparse];
}

/// What runs add up as they go.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tally {
    /// `θ` after each step, for its average.
    Theta,
    /// A filter's squared output errors.
    Errors,
}

#[derive(Clone, Debug)]
pub(crate) enum Vectors {
    Dense(Box<DenseRule>),
    Sparse(Box<SparseRule>),
}

/// A [`Program`] as instructions that many runs share.
#[derive(Clone, Debug)]
pub struct CompiledRule {
    pub(crate) layout: VectorLayout,
    pub(crate) dimension: usize,
    pub(crate) registers: usize,
    /// The registers that do not start at zero.
    pub(crate) initial: Vec<(Register, f64)>,
    /// The sum and the largest of the squared errors.
    pub(crate) squares: [Register; 2],
    pub(crate) vectors: Vectors,
}

impl CompiledRule {
    /// Nothing if the layout cannot run the program. Only [`VectorLayout::Sparse`] refuses any: one that
    /// scales by coordinates, reads the past of a kept vector, keeps more than six, or adds two to
    /// each other. It also has no output error.
    pub fn new(program: &Program, layout: VectorLayout, tally: Tally) -> Option<Self> {
        let mut builder = Builder::new();
        let squares = [0; 2].map(|_| DelayLine::new(&mut builder, 0, Provenance::kept(true)));
        let mut initial = Vec::new();
        let vectors = match (layout, tally) {
            (VectorLayout::Sparse, Tally::Errors) => return None,
            (VectorLayout::Sparse, Tally::Theta) => {
                let compiled = sparse::compile(program, &mut builder)?;
                initial.extend(compiled.ones());
                Vectors::Sparse(Box::new(compiled))
            }
            _ => {
                let squares = (tally == Tally::Errors).then_some(squares);
                Vectors::Dense(Box::new(dense::compile(
                    program,
                    &mut builder,
                    squares,
                    layout == VectorLayout::Schedules,
                )?))
            }
        };
        initial.extend(builder.constants());
        Some(Self {
            layout,
            dimension: program.dimension(),
            registers: builder.registers(),
            initial,
            squares: squares.map(|line| line.at(0)),
            vectors,
        })
    }

    pub(crate) fn inputs(&self) -> &Inputs {
        match &self.vectors {
            Vectors::Dense(compiled) => &compiled.step.inputs,
            Vectors::Sparse(compiled) => &compiled.inputs,
        }
    }

    /// In the layout that is quickest by [`nanoseconds`](Self::nanoseconds). The choice is the same on
    /// every processor and for any number of paths, so neither changes the order of a sum.
    pub fn fastest(
        program: &Program,
        tally: Tally,
        entries: f64,
        schedules: usize,
    ) -> Option<Self> {
        let is_sparse = entries < program.dimension() as f64;
        let is_filter = program.setting().family() == Family::Filter;
        let suits =
            |layout: &VectorLayout| *layout != VectorLayout::Sparse || (is_sparse && !is_filter);
        let layouts = VectorLayout::ALL.into_iter().filter(suits);
        let cost = |compiled: &Self| compiled.nanoseconds(entries, schedules);
        (layouts.filter_map(|layout| Self::new(program, layout, tally)))
            .min_by(|a, b| cost(a).total_cmp(&cost(b)))
    }

    /// What a run does for itself, and what a path does for all its runs.
    fn cost(&self) -> [Cost; 2] {
        match &self.vectors {
            Vectors::Dense(compiled) => compiled.step.cost(),
            Vectors::Sparse(compiled) => [compiled.cost(), Cost::default()],
        }
    }

    /// The most runs that take each step together.
    pub fn group_size(&self) -> usize {
        let [own, _] = self.cost();
        let dimension = self.dimension as f64;
        let numbers = own.vectors * dimension + 1.5 * own.instructions;
        let fit = ((GROUP_ROOM as f64 / numbers) as usize).min(MOST_RUNS);
        let unit = match self.layout {
            VectorLayout::Coordinates if fit < LINE / 2 => 1,
            // Two vectors of a path share each load of its data.
            VectorLayout::Schedules if fit >= 3 * LINE / 2 => 2 * LINE,
            _ => LINE,
        };
        ((fit + unit / 2) / unit).max(1) * unit
    }

    /// Roughly the nanoseconds of one step of one run among dozens, on a recent processor with
    /// vectors of eight. A row holds this many `entries`, and this many runs share it.
    pub fn nanoseconds(&self, entries: f64, schedules: usize) -> f64 {
        let dimension = self.dimension as f64;
        let rows = self.inputs().rows.len() as f64;
        let [own, shared] = self.cost();
        let cleared = if entries < dimension {
            0.04 * rows * dimension
        } else {
            0.0
        };
        let numbers = (own.instructions + own.loads) * (0.06 + 2.0 / self.group_size() as f64);
        let misses = |runs: f64| {
            1.0 + (runs * own.vectors * dimension / GROUP_ROOM as f64 - 1.0).clamp(0.0, 1.0)
        };
        let along = |work: Cost| work.loads * (0.4 + 0.022 * dimension * misses(1.0));
        let across = own.loads * (0.05 + 0.022 * dimension * misses(LINE as f64));
        match self.layout {
            VectorLayout::Runs => {
                numbers + across + rows * (0.5 + 0.08 * dimension) * misses(LINE as f64)
            }
            VectorLayout::Schedules => {
                let lanes = schedules.next_multiple_of(LINE) as f64;
                (lanes * (numbers + 0.7 * across) + along(shared) + cleared) / schedules as f64
            }
            VectorLayout::Coordinates => numbers + along(own) + cleared,
            VectorLayout::Sparse => numbers + 2.0 + own.loads * (3.5 + 1.7 * entries),
        }
    }
}
