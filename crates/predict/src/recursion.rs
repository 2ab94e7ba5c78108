//! One step of all moments: the operator, and then the sums over time.

use std::sync::Arc;

use rayon::prelude::*;
use surestep_linalg::{Matrix, dot};
use surestep_moments::operator::{BlockMap, Network, add_scaled, row_dot};
use surestep_sa::model::Output;
use surestep_sa::{EdgeModel, Row};
use surestep_simd::{Arithmetic, InstructionSet, Isa, Vectorised};

use crate::parts::{Moments, Part, Parts, Scalar, add};

/// The numbers that are worth a task of their own.
const TASK_SIZE: usize = 1 << 16;

/// The linear map `T_α` from the moments after one step to those after the next.
pub(crate) struct Recursion<'m> {
    pub model: &'m EdgeModel,
    pub parts: Parts,
    /// Whether the closed class reads the directions that it leaves frozen.
    pub reads_frozen: bool,
    /// The prediction loss's `H` on the judged coordinates, if there is one.
    pub curvature: Option<Matrix>,
    /// `H` with its rows laid out as those of the second moment, and as those of the cross moment.
    curvature_rows: [Vec<f64>; 2],
    /// For each column of the cross moment, 1 if it is judged and 0 if it only fills the row.
    judged_columns: Vec<f64>,
    map: BlockMap,
}

impl<'m> Recursion<'m> {
    /// `network` holds the forward updates of `(s, 1)`.
    pub fn new(model: &'m EdgeModel, network: Arc<Network>, parts: Parts) -> Self {
        let judged = parts.judged;

        let whole = model.prediction_loss().map(|loss| loss.curvature_matrix());
        let curvature = whole.map(|matrix| matrix.get(..judged, ..judged).to_owned());
        let laid_out = |stride: usize| {
            let Some(matrix) = &curvature else {
                return Vec::new();
            };
            let mut rows = vec![0.0; judged * stride];
            for (i, row) in rows.chunks_exact_mut(stride).enumerate() {
                row[..judged].copy_from_slice(matrix.col_as_slice(i));
            }
            rows
        };
        Self {
            model,
            parts,
            reads_frozen: model.reads_frozen_directions(),
            curvature_rows: [parts.stride, parts.cross_stride].map(laid_out),
            curvature,
            judged_columns: (0..parts.cross_stride)
                .map(|column| f64::from(column < judged))
                .collect(),
            map: BlockMap::new(model, network, parts.shape()),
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
        for (row, &entry) in block.chunks_exact_mut(self.parts.stride).zip(&extended) {
            add(row, entry, &extended);
        }
        for row in self.parts.rows(Part::Transient, error.len()) {
            block[row].copy_from_slice(error);
        }
        let mut moments = self.zeros();
        for (state, share) in self.model.chain().start().iter() {
            add(&mut moments[state * block.len()..], share, &block);
        }
        moments
    }

    /// `out ← T_α·moments`.
    pub fn apply(&self, step: f64, moments: &[f64], out: &mut [f64]) {
        self.map.apply(step, moments, out);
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
        let blocks = moments.chunks_exact(parts.block).enumerate();
        for (state, block) in blocks.filter(|&(state, _)| count(state)) {
            add(&mut total, 1.0, block);
            for (probability, output) in self.outputs(state) {
                total[parts.at(Scalar::Output)] += probability * self.output_error(block, output);
                if let Some(start) = parts.start(Part::SumSecond) {
                    let regressors = self.model.coefficients().regressors();
                    let v = regressors
                        .row(output.held_regressor)
                        .to_vec(parts.dimension);
                    let v = Row::Dense(&v[..parts.judged]);
                    let linear = -2.0 * output.residual * v.dot(parts.vector(block, Part::SumMean));
                    total[parts.at(Scalar::OutputOfSumSquared)] += probability
                        * quadratic_form(&block[start..], parts.judged, parts.cross_stride, v);
                    total[parts.at(Scalar::OutputOfSumLinear)] += probability * linear;
                }
            }
        }
        total
    }

    /// `E[θ̃ᵀHθ̃]`.
    pub fn curved_error(&self, block: &[f64]) -> f64 {
        let rows = &self.curvature_rows[0];
        dot(rows, &block[..rows.len()])
    }

    /// The `g` of the prediction loss `θ̃ᵀHθ̃ + 2·gᵀθ̃ + c`. Empty if there is none.
    #[inline(always)]
    pub fn slope(&self) -> &'m [f64] {
        self.model
            .prediction_loss()
            .map_or(&[], |loss| &loss.slope()[..self.parts.judged])
    }

    /// The probability and the output of each datum that can follow `state`.
    #[inline(always)]
    fn outputs(&self, state: usize) -> impl Iterator<Item = (f64, &'m Output)> {
        let model = self.model;
        let chain = model.chain().kernel();
        let outputs = model.outputs().unwrap_or_default();
        chain.edges_from(state).iter().map_while(move |&edge| {
            let output = outputs.get(edge as usize)?;
            Some((chain.edges()[edge as usize].probability, output))
        })
    }

    /// `E[(residual − vᵀs)² − residual²]`.
    #[inline(always)]
    fn output_error(&self, block: &[f64], output: &Output) -> f64 {
        let v = self.model.coefficients().regressors().row(output.regressor);
        let d = self.parts.dimension;
        let stride = self.parts.stride;
        quadratic_form(block, d, stride, v)
            - 2.0 * output.residual * v.dot(&block[d * stride..][..d])
    }

    /// Adds the new errors at `state` to the sums over time.
    #[inline(always)]
    fn accumulate<S: Isa>(&self, simd: S, state: usize, block: &mut [f64]) {
        let parts = &self.parts;
        let judged = parts.judged;
        let square = parts.trace(block, Part::Second, judged);
        let curved = row_dot(simd, Row::Dense(&self.curvature_rows[0]), block);
        if parts.mean_loss {
            let mut loss = 0.0;
            if self.model.outputs().is_some() {
                for (probability, output) in self.outputs(state) {
                    loss += probability * self.output_error(block, output);
                }
            } else {
                let mean = parts.vector(block, Part::Mean);
                loss = curved + 2.0 * row_dot(simd, Row::Dense(self.slope()), mean);
            }
            block[parts.at(Scalar::SumOfSquares)] += square;
            block[parts.at(Scalar::SumOfLosses)] += loss;
        }
        let Some(cross) = parts.start(Part::Cross) else {
            return;
        };
        let order = parts.dimension + 1;
        let curved_cross = row_dot(simd, Row::Dense(&self.curvature_rows[1]), &block[cross..]);
        block[parts.at(Scalar::SquareOfSum)] +=
            2.0 * parts.trace(block, Part::Cross, judged) + square;
        block[parts.at(Scalar::LossOfSum)] += 2.0 * curved_cross + curved;
        let (second, sums) = block.split_at_mut(cross);
        let (sums, rest) = sums.split_at_mut(order * parts.cross_stride);
        if let Some(start) = parts.start(Part::SumSecond) {
            // Only its quadratic form is read, so twice the cross moment stands for it and its transpose.
            let matrix = &mut rest[start - cross - sums.len()..][..judged * parts.cross_stride];
            add_scaled(simd, matrix, 2.0, sums);
            self.add_judged_columns(simd, matrix, second);
        }
        self.add_judged_columns(simd, sums, second);
    }

    /// Adds the judged columns of a `second` moment to rows that are laid out as the cross moment's.
    #[inline(always)]
    fn add_judged_columns<S: Isa>(&self, simd: S, out: &mut [f64], second: &[f64]) {
        let stride = self.parts.stride;
        let cross_stride = self.parts.cross_stride;
        for start in (0..self.parts.judged).step_by(S::WIDTH) {
            let judged = simd.load(&self.judged_columns, start);
            for row in 0..out.len() / cross_stride {
                let at = row * cross_stride + start;
                let entries = simd.load(second, row * stride + start);
                let sum = simd.add_product(judged, entries, simd.load(out, at));
                simd.store(out, at, sum);
            }
        }
    }

    /// The moments that `earlier` left, with the sum of the iterates at zero.
    pub fn resume(&self, earlier: &Self, moments: &[f64]) -> Moments {
        let mut resumed = self.zeros();
        let order = self.parts.dimension + 1;
        let blocks = resumed.chunks_exact_mut(self.parts.block);
        for (block, old) in blocks.zip(moments.chunks_exact(earlier.parts.block)) {
            for part in [Part::Second, Part::Transient, Part::Sums] {
                let old_rows = earlier.parts.rows(part, order);
                for (row, old_row) in self.parts.rows(part, order).zip(old_rows) {
                    block[row].copy_from_slice(&old[old_row]);
                }
            }
        }
        resumed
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
    fn run<S: Isa>(self, simd: S) {
        for (state, block) in
            (self.first..).zip(self.blocks.chunks_exact_mut(self.recursion.parts.block))
        {
            self.recursion.accumulate(simd, state, block);
        }
    }
}
