//! The linear maps that move the moments of the error one step on, and their equations.
//!
//! A *family* holds one block of numbers for each state, one block after another. With
//! `M_e = I − α·A_e`, the second-moment maps are
//!
//! ```text
//! forward   S′(y) = Σ p_e·M_e·S(x)·M_eᵀ   over the edges into y
//! adjoint   P′(x) = Σ p_e·M_eᵀ·P(y)·M_e   over the edges out of x
//! ```
//!
//! No matrix is ever formed. A rank-one edge costs `O(d²)`, and a restart costs one pass.

mod coarse;
mod cost;
mod kernel;
mod lanes;
mod layout;
mod network;
mod outer;
mod quartic;
mod solver;
mod sweep;

use rayon::prelude::*;
use surestep_linalg::Matrix;
use surestep_sa::EdgeModel;

pub use self::cost::Cost;
use self::kernel::{Inputs, Kernel};
pub(crate) use self::layout::Layout;
use self::network::Network;
pub use self::solver::Solver;
pub(crate) use self::solver::{Goal, MAX_ITERATIONS};

/// The multiply-adds that are worth a task of their own.
const TASK_WORK: f64 = 2e5;

/// Which moment of the error a family holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Moment {
    /// A block is this many vectors of length `d`, one after another.
    First {
        /// The number of vectors.
        columns: usize,
    },
    /// A block is a full `d × d` matrix, which has to be exactly symmetric. Results are.
    Second,
    /// A block is the coefficients of a quartic form in `d` variables, such as `y ↦ E(yᵀθ)⁴`.
    Fourth,
}

/// Whether the map moves moments with the chain, or Lyapunov functions against it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    /// From the moments at one step to those at the next.
    Forward,
    /// From a function of the next step to its conditional mean.
    Adjoint,
}

/// The factors of `mix·P − linear·B + quadratic·C`, where `L_α = P − α·B + α²·C`.
///
/// The first moment has no `C`. The fourth takes `linear` as the step and ignores `quadratic`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Weights {
    /// The factor of the chain's own mixing `P`.
    pub mix: f64,
    /// The factor of `−B`.
    pub linear: f64,
    /// The factor of `C`.
    pub quadratic: f64,
}

impl Weights {
    /// The weights of `L_α`.
    pub fn step(step: f64) -> Self {
        Self {
            mix: 1.0,
            linear: step,
            quadratic: step * step,
        }
    }
}

/// The map `L_α` of one moment, for every step `α`.
#[derive(Clone, Debug)]
pub struct Operator {
    network: Network,
    layout: Layout,
    recurrent: Vec<bool>,
    work: f64,
}

impl Operator {
    /// Arranges the edges of `model`, in time and memory proportional to their number.
    pub fn new(model: &EdgeModel, moment: Moment, direction: Direction) -> Self {
        Self {
            network: Network::new(model, direction),
            layout: Layout::new(moment, model.dimension(), model.recurrent_dimension()),
            recurrent: model.chain().recurrent().to_vec(),
            work: Cost::of(model, moment).apply,
        }
    }

    /// The numbers in one state's block.
    pub fn block(&self) -> usize {
        self.layout.block()
    }

    /// The numbers in a family.
    pub fn size(&self) -> usize {
        self.network.states() * self.block()
    }

    /// The rough number of multiply-adds in one application.
    pub fn work(&self) -> f64 {
        self.work
    }

    /// `out ← L_α·x`. Both have [`size`](Self::size) numbers.
    pub fn apply(&self, step: f64, x: &[f64], out: &mut [f64]) {
        self.apply_weighted(Weights::step(step), x, out);
    }

    /// Applies any combination of the three parts of `L_α`, at the cost of one application.
    pub fn apply_weighted(&self, weights: Weights, x: &[f64], out: &mut [f64]) {
        let (states, nodes) = (self.network.states(), self.network.nodes());
        let mut junctions = vec![0.0; (nodes - states) * self.block()];
        let inputs = Inputs {
            states: x,
            junctions: &[],
        };
        self.fill(weights, inputs, states, &mut junctions);
        self.fill(
            weights,
            Inputs {
                junctions: &junctions,
                ..inputs
            },
            0,
            out,
        );
    }

    /// Computes the nodes from `first` on.
    fn fill(&self, weights: Weights, inputs: Inputs<'_>, first: usize, out: &mut [f64]) {
        let per_task = (TASK_WORK * self.network.nodes() as f64 / self.work).ceil() as usize;
        let length = per_task.clamp(1, self.network.nodes()) * self.block();
        let run = |(task, out): (usize, &mut [f64])| {
            let first = first + task * length / self.block();
            Kernel::new(self, weights).fill(inputs, first, out);
        };
        if out.len() > 4 * length {
            out.par_chunks_mut(length).enumerate().for_each(run);
        } else if !out.is_empty() {
            run((0, out));
        }
    }

    pub(crate) fn layout(&self) -> &Layout {
        &self.layout
    }

    pub(crate) fn states(&self) -> usize {
        self.network.states()
    }

    pub(crate) fn is_recurrent(&self, state: usize) -> bool {
        self.recurrent[state]
    }

    /// The block of `state`.
    pub(crate) fn at<'a>(&self, family: &'a [f64], state: usize) -> &'a [f64] {
        &family[state * self.block()..][..self.block()]
    }

    /// Writes the matrix that is positive definite when the block of `state` is inside its cone,
    /// and returns its order.
    pub(crate) fn gram(&self, family: &[f64], state: usize, out: &mut Vec<f64>) -> usize {
        self.layout
            .gram(self.at(family, state), self.leading(state), out)
    }

    /// The coordinates that count at `state`.
    pub(crate) fn leading(&self, state: usize) -> usize {
        if self.recurrent[state] {
            self.layout.recurrent
        } else {
            self.layout.dimension
        }
    }

    /// Clears, at the recurrent states, the coordinates that only transient states update.
    pub(crate) fn truncate(&self, family: &mut [f64]) {
        let blocks = family.chunks_exact_mut(self.block()).zip(&self.recurrent);
        for (block, _) in blocks.filter(|&(_, &recurrent)| recurrent) {
            self.layout.truncate(block);
        }
    }

    /// `I − P`, `B` and `C` on packed families, truncated. The diagonal of `I − P` is summed from
    /// the rest of its row, so that it stays accurate where a state is hardly ever left.
    pub(crate) fn matrices(&self) -> [Matrix; 3] {
        let (packed, exits) = (self.layout.packed(), self.network.exits());
        let size = self.network.states() * packed;
        let (mut x, mut image) = (vec![0.0; self.size()], vec![0.0; self.size()]);
        let mut unit = vec![0.0; size];
        let parts = [(-1.0, 0.0, 0.0), (0.0, -1.0, 0.0), (0.0, 0.0, 1.0)];
        parts.map(|(mix, linear, quadratic)| {
            let mut matrix = Matrix::zeros(size, size);
            for j in 0..size {
                unit[j] = 1.0;
                self.layout.unpack(&unit, &mut x);
                unit[j] = 0.0;
                self.truncate(&mut x);
                self.apply_weighted(
                    Weights {
                        mix,
                        linear,
                        quadratic,
                    },
                    &x,
                    &mut image,
                );
                self.truncate(&mut image);
                self.layout.pack(&image, matrix.col_as_slice_mut(j));
                if mix != 0.0 {
                    matrix[(j, j)] = if x.contains(&1.0) {
                        exits[j / packed]
                    } else {
                        1.0
                    };
                }
            }
            matrix
        })
    }
}
