//! A rule, compiled for one way of storing its vectors.

use surestep_rule::{Family, Program};
use surestep_simd::LINE;

use crate::builder::{Builder, Register};
use crate::dense::{self, DensePlan};
use crate::numbers::DelayLine;
use crate::sparse::{self, SparsePlan};
use crate::tape::Inputs;

/// The numbers that a group of runs should stay within: most of a first-level cache.
const GROUP_ROOM: usize = 4096;

/// More runs in a group would save next to nothing on finding each instruction.
const MOST_RUNS: usize = 64;

/// How the vectors of many runs are stored. Numbers always have a run in each lane.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layout {
    /// A run in each lane, which suits short vectors.
    Runs,
    /// A run's coordinates in the lanes, which suits long ones.
    Coordinates,
    /// Only the coordinates that sparse rows touch are brought up to date.
    Sparse,
}

impl Layout {
    /// Every layout.
    pub const ALL: [Self; 3] = [Self::Runs, Self::Coordinates, Self::Sparse];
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
    Dense(Box<DensePlan>),
    Sparse(Box<SparsePlan>),
}

/// A [`Program`] as instructions that many runs share.
#[derive(Clone, Debug)]
pub struct Plan {
    pub(crate) layout: Layout,
    pub(crate) dimension: usize,
    pub(crate) registers: usize,
    /// The registers that do not start at zero.
    pub(crate) initial: Vec<(Register, f64)>,
    /// The sum and the largest of the squared errors.
    pub(crate) squares: [Register; 2],
    pub(crate) vectors: Vectors,
}

impl Plan {
    /// Nothing if the layout cannot run the program. Only [`Layout::Sparse`] refuses any: one that
    /// scales by coordinates, reads the past of a kept vector, keeps more than six, or adds two to
    /// each other. It also has no output error.
    pub fn new(program: &Program, layout: Layout, tally: Tally) -> Option<Self> {
        let mut builder = Builder::new();
        let squares = [0; 2].map(|_| DelayLine::new(&mut builder, 0));
        let mut initial = Vec::new();
        let vectors = match (layout, tally) {
            (Layout::Sparse, Tally::Errors) => return None,
            (Layout::Sparse, Tally::Theta) => {
                let plan = sparse::compile(program, &mut builder)?;
                initial.extend(plan.ones());
                Vectors::Sparse(Box::new(plan))
            }
            _ => {
                let squares = (tally == Tally::Errors).then_some(squares);
                Vectors::Dense(Box::new(dense::compile(program, &mut builder, squares)?))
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

    /// How it stores vectors.
    pub fn layout(&self) -> Layout {
        self.layout
    }

    pub(crate) fn inputs(&self) -> &Inputs {
        match &self.vectors {
            Vectors::Dense(plan) => &plan.step.inputs,
            Vectors::Sparse(plan) => &plan.inputs,
        }
    }

    /// The plan that is quickest by [`nanoseconds`](Self::nanoseconds). The choice is the same on
    /// every processor and for any number of paths, so neither changes the order of a sum.
    pub fn fastest(
        program: &Program,
        tally: Tally,
        entries: f64,
        schedules: usize,
    ) -> Option<Self> {
        let is_sparse = entries < program.dimension() as f64;
        let is_filter = program.setting().family() == Family::Filter;
        let suits = |layout: &Layout| *layout != Layout::Sparse || (is_sparse && !is_filter);
        let layouts = Layout::ALL.into_iter().filter(suits);
        let cost = |plan: &Self| plan.nanoseconds(entries, schedules);
        (layouts.filter_map(|layout| Self::new(program, layout, tally)))
            .min_by(|a, b| cost(a).total_cmp(&cost(b)))
    }

    /// The most runs that take each step together.
    pub fn group_size(&self) -> usize {
        let (vectors, least) = match (&self.vectors, self.layout) {
            (Vectors::Dense(plan), Layout::Runs) => (plan.step.vectors(), 2 * LINE),
            (Vectors::Dense(plan), _) => (plan.step.vectors(), LINE),
            (Vectors::Sparse(_), _) => (0, LINE),
        };
        let numbers = match self.layout {
            Layout::Sparse => self.dimension / 4,
            _ => vectors * self.dimension * 3 / 4 + self.registers / 2,
        };
        match GROUP_ROOM / numbers.max(1) {
            fit @ ..4 if self.layout == Layout::Coordinates => fit.max(1),
            fit => (fit / LINE * LINE).clamp(least, MOST_RUNS),
        }
    }

    /// Roughly the nanoseconds of one step of one run among dozens, on a recent processor with
    /// vectors of eight. A row holds this many `entries`, and this many runs share it.
    pub fn nanoseconds(&self, entries: f64, schedules: usize) -> f64 {
        let dimension = self.dimension as f64;
        let rows = self.inputs().rows.len() as f64;
        let [moves, instructions] = match &self.vectors {
            Vectors::Dense(plan) => plan.step.work(),
            Vectors::Sparse(plan) => plan.work(),
        }
        .map(|count| count as f64);
        let numbers = instructions * (0.06 + 1.5 / self.group_size() as f64);
        let misses = 1.0 + (moves * dimension / GROUP_ROOM as f64).min(1.0);
        numbers
            + match self.layout {
                Layout::Runs => {
                    let fetch = if schedules < LINE { 0.06 } else { 0.04 };
                    dimension * (0.02 * moves + fetch * rows) * (1.0 + dimension / 100.0)
                }
                Layout::Coordinates => {
                    let clear = if entries < dimension {
                        0.04 * rows
                    } else {
                        0.0
                    };
                    moves * (0.35 + 0.02 * dimension * misses) + clear * dimension
                }
                Layout::Sparse => 2.0 + moves * (1.0 + 0.9 * entries),
            }
    }
}
