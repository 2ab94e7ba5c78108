//! One step of all moments: the operator, and then the sums over time.

use std::sync::Arc;

use rayon::prelude::*;
use surestep_linalg::{Matrix, dot};
use surestep_sa::model::Output;
use surestep_sa::{EdgeModel, Row};
use surestep_simd::{InstructionSet, Isa, Vectorised};

use super::parts::{Moments, Part, Parts, Scalar, add};
use crate::operator::{BlockMap, Network, Weights, step_work};

/// The numbers that are worth a task of their own.
const TASK_SIZE: usize = 1 << 16;

/// The linear map `T_α` from the moments after one step to those after the next.
pub(super) struct Recursion<'m> {
    pub model: &'m EdgeModel,
    pub parts: Parts,
    /// Whether the closed class reads the directions that it leaves frozen.
    pub reads_frozen: bool,
    /// The prediction loss's `H` on the judged coordinates, if there is one.
    pub curvature: Option<Matrix>,
    map: BlockMap,
}

impl<'m> Recursion<'m> {
    /// `network` holds the forward updates of `(s, 1)`.
    pub fn new(model: &'m EdgeModel, network: Arc<Network>, parts: Parts) -> Self {
        let judged = parts.judged;
        let shape = parts.shape();
        let work = step_work(model, &shape);
        Self {
            model,
            parts,
            reads_frozen: model.reads_frozen_directions(),
            curvature: model
                .prediction_loss()
                .map(|loss| loss.curvature_matrix().get(..judged, ..judged).to_owned()),
            map: BlockMap::new(network, shape, work),
        }
    }

    pub fn zeros(&self) -> Moments {
        Moments::zeros(self.model.chain().kernel().states() * self.parts.block)
    }

    /// The moments before the first step.
    pub fn start(&self) -> Moments {
        let error = self.model.initial_error();
        let extended = [error, &[1.0]].concat();
        let mut block = vec![0.0; self.parts.block];
        for (row, &entry) in block.chunks_exact_mut(extended.len()).zip(&extended) {
            add(row, entry, &extended);
        }
        for row in self.parts.rows(Part::Transient, error.len()) {
            block[row].copy_from_slice(error);
        }
        let mut moments = self.zeros();
        for (state, share) in self.model.chain().start().iter() {
            add(
                &mut moments[state * block.len()..][..block.len()],
                share,
                &block,
            );
        }
        moments
    }

    /// `out ← T_α·moments`.
    pub fn apply(&self, step: f64, moments: &[f64], out: &mut [f64]) {
        self.map.apply(step, Weights::step(step), moments, out);
        if self.parts.start(Part::Sums).is_none() {
            return;
        }
        let per_task = TASK_SIZE.div_ceil(self.parts.block);
        let run = |(task, blocks): (usize, &mut [f64])| {
            InstructionSet::best().run(Accumulation {
                recursion: self,
                first: task * per_task,
                blocks,
            });
        };
        if out.len() < 4 * TASK_SIZE || rayon::current_num_threads() == 1 {
            run((0, out));
        } else {
            out.par_chunks_mut(per_task * self.parts.block)
                .enumerate()
                .for_each(run);
        }
    }

    /// The sum of the blocks of the states that `count`, with their output errors.
    pub fn total(&self, moments: &[f64], count: impl Fn(usize) -> bool) -> Moments {
        let parts = self.parts;
        let mut total = Moments::zeros(parts.block);
        for (state, block) in moments
            .chunks_exact(parts.block)
            .enumerate()
            .filter(|&(state, _)| count(state))
        {
            add(&mut total, 1.0, block);
            for (probability, v, residual) in self.outputs(state) {
                total[parts.at(Scalar::Output)] +=
                    probability * self.output_error(block, v, residual);
                if let Some(start) = parts.start(Part::SumSecond) {
                    let v = v.to_vec(parts.dimension);
                    let v = Row::Dense(&v[..parts.judged]);
                    let linear = -2.0 * residual * v.dot(parts.vector(block, Part::SumMean));
                    total[parts.at(Scalar::OutputOfSumSquared)] += probability
                        * quadratic_form(&block[start..], parts.judged, parts.judged, v);
                    total[parts.at(Scalar::OutputOfSumLinear)] += probability * linear;
                }
            }
        }
        total
    }

    /// `tr(H·part)`, for a part that is a matrix.
    #[inline(always)]
    pub fn curved_trace(&self, block: &[f64], part: Part) -> f64 {
        let mut trace = 0.0;
        if let Some(curvature) = &self.curvature {
            for (i, row) in self.parts.rows(part, self.parts.judged).enumerate() {
                trace += dot(curvature.col_as_slice(i), &block[row]);
            }
        }
        trace
    }

    /// `E[θ̃ᵀHθ̃ + 2·gᵀθ̃]`, the quadratic loss above its floor.
    #[inline(always)]
    pub fn excess_loss(&self, block: &[f64]) -> f64 {
        let Some(loss) = self.model.prediction_loss() else {
            return 0.0;
        };
        let mean = self.parts.vector(block, Part::Mean);
        self.curved_trace(block, Part::Second) + 2.0 * dot(&loss.slope()[..mean.len()], mean)
    }

    /// The probability, the regressor and the residual of each datum that can follow `state`.
    #[inline(always)]
    fn outputs(&self, state: usize) -> impl Iterator<Item = (f64, Row<'m>, f64)> {
        let model = self.model;
        let chain = model.chain().kernel();
        let outputs = model.outputs().unwrap_or_default();
        chain.edges_from(state).iter().map_while(move |&edge| {
            let &Output {
                regressor,
                residual,
            } = outputs.get(edge as usize)?;
            Some((
                chain.edges()[edge as usize].probability,
                model.coefficients().regressors().row(regressor),
                residual,
            ))
        })
    }

    /// `E[(residual − vᵀs)² − residual²]`.
    #[inline(always)]
    fn output_error(&self, block: &[f64], v: Row<'_>, residual: f64) -> f64 {
        let d = self.parts.dimension;
        quadratic_form(block, d, d + 1, v) - 2.0 * residual * v.dot(&block[d * (d + 1)..][..d])
    }

    /// Adds the new errors at `state` to the sums over time.
    #[inline(always)]
    fn accumulate(&self, state: usize, block: &mut [f64]) {
        let parts = self.parts;
        let judged = parts.judged;
        let square = parts.trace(block, Part::Second, judged);
        if parts.mean_loss {
            let mut loss = if self.model.outputs().is_some() {
                0.0
            } else {
                self.excess_loss(block)
            };
            for (probability, v, residual) in self.outputs(state) {
                loss += probability * self.output_error(block, v, residual);
            }
            block[parts.at(Scalar::SumOfSquares)] += square;
            block[parts.at(Scalar::SumOfLosses)] += loss;
        }
        let Some(cross) = parts.start(Part::Cross) else {
            return;
        };
        let order = parts.dimension + 1;
        block[parts.at(Scalar::SquareOfSum)] +=
            2.0 * parts.trace(block, Part::Cross, judged) + square;
        block[parts.at(Scalar::LossOfSum)] +=
            2.0 * self.curved_trace(block, Part::Cross) + self.curved_trace(block, Part::Second);
        let (second, sums) = block.split_at_mut(cross);
        let (sums, rest) = sums.split_at_mut(order * judged);
        if let Some(start) = parts.start(Part::SumSecond) {
            // Only its quadratic form is read, so twice the cross moment stands for it and its transpose.
            let rows = rest[start - cross - sums.len()..]
                .chunks_exact_mut(judged)
                .take(judged);
            for (i, row) in rows.enumerate() {
                add(row, 2.0, &sums[i * judged..][..judged]);
                add(row, 1.0, &second[i * order..][..judged]);
            }
        }
        for (sum, row) in sums
            .chunks_exact_mut(judged)
            .zip(second.chunks_exact(order))
        {
            add(sum, 1.0, &row[..judged]);
        }
    }
}

/// `vᵀXv`, for a matrix of this size whose rows lie `stride` apart.
#[inline(always)]
fn quadratic_form(matrix: &[f64], size: usize, stride: usize, v: Row<'_>) -> f64 {
    let mut sum = 0.0;
    v.for_each(
        #[inline(always)]
        |i, value| sum += value * v.dot(&matrix[i * stride..][..size]),
    );
    sum
}

/// The blocks of the states from `first` on, whose sums are to be brought up to date.
struct Accumulation<'a> {
    recursion: &'a Recursion<'a>,
    first: usize,
    blocks: &'a mut [f64],
}

impl Vectorised for Accumulation<'_> {
    #[inline(always)]
    fn run<S: Isa>(self, _: S) {
        for (state, block) in
            (self.first..).zip(self.blocks.chunks_exact_mut(self.recursion.parts.block))
        {
            self.recursion.accumulate(state, block);
        }
    }
}
